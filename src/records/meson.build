sources += files(
  'event.c',
  'files.c',
  'gone.c',
  'history.c',
  'journal.c',
  'logs.c',
  'metrics.c',
)
