# What is installed beside the binary. The shells and systemd need not be there, and are not asked
# for their directories, which would lie outside the prefix.
prefix = get_option('prefix')
datadir = get_option('datadir')

# This Python is meson's own, so the build needs nothing more.
custom_target(
  'man page',
  input: ['man_page.py', '../../docs/options.md'],
  output: 'e2bfs.1',
  command: [find_program('python3'), '@INPUT@', meson.project_version()],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

install_data('e2bfs.bash', rename: 'e2bfs', install_dir: datadir / 'bash-completion/completions')
install_data('e2bfs.zsh', rename: '_e2bfs', install_dir: datadir / 'zsh/site-functions')
install_data('e2bfs.fish', install_dir: datadir / 'fish/vendor_completions.d')

# Under any other prefix, such as ~/.local, systemd looks only in share/.
unit_base = prefix in ['/usr', '/usr/local'] ? 'lib' : datadir
configure_file(
  input: 'e2bfs.service.in',
  output: 'e2bfs.service',
  configuration: {'bindir': prefix / get_option('bindir')},
  install_dir: unit_base / 'systemd/user',
)
