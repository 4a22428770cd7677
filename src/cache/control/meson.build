core_sources += files(
  'command.c',
  'control.c',
  'verdict.c',
)
