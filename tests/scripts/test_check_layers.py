"""The layer check in scripts/lint passes what goes down and fails the rest."""

import subprocess
import sys

import pytest

from harness import ROOT


def check(root, name, include):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(f"#include <stdio.h>\n#include {include}\n")
    return subprocess.run([sys.executable, ROOT / "scripts/lib/check_layers.py", root],
                          capture_output=True, text=True)


@pytest.mark.parametrize("name, include", [
    ("src/main.c", '"fuse/loop.h"'), ("src/main.c", '"fs/a.h"'), ("src/vfs/a.c", '"vfs/b.h"'),
    ("include/api/a.h", '"base/b.h"'), ("src/fuse/a.c", "<fuse_lowlevel.h>"),
    ("src/http/a.c", "<curl/curl.h>"), ("src/ctl/a.c", '"fleet/b.h"')])
def test_an_include_that_goes_down_passes(tmp_path, name, include):
    assert check(tmp_path, name, include).returncode == 0


@pytest.mark.parametrize("name, include", [
    ("src/vfs/a.c", '"fleet/b.h"'), ("include/base/a.h", '"config/b.h"'),
    ("src/api/a.c", "<cache/b.h>"), ("src/api/a.c", '"base/../fuse/b.h"'),
    ("src/api/a.c", '"b.h"'), ("src/vfs/a.c", "<fuse3/fuse_lowlevel.h>"),
    ("src/main.c", "<curl/curl.h>"), ("src/other/a.c", "<errno.h>"),
    ("src/fleet/a.c", '"records/b.h"'), ("src/ctl/a.c", '"fs/b.h"'),
    ("src/fs/a.c", '"fuse/b.h"')])
def test_any_other_include_fails_and_is_named(tmp_path, name, include):
    result = check(tmp_path, name, include)
    assert result.returncode == 1 and result.stderr.startswith(f"{name}:")


def test_modules_that_include_each_other_fail(tmp_path):
    assert check(tmp_path, "src/vfs/a.c", '"vfs/b.h"').returncode == 0
    result = check(tmp_path, "include/vfs/b.h", '"vfs/a.h"')
    assert result.returncode == 1 and "circle: vfs/" in result.stderr


def test_modules_that_share_a_name_fail(tmp_path):
    assert check(tmp_path, "src/vfs/a.c", '"vfs/a.h"').returncode == 0
    assert check(tmp_path, "include/vfs/a.h", "<errno.h>").returncode == 0
    result = check(tmp_path, "src/fleet/a.c", "<errno.h>")
    assert result.returncode == 1 and "share a name: fleet/a, vfs/a" in result.stderr
