sources += files(
  'catalog.c',
  'items.c',
  'list.c',
  'team.c',
)
