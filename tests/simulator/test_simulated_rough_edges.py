"""What the service does to a client that is unlucky or eager: snapshots, and shared limits."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from guest_client import (  # noqa: F401 (fixtures)
    Visitor, eventually, files_fixture, proxy_fixture, sandbox_fixture, visitor_fixture)
from simulator.guest.control import GuestCommands


@pytest.mark.parametrize("auto_resume", [False, True])
@pytest.mark.parametrize("was_paused, listed", [(False, []), (True, ["paused"])])
def test_during_a_snapshot_only_the_detail_says_that_the_sandbox_runs(
        client, proxy, sandbox, visitor, was_paused, listed, auto_resume):
    sandbox.auto_resume = auto_resume
    if was_paused:
        sandbox.pause()
        sandbox.resume()
    before = client.get().json

    sandbox.begin_snapshot()
    assert visitor.rpc("Stat", "/tmp/a") == \
        (502, {"sandboxId": sandbox.id, "message": "The sandbox was not found", "code": 502})
    assert client.get(f"/sandboxes/{sandbox.id}").json["state"] == "running"
    assert [row["state"] for row in client.get().json] == listed

    sandbox.end_snapshot()
    assert visitor.open("/tmp/a").read() == b"0123456789"
    assert client.get().json == before and proxy.wakeups == 0


def test_even_the_shortest_snapshot_cuts_an_open_transfer(proxy, sandbox, visitor):
    proxy.stall(4)
    response = visitor.open("/tmp/a")
    assert response.read(4) == b"0123"
    sandbox.take_snapshot(0).join()
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_the_end_of_a_snapshot_revives_nothing(sandbox):
    sandbox.begin_snapshot()
    sandbox.kill()
    sandbox.end_snapshot()
    assert sandbox.state == "gone"


def test_a_snapshot_can_be_started_from_another_process(api, client, proxy, sandbox, visitor):
    api.control = GuestCommands(proxy)
    order = {"id": sandbox.id, "seconds": 0.2}
    assert client.get("/_sim/snapshot", method="POST", body=order).status == 200
    eventually(lambda: api.events()[-1]["type"] == "sandbox.lifecycle.checkpointed")
    assert visitor.health().status == 204

    sandbox.pause()
    assert client.get("/_sim/snapshot", method="POST", body=order).status == 400


def test_the_connection_limit_is_for_each_sandbox_and_counts_production(
        api, proxy, sandbox, visitor):
    proxy.connection_limit = 3
    proxy.guest(sandbox).other_connections = 2
    proxy.stall(4)
    visitor.open("/tmp/a")
    status, refusal = visitor.rpc("Stat", "/")
    assert (status, refusal["connectionLimit"]) == (429, 3)
    assert (proxy.connections(sandbox), proxy.peak_connections) == (1, 1)

    neighbour = Visitor(proxy, api.add_sandbox())
    assert neighbour.health().status == 204
    neighbour.close()
    proxy.guest(sandbox).other_connections = 1
    assert visitor.health().status == 204 and proxy.connection_refusals == 1


def test_the_limits_by_address_are_on_from_the_start(api, client, proxy, visitor):
    api.address_limit.use(19_999)
    assert [client.get().status, client.get().status] == [200, 429]
    proxy.address_limit.use(39_999)
    assert [visitor.health().status, visitor.health().status] == [204, 429]
    assert api.address_limit.refusals == proxy.address_limit.refusals == 1
    assert (api.address_limit.peak, proxy.address_limit.peak) == (20_000, 40_000)


def test_an_address_is_refused_without_advice_until_its_window_has_passed(api, client, connect):
    api.address_limit.requests = 1
    client.get()
    refusal = connect().get("/health")
    assert refusal.status == 429 and "Retry-After" not in refusal.headers
    assert refusal.body.startswith(b"<!doctype html>")

    api.address_limit.seconds = 0.05
    eventually(lambda: client.get().status == 200)


def test_subdirectories_vanish_at_the_chosen_rate(proxy, visitor):
    fault = proxy.fail("vanished", route="list", chance=2 / 3)
    statuses = [visitor.rpc("ListDir", "/tmp")[0] for _ in range(90)]
    assert statuses.count(500) == fault.hits == 90 - statuses.count(200)
    assert 50 <= fault.hits <= 70


@pytest.mark.parametrize("size", [2_200_000, 2_200_001])
def test_dense_oversize_replies_come_side_by_side(api, connect, size):
    api.fail("huge", route="events", size=size, dense=True)
    with api.hold(times=3) as hold, ThreadPoolExecutor(3) as pool:
        answers = [pool.submit(connect().get, "/events/sandboxes") for _ in range(3)]
        eventually(lambda: len(hold.requests) == 3)
        hold.release()
        bodies = [answer.result().body for answer in answers]
    assert [len(body) for body in bodies] == [size] * 3
    assert len(json.loads(bodies[0])) > 1_000_000
