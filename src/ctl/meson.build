sources += files(
  'command.c',
  'control.c',
  'file.c',
  'result.c',
)
