"""timeout bounds silence and retries, but not work."""

import pytest

from promised import loaded_and_old
from trouble import error_of, listing_error, refusal


def test_reply_that_keeps_moving_is_never_cut(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(lazy=True, timeout=1)
    api.fail("trickle", seconds=0.2)

    assert mount.ids() == [sandbox.id]


def test_reply_that_stalls_halfway_ends_at_timeout(api, make_mount):
    api.add_sandbox()
    mount = make_mount(lazy=True, timeout=0.5)
    api.fail("trickle", seconds=5)

    assert listing_error(mount) == "ETIMEDOUT"
    assert "stalled" in mount.status()["lastError"]


def test_reader_outlasts_refused_connections(api, e2bfs):
    mount = loaded_and_old(e2bfs, api, max_stale=0)
    sandbox = api.add_sandbox()
    outage = api.refuse_connections(0.5)

    assert mount.ids() == [sandbox.id]
    outage.join()


def test_resets_are_retried_until_timeout_however_many_they_are(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=60, timeout=4)
    mount.ids()
    api.fail("reset", route="detail", times=10)

    assert sandbox.id in mount.read(sandbox, "detail.json")


def test_server_that_is_known_to_be_down_gets_one_attempt_on_any_route(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=60, timeout=1)
    mount.ids()
    api.stop_listening()
    assert error_of(mount.read, sandbox, "detail.json") == "ECONNREFUSED"
    sent = mount.status()["requests"]

    assert error_of(mount.read, sandbox, "metrics.json") == "ECONNREFUSED"
    assert mount.status()["requests"] == sent + 1


def test_first_mount_does_not_wait_for_a_port_that_refuses(api, e2bfs):
    api.stop_listening()

    assert "cannot connect" in refusal(e2bfs, "--timeout=600")


@pytest.mark.parametrize("route, name", [("list", "sandboxes.tsv"), ("logs", "sandboxes/{}/logs")])
def test_slow_query_is_not_sent_twice(api, e2bfs, route, name):
    sandbox = api.add_sandbox()
    mount = loaded_and_old(e2bfs, api, timeout=3)
    api.fail("delay", route=route, seconds=2, times=1)

    (mount / name.format(sandbox.id)).read_bytes()

    slow, *others = api.requests(route)
    assert slow.ended and not [other for other in others
                               if other.target == slow.target and other.started < slow.ended]
