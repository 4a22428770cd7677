"""How long ls waits on a mount that has been left alone, and on one that is in constant use."""

import time
from collections.abc import Iterator, Mapping
from statistics import median

from simulator.wire import SECOND, parse_time

from ..api import Api, Fleet
from ..bench import Bench, list_sandboxes, run
from ..daemon import require
from ..report import Figure, at_most, duration

_BREAK = 3
_RUNS = 3

# Each fleet with its target, in round trips.
_MANY_RUNNING = {Fleet(1_100): 1.5, Fleet(1_100, 5_000): 1.5, Fleet(1_100, 29_700): 1.5}
_FEW_RUNNING = {Fleet(50, 400): 2.5, Fleet(100, 1_000): 5}

# Its sweep period is 40 s, so the paused may be 60 s old: no fleet has less time to spare.
_SWEPT = Fleet(100, 3_900)
_OLDEST_PAUSED = 60


def many_running(bench: Bench) -> Iterator[Figure]:
    """ls after a break: 1,100 running, alone and beside 5,000 and 29,700 paused."""
    return _figures(bench, _MANY_RUNNING, changing=False)


def few_running(bench: Bench) -> Iterator[Figure]:
    """ls after a break: 50 running with 400 paused, and 100 with 1,000."""
    return _figures(bench, _FEW_RUNNING, changing=False)


def after_changes(bench: Bench) -> Iterator[Figure]:
    """ls after a break with a kill, a pause and a creation in it, for all five fleets."""
    targets = {fleet: trips + 1 for fleet, trips in (_MANY_RUNNING | _FEW_RUNNING).items()}
    return _figures(bench, targets, changing=True)


def sweeps(bench: Bench) -> Iterator[Figure]:
    """The slowest ls in constant use of 4,000, for longer than the paused may be served."""
    waits, ages = [], []
    with Api(_SWEPT) as api, bench.mount(api) as daemon:
        ids = api.ids()
        list_sandboxes(daemon.path, ids)  # the running have aged while the paused were loaded
        end = time.monotonic() + _OLDEST_PAUSED + 5
        while time.monotonic() < end:
            waits.append(list_sandboxes(daemon.path, ids))
            ages.append(time.time() - parse_time(daemon.status()["pausedAsOf"]) / SECOND)
            time.sleep(0.05)
    yield at_most(f"The longest wait of `ls` in constant use, through a sweep: {_SWEPT.by_state()}",
                  max(waits) / api.setting.latency, 1, " round trips", duration(max(waits)))
    yield at_most("The greatest age of the paused meanwhile", max(ages), _OLDEST_PAUSED, " s")


def _figures(bench: Bench, targets: Mapping[Fleet, float], changing: bool) -> Iterator[Figure]:
    """The time is all that ls takes, with its own work of sorting and printing."""
    for fleet, target in targets.items():
        totals = []
        with Api(fleet) as api, bench.mount(api) as daemon:
            for _ in range(_RUNS):
                paused = _change(api) if changing else None
                ids = api.ids()
                api.settled_traffic()
                time.sleep(_BREAK)
                totals.append(list_sandboxes(daemon.path, ids))
                if paused:
                    state = run("cat", daemon.path / "sandboxes" / paused / "state").lines()
                    require(state == ["paused"], f"a paused sandbox is shown as {state}")
        changes = " with a kill, a pause and a creation" if changing else ""
        yield at_most(f"`ls sandboxes` after a break{changes}: {fleet.by_state()}",
                      median(totals) / api.setting.latency, target, " round trips",
                      duration(median(totals)))


def _change(api: Api) -> str:
    """Returns the ID of the sandbox that it paused."""
    killed, paused = api.ids("running")[:2]
    api.command("sandbox", id=killed, action="kill")
    api.command("sandbox", id=paused, action="pause")
    api.command("add", metadata={"user": "alice"})
    return paused
