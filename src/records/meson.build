sources += files(
  'fetch.c',
  'history_filter.c',
  'history_line.c',
  'history_merge.c',
  'kinds.c',
  'live.c',
  'live_files.c',
  'log_merge.c',
  'metrics.c',
  'recall.c',
  'streak.c',
)
