core_sources += files(
  'commands.c',
  'e2b.c',
  'http.c',
  'queue.c',
  'redact.c',
  'reply.c',
  'requests.c',
  'routes.c',
  'throttle.c',
)
