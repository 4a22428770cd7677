sources += files(
  'demand.c',
  'freshness.c',
  'health.c',
  'lru.c',
  'resource.c',
)
