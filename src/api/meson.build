sources += files(
  'e2b.c',
  'reply.c',
)
