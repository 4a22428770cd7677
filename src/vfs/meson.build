sources += files(
  'generated.c',
  'name.c',
  'node.c',
  'row.c',
  'tree.c',
)
