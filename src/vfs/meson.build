sources += files(
  'generated.c',
  'name.c',
  'node.c',
  'root.c',
  'tree.c',
)
