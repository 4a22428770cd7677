sources += files(
  'arguments.c',
  'config.c',
  'credentials.c',
  'keyfile.c',
  'options.c',
  'url.c',
  'values.c',
)
