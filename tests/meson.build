cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')

unit_tests = [
  'arguments',
  'command',
  'content',
  'dotenv',
  'envd_listing',
  'events',
  'freshness',
  'guest_link',
  'history_merge',
  'index',
  'json',
  'json_print',
  'keyfile',
  'listing',
  'log_merge',
  'lru',
  'map',
  'name',
  'observations',
  'redact',
  'secret',
  'store',
  'text',
  'throttle',
  'timestamp',
  'url',
]
fuzz_targets = [
  'arguments',
  'command',
  'envd_reply',
  'guest_link',
  'json',
  'keyfile',
  'name',
  'reply',
  'timestamp',
]

if cmocka.found()
  unit_support = static_library(
    'support',
    ['unit/sandboxes.c', 'unit/support.c'],
    dependencies: [core, cmocka],
  )
  foreach name : unit_tests
    program = executable(
      'test-' + name,
      'unit/test_' + name + '.c',
      link_with: unit_support,
      dependencies: [core, cmocka],
    )
    test(name, program, suite: 'unit', timeout: 120)
  endforeach
endif

if cmocka.found() or get_option('fuzzers')
  fuzz_support = static_library('fuzz', 'fuzz/fuzz.c', dependencies: core)
  foreach name : fuzz_targets
    target = declare_dependency(
      sources: files('fuzz' / name + '.c'),
      link_with: fuzz_support,
      dependencies: core,
    )
    if get_option('fuzzers')
      executable('fuzz-' + name, dependencies: target, link_args: '-fsanitize=fuzzer')
    endif
    if cmocka.found()
      test(
        name + ' corpus',
        executable('replay-' + name, 'fuzz/replay.c', dependencies: target),
        args: meson.current_source_dir() / 'fuzz/corpus' / name,
        suite: 'fuzz',
      )
    endif
  endforeach
endif
