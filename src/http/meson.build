sources += files(
  'failure.c',
  'queue.c',
  'throttle.c',
  'transfer.c',
)
