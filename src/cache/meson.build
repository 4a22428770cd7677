core_sources += files(
  'cache.c',
  'freshness.c',
  'gone.c',
  'health.c',
  'listing.c',
  'lru.c',
  'sandbox.c',
)
subdir('control')
subdir('fleet')
subdir('guest')
subdir('live')
