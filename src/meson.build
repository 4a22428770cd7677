# The core is everything below the mount layer, which the unit tests and the fuzzers link too.
core_sources = []
mount_sources = files('main.c')
foreach layer : ['base', 'config', 'api', 'cache', 'tree', 'mount']
  subdir(layer)
endforeach

headers = include_directories('../include')
core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    include_directories: headers,
    dependencies: [curl, cjson],
  ),
  include_directories: headers,
  dependencies: cjson,
)
