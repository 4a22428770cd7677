"""Fetching stops when its readers have left, and the next reader goes on from there."""

import signal
import time
from collections import Counter

import pytest

from following import Background
from harness import wait_until
from simulator import week


def long_log(api):
    sandbox = api.add_sandbox()
    week.add_log_backlog(sandbox, api.fleet.now(), 9000)
    return f"sandboxes/{sandbox.id}/logs", "logs", 9000


def long_history(api):
    week.add_event_backlog(api.fleet, 6000)
    return "history.tsv", "events", 1 + 6000


def many_runs(api):
    week.add_event_backlog(api.fleet, 6000)
    return "runs.tsv", "events", 1 + 3000


def many_running(api):
    api.populate(running=1500)
    return "top.tsv", "batch_metrics", 1 + 1500


def interrupt(reader):
    reader.process.send_signal(signal.SIGINT)
    assert reader.process.wait(10) == -signal.SIGINT and reader.output == ""


def asked_twice(api, route):
    """The pages, apart from the first: a pass that was broken off is followed by a short one."""
    counts = Counter(str(request.query) for request in api.requests(route))
    return [query for query, count in list(counts.items())[1:] if count > 1]


@pytest.mark.parametrize("prepare", [long_log, long_history, many_runs, many_running])
def test_nothing_is_asked_for_a_second_after_ctrl_c_and_no_page_twice(api, make_mount, prepare):
    path, route, lines = prepare(api)
    mount = make_mount(ttl=600, timeout=50)
    mount.ids()

    # One page is held, and the others of its round arrive.
    with api.hold(route=route, skip=3) as held, Background("cat", mount / path) as reader:
        held.wait()
        interrupt(reader)
        time.sleep(1)
        asked = len(api.requests(route))
    wait_until(lambda: not api.in_flight)
    time.sleep(0.5)

    assert len(api.requests(route)) == asked and mount.status()["loaded"] is None
    assert (mount / path).read_text().count("\n") == lines
    assert len(api.requests(route)) > asked + 3
    assert asked_twice(api, route) == []


@pytest.mark.parametrize("prepare", [long_history, many_running])
def test_requests_that_wait_for_the_rate_limit_are_withdrawn(api, make_mount, prepare):
    path, route, lines = prepare(api)
    mount = make_mount(ttl=600, timeout=50)
    mount.ids()
    api.fail(429, headers={"Retry-After": 3}, route=route, skip=2, times=1)

    with Background("cat", mount / path) as reader:
        wait_until(lambda: any(request.status == 429 for request in api.requests(route)))
        interrupt(reader)
    time.sleep(1)
    asked = len(api.requests(route))
    time.sleep(2.5)

    assert len(api.requests(route)) == asked
    assert (mount / path).read_text().count("\n") == lines


def test_history_is_fetched_for_as_long_as_a_reader_of_the_runs_waits(api, make_mount):
    _, route, lines = many_runs(api)
    mount = make_mount(ttl=600, timeout=50)

    with Background("wc", "-l", mount / "runs.tsv") as staying:
        with api.hold(route=route, skip=3) as held:
            with Background("cat", mount / "history.tsv") as leaving:
                held.wait()
                wait_until(lambda: mount.status()["loaded"])
                interrupt(leaving)
            time.sleep(1)

        staying.wait_for(f"{lines} ")
    assert asked_twice(api, route) == []
