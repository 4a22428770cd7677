"""Telling from /proc that a reader waits for the daemon, and that the daemon makes it wait."""

import os
import queue
import re
import threading
from pathlib import Path

from waiting import wait_until

# Where a thread sleeps for the answer to its FUSE request, or to another's lookup of the same name.
_FUSE_WAIT = re.compile(r"request_wait_answer|fuse|d_alloc_parallel|d_wait_lookup")


def status_of(thread, field):
    """The first word of a field in /proc/TID/status."""
    return re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{thread}/status").read_text(), re.M)[1]


def wait_until_blocked(mount, *threads):
    """Returns once the daemon has seen a request of each thread and has left it unanswered."""
    def sleeps():
        return [_FUSE_WAIT.search(Path(f"/proc/{thread}/wchan").read_text())
                and status_of(thread, "voluntary_ctxt_switches") for thread in threads]

    def slept_through_a_round_trip():
        before = sleeps()
        # Requests are served in order, so any earlier one that can be answered now has been.
        os.statvfs(mount)
        wait_until(lambda: status_of(mount.pid, "State") == "S", interval=0.001)
        return all(before) and sleeps() == before

    wait_until(slept_through_a_round_trip)


def submit_blocked(mount, pool, action, *arguments):
    """Like pool.submit(), but returns the future only once the action waits for the daemon."""
    started = queue.Queue()

    def run():
        started.put(threading.get_native_id())
        return action(*arguments)

    future = pool.submit(run)
    wait_until_blocked(mount, started.get(timeout=10))
    return future
