# shellcheck shell=bash
# Sourced by the scripts: installs what is missing, and builds.

# This comes first, as the bash of macOS is too old for what follows.
if [ "$(uname -s)" != Linux ]; then
	echo "${0##*/}: e2bfs needs the FUSE of Linux; run it in a Linux VM, as docs/install.md shows" >&2
	exit 1
fi

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# The distribution's own, as a pyenv or a virtualenv on PATH does not see its packages.
PYTHON=/usr/bin/python3
[[ -x $PYTHON ]] || command -v apt-get >/dev/null || PYTHON=python3
export PYTHONPYCACHEPREFIX=$ROOT/.build/pycache

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config libfuse3-dev libcurl4-openssl-dev
	libcjson-dev fuse3 ca-certificates python3)
PYTEST_PACKAGES=(python3-pytest python3-pytest-timeout python3-pytest-xdist)
TEST_PACKAGES=(libcmocka-dev
	bash-completion bsdextrautils dash fish git iproute2 jq man-db openssl procps ripgrep rsync
	rust-coreutils sqlite3 vim zsh)
export BUILD_PACKAGES PYTEST_PACKAGES TEST_PACKAGES
NPM_TOOLS=$ROOT/.build/conformance-tools

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Asks for what a Debian package provides, so that it works however that was installed.
have() {
	case $1 in
	bash-completion) [[ -f /usr/share/bash-completion/bash_completion ]] ;;
	bsdextrautils) command -v column ;;
	busybox-static) command -v busybox && ! ldd "$(command -v busybox)" ;;
	# Other systems keep them elsewhere.
	ca-certificates) [[ -s /etc/ssl/certs/ca-certificates.crt || ! -f /etc/debian_version ]] ;;
	dpkg-dev) command -v dpkg-shlibdeps ;;
	fuse3) command -v fusermount3 ;;
	iproute2) PATH=$PATH:/usr/sbin:/sbin command -v ip ;;
	libc6-dev) gcc -E -x c - <<<'#include <stdio.h>' ;;
	libcjson-dev) pkg-config --exists libcjson ;;
	libclang-rt-dev) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*.a" ;;
	libcmocka-dev) pkg-config --exists cmocka ;;
	libcurl4-openssl-dev) pkg-config --exists libcurl ;;
	libfuse3-dev) pkg-config --exists fuse3 ;;
	man-db) command -v man ;;
	musl-tools) command -v musl-gcc ;;
	ninja-build) command -v ninja ;;
	nodejs) command -v node ;;
	openssh-sftp-server) [[ -x /usr/lib/openssh/sftp-server ]] ;;
	procps) command -v ps ;;
	qemu-system-x86) command -v qemu-system-x86_64 ;;
	python3) "$PYTHON" -c 'import ssl' ;;
	python3-pytest) have_module pytest ;;
	python3-pytest-timeout) have_module pytest_timeout ;;
	python3-pytest-xdist) have_module xdist ;;
	flake8 | mypy) have_module "$1" ;;
	ripgrep) command -v rg ;;
	rust-coreutils) "$PYTHON" "$ROOT/tests/support/tails.py" ;;
	systemd) command -v systemctl ;;
	util-linux) command -v unshare ;;
	xz-utils) command -v xz ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

have_module() {
	"$PYTHON" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$1"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# need PACKAGE...: installs those that are missing.
need() {
	local package missing=() apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -q)
	for package; do
		have "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	command -v apt-get >/dev/null ||
		die "install your system's equivalents of these Debian packages: ${missing[*]}"
	((EUID == 0)) || command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
	say "installing ${missing[*]}"
	# One unreachable third-party source should not stop an install from the others.
	"${apt[@]}" update >&2 || say "apt-get update failed; going on with the lists at hand"
	"${apt[@]}" -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}" >&2 ||
		die "could not install ${missing[*]}; see apt-get's message above"
}

# too_old NAME VERSION LEAST: names it if its version is below the least.
too_old() {
	printf '%s\n' "$3" "$2" | sort --version-sort --check=quiet || echo "$1 $3 (this is $2)"
}

# The tests check promises that older libraries cannot keep, although e2bfs runs with them.
need_test_tools() {
	local old
	need "${BUILD_PACKAGES[@]}" "${PYTEST_PACKAGES[@]}"
	old=$(
		too_old pytest "$("$PYTHON" -c 'import pytest; print(pytest.__version__)')" 7.0
		too_old libfuse "$(pkg-config --modversion fuse3)" 3.13
		too_old libcurl "$(pkg-config --modversion libcurl)" 7.80
	)
	[[ -z $old ]] || die "the tests need at least ${old//$'\n'/, }; run them on a newer system," \
		"such as Debian 12 or Ubuntu 24.04"
	need "${TEST_PACKAGES[@]}"
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	printf '%s\n' "$output" >&2
	return 1
}

# Brings the pinned e2b CLI and Prism in $NPM_TOOLS up to date.
need_npm_tools() {
	local pinned=$ROOT/tests/conformance/tools
	need nodejs npm
	node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' ||
		die "the e2b CLI needs Node.js 20 or later, not $(node --version); put a newer one on PATH"
	cmp -s "$pinned/package-lock.json" "$NPM_TOOLS/installed" && return
	say "installing the e2b CLI and Prism into $NPM_TOOLS"
	mkdir -p "$NPM_TOOLS"
	cp "$pinned/package.json" "$pinned/package-lock.json" "$NPM_TOOLS"
	(cd "$NPM_TOOLS" && quietly npm ci --ignore-scripts --no-audit --no-fund)
	cp "$pinned/package-lock.json" "$NPM_TOOLS/installed"
}

# isolated [NAME=VALUE]... COMMAND...: runs it with a clean environment.
# With loopback as the only network, no client can reach the real service, whatever its defaults.
isolated() {
	local unshare=(unshare --net)
	((EUID == 0)) || unshare+=(--map-root-user --mount)
	"${unshare[@]}" env -i PATH="$PATH:/usr/sbin:/sbin" LC_ALL=C.UTF-8 \
		PYTHONPYCACHEPREFIX="$PYTHONPYCACHEPREFIX" sh -c 'ip link set lo up && exec env "$@"' sh "$@"
}

# build NAME MESON_OPTION...: brings .build/NAME up to date.
build() {
	local directory=$ROOT/.build/$1
	shift
	mkdir -p "$ROOT/.build"
	(
		flock 9 # two ninjas in one directory corrupt it
		if [[ ! -f $directory/build.ninja ]]; then
			rm -rf "$directory"
			quietly meson setup "$@" "$directory" "$ROOT" || exit
		fi
		quietly meson compile -C "$directory"
	) 9>"$directory.lock"
}

build_release() {
	build release --buildtype=release
}

# Only scripts/lint makes warnings fatal, so that a newer compiler or header stops no user.
build_test() {
	build test -Db_sanitize=address,undefined -Dtests=enabled
}
