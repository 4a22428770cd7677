sources += files(
  'arguments.c',
  'config.c',
  'credentials.c',
  'dotenv.c',
  'hints.c',
  'keyfile.c',
  'options.c',
  'url.c',
  'usage.c',
  'values.c',
)
