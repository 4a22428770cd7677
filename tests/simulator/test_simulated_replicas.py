"""Listings that lag or come in short pages, the cap on the old route, and other servers."""

import random
import time

import pytest

from harness import wait_until
from simulator.sandbox import network_with_secrets

VIEWS = [{}, {"order": "asc"}, {"state": "running"}, {"state": "paused", "order": "asc"},
         {"metadata": "user=alice"}]


@pytest.mark.parametrize("query", VIEWS, ids=str)
def test_a_marked_fleet_is_listed_exactly_as_it_was(api, client, query):
    def listings():
        page = client.get(**query)
        return (client.walk(limit=7, **query), page.json, page.headers["X-Total-Running"],
                client.get("/sandboxes").json)

    api.populate(running=30, paused=30)
    before, mark, chance = listings(), api.mark(), random.Random(1)
    for _ in range(40):
        one = chance.choice(api.sandboxes())
        chance.choice((one.kill, one.pause, one.resume, api.add_sandbox))()

    with api.list_as_of(mark, times=None):
        assert listings() == before
    assert listings() != before


def test_only_the_chosen_list_replies_are_old_and_never_the_detail(api, client):
    sandbox = api.add_sandbox()
    mark = api.mark()
    sandbox.kill()
    old = api.list_as_of(mark, times=2, skip=1)

    assert client.get().ids == []
    assert client.get(f"/sandboxes/{sandbox.id}").status == 404
    assert client.get().ids == client.get("/sandboxes").ids == [sandbox.id]
    assert (client.get().ids, old.hits) == ([], 2)


def test_random_lag_goes_back_and_forth_and_then_catches_up(api, client):
    sandbox = api.add_sandbox()
    api.lag(3600)
    sandbox.kill()
    killed = time.monotonic()
    assert client.get().ids == [sandbox.id]

    def listed():
        """With a lag of twice the kill's age, half of the replies are from before it."""
        api.lag(2 * (time.monotonic() - killed))
        return "old" if client.get().ids else "new"

    assert "new old" in " ".join(listed() for _ in range(60))
    api.lag(0.01)
    wait_until(lambda: time.monotonic() > killed + 0.1)
    assert not any(client.get().ids for _ in range(20))


@pytest.mark.parametrize("compatible, query", [(False, {}), (False, {"order": "asc"}), (True, {})])
def test_short_and_empty_pages_lose_no_row_and_repeat_no_token(api, client, compatible, query):
    api.compatible = compatible
    api.populate(running=10, paused=10)
    whole = client.walk(**query)
    api.reset_requests()
    api.short_pages(0, when=lambda request: request.page in (1, 3, 4))
    api.short_pages(6)

    assert client.walk(**query) == whole
    tokens = [request.query.get("nextToken") for request in api.requests()]
    assert len(tokens) == len(set(tokens)) == 3 + 4


def test_the_old_route_is_refused_past_its_cap(api, client):
    api.list_v1_cap = 3
    api.populate(running=3, paused=5)
    assert len(client.get("/sandboxes").ids) == 3
    api.add_sandbox()
    assert (client.get("/sandboxes").status, client.get().status) == (400, 200)


def test_a_refused_pause_returns_to_the_same_run(api, client):
    sandbox = api.add_sandbox()
    running = client.get().json
    sandbox.begin_pause()
    assert client.get().json[0]["state"] == "paused"
    sandbox.refuse_pause()
    assert client.get().json == running and len(api.events()) == 1


def test_a_compatible_server_lists_oldest_first_and_knows_few_parameters(api, client):
    api.populate(running=120, paused=130)
    newest_first, token = client.walk(), client.get().headers["X-Next-Token"]
    api.compatible = True

    assert client.walk() == newest_first[::-1]
    assert sorted(client.walk(state="paused")) == api.ids("paused")
    assert "X-Total-Running" not in client.get().headers
    assert client.get(nextToken=token).status == 400
    assert client.get(order="asc").json == []
    assert client.get(startedAfter="2020-01-01T00:00:00Z").json == []
    assert client.walk(user="alice") == client.walk(metadata="user=alice") != []


def test_a_compatible_server_has_two_routes(api, client):
    api.compatible = True
    one = api.add_sandbox().id
    paths = ["/v2/sandboxes", f"/sandboxes/{one}", "/sandboxes", f"/v2/sandboxes/{one}/logs",
             f"/sandboxes/{one}/metrics", "/events/sandboxes"]
    assert [client.get(path).status for path in paths] == [200, 200, 404, 404, 404, 404]


@pytest.mark.parametrize("decodings, value", [(1, "a%2540b"), (2, "a%40b"), (3, "a@b")])
def test_the_metadata_filter_is_decoded_as_often_as_set(api, client, decodings, value):
    api.metadata_decodings = decodings
    for text in ("a%2540b", "a%40b", "a@b"):
        api.add_sandbox(metadata={"k": text})
    assert [row["metadata"] for row in client.get(metadata="k=a%2540b").json] == [{"k": value}]


def test_the_detail_has_the_newer_fields(api, client):
    sandbox = api.add_sandbox(network=network_with_secrets(proxy_tls=True), domain="own.example",
                              envd_unresponsive_at_pause=True)
    detail = client.get(f"/sandboxes/{sandbox.id}").json
    assert detail["network"]["egressProxy"]["tls"]["enabled"] and detail["domain"] == "own.example"
    assert "envdUnresponsiveAtPause" not in detail

    sandbox.pause()
    detail = client.get(f"/sandboxes/{sandbox.id}").json
    assert detail["envdUnresponsiveAtPause"] and client.get().json[0]["envdUnresponsiveAtPause"]
    assert "domain" not in detail
