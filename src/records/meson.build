sources += files(
  'cells.c',
  'event.c',
  'files.c',
  'gone.c',
  'history.c',
  'journal.c',
  'journal_pool.c',
  'logs.c',
  'metrics.c',
  'runs.c',
  'sorted_lines.c',
  'top.c',
)
