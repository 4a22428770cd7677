"""A reader that the daemon cannot see waits a little longer after a signal, and can be stopped."""

import os
import sys

# Through libc, as Python itself would hide an EINTR by trying again.
OPEN_UNDER_A_TIMER = """
import ctypes, os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
failed = ctypes.CDLL(None, use_errno=True).open(sys.argv[1].encode(), os.O_RDONLY) < 0
signal.setitimer(signal.ITIMER_REAL, 0)
print(os.strerror(ctypes.get_errno()) if failed else "opened")
"""

# The daemon is in a PID namespace of its own, as in a container, and the reader is outside it.
AROUND_THE_DAEMON = """
unshare --pid --fork "$@" &
until [ -e "$MOUNT/status.json" ]; do kill -0 $! || exit; sleep 0.05; done
{reader}
umount "$MOUNT"
wait $!
"""


def output_of(e2bfs, reader):
    path = e2bfs.mount_point()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    result = e2bfs.run(
        "-f", "--lazy", "--timeout=50", path, timeout=40,
        wrapper=[*unshare, "sh", "-c", AROUND_THE_DAEMON.format(reader=reader), "sh"],
        env={"MOUNT": path, "PYTHON": sys.executable, "PROGRAM": OPEN_UNDER_A_TIMER})
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def open_under_a_timer(e2bfs):
    return output_of(e2bfs, '"$PYTHON" -c "$PROGRAM" "$MOUNT/sandboxes"')


def test_timer_does_not_fail_a_reader_whose_answer_comes_soon(api, e2bfs):
    api.latency = 0.2

    assert open_under_a_timer(e2bfs) == "opened"


def test_any_signal_ends_a_long_wait(api, e2bfs):
    with api.hold(times=None):
        assert open_under_a_timer(e2bfs) == "Interrupted system call"


def test_reader_can_be_killed(api, e2bfs):
    reader = 'timeout --foreground --signal=KILL 2 ls "$MOUNT/sandboxes"; echo $?'

    with api.hold(times=None):
        assert output_of(e2bfs, reader) == "137"
