project(
  'e2bfs',
  'c',
  version: '0.3.0',
  meson_version: '>=0.56',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

if host_machine.system() != 'linux'
  error('e2bfs needs the FUSE of Linux; build and run it in a Linux VM, as docs/install.md shows')
endif

cc = meson.get_compiler('c')
fuse = dependency('fuse3', version: '>=3.9', include_type: 'system')
curl = dependency('libcurl', version: '>=7.66', include_type: 'system')
cjson = dependency('libcjson', version: '>=1.7.13', include_type: 'system')
threads = dependency('threads')
if not cc.has_header('sys/queue.h')
  error('there is no sys/queue.h; with musl it is a package of its own (Alpine: bsd-compat-headers)')
endif

flags = ['-D_GNU_SOURCE', '-DFUSE_USE_VERSION=35']
flags += ['-DE2BFS_VERSION="@0@"'.format(meson.project_version())]
flags += cc.get_supported_arguments(
  '-Wconversion',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  '-fcf-protection',
  '-fstack-clash-protection',
  '-fstack-protector-strong',
)
# Fortification needs the optimiser, and hides errors from the sanitizers.
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  flags += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2']
endif
if get_option('b_sanitize') != 'none'
  flags += ['-U_FORTIFY_SOURCE', '-fno-sanitize-recover=all']
endif
if cc.has_header_symbol(
  'fuse_lowlevel.h',
  'fuse_session_custom_io',
  prefix: '#define FUSE_USE_VERSION 35',
  dependencies: fuse,
)
  flags += '-DHAVE_FUSE_CUSTOM_IO'
endif
add_project_arguments(flags, language: 'c')
add_project_link_arguments(
  cc.get_supported_link_arguments('-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack'),
  language: 'c',
)

subdir('src')

e2bfs = executable('e2bfs', 'src/main.c', dependencies: [modules, fuse], install: true)

subdir('scripts/packaging')
subdir('tests')
