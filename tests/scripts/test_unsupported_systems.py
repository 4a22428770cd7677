"""Where e2bfs or its tests cannot work, the scripts and the build stop at once and say why."""

import os
import shutil
import subprocess

import pytest

from harness import ROOT

SCRIPTS = sorted(path.name for path in (ROOT / "scripts").iterdir() if path.is_file())


def run_with_fake(program, body, script, tmp_path):
    """Runs a script, with a shell script of that body in the place of a program."""
    fake = tmp_path / program
    fake.write_text(f"#!/bin/sh\n{body}\n")
    fake.chmod(0o755)
    return subprocess.run([ROOT / "scripts" / script, "--help"], capture_output=True, text=True,
                          env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)})


@pytest.mark.parametrize("script", SCRIPTS)
def test_on_macos_each_script_stops_with_one_line(script, tmp_path):
    result = run_with_fake("uname", "echo Darwin", script, tmp_path)

    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert line.startswith(f"{script}: ") and "Linux VM" in line and "docs/install.md" in line


def test_for_macos_the_build_stops_with_one_error(tmp_path):
    (tmp_path / "mac.ini").write_text(
        "[binaries]\nc = 'gcc'\n[host_machine]\n"
        "system = 'darwin'\ncpu_family = 'aarch64'\ncpu = 'arm64'\nendian = 'little'\n")

    result = subprocess.run(
        ["meson", "setup", "--cross-file", tmp_path / "mac.ini", tmp_path / "build", ROOT],
        capture_output=True, text=True)

    [error] = [line for line in result.stdout.splitlines() if "ERROR" in line]
    assert result.returncode == 1 and "Linux VM" in error


def test_the_tests_name_each_library_that_is_too_old(tmp_path):
    old_versions = f"""case "$*" in
        "--modversion fuse3") echo 3.9.4 ;;
        "--modversion libcurl") echo 7.74.0 ;;
        *) exec {shutil.which("pkg-config")} "$@" ;;
        esac"""

    result = run_with_fake("pkg-config", old_versions, "test", tmp_path)

    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert "libfuse 3.13 (this is 3.9.4), libcurl 7.80 (this is 7.74.0)" in line
