cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')

unit_tests = {
  'base': [
    'content',
    'json',
    'json_print',
    'map',
    'memory',
    'secret',
    'string_map',
    'text',
    'text_name',
    'timestamp',
  ],
  'config': ['arguments', 'dotenv', 'keyfile', 'url', 'values'],
  'http': ['budget', 'queue', 'throttle'],
  'cache': ['freshness', 'lru'],
  'fleet': ['events', 'listing', 'routes', 'store'],
  'sandboxes': ['index'],
  'records': ['evictions', 'history', 'journal', 'logs'],
  'fs': ['envd', 'file_list', 'link_text'],
  'ctl': ['command'],
}
fuzz_targets = [
  'arguments',
  'command',
  'envd_reply',
  'link_text',
  'json',
  'keyfile',
  'name',
  'reply',
  'timestamp',
]

if cmocka.found()
  unit_support = static_library(
    'support',
    ['support/journals.c', 'support/sandboxes.c', 'support/support.c'],
    dependencies: [modules, cmocka],
  )
  foreach folder, names : unit_tests
    foreach name : names
      program = executable(
        'test-' + folder + '-' + name,
        folder / 'test_' + name + '.c',
        include_directories: 'support',
        link_with: unit_support,
        dependencies: [modules, cmocka],
      )
      test(folder / name, program, suite: 'unit', timeout: 120)
    endforeach
  endforeach
endif

if cmocka.found() or get_option('fuzzers')
  fuzz_support = static_library('fuzz', ['fuzz/fuzz.c', 'support/journals.c'], dependencies: modules)
  foreach name : fuzz_targets
    target = declare_dependency(
      sources: files('fuzz' / name + '.c'),
      include_directories: 'support',
      link_with: fuzz_support,
      dependencies: modules,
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
