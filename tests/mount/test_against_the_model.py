"""Random changes and random file operations never take the mount outside the contract.

For a longer hunt, set E2BFS_MODEL_SEEDS to the number of seeds to try.
"""

import os

import pytest

from fleet_model import Walk

SEEDS = range(int(os.environ.get("E2BFS_MODEL_SEEDS", 1)))
STEPS = 300


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("size, ttl", [(20, 0), (24, 0.3), (640, 0.2), (1300, 0)])
def test_a_random_walk_keeps_to_the_contract(make_api, e2bfs, size, ttl, seed):
    api = make_api(seed=seed)
    api.populate(running=size // 4, paused=size - size // 4)
    mount = e2bfs.mount(api=api, ttl=ttl)
    assert mount.ids() == api.ids()

    with Walk(api, mount, ttl, seed=f"{size} {seed}") as walk:
        for _ in range(STEPS):
            walk.step()
    assert mount.status()["lastError"] is None
