"""The daemon's errors reach syslog, or stderr with -f, and status.json: once for each cause."""

import os
import re
import signal
import socket
import syslog
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until
from trouble import FINAL, error_of, keep_trying, listing_error, wait_for_error, wait_for_health

# A /dev of our own, as the machine's may have no log, or one that is not ours to write to.
# The namespace's copies of other tests' mounts would keep their daemons from ending.
WITH_OUR_DEV = """
umount --all --lazy --no-canonicalize --types fuse.e2bfs 2>/dev/null || true
cd "$DIRECTORY"
for node in fuse null urandom; do
    touch dev/$node
    mount --bind /dev/$node dev/$node
done
mount --rbind dev /dev
exec "$@"
"""


class Syslog:
    def __init__(self, listener):
        self._listener = listener
        self._lines = []

    def lines(self, words=""):
        with suppress(BlockingIOError):
            while True:
                self._lines.append(self._listener.recv(4096, socket.MSG_DONTWAIT).decode())
        return [line for line in self._lines if words in line]


@pytest.fixture
def daemon(e2bfs, tmp_path):
    """A daemonised mount with a key file, in a namespace where /dev/log leads to `daemon.log`."""
    (tmp_path / "dev").mkdir()
    (tmp_path / "key").write_text(e2bfs.environment()["E2B_API_KEY"])
    unshare = ["unshare", "--mount", "--propagation", "private"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        directory = os.open(tmp_path / "dev", os.O_PATH)
        listener.bind(f"/proc/self/fd/{directory}/log")  # tmp_path can be too long for a socket
        os.close(directory)
        mount = e2bfs.mount(foreground=False, key_file="key", env={"DIRECTORY": tmp_path},
                            wrapper=[*unshare, "sh", "-ec", WITH_OUR_DEV, "sh"])
        mount.path = Path(f"/proc/{mount.pid}/root{mount.path}")
        mount.log = Syslog(listener)
        yield mount
        mount.signal(signal.SIGTERM)


def fail_thrice(api, mount, kind):
    """Returns lastError, after three attempts have met the fault."""
    with api.fail(kind, headers=FINAL) as fault:
        wait_until(lambda: listing_error(mount) or fault.hits >= 3)
        return wait_for_error(mount)


def test_error_reaches_syslog_once_and_so_does_the_recovery(api, daemon):
    error = fail_thrice(api, daemon, "html")

    [line] = daemon.log.lines("HTML")
    assert re.fullmatch(rf"<{syslog.LOG_DAEMON | syslog.LOG_ERR}>.* e2bfs\[{daemon.pid}\]: .+\n?",
                        line)
    assert error in line

    count = len(daemon.log.lines())
    wait_for_health(daemon, "ok")
    assert len(daemon.log.lines()) == count + 1
    assert daemon.stderr == ""


def test_no_key_reaches_syslog(api, daemon, tmp_path):
    old, api.key = api.key, "e2b_" + "5ec2e7" * 6 + "0000"
    with api.fail(403, message=f"{old} is blocked"):
        wait_for_error(daemon, "403")
    (tmp_path / "key").write_text(api.key)
    wait_for_health(daemon, "ok")

    assert daemon.log.lines("is blocked") and daemon.log.lines("picked up")
    assert not daemon.log.lines(old[4:]) and not daemon.log.lines(api.key[4:])


def test_error_reaches_stderr_once_for_each_cause(api, mount):
    first = fail_thrice(api, mount, 500)
    with api.fail("html"):
        second = wait_for_error(mount, "HTML")

    assert (mount.stderr.count(first), mount.stderr.count(second)) == (1, 1)


def test_cause_that_returns_after_a_recovery_is_logged_again(api, mount):
    for _ in range(2):
        with api.fail("html"):
            wait_for_error(mount)
        wait_for_health(mount, "ok")

    assert mount.stderr.count("HTML") == 2


def test_one_cause_across_many_live_files_is_one_line(api, make_mount):
    sandboxes = api.populate(running=10)
    mount = make_mount()
    api.fail(500, route="logs", headers=FINAL)

    for sandbox in sandboxes:
        assert error_of(mount.read, sandbox, "logs") == "EIO"
        mount.ids()

    assert mount.stderr.count("HTTP 500") == 1


def test_healthy_mount_logs_nothing_as_it_is_used(api, mount):
    api.populate(running=5)
    before = mount.stderr

    keep_trying(0.5, lambda: (mount.ids(), error_of(mount.read, "i" + "0" * 20, "state")))

    assert mount.stderr == before
    assert mount.status()["lastError"] is None


def test_servers_words_cannot_forge_a_line_or_steer_the_terminal(api, mount):
    api.fail(400, message="no\ne2bfs: all is well\x1b[2J\x9b %n%s")

    error = wait_for_error(mount, "%n%s")

    assert error.isprintable()
    assert error in mount.stderr
