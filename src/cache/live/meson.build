core_sources += files(
  'kinds.c',
  'live.c',
  'log_merge.c',
  'metrics.c',
)
