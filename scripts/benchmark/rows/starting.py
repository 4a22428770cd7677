"""How long the first answer from a new mount takes."""

import time
from collections.abc import Iterator
from statistics import median

from ..api import LARGE, MEDIUM, SMALL
from ..bench import Bench, run
from ..daemon import require
from ..report import Figure, at_most, faster, within

_RUNS = 3
_CUT_OFF = 90


def start(bench: Bench) -> Iterator[Figure]:
    """From starting e2bfs to a complete ls of 20 and of 1,100, against the CLI."""
    for fleet in SMALL, MEDIUM:
        api = bench.api(fleet)
        ours = median(bench.mount_and_list(api) for _ in range(_RUNS))
        yield faster(f"From starting e2bfs to a complete `ls` of {fleet}, against the CLI",
                     ours, bench.cli_seconds(api))


def running_first(bench: Bench) -> Iterator[Figure]:
    """From starting e2bfs to the states of 300 running sandboxes among 30,000."""
    api = bench.api(LARGE)

    def once() -> float:
        api.reset()
        started = time.perf_counter()
        with bench.daemon(api) as daemon:
            states = run("bash", "-c", "cat by-state/running/*/state", cwd=daemon.path,
                         limit=_CUT_OFF).lines()
            seconds = time.perf_counter() - started
        require(states == ["running"] * LARGE.running, f"cat printed {len(states)} states")
        return seconds

    def measure() -> float:
        first = once()  # one run tells enough if it had to wait for the whole fleet
        return first if first > 10 else median([first, *(once() for _ in range(_RUNS - 1))])

    yield within(f"From starting e2bfs to `cat by-state/running/*/state` for {LARGE.running} "
                 f"running among {LARGE}", measure, 1.5)


def start_large(bench: Bench) -> Iterator[Figure]:
    """From starting e2bfs to a complete ls of 30,000."""
    api = bench.api(LARGE)
    yield within(f"From starting e2bfs to a complete `ls` of {LARGE} (the quota allows 30 s)",
                 lambda: bench.mount_and_list(api, _CUT_OFF), 37)
    traffic = api.traffic()
    yield at_most("429s in that listing", traffic.refused, 1, detail=f"of {traffic.total} requests")
