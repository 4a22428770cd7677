sources += files(
  'cache.c',
  'demand.c',
  'fetch.c',
  'freshness.c',
  'health.c',
  'lru.c',
  'pool.c',
  'resource.c',
  'route_stats.c',
)
