"""Many oversize replies at once, to a daemon whose memory is capped."""

from __future__ import annotations

import re
import resource
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from ..api import Api, Fleet
from ..bench import Bench, list_sandboxes, run
from ..daemon import Daemon, wait_for
from ..report import Figure, duration
from .journals import load_history

_FLEET = Fleet(20)
_EVENTS = 10_000
_PAGES_BEFORE = 20  # that arrive whole, so that many more are asked for side by side
_PAUSE = 0.02  # seconds after each MiB, or the first reply would be over before the last began
_CAP_MIB = 2048
_BOUND_MIB = 1536
_CAUSE = re.compile("limit|memory|too large")

_REPLIES: dict[str, dict[str, object]] = {
    "endless": {"size": 1 << 50},
    # Each of these alone is just within the limit of a reply's size.
    "250 MiB": {"size": 250 << 20, "dense": True},
}


def side_by_side(bench: Bench) -> Iterator[Figure]:
    """At 200 ms, oversize pages of the history arrive side by side, under a cap of 2 GiB."""
    with Api(_FLEET) as api:
        api.command("event_backlog", count=_EVENTS)
        for name, fields in _REPLIES.items():
            daemon = bench.daemon(api)
            daemon.start()
            try:
                measured, met = _outcome(api, daemon, fields)
            finally:
                daemon.stop()
            yield Figure(f"At 200 ms, {name} pages of the history side by side, under a cap of "
                         f"{_CAP_MIB} MiB", measured,
                         f"a clear error, at most {_BOUND_MIB} MiB", met)


def _outcome(api: Api, daemon: Daemon, fields: Mapping[str, object]) -> tuple[str, bool]:
    """What happened, and whether that meets the target."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (_CAP_MIB << 20,) * 2)
    list_sandboxes(daemon.path, api.ids())
    api.command("reset")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(run, "cat", daemon.path / "history.tsv", statuses=[1])
        wait_for(lambda: api.traffic().total > _PAGES_BEFORE, "the first pages")
        time.sleep(api.setting.latency / 2)  # so that the fault spares none of the next batch
        api.command("fail", kind="huge", route="events", pause=_PAUSE, **fields)
        read = reading.result()
    api.command("heal")
    if "not connected" in read.errors or "connection abort" in read.errors:
        return "the daemon died", False

    cause = str(daemon.status()["lastError"])
    peak = daemon.peak_mib()
    wait_for(lambda: not run("wc", daemon.path / "history.tsv", statuses=(0, 1)).errors,
             "the history to be readable again")
    load_history(daemon, _EVENTS)
    list_sandboxes(daemon.path, api.ids())
    is_clear = bool(_CAUSE.search(cause))
    error = "a clear error" if is_clear else f"the error {cause!r}"
    return (f"{error} in {duration(read.seconds)}, {peak:.0f} MiB, and the mount goes on",
            is_clear and peak <= _BOUND_MIB)
