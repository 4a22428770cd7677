sources += files(
  'cache.c',
  'freshness.c',
  'health.c',
  'lru.c',
)
