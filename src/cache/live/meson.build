core_sources += files(
  'live.c',
  'log_merge.c',
  'metrics.c',
)
