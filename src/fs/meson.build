sources += files(
  'directory.c',
  'envd.c',
  'file.c',
  'listing.c',
  'open_memory.c',
  'prefetch.c',
  'query.c',
  'reader.c',
  'remote.c',
  'reply.c',
  'stream.c',
)
