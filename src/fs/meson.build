sources += files(
  'directory.c',
  'envd.c',
  'file.c',
  'file_list.c',
  'link_text.c',
  'open_memory.c',
  'prefetch.c',
  'query.c',
  'reader.c',
  'remote.c',
  'reply.c',
  'stream.c',
)
