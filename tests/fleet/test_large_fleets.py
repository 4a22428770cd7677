"""Freshness rule 4: past 1,200 paused sandboxes, refreshes are cheap and sweeps run behind."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import listed_states, loaded_and_old, outlast_ttl, shown_states
from simulator import parse_time
from trouble import FINAL, keep_trying, listing_error

DAY = 24 * 3600


def add_old_paused(api, count):
    """Newest first, and all too old for a refresh of the head to reach."""
    now = time.time()
    return api.fleet.add_many(
        {"state": "paused", "started_at": now - DAY - 60 * age, "end_at": now - DAY}
        for age in range(count))


def is_deep(request):
    """Whether only a sweep would send this."""
    query = request.query
    if request.route != "list" or query.get("state") == "running":
        return False
    if "startedAfter" in query:
        return parse_time(query["startedAfter"]) / 1e9 < time.time() - DAY
    return "nextToken" in query or "order" in query


def test_a_first_listing_is_parallel_yet_frugal_and_a_refresh_takes_ten_requests(api, e2bfs):
    fleet = api.populate(running=300, paused=9700)
    api.latency = 0.05
    mount = e2bfs.mount()

    assert mount.ids() == api.ids()
    assert len(api.requests()) <= 150
    assert 4 <= api.peak_concurrency <= 8

    api.latency = 0
    outlast_ttl(api, mount)
    api.reset_requests()
    fleet[0].pause()
    fleet[1].kill()
    api.sandboxes("paused")[-1].resume()
    created = api.add_sandbox()
    assert mount.ids() == api.ids()
    assert len(api.requests()) <= 10
    assert shown_states(mount) == listed_states(api) and created.id in mount.ids()


def test_a_sandbox_that_ran_while_only_the_paused_could_be_read_is_noticed(api, e2bfs):
    add_old_paused(api, 5000)
    mount = e2bfs.mount("--api=v2", ttl=0)
    for _ in range(2):  # the first listing, and a refresh
        assert mount.ids() == api.ids()

    with api.fail(500, headers=FINAL, when=lambda request: request.query.get("state") == "running"):
        sandbox = api.add_sandbox(started_at=time.time() - 7)  # a refresh looks back 10 s
        keep_trying(4, listing_error, mount)
        for _ in range(150):  # so that it is not on the first page
            api.add_sandbox().pause()
        sandbox.pause()

    wait_until(lambda: sandbox.id in mount.ids())


def test_a_new_sandbox_that_pauses_between_the_two_lists_shows_at_the_next_refresh(api, e2bfs):
    add_old_paused(api, 1250)
    mount = e2bfs.mount(ttl=0, timeout=50)
    for _ in range(2):  # the first listing, and a refresh
        mount.ids()
    # A refresh looks back 10 s, so after the sleep only the one before it can have missed this.
    sandbox = api.add_sandbox(started_at=time.time() - 9)
    for _ in range(150):  # so that it is not on the first page
        api.add_sandbox().pause()
    time.sleep(2.5)

    with ThreadPoolExecutor() as pool, api.hold(stale=False, route="list_v1") as running:
        listed = pool.submit(mount.ids)
        running.wait()
        wait_until(lambda: mount.status()["sandboxes"] == 1400)
        sandbox.pause()
    assert sandbox.id not in listed.result()

    assert sandbox.id in mount.ids()


def test_a_whole_run_between_two_refreshes_is_noticed(api, e2bfs):
    old = add_old_paused(api, 5000)[-1]
    mount = loaded_and_old(e2bfs, api)

    old.resume()
    old.pause()
    for _ in range(250):
        api.add_sandbox().pause()
    assert mount.ids() == api.ids()
    assert mount.read(old, "startedAt") == old.row()["startedAt"] + "\n"
    assert len(api.requests()) < 25


@pytest.mark.parametrize("skew", [-3600, 3600], ids=["behind", "ahead"])
def test_a_server_with_another_clock_is_followed(api, e2bfs, skew):
    api.fleet.clock_skew = skew
    old = add_old_paused(api, 3000)[-1]
    mount = loaded_and_old(e2bfs, api)

    old.resume()
    old.pause()
    api.add_sandbox().pause()
    assert mount.ids() == api.ids()
    assert mount.read(old, "startedAt") == old.row()["startedAt"] + "\n"


@pytest.mark.parametrize("running, paused, options", [
    (0, 1200, {}), (1300, 3, {}), (1300, 150, {"template": "base"}),
], ids=["1,200 paused", "many running", "filtered"])
def test_up_to_1200_paused_a_deleted_one_goes_at_the_next_refresh(api, e2bfs, running, paused,
                                                                  options):
    api.fleet.add_many({} for _ in range(running))
    fleet = add_old_paused(api, paused)
    mount = loaded_and_old(e2bfs, api, **options)

    fleet[-1].kill()
    assert mount.ids() == api.ids()
    assert mount.status()["sweepPeriod"] is None


def test_sigusr1_sweeps_away_a_deleted_paused_sandbox(api, e2bfs):
    deleted = add_old_paused(api, 6000)[3000]
    mount = loaded_and_old(e2bfs, api)
    assert 40 <= mount.status()["sweepPeriod"] <= 90

    deleted.kill()
    assert deleted.id in mount.ids()
    mount.signal(signal.SIGUSR1)
    wait_until(lambda: mount.status()["sandboxes"] == 5999, timeout=20)
    assert mount.ids() == api.ids()
    wait_until(lambda: not mount.status()["sweeping"])


def test_sigusr1_refreshes_a_small_fleet_too(api, e2bfs):
    mount = loaded_and_old(e2bfs, api, ttl=600, foreground=False)
    api.add_sandbox()

    mount.signal(signal.SIGUSR1)
    wait_until(lambda: mount.ids() == api.ids())


def test_sigusr1_during_a_sweep_is_not_lost(api, e2bfs):
    fleet = add_old_paused(api, 3000)
    mount = loaded_and_old(e2bfs, api, ttl=600)

    with api.hold(when=is_deep, skip=20) as hold:
        mount.signal(signal.SIGUSR1)
        hold.wait()
        fleet[150].kill()
        fleet[-1].kill()
        mount.signal(signal.SIGUSR1)
        mount.status()
    wait_until(lambda: mount.ids() == api.ids(), timeout=15, interval=0.1)


def test_in_use_a_sweep_comes_by_itself_at_about_a_page_a_second(api, e2bfs):
    deleted = add_old_paused(api, 1250)[-1]
    began = time.monotonic()
    mount = loaded_and_old(e2bfs, api, ttl=1)
    period = mount.status()["sweepPeriod"]
    assert 10 <= period <= 20

    deleted.kill()
    wait_until(lambda: deleted.id not in mount.ids(), timeout=2 * period + 10, interval=0.2)
    assert len(api.requests(when=is_deep)) <= 1.5 * (time.monotonic() - began)


def test_no_reader_waits_for_a_background_sweep(api, e2bfs):
    paused = add_old_paused(api, 3000)[-1]
    running = api.add_sandbox()
    mount = loaded_and_old(e2bfs, api, timeout=50)

    with ThreadPoolExecutor() as pool, api.hold(when=is_deep, times=None) as hold:
        mount.signal(signal.SIGUSR1)
        hold.wait()
        running.pause()
        api.add_sandbox()
        time.sleep(0.5)

        assert pool.submit(mount.read, paused, "state").result(10) == "paused\n"
        assert pool.submit(mount.read, running, "state").result(10) == "paused\n"
        assert pool.submit(mount.ids).result(10) == api.ids()
        assert mount.status()["sweeping"]


def test_a_sandbox_can_be_read_while_the_first_sweep_is_under_way(api, e2bfs):
    fleet = add_old_paused(api, 3000)

    with ThreadPoolExecutor() as pool, api.hold(when=is_deep, times=None) as hold:
        mount = e2bfs.mount(timeout=50)
        hold.wait()
        for sandbox in (fleet[0], fleet[-1]):
            assert pool.submit(mount.read, sandbox, "state").result(10) == "paused\n"


def test_a_slow_sweep_does_not_undo_what_refreshes_saw_meanwhile(api, e2bfs):
    resumed = add_old_paused(api, 3000)[1500]
    paused, killed = api.add_sandbox(), api.add_sandbox()
    mount = loaded_and_old(e2bfs, api, ttl=0, timeout=50)

    with api.hold(when=is_deep, times=None) as hold:
        mount.signal(signal.SIGUSR1)
        hold.wait()
        resumed.resume()
        paused.pause()
        killed.kill()
        api.add_sandbox()
        assert mount.ids() == api.ids()
    wait_until(lambda: not mount.status()["sweeping"], timeout=20)

    assert mount.status()["sandboxes"] == len(api.ids())
    assert shown_states(mount) == listed_states(api)


def test_a_fleet_is_followed_as_it_grows_past_1200_and_shrinks_again(api, e2bfs):
    add_old_paused(api, 1150)
    mount = loaded_and_old(e2bfs, api, ttl=0)

    added = [api.add_sandbox(state="paused") for _ in range(200)]
    assert mount.ids() == api.ids()
    assert mount.status()["sweepPeriod"]

    for sandbox in added:
        sandbox.kill()
    mount.signal(signal.SIGUSR1)
    wait_until(lambda: mount.ids() == api.ids(), timeout=20, interval=0.1)
    api.sandboxes()[-1].kill()
    assert mount.ids() == api.ids()
    assert mount.status()["sweepPeriod"] is None


def test_a_filtered_mount_does_not_count_overlapping_pages_toward_1200(api, e2bfs):
    fleet = api.populate(running=0, paused=1190)
    mount = e2bfs.mount(template=fleet[0].template_id)
    mount.ids()

    assert mount.status()["sweepPeriod"] is None
