"""The files that cost a request: logs and metrics."""

from collections.abc import Iterator
from statistics import median

from ..api import MEDIUM, Api, Fleet
from ..bench import Bench, run
from ..daemon import require
from ..report import Figure, at_most, duration, faster

_MANY_LOGS = Fleet(300, log_entries=40)
_FEW_LOGS = Fleet(50, log_entries=40)
_LOG_QUOTA = 5
_RUNS = 3


def _grep_errors(bench: Bench, api: Api) -> float:
    """The seconds that it takes on a new mount."""
    with bench.mount(api) as daemon:
        found = run("bash", "-c", "grep ERROR sandboxes/*/logs", cwd=daemon.path)
    require([line.split("/")[1] for line in found.lines()] == api.errors_in_logs(api.ids()),
            "grep found other errors than the API has")
    return found.seconds


def logs(bench: Bench) -> Iterator[Figure]:
    """grep over 300 logs, against a round trip for each."""
    api = bench.api(_MANY_LOGS)
    yield faster(f"`grep ERROR sandboxes/*/logs` over {_MANY_LOGS}, against a round trip for each",
                 median(_grep_errors(bench, api) for _ in range(_RUNS)),
                 _MANY_LOGS.running * api.setting.latency, 5)


def limited_logs(bench: Bench) -> Iterator[Figure]:
    """429s while reading 50 logs that are limited to 5 a second."""
    with Api(_FEW_LOGS) as api:
        api.command("limit", logs=_LOG_QUOTA)
        seconds = _grep_errors(bench, api)
        refused = api.traffic().refused
    yield at_most(f"429s while reading {_FEW_LOGS} logs that are limited to {_LOG_QUOTA} a second",
                  refused, 15, detail=f"in {duration(seconds)}")


def metrics(bench: Bench) -> Iterator[Figure]:
    """metrics.json of 1,100 running sandboxes."""
    api = bench.api(MEDIUM)
    with bench.mount(api) as daemon:
        api.reset()
        found = run("bash", "-c", "cat sandboxes/*/metrics.json", cwd=daemon.path)
        traffic = api.settled_traffic()
    require(all(sandbox.encode() in found.output for sandbox in api.ids()), "a sample is missing")
    yield at_most(f"`cat sandboxes/*/metrics.json` over {MEDIUM}",
                  traffic.total - traffic.listing, 25, " requests", f"in {duration(found.seconds)}")
