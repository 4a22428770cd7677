sources += files(
  'action.c',
  'command.c',
  'control.c',
  'job.c',
  'outcome.c',
  'verdict.c',
)
