sources += files(
  'calls.c',
  'compat.c',
  'daemon.c',
  'loop.c',
  'mountpoint.c',
  'operations.c',
  'session.c',
)
