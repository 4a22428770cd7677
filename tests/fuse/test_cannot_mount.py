"""What stops a mount gives status 1, one message with cause and remedy, and leaves nothing."""

import os
import re
import shutil
import time

import pytest

from harness import BINARY, is_mounted, wait_until
from system import children_named

pytestmark = pytest.mark.parametrize("mode", [(), ("-f",)], ids=["daemonising", "foreground"])

# The mount table that matters is the private one, so the wrapper reports on that.
_IN_PRIVATE = """
set -e
{prepare}
status=0
"$@" || status=$?
grep " $MOUNT_POINT " /proc/self/mounts || true
exit $status
"""


def check_refusal(result, path, *words):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert re.fullmatch(r"e2bfs: .+; .+\n", result.stderr), "one line: the cause; the remedy"
    for word in words:
        assert word in result.stderr
    assert not is_mounted(path)
    wait_until(lambda: all(map(has_ended, children_named(BINARY.name))))


def has_ended(pid):
    return not os.path.exists(f"/proc/{pid}/exe")


def run_in_private(e2bfs, mode, path, prepare, *wrapper):
    """Runs e2bfs in a mount namespace of its own, after the shell commands in `prepare`."""
    unshare = ["unshare", "--mount", "--propagation", "private"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    script = _IN_PRIVATE.format(prepare=prepare)
    return e2bfs.run(*mode, path, env={"MOUNT_POINT": path},
                     wrapper=[*unshare, "sh", "-c", script, "sh", *wrapper])


def test_no_key(api, e2bfs, mode):
    path = e2bfs.mount_point()
    result = e2bfs.run(*mode, path, env={"E2B_API_KEY": None})

    check_refusal(result, path, "no API key", "E2B_API_KEY", "key_file", "e2b auth login")
    assert not api.requests()


def test_a_key_file_that_is_not_there(api, e2bfs, mode):
    path = e2bfs.mount_point()
    result = e2bfs.run(*mode, f"--key-file={e2bfs.home}/missing", path)

    check_refusal(result, path, f"{e2bfs.home}/missing", "No such file")
    assert not api.requests()


def test_a_refused_key(api, e2bfs, mode):
    path, wrong = e2bfs.mount_point(), "e2b_" + "ab" * 20
    result = e2bfs.run(*mode, path, env={"E2B_API_KEY": wrong})

    check_refusal(result, path, "rejected the key", "E2B_API_KEY")
    assert wrong not in result.stderr and len(api.requests()) == 1


def test_a_server_that_is_not_listening(api, e2bfs, mode):
    api.stop_listening()
    path = e2bfs.mount_point()

    check_refusal(e2bfs.run(*mode, path), path, "Connection refused", api.url)


def test_a_server_that_never_answers(api, e2bfs, mode):
    api.fail("silence")
    path = e2bfs.mount_point()

    began = time.monotonic()
    check_refusal(e2bfs.run(*mode, "--timeout=0.3", path), path, "timed out")
    assert time.monotonic() - began < 8


def test_a_server_that_is_not_the_api(api, e2bfs, mode):
    path = e2bfs.mount_point()
    check_refusal(e2bfs.run(*mode, f"--api-url={api.url}/elsewhere", path), path, "404", "URL")


def test_a_mount_point_that_is_not_there(e2bfs, mode):
    path = e2bfs.home / "missing"

    check_refusal(e2bfs.run(*mode, path), path, str(path), "mkdir")
    assert not path.exists()


def test_a_mount_point_that_is_a_file(e2bfs, mode):
    path = e2bfs.home / "file"
    path.write_text("kept")

    check_refusal(e2bfs.run(*mode, path), path, str(path), "directory")
    assert path.read_text() == "kept"


def test_no_dev_fuse(e2bfs, mode):
    path, dev = e2bfs.mount_point(), e2bfs.mount_point()
    prepare = f"""mount -t tmpfs none {dev}
        for name in null urandom; do touch {dev}/$name; mount --bind /dev/$name {dev}/$name; done
        mount --rbind {dev} /dev"""

    check_refusal(run_in_private(e2bfs, mode, path, prepare), path, "/dev/fuse", "modprobe")


def test_no_fusermount3_for_one_who_may_not_mount_without_it(e2bfs, mode):
    path = e2bfs.mount_point()
    hide = f"mount --bind /dev/null {os.path.realpath(shutil.which('fusermount3'))}"
    result = run_in_private(e2bfs, mode, path, hide, "setpriv", "--bounding-set=-sys_admin")

    check_refusal(result, path, "fusermount3", "install")


def test_a_fusermount3_that_is_denied_the_mount(e2bfs, mode):
    path, denied = e2bfs.mount_point(), e2bfs.home / "denied"
    denied.write_text("#!/bin/sh\necho 'fusermount3: mount failed: Permission denied' >&2\nexit 1")
    denied.chmod(0o755)
    replace = f"mount --bind {denied} {os.path.realpath(shutil.which('fusermount3'))}"
    result = run_in_private(e2bfs, mode, path, replace, "setpriv", "--bounding-set=-sys_admin")

    check_refusal(result, path, "Permission denied", "AppArmor", "/mnt")
