sources += files(
  'field_files.c',
  'gone_dir.c',
  'index.c',
  'link.c',
  'readahead.c',
  'readme.c',
  'sandbox_dir.c',
  'status.c',
  'tables.c',
  'view_dir.c',
  'views.c',
)
