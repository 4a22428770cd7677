sources += files(
  'files.c',
  'list.c',
)
