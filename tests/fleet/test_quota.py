"""A refresh asks for little, asks for it at once, and leaves room in the team's rate limit."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import listed_states, loaded_and_old, shown_states
from trouble import FINAL, error_of, listing_error


def asks_for_the_paused(request):
    return request.query.get("state") == "paused"


def open_without_reading(mount):
    """That makes one refresh. With ttl=0, reading the names may make another."""
    os.close(os.open(mount / "sandboxes", os.O_RDONLY))


def refused(api):
    return api.requests(when=lambda request: request.status == 429)


@pytest.mark.parametrize("running, paused, requests", [
    (1100, 0, 2), (1100, 2000, 2), (50, 400, 6), (100, 650, 8)])
def test_all_requests_of_a_refresh_go_out_before_any_reply(api, e2bfs, running, paused, requests):
    api.populate(running=running, paused=paused)
    mount = loaded_and_old(e2bfs, api, ttl=0, timeout=50)
    api.add_sandbox()

    with ThreadPoolExecutor() as pool, api.hold(times=None):
        pool.submit(open_without_reading, mount)
        wait_until(lambda: api.in_flight == requests)

    wait_until(lambda: mount.status()["sandboxes"] == len(api.ids()))
    assert len(api.requests()) == requests


def test_a_kill_a_pause_and_a_creation_add_one_request_for_each_that_stopped(api, e2bfs):
    killed, paused, *_ = api.populate(running=300, paused=1500)
    mount = loaded_and_old(e2bfs, api, ttl=0)
    killed.kill()
    paused.pause()
    api.add_sandbox()
    open_without_reading(mount)

    assert mount.status()["sandboxes"] == len(api.ids())
    assert sorted(one.sandbox_id for one in api.requests("detail")) == \
        sorted([killed.id, paused.id])
    assert len(api.requests()) == 4


@pytest.mark.parametrize("cold", [True, False], ids=["cold", "after a break"])
def test_nothing_about_the_running_waits_for_the_paused(api, e2bfs, cold):
    api.populate(running=120, paused=400)
    mount = None if cold else loaded_and_old(e2bfs, api, timeout=50)
    api.add_sandbox()

    with ThreadPoolExecutor() as pool, api.hold(when=asks_for_the_paused, times=None) as hold:
        mount = mount or e2bfs.mount(timeout=50)
        everything = pool.submit(mount.ids)
        hold.wait()

        assert mount.shell("cat by-state/running/*/state").stdout == "running\n" * 121
        assert not everything.done()
    assert everything.result() == api.ids()


@pytest.mark.parametrize("refuse", [
    lambda api: api.fail(404, route="list_v1"), lambda api: api.fail(403, route="list_v1"),
    lambda api: api.fail("html", route="list_v1"), lambda api: setattr(api, "list_v1_cap", 100),
    lambda api: api.fail(429, route="list_v1", headers={"Retry-After": "600"}),
    lambda api: api.fail(500, route="list_v1", headers=FINAL),
], ids=["missing", "forbidden", "not JSON", "capped", "limited", "failing"])
def test_without_the_route_for_all_the_running_the_result_is_the_same(api, e2bfs, refuse):
    api.populate(running=350, paused=150)
    refuse(api)
    mount = e2bfs.mount(ttl=0)

    for _ in range(3):
        assert mount.ids() == api.ids()
        assert shown_states(mount) == listed_states(api)
        api.churn(5)
    assert len(api.requests("list_v1")) == 1
    assert mount.status()["lastError"] is None


def test_api_v2_means_v2_alone(api, e2bfs):
    api.populate(running=350)

    assert e2bfs.mount("--api=v2").ids() == api.ids()
    assert not api.requests("list_v1")


def test_a_first_listing_keeps_within_the_quota(api, e2bfs):
    api.populate(running=100, paused=3000)
    api.limit_as_in_production()

    assert e2bfs.mount(ttl=600).ids() == api.ids()
    assert len(refused(api)) <= 1


def test_a_mount_slows_down_when_others_use_the_quota(api, e2bfs):
    api.populate(paused=3000)
    api.limit(list=50)
    api.before(lambda request: api.use_quota("list", 2), route="list")

    assert e2bfs.mount(ttl=600).ids() == api.ids()
    assert len(refused(api)) <= 8  # no more than were in flight when it ran out


def test_one_routes_retry_after_holds_up_no_other_route(api, e2bfs):
    sandbox = api.add_sandbox()
    sandbox.log("hello")
    mount = e2bfs.mount(ttl=0)
    with api.fail(429, route="metrics", headers={"Retry-After": "600"}):
        assert error_of(mount.read, sandbox, "metrics.tsv") == "EIO"
    api.add_sandbox()
    assert mount.ids() == api.ids()

    api.fail(429, route="list", headers={"Retry-After": "600"})
    assert mount.ids() == api.ids()
    assert "hello" in mount.read(sandbox, "logs")


@pytest.mark.parametrize("pages_before", [0, 8])
def test_a_first_listing_outlasts_a_long_retry_after_and_shows_its_progress(api, e2bfs,
                                                                            pages_before):
    api.lack("order")
    api.populate(running=20, paused=1500)
    api.fail(429, route="list", skip=pages_before, times=1, headers={"Retry-After": "3"})
    mount = e2bfs.mount(ttl=600, timeout=1)

    assert listing_error(mount) == "EIO", "no reader waits longer than timeout"
    status = mount.status()
    assert "rate limit" in status["lastError"]
    assert status["loaded"] == (520 if pages_before else 0)

    wait_until(lambda: mount.status()["health"] == "ok", timeout=20)
    assert mount.ids() == api.ids()
    assert (mount.status()["loaded"], mount.status()["lastError"]) == (None, None)
    assert len(api.requests("list")) <= 21, "the pages from before the wait are kept"


def test_a_sweep_shows_its_progress(api, e2bfs):
    api.populate(paused=1500)
    mount = loaded_and_old(e2bfs, api, ttl=600, timeout=50)

    with api.hold(page=4) as hold:
        mount.signal(signal.SIGUSR1)
        hold.wait()
        assert mount.status()["loaded"] == 300
    wait_until(lambda: mount.status()["loaded"] is None)


def test_a_name_that_is_known_to_be_gone_costs_no_request(api, e2bfs):
    fleet = api.populate(running=10)
    mount = e2bfs.mount(ttl=600)
    for sandbox in fleet:
        sandbox.kill()
    mount.signal(signal.SIGUSR1)
    wait_until(lambda: mount.ids() == [])
    api.reset_requests()

    assert {error_of(mount.read, sandbox, "state") for sandbox in fleet} == {"ENOENT"}
    assert not api.requests()
