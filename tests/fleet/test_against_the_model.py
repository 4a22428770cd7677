"""Random changes and random file operations never take the mount outside the contract.

For a longer hunt, set E2BFS_MODEL_SEEDS to the number of seeds to try.
"""

import os

import pytest

from fleet_model import Walk

SEEDS = range(int(os.environ.get("E2BFS_MODEL_SEEDS", 1)))
STEPS = 300

# At ttl=0 every step refreshes a whole fleet, which on a busy machine adds up to a minute.
pytestmark = pytest.mark.timeout(180)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("size, ttl", [(20, 0), (24, 0.3), (640, 0.2), (1700, 0)])
def test_a_random_walk_keeps_to_the_contract(make_api, e2bfs, size, ttl, seed):
    api = make_api(seed=seed)
    api.populate(running=size // 4, paused=size - size // 4)
    mount = e2bfs.mount(api=api, ttl=ttl)
    assert mount.ids() == api.ids()

    with Walk(api, mount, ttl, seed=f"{size} {seed}") as walk:
        for _ in range(STEPS):
            walk.step()
        walk.check_events()
    assert mount.status()["lastError"] is None


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("size, ttl, troubles", [
    (20, 0, {"lag": 0.3}), (300, 0.2, {"lag": 0.3, "skew": 3600}), (1700, 0, {"lag": 0.2}),
    (1700, 0, {"skew": -3600}), (300, 0.2, {"stops": True, "skew": -3600}),
    (300, 0.5, {"quota": True}),
], ids=str)
def test_so_it_does_with_lag_wrong_clocks_stops_and_the_quota(make_api, e2bfs, size, ttl, troubles,
                                                              seed):
    api = make_api(seed=seed)
    api.clock_skew = troubles.get("skew", 0)
    api.populate(running=size // 4, paused=size - size // 4)
    if troubles.get("quota"):
        api.limit_as_in_production()
    mount = e2bfs.mount(api=api, ttl=ttl)
    assert mount.ids() == api.ids()
    lag = troubles.get("lag", 0)
    api.lag(lag)

    with Walk(api, mount, ttl, f"{size} {seed}", lag, troubles.get("stops", False)) as walk:
        for _ in range(STEPS):
            walk.step()
        walk.check_events()
    assert not api.requests(when=lambda request: request.status == 429)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("size, ttl", [(20, 0), (300, 0.2), (1700, 0)])
def test_so_it_does_while_details_fail_and_sandboxes_expire(make_api, e2bfs, size, ttl, seed):
    api = make_api(seed=seed)
    for sandbox in api.populate(running=size // 8, paused=size - size // 8)[-min(size // 2, 200):]:
        sandbox.resume()  # so that it has a snapshot of which the mount knows nothing
    mount = e2bfs.mount(api=api, ttl=ttl)
    assert mount.ids() == api.ids()

    with Walk(api, mount, ttl, f"{size} {seed}", doubts=True) as walk:
        for _ in range(STEPS // 2):
            walk.step()
        walk.check_events()
