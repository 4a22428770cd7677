sources += files(
  'hooks.c',
  'node.c',
  'row.c',
  'tree.c',
)
