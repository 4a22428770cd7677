sources += files(
  'calls.c',
  'daemon.c',
  'loop.c',
  'mountpoint.c',
  'operations.c',
  'session.c',
)
