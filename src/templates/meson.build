sources += files(
  'catalog.c',
  'item_files.c',
  'item_search.c',
  'items.c',
  'list.c',
  'team.c',
)
