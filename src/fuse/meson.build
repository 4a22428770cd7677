sources += files(
  'attributes.c',
  'caller.c',
  'calls.c',
  'compat.c',
  'daemon.c',
  'loop.c',
  'mountpoint.c',
  'operations.c',
  'readdir.c',
  'refusals.c',
  'session.c',
)
