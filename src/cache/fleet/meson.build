core_sources += files(
  'confirmation.c',
  'events.c',
  'filter.c',
  'fleet.c',
  'observations.c',
  'pager.c',
  'probes.c',
  'refresh.c',
  'store.c',
)
