sources += files(
  'alloc.c',
  'buffer.c',
  'clock.c',
  'content.c',
  'fault.c',
  'json.c',
  'json_print.c',
  'log.c',
  'map.c',
  'secret.c',
  'text.c',
  'timestamp.c',
)
