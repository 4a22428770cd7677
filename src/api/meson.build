sources += files(
  'e2b.c',
  'redact.c',
  'reply.c',
)
