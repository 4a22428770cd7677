"""What a mount asks of the API."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from simulator.quota import PRODUCTION_QUOTA
from simulator.routes import LIST_ROUTES

from ..api import LARGE, MEDIUM, NEAR, SMALL, Api, Fleet
from ..bench import Bench, list_sandboxes, run
from ..daemon import require
from ..others import PRODUCTION_AGENT, production_client
from ..report import Figure, at_most

_MOSTLY_PAUSED = Fleet(100, 1_000)
_RATES = {MEDIUM: 3, SMALL: 7, Fleet(50, 400): 7, _MOSTLY_PAUSED: 7, LARGE: 7}
_SETTLING_SECONDS = 4
_BUSY_SECONDS = 12
_IDLE_SECONDS = 15

_LIGHT_PRODUCTION = 3  # list requests a second
_HEAVY_PRODUCTION = 7
_COLD_MOUNTS = 3


def rate(bench: Bench) -> Iterator[Figure]:
    """List requests a second while ls runs in a loop, alone and when others need the quota."""
    for fleet, target in _RATES.items():
        yield at_most(f"List requests under constant use: {fleet.by_state()}",
                      _list_rate(bench, bench.api(fleet), others=0), target, " a second")
    yield at_most(f"The same for {_MOSTLY_PAUSED.by_state()}, while production lists "
                  f"{_HEAVY_PRODUCTION} times a second: requests on that route",
                  _list_rate(bench, bench.api(_MOSTLY_PAUSED), _HEAVY_PRODUCTION),
                  PRODUCTION_QUOTA["list"] - _HEAVY_PRODUCTION, " a second")


def _list_rate(bench: Bench, api: Api, others: float) -> float:
    """Beside `others`, only the route whose bucket they share counts.

    Background sweeps are minutes apart, so their share is added: a sweep's cost over its period.
    """
    def keep_listing(seconds: float) -> float:
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            list_sandboxes(daemon.path, ids)
        return elapsed

    ids, routes = api.ids(), ("list",) if others else LIST_ROUTES
    with bench.mount(api) as daemon, ExitStack() as stack:
        sweep_cost = api.settled_traffic().listing
        if others:
            stack.enter_context(production_client(api, others))
        keep_listing(_SETTLING_SECONDS)
        api.command("reset")
        elapsed = keep_listing(_BUSY_SECONDS)
        ours = [request for request in api.command("requests")
                if request["headers"].get("user-agent") != PRODUCTION_AGENT]
        period = daemon.status()["sweepPeriod"]
    require(ours, "the listing was never refreshed")
    seen = sum(request["route"] in routes for request in ours) / elapsed
    return seen + (sweep_cost / float(period) if period else 0)


def production(bench: Bench) -> Iterator[Figure]:
    """At 50 ms, refusals of a client at 3 a second, beside three cold mounts of 30,000."""
    with Api(LARGE, NEAR) as api, ThreadPoolExecutor(_COLD_MOUNTS) as pool, ExitStack() as stack:
        ids = api.ids()
        statuses = stack.enter_context(production_client(api, _LIGHT_PRODUCTION))
        paths = [stack.enter_context(bench.daemon(api)).path for _ in range(_COLD_MOUNTS)]
        slowest = max(pool.map(lambda path: list_sandboxes(path, ids), paths))
    require(statuses.keys() <= {200, 429}, f"the production client got {dict(statuses)}")
    total = sum(statuses.values())
    yield at_most(f"At {NEAR.latency * 1000:g} ms, refusals of a production client at "
                  f"{_LIGHT_PRODUCTION} a second, beside {_COLD_MOUNTS} cold mounts of {LARGE}",
                  100 * statuses[429] / total, 1, "%",
                  f"{statuses[429]} of {total}; the mounts took {slowest:.0f} s")


def idle(bench: Bench) -> Iterator[Figure]:
    """Requests and wake-ups of a mount that was used and then left alone."""
    api = bench.api(MEDIUM)
    with bench.mount(api) as daemon:
        run("grep", "-r", "alice", daemon.path)
        run("cat", daemon.path / "sandboxes" / api.ids()[0] / "logs")
        api.reset()
        before = daemon.context_switches()
        time.sleep(_IDLE_SECONDS)
        wake_ups = daemon.context_switches() - before
        requests = api.traffic().total
    yield at_most(f"Requests of an idle mount in {_IDLE_SECONDS} s", requests, 0)
    yield at_most(f"Wake-ups of an idle mount in {_IDLE_SECONDS} s", wake_ups, 0)
