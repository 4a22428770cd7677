sources += files(
  'node.c',
  'row.c',
  'tree.c',
)
