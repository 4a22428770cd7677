"""Pause, connect, resume, timeout, refreshes and kill answer and act as the service's do."""

import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until

STATES = ("running", "paused", "killing", "gone")
STATUSES = {  # in each of STATES
    "pause": (204, 409, 404, 404),
    "connect": (200, 201, 409, 404),
    "connect_v2": (200, 201, 409, 404),
    "resume": (409, 201, 404, 404),
    "timeout": (204, 404, 409, 404),
    "refreshes": (204, 404, 409, 404),
    "kill": (204, 204, 204, 404),
}
RESULTS = {"pause": "paused", "kill": "gone"}  # of a success; otherwise it is running


@pytest.fixture(autouse=True)
def writable(api):
    api.allow_writes = True


def life_left(api, sandbox):
    return pytest.approx(sandbox.end_at - api.fleet.now() / 1e9, abs=10)


@pytest.mark.parametrize("route", STATUSES)
def test_each_call_in_each_state(api, client, route):
    for state, status in zip(STATES, STATUSES[route]):
        sandbox = api.add_sandbox(state=state)
        assert client.command(route, sandbox, timeout=60).status == status, state
        assert sandbox.state == (RESULTS.get(route, "running") if status < 300 else state)
    assert client.command(route, "iunknown", timeout=60).status == 404


@pytest.mark.parametrize("route, status", [("pause", 204), ("connect", 201), ("resume", 201),
                                           ("kill", 204)])
def test_a_call_waits_for_a_pause_under_way(api, connect, route, status):
    sandbox = api.add_sandbox()
    sandbox.begin_pause()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(connect().command, route, sandbox, timeout=60)
        wait_until(lambda: api.fleet.changed._waiters)
        assert connect().get().status == 200 and not answer.done()
        sandbox.pause()
        assert answer.result().status == status
    assert sandbox.state == RESULTS.get(route, "running")


@pytest.mark.parametrize("state", ["pausing", "snapshotting"])
@pytest.mark.parametrize("route", ["timeout", "refreshes"])
def test_extending_does_not_wait(api, client, route, state):
    assert client.command(route, api.add_sandbox(state=state), timeout=60).status == 409


@pytest.mark.parametrize("route, body, left", [
    ("timeout", {"timeout": 60}, 60), ("timeout", {"timeout": 900}, 900),
    ("refreshes", {"duration": 60}, 300), ("refreshes", {"duration": 900}, 900),
    ("connect", {"timeout": 60}, 300), ("connect", {"timeout": 900}, 900)])
def test_only_timeout_can_shorten_a_life(api, client, route, body, left):
    sandbox = api.add_sandbox()
    sandbox.set_timeout(300)
    client.command(route, sandbox, **body)
    assert left == life_left(api, sandbox)


@pytest.mark.parametrize("route, left", [("resume", 15), ("connect_v2", 300)])
def test_a_resume_starts_a_new_run_with_the_same_lifecycle(api, client, route, left):
    sandbox = api.add_sandbox(state="paused", started_at=1e9, on_timeout="pause", auto_resume=True)
    reply = client.command(route, sandbox).json

    assert reply["sandboxID"] == sandbox.id and "endAt" not in reply and "envdAccessToken" in reply
    assert sandbox.started_at > 1e9 and left == life_left(api, sandbox)
    assert client.get(f"/sandboxes/{sandbox.id}").json["lifecycle"] == {
        "autoResume": True, "onTimeout": "pause"}


@pytest.mark.parametrize("on_timeout, state", [("kill", "gone"), ("pause", "paused")])
def test_a_timeout_of_zero_expires_at_once(api, client, on_timeout, state):
    sandbox = api.add_sandbox(on_timeout=on_timeout)
    assert (client.command("timeout", sandbox, timeout=0).status, sandbox.state) == (204, state)


def test_a_pause_can_leave_the_memory_out(api, client):
    sandbox = api.add_sandbox()
    client.command("pause", sandbox, memory=False)
    assert client.get(f"/sandboxes/{sandbox.id}").json["pauseMode"] == "filesystem"


def test_the_longest_run_caps_an_extension_silently_and_refuses_a_resume(api, client):
    api.longest_run_hours = 1
    for route, body in ("timeout", {"timeout": 9000}), ("refreshes", {"duration": 3600}):
        sandbox = api.add_sandbox(started_at=api.fleet.now() // 10**9 - 1800)
        sandbox.set_timeout(60)
        assert client.command(route, sandbox, **body).status == 204
        assert sandbox.end_at == sandbox.started_at + 3600

    refused = client.command("resume", api.add_sandbox(state="paused"), timeout=3601)
    assert (refused.status, refused.json["message"]) == (
        400, "Timeout cannot be greater than 1 hours")


def test_a_team_at_its_limit_cannot_resume(api, client):
    api.max_running = 1
    first, second = api.populate(paused=2)
    assert client.command("resume", first).status == 201

    refused = client.command("resume", second)
    assert (refused.status, refused.headers["Retry-After"], second.state) == (429, None, "paused")
    assert refused.json["message"].startswith("you have reached the maximum number")


def test_a_blocked_team_can_only_read_and_kill(api, client):
    api.blocked = True
    sandbox = api.add_sandbox()
    assert client.get().status == client.get(f"/sandboxes/{sandbox.id}").status == 200
    assert {route: client.command(route, sandbox, timeout=60).status for route in STATUSES} == (
        dict.fromkeys(STATUSES, 403) | {"kill": 204})


@pytest.mark.parametrize("route, body", [
    ("timeout", {}), ("timeout", {"timeout": -1}), ("timeout", {"timeout": 1.5}),
    ("timeout", {"timeout": 2**31}), ("connect", {}), ("refreshes", {"duration": 3601})])
def test_a_body_that_breaks_the_schema_is_refused(api, client, route, body):
    answer = client.command(route, api.add_sandbox(), **body)
    assert answer.status == 400 and answer.json["message"].startswith("validation error: ")


def test_a_body_must_be_labelled_as_json(api, client):
    answer = client.get(f"/sandboxes/{api.add_sandbox().id}/timeout", method="POST",
                        body={"timeout": 5}, headers={"X-API-Key": api.key, "Content-Type": "a/b"})
    assert answer.status == 400


@pytest.mark.parametrize("takes_effect, state", [(None, "paused"), (False, "running")])
def test_a_connection_can_break_after_or_before_the_effect(api, client, takes_effect, state):
    sandbox = api.add_sandbox()
    api.fail("reset", route="pause", takes_effect=takes_effect)
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        client.command("pause", sandbox)
    assert sandbox.state == state


@pytest.mark.parametrize("takes_effect, state", [(None, "paused"), (True, "running")])
def test_an_error_can_come_without_or_with_the_effect(api, client, takes_effect, state):
    sandbox = api.add_sandbox(state="paused")
    api.fail(504, error_code="sandbox_placement_timeout", takes_effect=takes_effect)
    assert client.command("resume", sandbox).json["error_code"] == "sandbox_placement_timeout"
    assert sandbox.state == state


@pytest.mark.parametrize("stale, while_held", [(True, "gone"), (False, "running")])
def test_a_command_can_be_held_after_or_before_the_effect(api, client, stale, while_held):
    sandbox = api.add_sandbox()
    with ThreadPoolExecutor() as pool:
        with api.hold(stale, route="kill") as hold:
            answer = pool.submit(client.command, "kill", sandbox)
            hold.wait()
            assert sandbox.state == while_held
        assert (answer.result().status, sandbox.state) == (204, "gone")


def test_the_log_tells_allowed_writes_from_refused_ones(api, client):
    sandbox = api.add_sandbox()
    client.get()
    client.command("timeout", sandbox, timeout=60)
    client.get("/sandboxes", method="POST")
    api.allow_writes = False
    client.command("kill", sandbox)

    allowed, *refused = api.writes()
    assert (allowed.method, allowed.route, allowed.sandbox_id, allowed.json, allowed.status) == (
        "POST", "timeout", sandbox.id, {"timeout": 60}, 204)
    assert api.refused_writes == refused and len(refused) == 2 and sandbox.state == "running"


def test_a_body_may_come_in_chunks_and_the_connection_goes_on(api, client):
    sandbox = api.add_sandbox(state="paused")
    client.connection.request("POST", f"/sandboxes/{sandbox.id}/resume", [b'{"timeout"', b":1234}"],
                              {"X-API-Key": api.key, "Content-Type": "application/json"})
    response = client.connection.getresponse()

    assert response.status == 201 and response.read()
    assert life_left(api, sandbox) == 1234
    assert client.get().ids == [sandbox.id]
