sources += files(
  'caller.c',
  'calls.c',
  'daemon.c',
  'loop.c',
  'mountpoint.c',
  'operations.c',
  'session.c',
  'writes.c',
)
