"""What it costs to keep by-metadata up to date. Every reader waits while the daemon computes."""

import time
from collections.abc import Iterator
from statistics import median

from ..api import LARGE, Api
from ..bench import PAST_TTL, Bench, run
from ..daemon import require
from ..report import Figure, at_most

_LABELLED = LARGE._replace(metadata_keys=50)
_RUNS = 3


def new_member(bench: Bench) -> Iterator[Figure]:
    """CPU time to show one new sandbox in by-metadata, at 30,000 with 50 keys each."""
    costs = []
    with Api(_LABELLED) as api, bench.mount(api) as daemon:
        keys = run("ls", daemon.path / "by-metadata").lines()
        require(len(keys) == _LABELLED.metadata_keys, f"by-metadata has {len(keys)} keys")
        run("ls", daemon.path / "by-metadata" / keys[0])
        for turn in range(_RUNS):
            api.settled_traffic()
            before = daemon.cpu_seconds()
            added = api.command("add", metadata=dict.fromkeys(keys, f"new{turn}"))
            time.sleep(PAST_TTL)
            members = run("ls", daemon.path / "by-metadata" / keys[0] / f"new{turn}").lines()
            require(members == [added], f"the new group has {members}")
            costs.append(daemon.cpu_seconds() - before)
    yield at_most(f"The daemon's CPU time to show one new sandbox in `by-metadata`, at {_LABELLED} "
                  f"with {_LABELLED.metadata_keys} keys each", median(costs), 0.1, " s")
