"""The listing is whole on servers that order, page and filter in their own ways."""

import os

import pytest

from harness import wait_until
from promised import listed_states, loaded_and_old, shown_states


def check_through_changes(api, mount):
    for _ in range(3):
        assert mount.ids() == api.ids()
        assert shown_states(mount) == listed_states(api)
        api.sandboxes("running")[-1].kill()
        api.sandboxes("running")[-1].pause()
        api.add_sandbox().pause()
        api.add_sandbox()
        api.sandboxes("paused")[-1].resume()
    assert mount.status()["health"] == "ok"


@pytest.mark.parametrize("running, paused", [(501, 0), (20, 481), (300, 300), (150, 1400)])
def test_a_server_that_lists_oldest_first_and_filters_by_any_parameter_is_read_whole(
        api, e2bfs, running, paused):
    api.compatible = True
    api.populate(running=running, paused=paused)

    check_through_changes(api, e2bfs.mount(ttl=0))


@pytest.mark.parametrize("size, rows", [(12, 1), (60, 7), (700, 40), (1500, 60)])
def test_short_pages_lose_nobody(api, e2bfs, size, rows):
    api.populate(running=size // 2, paused=size // 2)
    api.short_pages(rows)

    check_through_changes(api, e2bfs.mount("--api=v2", ttl=0))


@pytest.mark.parametrize("skip", range(5))
def test_an_empty_page_with_a_token_does_not_end_a_listing(api, e2bfs, skip):
    api.populate(running=150, paused=450)
    api.short_pages(0, skip=skip, times=2)

    check_through_changes(api, e2bfs.mount(ttl=0))


def is_a_range(request):
    return "order" in request.query


def check_that_failed_ways_are_tried_again(api, e2bfs):
    """This lasts for as long as a mount remembers what a server lacks."""
    def both_are_in_use():
        assert mount.ids() == api.ids()
        return api.requests("list_v1") and api.requests(when=is_a_range)

    api.populate(running=150, paused=300)
    mount = loaded_and_old(e2bfs, api, ttl=0)
    strays = [api.fail(400, when=is_a_range, times=1), api.fail(400, route="list_v1", times=1)]
    assert mount.ids() == api.ids()
    assert [stray.hits for stray in strays] == [1, 1]
    wait_until(lambda: not api.in_flight)
    api.reset_requests()

    assert not both_are_in_use()
    wait_until(both_are_in_use, timeout=45, interval=1)


def test_what_has_failed_is_tried_again_later_but_not_in_mid_listing(api, make_api, e2bfs):
    """One test, so that the two mounts share the wait."""
    old = make_api()
    old.lack("order", "startedAfter")
    old.populate(paused=450)
    with old.hold(when=lambda request: "nextToken" in request.query, times=None) as second_page:
        mount = e2bfs.mount(api=old, ttl=600, timeout=120)
        second_page.wait()
        check_that_failed_ways_are_tried_again(api, e2bfs)
        old.reset_requests()

    assert mount.ids() == old.ids()
    assert all("nextToken" in request.query for request in old.requests("list")
               if request.query.get("state") == "paused")


def test_a_server_without_the_detail_route_is_believed_at_the_second_look(api, e2bfs):
    killed, paused, _ = api.populate(running=3)
    api.fail(404, route="detail", body=b'{"message":"no matching operation was found"}')
    mount = e2bfs.mount(ttl=0)
    killed.kill()
    paused.pause()

    assert mount.ids() == api.ids()
    assert os.listdir(mount / "by-state/paused") == [paused.id]
