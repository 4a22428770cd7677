sources += files(
  'budget.c',
  'failure.c',
  'handle.c',
  'header.c',
  'lane.c',
  'outage.c',
  'patience.c',
  'queue.c',
  'request.c',
  'throttle.c',
  'transfer.c',
)
