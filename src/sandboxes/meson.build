sources += files(
  'about.c',
  'directory.c',
  'fields.c',
  'index.c',
  'readahead.c',
  'tables.c',
  'views.c',
)
