"""The log and metrics routes have the service's windows, cursors and buckets."""

import time
from email.utils import parsedate_to_datetime

import pytest

from simulator import parse_time

START = (int(time.time()) - 7200) // 900 * 900
START_MS = START * 1000


@pytest.fixture
def sandbox(api):
    return api.add_sandbox()


@pytest.fixture
def messages(client, sandbox):
    sandbox.log("second", "error", at_ns=START_MS * 10**6 + 1_500_000)
    sandbox.log("third", at_ns=START_MS * 10**6 + 2_000_000)
    sandbox.log("first", "debug", at=START)
    sandbox.log("expired", at=START - 8 * 86400)
    path = f"/v2/sandboxes/{sandbox.id}/logs"
    return lambda **query: [entry["message"] for entry in client.get(path, **query).json["logs"]]


@pytest.mark.parametrize("query, expected", [
    ({}, ["third", "second", "first"]),
    ({"limit": 1}, ["third"]),
    ({"limit": 0}, []),
    ({"direction": "forward", "limit": 2}, ["first", "second"]),
    ({"direction": "forward", "cursor": 0}, []),
    ({"direction": "forward", "cursor": START_MS + 1}, ["second", "third"]),
    ({"direction": "forward", "cursor": START_MS + 2}, ["third"]),
    ({"cursor": START_MS + 2}, ["second", "first"]),
    ({"level": "info"}, ["third", "second"]),
    ({"search": "ir"}, ["third", "first"]),
], ids=lambda value: "-".join(value))
def test_log_windows(messages, query, expected):
    assert messages(**query) == expected


def test_the_other_log_store_includes_the_end(api, messages):
    api.log_end_inclusive = True
    assert messages(cursor=START_MS + 2) == ["third", "second", "first"]


def test_logs_outlive_the_sandbox_and_existence_is_not_checked(client, sandbox, messages):
    sandbox.kill()
    assert len(messages()) == 3
    assert client.get("/v2/sandboxes/iunknown/logs").json == {"logs": []}


def test_the_collector_adds_its_fields_to_each_entry_that_has_any(api, client, sandbox):
    sandbox.log("unparsable", fields=None, at=START)
    sandbox.log("started", fields={"pid": "7"})

    def fields():
        reply = client.get(f"/v2/sandboxes/{sandbox.id}/logs").json
        return [entry["fields"] for entry in reply["logs"]]

    started, unparsable = fields()
    assert list(started) == "buildID category envID pid sandboxID service teamID".split()
    assert (started["sandboxID"], started["teamID"], unparsable) == (sandbox.id, api.team_id, None)
    api.collector_fields = False
    assert fields() == [{"pid": "7"}, None]


def test_a_failing_log_store_answers_a_chosen_page_with_nothing(api, messages):
    api.fail("empty_log", route="logs", skip=1, times=1)
    assert [len(messages()) for _ in range(3)] == [3, 0, 3]


@pytest.mark.parametrize("skew", [-8 * 86400, -3600, 3600, 8 * 86400])
def test_the_clock_moves_every_time_alike(api, client, skew):
    api.clock_skew, api.event_delay = skew, 1e-6
    sandbox = api.add_sandbox()
    sandbox.log("now")
    sandbox.add_metric()

    listing = client.get()
    stamps = [listing.json[0]["startedAt"],
              client.get(f"/v2/sandboxes/{sandbox.id}/logs").json["logs"][0]["timestamp"],
              client.get(f"/sandboxes/{sandbox.id}/metrics").json[0]["timestamp"],
              client.get("/events/sandboxes").json[0]["timestamp"]]
    times = [parse_time(stamp) / 1e9 for stamp in stamps]
    times.append(parsedate_to_datetime(listing.headers["Date"]).timestamp())
    assert times == pytest.approx([time.time() + skew] * 5, abs=60)


def test_the_old_log_route_goes_forward(client, sandbox, messages):
    reply = client.get(f"/sandboxes/{sandbox.id}/logs", start=START_MS + 1).json
    assert [entry["message"] for entry in reply["logEntries"]] == ["second", "third"]
    assert '"message":"second"' in reply["logs"][0]["line"]


def test_a_point_is_the_maximum_of_a_bucket_that_grows_with_the_range(client, sandbox):
    for offset, load in ((0, 1), (5, 9), (10, 2)):
        sandbox.add_metric(at=START + offset, cpuUsedPct=load)

    def loads(**query):
        points = client.get(f"/sandboxes/{sandbox.id}/metrics", **query).json
        return [point["cpuUsedPct"] for point in points]

    assert loads() == [1, 9, 2]
    assert loads(start=START + 5, end=START + 10) == [9, 2]
    assert loads(start=START, end=START + 3600) == [9]


def test_a_start_after_the_last_sample_needs_an_end(client, sandbox):
    sandbox.add_metric(at=START)
    path = f"/sandboxes/{sandbox.id}/metrics"
    assert client.get(path, start=START + 1).json["message"] == "Invalid time range for metrics"
    assert client.get(path, start=START + 1, end=START + 9).json == []
    assert client.get("/sandboxes/iunknown/metrics").json == []


def test_the_batch_has_the_latest_sample_of_those_that_have_one(api, client, sandbox):
    moving, = api.populate(running=1)
    found = client.get("/sandboxes/metrics", sandbox_ids=f"{sandbox.id},{moving.id},ix").json
    assert list(found["sandboxes"]) == [moving.id]
    assert time.time() - found["sandboxes"][moving.id]["timestampUnix"] < 10


@pytest.mark.parametrize("ids", ["", "a,a", "a,B", ",".join(f"i{n}" for n in range(101))],
                         ids=["none", "repeated", "malformed", "too many"])
def test_a_bad_batch_fails_whole(client, ids):
    assert client.get("/sandboxes/metrics", sandbox_ids=ids).status == 400


@pytest.mark.parametrize("feature, path", [
    ("logs", "/v2/sandboxes/ia/logs"), ("logs", "/sandboxes/ia/logs"),
    ("metrics", "/sandboxes/ia/metrics"), ("batch_metrics", "/sandboxes/metrics?sandbox_ids=ia")])
def test_an_older_server_lacks_the_route(api, client, feature, path):
    assert client.get(path).status == 200
    api.lack(feature)
    assert client.get(path).status == 404
