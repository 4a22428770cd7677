"""The list may come from a replica that is behind. It never takes the mount back in time."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import changes, listed_states, loaded_and_old, shown_states
from trouble import FINAL

FLEETS = pytest.mark.parametrize("others", [0, 250, 1400], ids=["one page", "pages", "large"])

# What happens, and the one event that it makes.
STEPS = {
    "kill": (lambda one: one.kill(), "gone"),
    "pause": (lambda one: one.pause(), "paused"),
    "expiry into a snapshot": (lambda one: one.expire(), "paused"),
    "longer life": (lambda one: one.set_timeout(9000), "endAt"),
    "shorter life": (lambda one: one.set_timeout(60), "endAt"),
    "new run": (lambda one: (one.pause(), one.resume()), "resumed"),
}


def check_with_an_old_list(api, mount, mark):
    """Both before, while and after the list shows the fleet as of `mark`."""
    assert mount.ids() == api.ids()
    with api.list_as_of(mark, times=None) as old:
        for _ in range(2):
            assert mount.ids() == api.ids()
            assert shown_states(mount) == listed_states(api)
    assert old.hits
    assert mount.ids() == api.ids()


@FLEETS
@pytest.mark.parametrize("step", STEPS)
def test_an_old_list_undoes_nothing(api, e2bfs, others, step):
    happen, event = STEPS[step]
    sandbox = api.populate(paused=others + 1)[0]
    sandbox.resume()
    mount = loaded_and_old(e2bfs, api, ttl=0)
    mark = api.mark()

    happen(sandbox)
    check_with_an_old_list(api, mount, mark)

    assert wait_until(lambda: changes(mount)) == [(event, sandbox.id)]


@FLEETS
@pytest.mark.parametrize("count", [1, 200])
def test_an_old_list_neither_revives_the_dead_nor_hides_the_new(api, e2bfs, others, count):
    dead = api.populate(running=count, paused=others)[:count]
    mount = loaded_and_old(e2bfs, api, ttl=0)
    mark = api.mark()

    new = [api.add_sandbox() for _ in dead]
    for sandbox in dead:
        sandbox.kill()
    check_with_an_old_list(api, mount, mark)

    wait_until(lambda: len(changes(mount)) >= 2 * count)
    assert sorted(changes(mount)) == sorted([("gone", one.id) for one in dead]
                                            + [("created", one.id) for one in new])


def test_a_second_look_at_an_old_list_does_not_overrule_the_detail_route(api, e2bfs):
    answered, unanswered = api.populate(running=2)
    mount = loaded_and_old(e2bfs, api, ttl=0, max_stale=0)
    mark = api.mark()
    answered.kill()
    unanswered.kill()
    assert mount.ids() == []
    api.fail(500, headers=FINAL, when=lambda request: request.sandbox_id == unanswered.id)

    with api.list_as_of(mark, times=None):
        assert mount.ids() == []


def test_a_fleet_that_shrinks_to_one_page_keeps_the_age_of_its_paused(api, e2bfs):
    running, *_, paused = api.populate(running=2, paused=99)
    mount = loaded_and_old(e2bfs, api, ttl=0)
    running.kill()
    with api.hold(when=lambda request: request.query.get("state") == "paused",
                  times=None) as old_page:
        mount.signal(signal.SIGUSR1)
        old_page.wait()
        wait_until(lambda: mount.status()["sandboxes"] == 100)
        paused.kill()
        api.reset_requests()
        with ThreadPoolExecutor() as pool:
            listed = pool.submit(mount.ids)
            wait_until(lambda: any(request.ended for request in api.requests("list_v1")))
            old_page.release()

    assert listed.result() == api.ids()


@FLEETS
def test_a_pause_that_is_refused_is_undone(api, e2bfs, others):
    sandbox = api.populate(running=1, paused=others)[0]
    mount = loaded_and_old(e2bfs, api, ttl=0)

    sandbox.begin_pause()
    assert mount.ids("by-state/running") == []
    sandbox.refuse_pause()
    assert mount.ids("by-state/running") == [sandbox.id]


@pytest.mark.parametrize("requests_before", range(2, 6))
def test_a_sandbox_that_pauses_and_resumes_amid_a_mass_ending_stays(api, e2bfs, requests_before):
    api.populate(paused=1300)
    survivor, *killed = [api.add_sandbox() for _ in range(101)]
    survivor.set_timeout(60)  # so that it is the last to be asked about
    mount = loaded_and_old(e2bfs, api, ttl=0)

    for sandbox in killed:
        sandbox.kill()
    survivor.pause()
    resumed = api.before(lambda request: survivor.resume(), skip=requests_before, times=1)

    assert mount.ids() == api.ids()
    assert resumed.hits and ("gone", survivor.id) not in changes(mount)
