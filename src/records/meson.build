sources += files(
  'files.c',
  'gone.c',
  'history_filter.c',
  'history_line.c',
  'history_merge.c',
  'log_merge.c',
  'metrics.c',
)
