core_sources += files(
  'access.c',
  'guest.c',
  'guests.c',
  'items.c',
  'lookup.c',
  'prefetches.c',
  'ranges.c',
  'reader.c',
  'siblings.c',
  'unsized.c',
)
