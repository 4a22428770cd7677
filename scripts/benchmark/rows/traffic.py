"""What a mount asks of the API."""

import time
from collections.abc import Iterator

from ..api import LARGE, MEDIUM, SIZES, SMALL
from ..bench import PAST_TTL, Bench, list_sandboxes, run
from ..daemon import require
from ..report import Figure, at_most

_BUSY_SECONDS = 12
_IDLE_SECONDS = 15


def sweep(bench: Bench) -> Iterator[Figure]:
    """Requests from mounting to a complete listing."""
    with bench.mount(bench.api(SMALL)):
        yield at_most(f"Requests to mount and list {SMALL}",
                      bench.api(SMALL).settled_traffic().total, 1)
    with bench.mount(bench.api(LARGE)):
        traffic = bench.api(LARGE).settled_traffic()
    yield at_most(f"Requests for a full sweep of {LARGE}", traffic.total, 360)
    yield at_most("Requests at once in that sweep", traffic.at_once, 8)


def refresh(bench: Bench) -> Iterator[Figure]:
    """Requests for a refresh of 30,000 after four changes."""
    api = bench.api(LARGE)
    with bench.mount(api) as daemon:
        paused, killed = api.ids("running")[:2]
        resumed = api.ids("paused")[0]
        api.reset()
        for sandbox, action in ((paused, "pause"), (killed, "kill"), (resumed, "resume")):
            api.command("sandbox", id=sandbox, action=action)
        created = api.command("add", metadata={"user": "alice"})
        time.sleep(PAST_TTL)

        list_sandboxes(daemon.path, api.ids())
        states = run("cat", *(daemon.path / "sandboxes" / sandbox / "state"
                              for sandbox in (paused, resumed, created))).lines()
        require(states == ["paused", "running", "running"], f"the refresh left states {states}")
        requests = api.settled_traffic().total
    yield at_most(f"Requests for a refresh of {LARGE} after a pause, a kill, a resume and a "
                  "creation", requests, 10)


def rate(bench: Bench) -> Iterator[Figure]:
    """List requests a second while ls runs in a loop.

    Background sweeps are minutes apart, so their share is added: a sweep's cost over its period.
    """
    for fleet in SIZES:
        api = bench.api(fleet)
        ids = api.ids()
        with bench.mount(api) as daemon:
            sweep_cost = api.settled_traffic().listing
            api.reset()
            started = time.monotonic()
            while (elapsed := time.monotonic() - started) < _BUSY_SECONDS:
                list_sandboxes(daemon.path, ids)
            seen = api.traffic().listing / elapsed
            period = daemon.status()["sweepPeriod"]
        require(seen, "the listing was never refreshed")
        sweeps = sweep_cost / period if period else 0
        yield at_most(f"List requests under constant use of {fleet}", seen + sweeps, 12,
                      " a second", f"{sweeps:.2f} added for a sweep every {period:g} s"
                      if period else "")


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
