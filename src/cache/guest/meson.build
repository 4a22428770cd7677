core_sources += files(
  'guests.c',
  'items.c',
  'lookup.c',
  'permit.c',
  'ranges.c',
  'reader.c',
  'siblings.c',
  'unsized.c',
)
