core_sources += files(
  'commands.c',
  'e2b.c',
  'envd.c',
  'envd_listing.c',
  'envd_reply.c',
  'http.c',
  'queue.c',
  'redact.c',
  'reply.c',
  'requests.c',
  'routes.c',
  'throttle.c',
)
