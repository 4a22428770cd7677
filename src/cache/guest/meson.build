core_sources += files(
  'guesses.c',
  'guest.c',
  'guests.c',
  'items.c',
  'lookup.c',
  'permit.c',
  'ranges.c',
  'reader.c',
  'siblings.c',
  'unsized.c',
)
