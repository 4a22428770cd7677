#!/usr/bin/env bash
# Does what the README tells a new user to do, in this clone. Arguments go to scripts/test.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$ROOT"

mountpoint=$HOME/e2b
output=$HOME/run.log

try_demo() {
	: >"$output"
	scripts/run "$mountpoint" >>"$output" 2>&1 &
	local demo=$!

	until grep -q '^Mounted' "$output"; do
		kill -0 "$demo" 2>/dev/null || die "scripts/run ended early: $(tail -n 40 "$output")"
		sleep 0.2
	done
	grep -qx running "$mountpoint"/sandboxes/*/state || die "the demo shows no running sandbox"
	grep -qs 'import json' "$mountpoint"/sandboxes/*/fs/app/main.py ||
		die "the demo shows no files inside its sandboxes"
	fusermount3 -u "$mountpoint"
	wait "$demo" || die "scripts/run failed at its end: $(tail -n 40 "$output")"
	if grep -E '^(e2bfs|fuse|fusermount3):' "$output" >&2; then
		die "the mount printed the warnings above"
	fi
}

describe_system() {
	local python kernel
	python=$("$PYTHON" --version)
	kernel=$(uname -r)
	echo "Debian $(</etc/debian_version), gcc $(gcc -dumpfullversion)," \
		"libfuse $(pkg-config --modversion fuse3), libcurl $(pkg-config --modversion libcurl)," \
		"$python, Linux $kernel"
}

say "scripts/run, which first installs and builds"
try_demo
say "the demo works after $SECONDS s on $(describe_system)"
say "scripts/test"
scripts/test "$@"
