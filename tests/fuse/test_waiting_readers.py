"""A reader that waits for the API can be stopped, is not failed by a timer, and holds up no one."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from blocked import status_of, wait_until_blocked
from harness import is_mounted, wait_until
from promised import outlast_ttl
from trouble import seconds_for

# scripts/bench times the promised second. Unkept, the wait would be the mount's timeout of 40.
SOON = 3

# Each waits in another FUSE operation. {new} is a sandbox that the mount has not seen.
READERS = {
    "directory": "ls sandboxes",
    "file": "cat sandboxes/{known}/state",
    "new_sandbox": "cat sandboxes/{new}/state",
    "table": "cat sandboxes.tsv",
    "live_file": "cat sandboxes/{known}/logs",
}

# Through libc, as Python itself would hide an EINTR by trying again.
UNDER_A_TIMER = """
import ctypes, os, signal, sys
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for path in sys.argv[1:]:
    data = ctypes.create_string_buffer(4096)
    fd = libc.open(path.encode(), os.O_RDONLY)
    if fd < 0 or (not path.endswith("/") and libc.read(fd, data, 4096) <= 0):
        print(path, os.strerror(ctypes.get_errno()))
signal.setitimer(signal.ITIMER_REAL, 0)
"""


class Stuck:
    """A mount whose data has expired and whose server holds every reply back."""

    def __init__(self, api, make_mount, stack):
        self._stack = stack
        self.known = api.add_sandbox()
        self.mount = make_mount(timeout=40)
        assert self.mount.read(self.known, "state") == "running\n"
        outlast_ttl(api, self.mount)
        self.new = api.add_sandbox()
        self.hold = api.hold(times=None)

    def start(self, reader):
        """Returns the process once it waits for the daemon."""
        command = READERS[reader].format(known=self.known.id, new=self.new.id).split()
        process = self._stack.enter_context(subprocess.Popen(
            ["env", "--default-signal", *command], cwd=self.mount, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self._stack.callback(self.hold.release)
        self.hold.wait()
        wait_until_blocked(self.mount, process.pid)
        return process


@pytest.fixture
def stuck(api, make_mount):
    with ExitStack() as stack:
        yield Stuck(api, make_mount, stack)


@pytest.mark.parametrize("reader, number", [
    *((reader, signal.SIGINT) for reader in READERS),
    ("directory", signal.SIGKILL), ("new_sandbox", signal.SIGKILL),
    ("directory", signal.SIGTERM), ("directory", signal.SIGHUP)])
def test_signal_ends_a_waiting_reader(stuck, reader, number):
    process = stuck.start(reader)

    process.send_signal(number)

    assert process.wait(SOON) == -number


def test_reader_can_be_killed_after_a_harmless_signal(stuck):
    process = stuck.start("directory")
    process.send_signal(signal.SIGSTOP)
    # The kernel tells the daemon of this one signal, and then waits uninterruptibly.
    wait_until(lambda: status_of(process.pid, "State") == "D")
    process.send_signal(signal.SIGCONT)
    wait_until_blocked(stuck.mount, process.pid)

    process.kill()

    assert process.wait(SOON) == -signal.SIGKILL


def test_others_get_their_answer_when_one_reader_gives_up(api, stuck):
    impatient, patient = stuck.start("directory"), stuck.start("directory")
    impatient.send_signal(signal.SIGINT)
    impatient.wait(SOON)

    stuck.hold.release()

    assert patient.communicate(timeout=10)[0].split() == api.ids()


@pytest.mark.parametrize("reader", ["directory", "new_sandbox"])
def test_sigterm_unmounts_under_a_waiting_reader(stuck, reader):
    process = stuck.start(reader)

    stuck.mount.signal(signal.SIGTERM)

    wait_until(lambda: not is_mounted(stuck.mount.path), SOON)
    assert process.wait(SOON) != 0
    assert "No such file" not in process.stderr.read()
    assert stuck.mount.wait() == 0


def test_root_and_status_answer_while_readers_wait_everywhere(stuck):
    for reader in READERS:
        stuck.start(reader)

    assert seconds_for(stuck.mount.shell, "ls . && cat status.json README && df .") < SOON


def test_reader_under_a_1_ms_timer_finishes(api, make_mount):
    sandbox = api.add_sandbox()
    sandbox.log("hello")
    mount = make_mount(lazy=True, ttl=0)
    api.latency = 0.3
    paths = ["sandboxes/", f"sandboxes/{sandbox.id}/logs", f"sandboxes/{sandbox.id}/state"]

    result = subprocess.run([sys.executable, "-c", UNDER_A_TIMER, *paths], cwd=mount, text=True,
                            capture_output=True, timeout=30)

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_df_and_stat_of_the_root_ask_nothing_and_show_nothing_full(api, make_mount):
    api.fail("silence")
    mount = make_mount(lazy=True, ttl=0)

    result = mount.shell("stat . && stat -f . && ls . >/dev/null && df . && df -i .")

    assert result.returncode == 0 and "100%" not in result.stdout
    space = os.statvfs(mount)
    assert space.f_bavail == space.f_blocks and space.f_favail == space.f_files
    assert not api.requests()
