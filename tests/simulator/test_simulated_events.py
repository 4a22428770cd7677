"""Lifecycle events come from the sandboxes' own changes, and page by offset."""

import pytest

from simulator import demo, format_time
from simulator.wire import DAY, SECOND

TEAM = "/events/sandboxes"


def kinds(events):
    return [event["type"].removeprefix("sandbox.lifecycle.") for event in events]


def test_each_change_makes_its_event(api, client):
    api.add_sandbox()
    sandbox = api.add_sandbox(metadata={"job": "7"}, cpu_count=4)
    sandbox.set_timeout(60)
    expiry = format_time(sandbox.end_ns)
    sandbox.pause()
    sandbox.resume()
    api.clock_skew = 300
    sandbox.kill("admin")

    events = client.get(f"{TEAM}/{sandbox.id}", orderAsc="true").json
    assert kinds(events) == ["created", "updated", "paused", "resumed", "killed"]
    assert events == api.events(sandbox.id) and len({event["id"] for event in events}) == 5
    assert len({event["sandboxExecutionId"] for event in events}) == 2
    assert events[1]["eventData"] == {"sandbox_metadata": {"job": "7"}, "set_timeout": expiry}
    killed = events[4]["eventData"]
    assert killed["kill_reason"] == "admin"
    assert killed["execution"] == {
        "started_at": format_time(sandbox.started_ns), "vcpu_count": 4, "memory_mb": 512,
        "execution_time": pytest.approx(300_000, abs=30_000)}
    assert client.get(TEAM).json[-1]["eventData"] is None


@pytest.mark.parametrize("fields, state, kind, reason", [
    ({}, "gone", "killed", "timeout"),
    ({"snapshot": (SECOND, 2 * SECOND)}, "paused", "killed", "timeout"),
    ({"on_timeout": "pause"}, "paused", "paused", None)])
def test_expiry_kills_or_pauses(api, fields, state, kind, reason):
    sandbox = api.add_sandbox(**fields)
    sandbox.expire()
    assert (sandbox.state, kinds(api.events())) == (state, ["created", kind])
    assert api.events()[-1]["eventData"].get("kill_reason") == reason


def test_deleting_a_paused_sandbox_makes_no_event(api):
    api.add_sandbox(state="paused").kill()
    assert kinds(api.events()) == ["created", "paused"]


def test_a_new_event_shifts_every_offset(api, client):
    api.populate(ended=20)
    first = client.get(TEAM).json
    assert first == api.events()[::-1][:10]
    api.add_sandbox()
    assert client.get(TEAM, offset=10).json[0] == first[-1]


def test_ten_thousand_past_events_page_whole(api, client):
    api.populate(ended=5000)
    paged = [event for offset in range(0, 10_100, 100)
             for event in client.get(TEAM, offset=offset, limit=100, orderAsc="true").json]
    assert paged == api.events() and len({event["id"] for event in paged}) == 10_000
    assert api.ids() == []


def test_types_may_be_repeated(api, client):
    sandbox = api.add_sandbox()
    sandbox.record("checkpointed")
    sandbox.kill()
    types = ["sandbox.lifecycle.created", "sandbox.lifecycle.killed"]
    assert kinds(client.get(TEAM, types=types).json) == ["killed", "created"]


@pytest.mark.parametrize("query", [{"limit": 101}, {"offset": -1}, {"orderAsc": "yes"}])
def test_bad_parameters_are_refused(client, query):
    assert client.get(TEAM, **query).status == 400


def test_an_event_shows_after_the_delay_and_for_a_week(api, client):
    api.event_delay = 100
    api.add_sandbox()
    counts = []
    for api.clock_skew in (0, 101, 7 * 86400 + 1):
        counts.append(len(client.get(TEAM).json))
    assert counts == [0, 1, 0]


def test_servers_without_the_route_the_store_or_the_sandbox(api, client):
    def statuses():
        return [client.get(path).status for path in (TEAM, f"{TEAM}/iunknown")]

    assert client.get(f"{TEAM}/iunknown").json == []
    api.unknown_events_status = 404
    assert statuses() == [200, 404]
    api.events_store = False
    assert statuses() == [503, 503]
    api.lack("events")
    assert statuses() == [404, 404]


def test_an_ended_sandbox_keeps_its_log_and_metrics(api, client):
    now = api.fleet.now()
    ended = api.add_sandbox(state="gone", started_ns=now - DAY, end_ns=now - DAY + 60 * SECOND,
                            kill_reason="orphaned", moving_metrics=True)
    ended.log("last words", at_ns=ended.end_ns)

    assert client.get(f"/sandboxes/{ended.id}").status == 404
    assert client.get(f"{TEAM}/{ended.id}").json[0]["eventData"]["kill_reason"] == "orphaned"
    assert len(client.get(f"/v2/sandboxes/{ended.id}/logs").json["logs"]) == 1
    assert len(client.get(f"/sandboxes/{ended.id}/metrics").json) == 12


def test_the_demo_has_a_past_and_short_lived_sandboxes(api):
    def kills():
        return [event["eventData"] for event in api.events() if kinds([event]) == ["killed"]]

    demo.start(api.fleet)
    past = kills()
    assert {data["kill_reason"] for data in past} >= {"request", "timeout"}

    for _ in range(100):
        api.clock_skew += 1
        demo.step(api.fleet)
    assert sum(data["execution"]["execution_time"] < 10_000 for data in kills()[len(past):]) >= 5
