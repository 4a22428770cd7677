sources += files(
  'component.c',
  'detail.c',
  'doubts.c',
  'events.c',
  'fleet.c',
  'listing.c',
  'pager.c',
  'refresh.c',
  'routes.c',
  'sandbox.c',
  'store.c',
)
