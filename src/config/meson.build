sources += files(
  'arguments.c',
  'config.c',
  'credentials.c',
  'dotenv.c',
  'keyfile.c',
  'options.c',
  'source.c',
  'statement.c',
  'url.c',
  'values.c',
)
