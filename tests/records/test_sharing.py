"""What logs leave to the other files: a share of the requests, and room in the memory."""

import errno
import os
import time
from contextlib import ExitStack

import pytest

from following import Background
from harness import wait_until

MIB = 1 << 20


@pytest.mark.parametrize("slow, route", [("logs", "logs"), ("history.tsv", "sandbox_events")])
def test_tables_do_not_wait_behind_many_slow_files(api, make_mount, slow, route):
    fleet = api.populate(running=20)
    mount = make_mount(timeout=50)

    with ExitStack() as stack:
        held = stack.enter_context(api.hold(route=route, times=None))
        for sandbox in fleet:
            stack.enter_context(Background("cat", mount / "sandboxes" / sandbox.id / slow))
        wait_until(lambda: len(held.requests) >= 14)
        time.sleep(0.3)

        for name in "metrics.tsv", "top.tsv", "runs.tsv", "templates.tsv":
            assert mount.shell(f"cat {name}", timeout=10).stdout, name
        assert all(request.ended is None for request in held.requests)


def add_large_runs(api, mib):
    """Makes runs.tsv that large, from a short history: each run repeats one huge build ID."""
    sandbox = api.add_sandbox()
    api.fleet.history.rewrite(lambda event: event._replace(build="b" * MIB)
                              if event.sandbox_id == sandbox.id else event)
    for _ in range(mib - 1):
        sandbox.pause()
        sandbox.resume()


def poll(file):
    """As tail -f does. Returns the errno, or 0."""
    try:
        os.fstat(file.fileno())
    except OSError as error:
        return error.errno
    return 0


def test_a_dropped_log_gives_estale_while_open_tables_leave_no_room_and_then_goes_on(api, mount):
    idle, followed = api.add_sandbox(), api.add_sandbox()
    idle.log("old")
    followed.log("old")
    add_large_runs(api, 60)

    with ExitStack() as stack:
        def keep_open(path):
            return stack.enter_context(open(mount / path, "rb", buffering=0))

        followed_log = keep_open(f"sandboxes/{followed.id}/logs")
        wait_until(lambda: poll(followed_log) or len(api.requests("logs")) > 1)
        idle_log = keep_open(f"sandboxes/{idle.id}/logs")
        assert b" old" in idle_log.read(4096)
        # A run is under way, so no two versions are the same, and only eight of them fit.
        oldest, *others = [keep_open("runs.tsv") for _ in range(9)]
        api.reset_requests()

        assert wait_until(lambda: poll(idle_log)) == poll(idle_log) == errno.ESTALE
        assert not api.requests("logs", sandbox_id=idle.id)
        with pytest.raises(OSError) as failure:
            oldest.read(9)
        assert failure.value.errno == errno.ESTALE
        assert [table.read(9) for table in others] == [b"sandboxID"] * 8
        followed.log("new")
        wait_until(lambda: b" new" in followed_log.read())

        for table in others:
            table.close()
        idle.log("new")
        wait_until(lambda: poll(idle_log) == 0)
        news = wait_until(idle_log.read)
        assert b" new" in news and b" old" not in news
        assert b" old" in keep_open(f"sandboxes/{idle.id}/logs").read()


def test_runs_that_outgrow_the_limit_of_their_history_are_refused_whole(api, mount):
    add_large_runs(api, 260)

    with pytest.raises(OSError) as failure:
        (mount / "runs.tsv").read_bytes()

    assert failure.value.errno == errno.EFBIG and "runs.tsv" in mount.status()["lastError"]
