"""A listing is complete and free of repeats, whatever happens between its pages."""

import random
import signal
import time

import pytest

from harness import wait_until
from promised import listed_states, shown_states

SIZES = pytest.mark.parametrize("size", [350, 1100, 3000], ids=["walked", "split", "large"])
OLD_SERVERS = pytest.mark.parametrize(
    "lacking", [("order", "startedAfter"), ("order",), ("startedAfter",),
                ("order", "startedAfter", "filters")], ids=" ".join)


class Turmoil:
    """Changes the fleet before each of the next `pages` pages, and remembers who came and went."""

    def __init__(self, api, seed, pages):
        self.lasting = set(api.ids())
        self.ever = set(self.lasting)
        self._api = api
        self._chance = random.Random(seed)
        self._hook = api.before(self._stir, route="list", times=pages)
        self._stopped = False

    def stop(self):
        with self._api.fleet.lock:
            self._stopped = True

    def check(self, names):
        with self._api.fleet.lock:
            assert self._hook.hits > 1
            assert len(names) == len(set(names))
            assert self.lasting - set(names) == set()
            assert set(names) - self.ever == set()

    def _stir(self, request):
        api, pick = self._api, self._chance.choice
        with api.fleet.lock:
            if self._stopped:
                return
            self.ever.add(api.add_sandbox().id)
            for _ in range(3):
                pick(api.sandboxes("paused")).resume()
                pick(api.sandboxes("running")).pause()
            doomed = pick(api.sandboxes())
            self.lasting.discard(doomed.id)
            doomed.kill()


def sweep_now(mount):
    mount.signal(signal.SIGUSR1)
    wait_until(lambda: mount.ids() and not mount.status()["sweeping"], timeout=20, interval=0.05)


def check_sweeps_in_turmoil(api, e2bfs, size):
    api.populate(running=size // 5, paused=size - size // 5)
    api.latency = 0.01
    turmoil = Turmoil(api, seed=size, pages=size // 30 + 20)
    mount = e2bfs.mount(ttl=0)

    turmoil.check(mount.ids())
    sweep_now(mount)
    turmoil.check(mount.ids())

    turmoil.stop()
    sweep_now(mount)
    assert mount.ids() == api.ids()
    assert shown_states(mount) == listed_states(api)


@SIZES
def test_creations_pauses_resumes_and_kills_in_mid_sweep_lose_nobody(api, e2bfs, size):
    check_sweeps_in_turmoil(api, e2bfs, size)


@OLD_SERVERS
@pytest.mark.parametrize("size", [650, 1250])
def test_a_server_that_ignores_parameters_loses_nobody(api, e2bfs, lacking, size):
    api.lack(*lacking)
    check_sweeps_in_turmoil(api, e2bfs, size)


@OLD_SERVERS
def test_a_server_that_ignores_parameters_is_not_walked_many_times_over(api, e2bfs, lacking):
    api.lack(*lacking)
    api.populate(running=100, paused=2900)
    api.latency = 0.01

    assert e2bfs.mount(ttl=600).ids() == api.ids()
    assert len(api.requests()) <= 30 + 20


@SIZES
def test_those_that_move_to_the_head_behind_a_sweep_are_in_it(api, e2bfs, size):
    api.populate(paused=size)

    def move(request):
        for sandbox in api.sandboxes()[-130:]:
            sandbox.resume()
        api.add_sandbox()

    api.after(move, route="list", times=1)
    assert e2bfs.mount(ttl=600).ids() == api.ids()


@SIZES
def test_snapshots_in_mid_sweep_hide_nobody_and_pause_nobody(api, e2bfs, size):
    running = api.populate(running=200, paused=size - 200)[:200]
    for sandbox in running[::2]:
        sandbox.pause()
        sandbox.resume()
    mount = e2bfs.mount(ttl=0)
    ids, running_ids, chance = mount.ids(), api.ids("running"), random.Random(size)

    def snapshot_others(request):
        with api.fleet.lock:
            chosen = chance.sample(running, 4)
            for sandbox in running:
                sandbox.state = "snapshotting" if sandbox in chosen else "running"

    api.before(snapshot_others, route="list")
    for _ in range(2):
        sweep_now(mount)
        assert mount.ids() == ids
        assert mount.ids("by-state/running") == running_ids


@pytest.mark.parametrize("crowds", [[450], [1300], [320, 100, 101, 99, 250, 700]], ids=str)
@pytest.mark.parametrize("gap", [1e-6, 3600], ids=["a microsecond apart", "an hour apart"])
def test_hundreds_that_share_one_start_time_are_all_listed(api, e2bfs, crowds, gap):
    api.populate(running=50, paused=250)
    moment = time.time_ns() // 1000 * 1000 - 1800 * 10**9
    for number, crowd in enumerate(crowds):
        started = moment - number * round(gap * 1e9)
        # Running rows have nanoseconds, which the server's order ignores.
        api.fleet.add_many({"started_ns": started + n % 1000,
                            "state": "paused" if n % 3 else "running"} for n in range(crowd))
    api.latency = 0.01
    mount = e2bfs.mount(ttl=600)

    assert mount.ids() == api.ids()
    assert len(api.requests()) <= 3 * len(api.ids()) / 100 + 20


def test_a_whole_fleet_with_one_start_time_is_listed_and_refreshed(api, e2bfs):
    now = time.time_ns()
    api.fleet.add_many({"started_ns": now, "state": "paused"} for _ in range(1500))
    mount = e2bfs.mount(ttl=0)
    assert mount.ids() == api.ids()

    api.add_sandbox(started_ns=now, state="paused")
    assert mount.ids() == api.ids()


def test_start_times_decades_apart_are_all_listed(api, e2bfs):
    api.populate(running=100, paused=1400)
    for seconds in (0, 1, 10**9):
        api.add_sandbox(state="paused", started_at=seconds)

    assert e2bfs.mount(ttl=600).ids() == api.ids()
    assert len(api.requests()) <= 60
