"""In a large fleet, no paused row is served that is older than max_stale or 1.5 sweep periods."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness import wait_until
from simulator import parse_time
from trouble import FINAL, error_of, listing_error

PAUSED = 1250
LIMIT = 1.5 * 13  # seconds, with a max_stale below that


def paused_as_of(mount):
    return parse_time(mount.status()["pausedAsOf"]) / 1e9


def asks_for_the_paused(request):
    return request.query.get("state") == "paused"


def check_named_and_running(api, mount, deleted, kept, running):
    """None of these reads the list of the paused."""
    assert mount.read(kept, "state") == "paused\n"
    assert (mount / "by-state/paused" / kept.id / "state").read_text() == "paused\n"
    assert error_of(mount.read, deleted[0], "state") == "ENOENT"
    assert (mount / "gone" / deleted[1].id / "state").read_text() == "gone\n"
    assert mount.ids("by-state/running") == [running.id]
    assert (mount / "by-metadata/user/zoe" / running.id / "state").read_text() == "running\n"
    assert not api.requests(when=asks_for_the_paused)
    assert sorted(request.sandbox_id for request in api.requests("detail")) == \
        sorted(one.id for one in (kept, *deleted[:2]))


def check_listing_waits(api, mount):
    began = time.time()
    with ThreadPoolExecutor() as pool, api.hold(when=asks_for_the_paused, skip=3) as hold:
        listed = pool.submit(mount.ids)
        hold.wait()
        assert mount.ids("by-state/running") == api.ids("running")
        assert mount.status()["loaded"] and not listed.done()
    assert listed.result() == api.ids()
    assert began - 0.01 <= paused_as_of(mount) <= time.time()


def test_past_their_age_the_paused_are_read_anew_unless_a_sweep_has_kept_ahead(make_api, e2bfs):
    """One test, so that the mounts share the wait."""
    apis = idle_api, failing_api, slow_api = [make_api() for _ in range(3)]
    kept, *deleted = [api.populate(paused=PAUSED) for api in apis][0][:101]
    running = idle_api.add_sandbox(metadata={"user": "zoe"})
    patient = e2bfs.mount(api=idle_api, max_stale="inf")
    old_ids = patient.ids()
    idle, failing, used = mounts = [e2bfs.mount(api=api, max_stale=1, ttl=2, timeout=50)
                                    for api in apis]
    assert [mount.ids() for mount in mounts] == [api.ids() for api in apis]
    first_reading = paused_as_of(used)
    for sandbox in deleted:
        sandbox.kill()

    # At this pace, a sweep that took one page at a time would end too late.
    slow_api.latency = 0.55
    while time.time() < first_reading + LIMIT + 0.1 and used.ids():
        assert used.status()["sweepPeriod"], "the paused have expired in constant use"
        time.sleep(0.1)
    assert paused_as_of(used) > first_reading
    wait_until(lambda: time.time() > max(map(paused_as_of, (idle, failing))) + LIMIT)

    idle_api.reset_requests()
    check_named_and_running(idle_api, idle, deleted, kept, running)
    check_listing_waits(idle_api, idle)
    assert idle.ids("gone") == sorted(one.id for one in deleted)

    failing_api.fail(500, headers=FINAL, when=asks_for_the_paused)
    assert listing_error(failing) == "EIO" and failing.status()["health"] == "failing"
    assert failing.ids("by-state/running") == []

    with idle_api.hold(when=lambda request: "nextToken" in request.query, times=None):
        assert patient.ids() == old_ids


def test_paused_as_of_is_when_the_last_whole_reading_began(api, e2bfs):
    api.populate(running=3, paused=3)
    api.latency = 0.2
    began = time.time()
    mount = e2bfs.mount(ttl=600)

    assert began - 0.01 <= paused_as_of(mount) <= time.time() - api.latency
    assert e2bfs.mount(state="running").status()["pausedAsOf"] is None


def test_a_refresh_of_the_newest_does_not_move_paused_as_of(api, e2bfs):
    api.populate(paused=PAUSED)
    mount = e2bfs.mount(ttl=0)
    mount.ids()
    before = mount.status()

    wait_until(lambda: mount.ids() and mount.status()["lastRefresh"] > before["lastRefresh"])

    assert mount.status()["pausedAsOf"] == before["pausedAsOf"]
