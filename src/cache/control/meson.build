core_sources += files(
  'command.c',
  'control.c',
  'result.c',
)
