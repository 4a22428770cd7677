core_sources += files(
  'confirmation.c',
  'events.c',
  'filter.c',
  'fleet.c',
  'observations.c',
  'pager.c',
  'probes.c',
  'refresh.c',
  'report.c',
  'server.c',
  'store.c',
  'tombstones.c',
)
