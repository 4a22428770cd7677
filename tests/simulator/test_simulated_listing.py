"""The list and detail routes behave as the service's do."""

import base64
import time

import pytest

from simulator import MISSING, Raw, Simulator, format_time, parse_time
from simulator.sandbox import network_with_secrets

NOON = parse_time("2020-08-21T12:00:00Z")


def test_pages_hold_the_fleet_once_newest_first(api, client):
    added = api.populate(running=120, paused=130)

    newest_first = [one.id for one in sorted(added, key=lambda one: -one.started_ns)]
    assert client.walk() == newest_first
    assert [request.page for request in api.requests()] == [1, 2, 3]
    assert client.walk(order="asc") == newest_first[::-1]


def test_a_full_last_page_has_no_token(api, client):
    api.populate(running=100)
    assert "X-Next-Token" not in client.get().headers


def test_ties_within_a_microsecond_go_by_id(api, client):
    for offset, name in enumerate(["ib", "ia", "iab", "ic"]):
        api.add_sandbox(id=name, started_ns=NOON + offset)

    assert client.walk(limit=1) == ["ia", "iab", "ib", "ic"]
    assert client.walk(limit=1, order="asc") == ["ic", "ib", "iab", "ia"]


def test_a_token_names_the_last_row_and_fits_one_order(api, client):
    api.add_sandbox(id="ia", started_ns=NOON)
    api.add_sandbox()
    token = client.get(limit=1, order="asc").headers["X-Next-Token"]

    assert base64.urlsafe_b64decode(token) == b"2020-08-21T12:00:00Z__ia__asc"
    assert client.get(nextToken=token).json == {"code": 400, "message": "Invalid next token"}


@pytest.mark.parametrize("query", [
    "limit=0", "limit=101", "limit=x", "state=dead", "order=up", "startedAfter=noon",
    "nextToken=x", "template=base:v1", "metadata=", "metadata=k", "metadata=k%3Da%253Db",
    "metadata=k%3D50%2525"])
def test_a_bad_parameter_is_refused(client, query):
    assert client.get(f"/v2/sandboxes?{query}").status == 400


@pytest.mark.parametrize("wanted, wire", [
    ({"k": "a b"}, "k%3Da%252520b"), ({"k": "a+b"}, "k%3Da%25252Bb"),
    ({"k": "a&b"}, "k%3Da%252526b"), ({"k": "a=b"}, "k%3Da%25253Db"),
    ({"k": "50%"}, "k%3D50%252525"), ({"a": "1", "b": "2"}, "a%3D1%26b%3D2"),
    ({"k": ""}, "k%3D"), ({"k": "a b"}, "k%3Da%252Bb"), ({"k": "2"}, "k%3D1%26k%3D2")])
@pytest.mark.parametrize("path", ["/sandboxes", "/v2/sandboxes"])
def test_the_metadata_filter_is_decoded_three_times(api, client, path, wanted, wire):
    api.add_sandbox(metadata={"a": "1", "k": "other"})
    api.add_sandbox()
    match = api.add_sandbox(metadata=wanted)
    assert client.get(f"{path}?metadata={wire}").ids == [match.id]


def test_filters_narrow_the_rows_and_the_running_total(api, client):
    old = api.add_sandbox(started_ns=NOON - 1000, alias="desktop")
    new = api.add_sandbox(started_ns=NOON)
    paused = api.add_sandbox(state="paused")

    recent = client.get(startedAfter="2020-08-21T14:00:00+02:00")
    assert (recent.ids, recent.headers["X-Total-Running"]) == ([paused.id, new.id], "1")
    assert client.get(template="desktop").ids == [old.id]
    assert client.get("/sandboxes").ids == [new.id, old.id]
    only_paused = client.get(state="paused")
    assert only_paused.ids == [paused.id] and "X-Total-Running" not in only_paused.headers


def test_a_resume_mid_walk_is_missed_descending_and_repeated_ascending(api, client):
    oldest, *_ = [api.add_sandbox(state="paused", started_ns=NOON + i * 1000) for i in range(3)]
    api.after(lambda request: oldest.resume(), times=1)
    assert oldest.id not in client.walk(limit=1)

    oldest.update(state="paused", started_ns=NOON)
    api.after(lambda request: oldest.resume(), times=1)
    assert client.walk(limit=1, order="asc").count(oldest.id) == 2


def test_running_and_paused_rows_differ(api, client):
    sandbox = api.add_sandbox(alias=None, started_ns=NOON + 123456789)
    row, = client.get().json
    assert (row["alias"], row["startedAt"][19:]) == ("", ".123456789Z") and "metadata" not in row

    sandbox.pause()
    row, = client.get().json
    assert (row["metadata"], row["startedAt"][19:]) == ({}, ".123456Z") and "alias" not in row
    assert parse_time(row["endAt"]) <= time.time_ns()
    detail = client.get(f"/sandboxes/{sandbox.id}").json
    assert detail["alias"] == "" and "volumeMounts" not in detail


@pytest.mark.parametrize("state, paused_before, listed, by_id", [
    ("pausing", False, ["paused"], "paused"),
    ("snapshotting", False, [], "running"), ("snapshotting", True, ["paused"], "running"),
    ("killing", False, [], None), ("killing", True, ["paused"], None)])
def test_hidden_states(api, client, state, paused_before, listed, by_id):
    sandbox = api.add_sandbox(snapshot=(NOON, NOON) if paused_before else None)
    sandbox.state = state

    assert [row["state"] for row in client.get().json] == listed
    assert client.get(f"/sandboxes/{sandbox.id}").json.get("state") == by_id


def test_expiry_brings_back_an_earlier_snapshot(api, client):
    once_paused = api.add_sandbox(state="paused", started_ns=NOON)
    once_paused.resume()
    once_paused.begin_expiry()
    assert client.get(f"/sandboxes/{once_paused.id}").status == 404
    once_paused.expire()
    api.add_sandbox().expire()

    row, = client.get().json
    assert (row["state"], row["startedAt"]) == ("paused", format_time(NOON))


def test_the_detail_route_can_fail_for_one_sandbox(api, client):
    failing, other = api.add_sandbox(detail_error=500), api.add_sandbox()
    failing.kill()

    assert [client.get(f"/sandboxes/{one.id}").status for one in (failing, other)] == [500, 200]


def test_only_the_detail_holds_secrets(api, client):
    sandbox = api.add_sandbox(envd_access_token="SECRET",
                              network=network_with_secrets("SECRET", "SECRET"))
    assert client.get(f"/sandboxes/{sandbox.id}-6532622b").body.count(b"SECRET") == 3
    assert b"SECRET" not in client.get().body


def test_json_is_escaped_as_go_does(api, client):
    api.add_sandbox(metadata={"b": "<&>\0\u2028é", "a": "\ud800"})
    assert r'{"a":"\ud800","b":"\u003c\u0026\u003e\u0000\u2028é"}'.encode() in client.get().body


def test_rows_can_be_damaged(api, client):
    sandbox = api.add_sandbox(overrides={"cpuCount": Raw(b"1e999"), "endAt": MISSING, "new": 1})
    body = client.get().body
    assert b'"cpuCount":1e999' in body and b'"new":1' in body and b"endAt" not in body

    sandbox.raw_row = b"null"
    assert client.get().body == b"[null]"


@pytest.mark.parametrize("headers, ending", [
    ({}, "header is missing"), ({"X-API-Key": "sk_e2b_00"}, "header is malformed"),
    ({"X-API-Key": "e2b_xyz"}, "\nInvalid API key format"),
    ({"X-API-Key": "e2b_00"}, "\nCannot get the team for the given API key")])
def test_a_bad_key_is_refused(client, headers, ending):
    answer = client.get(headers=headers)
    assert answer.status == answer.json["code"] == 401 and answer.json["message"].endswith(ending)


def test_a_token_needs_its_team_and_can_expire(api, client):
    bearer = {"Authorization": f"Bearer {api.token}"}
    assert client.get(headers=bearer).status == 401
    assert client.get(headers={**bearer, "X-Team-ID": api.team_id}).status == 200
    api.token = "renewed"
    assert client.get(headers={**bearer, "X-Team-ID": api.team_id}).status == 401


@pytest.mark.parametrize("path, status", [
    ("/health", 204), ("/nothing", 404), ("/sandboxes/iunknown", 404), ("/sandboxes/A.b", 400)])
def test_other_statuses(client, path, status):
    assert client.get(path).status == status


def test_older_servers(api, client):
    api.populate(running=2, paused=2)
    everything = client.get().ids

    api.lack("order", "startedAfter", "filters", "state")
    answer = client.get(order="asc", startedAfter="2999-01-01T00:00:00Z", state="paused")
    assert answer.ids == everything and b'"state"' not in answer.body
    api.lack("v2")
    assert (client.get().status, client.get("/sandboxes").status) == (404, 200)


def test_a_seed_fixes_the_fleet_and_churn_keeps_its_size(api):
    with Simulator() as twin:
        twin.populate(running=50)
        api.populate(running=50)
        assert api.ids() == twin.ids()

        api.churn(50)
        assert len(api.ids()) == 50 and not set(api.ids()) & set(twin.ids())
