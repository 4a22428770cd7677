sources += files(
  'freshness.c',
  'health.c',
  'lru.c',
  'resource.c',
)
