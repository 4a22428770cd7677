"""Without `files`, nobody may take the answer for what a sandbox does or does not contain."""

import errno
import os

import pytest

from inside import errno_of


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("view", ["sandboxes", "by-metadata/user/alice"])
def test_a_path_through_fs_is_not_supported(inside, view, paused):
    sandbox = inside.api.add_sandbox(metadata={"user": "alice"},
                                     state="paused" if paused else "running")
    inside.enter(files=False)
    fs = inside.mount / view / sandbox.id / "fs"

    assert errno_of(os.listdir, fs) == errno.EOPNOTSUPP
    assert errno_of(os.lstat, fs) == errno.EOPNOTSUPP
    assert errno_of(open, fs / "tmp/agent.log") == errno.EOPNOTSUPP
    assert not inside.proxy.requests()


def test_a_sandbox_that_does_not_exist_has_no_fs_to_refuse(mount):
    assert errno_of(os.stat, mount / "sandboxes/nothing/fs/tmp") == errno.ENOENT


@pytest.mark.parametrize("list_live", [False, True])
def test_a_walk_does_not_meet_fs(inside, list_live):
    fs = inside.enter(files=False, list_live=list_live)
    assert errno_of(os.stat, fs) == errno.EOPNOTSUPP

    walk = inside.mount.shell(f"ls -la {fs.parent} && find {fs.parent} -printf '%f\\n'")

    assert "state" in walk.stdout.split() and "fs" not in walk.stdout.split()
    assert not walk.stderr
