core_sources += files(
  'client.c',
  'http.c',
  'redact.c',
  'reply.c',
  'routes.c',
  'throttle.c',
)
