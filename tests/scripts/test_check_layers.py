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
    ("src/main.c", '"mount/loop.h"'), ("src/tree/a.c", '"tree/b.h"'),
    ("include/api/a.h", '"base/b.h"'), ("src/mount/a.c", "<fuse_lowlevel.h>"),
    ("src/api/a.c", "<curl/curl.h>"), ("src/tree/a.c", '"cache/cache.h"'),
    ("src/cache/cache.c", '"cache/live/b.h"'), ("src/cache/live/a.c", '"cache/fleet/b.h"'),
    ("src/cache/fleet/a.c", '"cache/b.h"')])
def test_an_include_that_goes_down_passes(tmp_path, name, include):
    assert check(tmp_path, name, include).returncode == 0


@pytest.mark.parametrize("name, include", [
    ("src/cache/a.c", '"tree/b.h"'), ("include/base/a.h", '"config/b.h"'),
    ("src/api/a.c", "<cache/b.h>"), ("src/api/a.c", '"base/../mount/b.h"'),
    ("src/api/a.c", '"b.h"'), ("src/tree/a.c", "<fuse3/fuse_lowlevel.h>"),
    ("src/main.c", "<curl/curl.h>"), ("src/other/a.c", "<errno.h>"),
    ("src/tree/a.c", '"cache/fleet/b.h"'), ("src/cache/fleet/a.c", '"cache/live/b.h"'),
    ("src/cache/a.c", '"cache/fleet/b.h"'), ("src/cache/live/a.c", '"cache/cache.h"')])
def test_any_other_include_fails_and_is_named(tmp_path, name, include):
    result = check(tmp_path, name, include)
    assert result.returncode == 1 and result.stderr.startswith(f"{name}:")


def test_modules_that_include_each_other_fail(tmp_path):
    assert check(tmp_path, "src/tree/a.c", '"tree/b.h"').returncode == 0
    result = check(tmp_path, "include/tree/b.h", '"tree/a.h"')
    assert result.returncode == 1 and "circle: tree/" in result.stderr
