sources += files(
  'command.c',
  'file.c',
  'job.c',
)
