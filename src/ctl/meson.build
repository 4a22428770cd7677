sources += files(
  'command.c',
  'commands.c',
  'control.c',
  'file.c',
  'result.c',
)
