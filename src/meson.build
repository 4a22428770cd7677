sources = []

# The core, and then the features. Each folder may use only those before it.
foreach folder : [
  'base',
  'config',
  'http',
  'api',
  'cache',
  'vfs',
  'fuse',
  'fleet',
  'sandboxes',
  'records',
  'fs',
  'ctl',
  'templates',
]
  subdir(folder)
endforeach

# Everything but main(), which the unit tests and the fuzzers link too.
headers = include_directories('../include')
modules = declare_dependency(
  link_with: static_library(
    'modules',
    sources,
    include_directories: headers,
    dependencies: [curl, cjson, fuse, threads],
  ),
  include_directories: headers,
  dependencies: cjson,
)
