"""Logs that stay open: several tails, outages and the end of the sandbox."""

import re
from contextlib import ExitStack

import pytest

from following import Background, messages, tail
from harness import wait_until


@pytest.fixture
def sandbox(api):
    sandbox = api.add_sandbox()
    sandbox.log("before")
    return sandbox


def log_of(mount, sandbox):
    return mount / "sandboxes" / sandbox.id / "logs"


def test_several_tails_each_see_every_entry_once(sandbox, mount):
    with ExitStack() as stack:
        tails = []
        for step, how in enumerate(["-f", "-f", "-F", "-f", "-f"]):
            tails.append(stack.enter_context(tail(log_of(mount, sandbox), how)))
            for number in range(150):
                sandbox.log(f"entry-{step}-{number}")
            for one in tails:
                one.wait_for(f"entry-{step}-149 ")

        for one in tails:
            assert messages(one.output) == [entry.message for entry in sandbox.logs]
            assert re.fullmatch("[ -~\n]*", one.output) and one.errors == ""


def test_tail_outlasts_an_outage_longer_than_max_stale_and_a_pause(api, sandbox, make_mount):
    mount = make_mount(timeout=1, max_stale=0.3)

    with tail(log_of(mount, sandbox)) as follower:
        follower.wait_for("before")
        with api.fail("html"):
            wait_until(lambda: mount.shell(f"cat {log_of(mount, sandbox)}").returncode)
            sandbox.log("during")
        sandbox.pause()
        wait_until(lambda: mount.read(sandbox, "state") == "paused\n", ignoring=OSError)
        sandbox.log("after")

        assert messages(follower.wait_for("after")) == ["before", "during", "after"]
    assert mount.status()["lastError"] is None


def test_tail_gets_the_last_entries_of_a_sandbox_that_has_ended(sandbox, mount):
    with tail(log_of(mount, sandbox)) as follower:
        follower.wait_for("before")

        sandbox.kill()
        wait_until(lambda: mount.ids() == [])
        sandbox.log("last")

        assert messages(follower.wait_for("last")) == ["before", "last"]


def test_one_tail_over_many_logs_has_them_fetched_side_by_side(api, make_mount):
    followed = sorted(api.populate(running=60), key=lambda one: one.id)[::3]
    for one in followed:
        one.log(f"first-{one.id}")
    mount = make_mount(ttl=0.5)

    with Background("tail", "---disable-inotify", "-qfs", "0.1",
                    *(log_of(mount, one) for one in followed)) as follower:
        follower.wait_for(f"first-{followed[-1].id}")
        api.latency = 0.1
        api.reset_requests()
        for turn in "second", "third":
            for one in followed:
                one.log(f"{turn}-{one.id}")
            wait_until(lambda: follower.output.count(turn) == len(followed))

    assert api.peak_concurrency >= 8
    assert {request.sandbox_id for request in api.requests("logs")} == {one.id for one in followed}
