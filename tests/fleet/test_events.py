"""events: the differences between listings, appended."""

import json
import os
import re
import time
from collections import namedtuple
from contextlib import ExitStack

import pytest

from following import read_after_refresh, tail
from harness import wait_until
from promised import changes
from simulator.wire import SECOND, parse_time

Event = namedtuple("Event", "time kind id template metadata")
FILE_LIMIT = 2 << 20


def parse(text):
    return [Event(*line.split("\t")) for line in text.split("\n")[:-1]]


def events(mount):
    return parse((mount / "events").read_text())


def loaded(mount):
    mount.ids()
    return mount


def test_events_start_empty_and_stay_so_while_nothing_changes(api, make_mount):
    api.populate(running=120, paused=30)
    mount = make_mount()

    assert (mount / "events").read_text() == ""
    read_after_refresh(api, "list", mount / "events")
    assert changes(mount) == []


def test_each_step_in_a_life_is_one_event(api, mount):
    loaded(mount)
    sandbox = api.add_sandbox()
    steps = [("created", lambda: None), ("endAt", lambda: sandbox.set_timeout(7200)),
             ("paused", sandbox.pause), ("resumed", sandbox.resume), ("gone", sandbox.kill)]

    for count, (_, step) in enumerate(steps, 1):
        step()
        wait_until(lambda: len(changes(mount)) >= count)

    read_after_refresh(api, "list", mount / "events")
    assert changes(mount) == [(kind, sandbox.id) for kind, _ in steps]


def test_event_has_the_time_the_template_and_the_metadata_on_one_line(api, make_mount):
    mount = loaded(make_mount(env={"TZ": "XXX-9"}))
    metadata = {"user": "alice", "odd\t": "two\nlines\0\x1b[2J\x9b"}
    began = int(time.time())

    sandbox = api.add_sandbox(alias="desk\ttop", metadata=metadata)
    wait_until(lambda: changes(mount))
    sandbox.kill()
    wait_until(lambda: len(changes(mount)) == 2)

    for event in (event for event in events(mount) if event.kind != "gap"):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", event.time)
        assert began <= parse_time(event.time) / SECOND <= time.time()
        assert event.template == "desk\\ttop"
        assert event.metadata.isprintable() and json.loads(event.metadata) == metadata


def test_pause_that_settles_is_one_event(api, make_mount):
    sandbox = api.add_sandbox()
    mount = loaded(make_mount())
    sandbox.pause()
    wait_until(lambda: changes(mount))

    sandbox.end_at += 1.5

    read_after_refresh(api, "list", mount / "events")
    assert changes(mount) == [("paused", sandbox.id)]


@pytest.mark.parametrize("snapshot", [None, (10**18, 10**18 + SECOND)], ids=["first", "later"])
def test_snapshot_is_no_event(api, make_mount, snapshot):
    sandbox = api.add_sandbox(snapshot=snapshot)
    mount = loaded(make_mount())

    for sandbox.state in "snapshotting", "running":
        for _ in range(2):
            read_after_refresh(api, "list", mount / "events")

    assert changes(mount) == []


def test_sandbox_found_by_its_id_is_created_once(api, make_mount):
    mount = loaded(make_mount(ttl=0.5))

    sandbox = api.add_sandbox()
    assert mount.read(sandbox, "state") == "running\n"

    read_after_refresh(api, "list", mount / "events")
    assert changes(mount) == [("created", sandbox.id)]


def test_many_changes_in_one_refresh_are_all_there(api, make_mount):
    old = api.populate(running=250)
    mount = loaded(make_mount())

    with api.fleet.lock:
        for sandbox in old[:40]:
            sandbox.kill()
        for sandbox in old[40:80]:
            sandbox.pause()
        new = [api.add_sandbox() for _ in range(40)]

    wait_until(lambda: len(changes(mount)) >= 120)
    assert sorted(changes(mount)) == sorted(
        (kind, one.id) for kind, some in [("gone", old[:40]), ("paused", old[40:80]),
                                          ("created", new)] for one in some)


def test_sandbox_that_no_longer_passes_the_filter_has_left(api, make_mount):
    paused, killed = api.add_sandbox(), api.add_sandbox()
    mount = loaded(make_mount(state="running"))

    paused.pause()
    wait_until(lambda: changes(mount))
    killed.kill()
    wait_until(lambda: len(changes(mount)) == 2)

    assert changes(mount) == [("left", paused.id), ("gone", killed.id)]


def test_failed_refresh_is_no_event(api, make_mount):
    api.populate(paused=150)
    mount = loaded(make_mount(timeout=2))

    with api.fail("html", when=lambda request: "startedAfter" in request.query):
        wait_until(lambda: changes(mount) or mount.status()["lastError"])
    wait_until(lambda: changes(mount) or not mount.status()["lastError"])

    assert changes(mount) == []


def test_idle_stretch_is_marked_as_a_gap_unless_the_mount_polls(api, make_mount):
    idle, polling = loaded(make_mount()), loaded(make_mount(poll=1))
    sandbox = api.add_sandbox()
    time.sleep(3)
    sandbox.kill()
    later = api.add_sandbox()

    wait_until(lambda: ("created", later.id) in changes(idle))
    assert [event[1:] for event in events(idle)] == [
        ("gap", "-", "-", "{}"), ("created", later.id, "base", "{}")]
    wait_until(lambda: len(changes(polling)) >= 3)
    assert sorted((event.kind, event.id) for event in events(polling)) == sorted(
        [("created", sandbox.id), ("gone", sandbox.id), ("created", later.id)])


def test_poll_refreshes_at_its_period_with_no_reader(api, make_mount):
    make_mount(poll=0.3, ttl=60)

    wait_until(lambda: len(api.requests("list")) >= 5)

    times = [request.started for request in api.requests("list")]
    assert times[4] - times[0] > 4 * 0.25


def test_poll_outlasts_an_outage(api, make_mount):
    mount = loaded(make_mount(poll=0.2, ttl=60, timeout=1))

    with api.fail("html"):
        wait_until(lambda: mount.status()["lastError"])
        api.add_sandbox()

    wait_until(lambda: mount.status()["sandboxes"] == 1)


def test_several_tails_see_the_same_lines_and_share_the_refreshes(api, make_mount):
    mount = loaded(make_mount())
    began = time.monotonic()

    with ExitStack() as stack:
        tails = [stack.enter_context(tail(mount / "events", how)) for how in ["-f"] * 5 + ["-F"]]
        for number in range(5):
            added = [api.add_sandbox(metadata={"pad": "x" * 700 * number}) for _ in range(3)]
            for one in tails:
                for sandbox in added:
                    one.wait_for(sandbox.id)
        assert {(one.output, one.errors) for one in tails} == {((mount / "events").read_text(), "")}

    assert sorted(changes(mount)) == [("created", name) for name in api.ids()]
    assert len(api.requests("list")) <= (time.monotonic() - began) / 0.1 + 3


def test_open_file_reads_on_after_its_end(api, mount):
    with (loaded(mount) / "events").open("rb", buffering=0) as file:
        assert file.read(4096) == b""
        for _ in range(2):
            sandbox = api.add_sandbox()

            assert wait_until(lambda: sandbox.id.encode() in file.read(4096))


def test_file_that_loses_its_older_half_begins_with_a_gap_and_a_tail_reads_straight_on(api, mount):
    path = loaded(mount) / "events"
    expected = []

    with tail(path) as follower, path.open("rb") as left_behind:
        os.fstat(left_behind.fileno())
        for _ in range(3):
            sandbox = api.add_sandbox(metadata={"pad": "x" * (FILE_LIMIT // 4 - 1000)})
            follower.wait_for(f"created\t{sandbox.id}")
            sandbox.kill()
            follower.wait_for(f"gone\t{sandbox.id}")
            expected += [("created", sandbox.id), ("gone", sandbox.id)]
        followed = [(event.kind, event.id) for event in parse(follower.output)]
        with pytest.raises(OSError, match="Stale file handle"):
            left_behind.read()

    assert [change for change in followed if change[0] != "gap"] == expected
    assert parse(path.read_text())[0].kind == "gap"
    assert changes(mount) == expected[2:]
