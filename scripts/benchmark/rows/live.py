"""The files that cost a request: logs and metrics."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from ..api import MEDIUM, Api, Fleet
from ..bench import Bench, run
from ..daemon import require
from ..report import Figure, at_most, faster

_LOGGING = Fleet(300, log_entries=40)
_LOG_RUNS = 3

_CACHE_MIB = 64
_VERBOSE = Fleet(512)
_VERBOSE_ENTRIES = 4
_VERBOSE_MESSAGE = "x" * (128 << 10)


def logs(bench: Bench) -> Iterator[Figure]:
    """grep over 300 logs, against one request after another; and the cost of one log."""
    api = bench.api(_LOGGING)
    serial, errors = _errors_one_by_one(api)
    seconds, at_once = [], 0
    for _ in range(_LOG_RUNS):
        with bench.mount(api) as daemon:
            found = run("bash", "-c", "grep ERROR sandboxes/*/logs", cwd=daemon.path)
            require([line.split("/")[1] for line in found.lines()] == errors,
                    "grep found other errors than the API has")
            seconds.append(found.seconds)
            at_once = max(at_once, api.settled_traffic().at_once)
    yield faster(f"`grep ERROR sandboxes/*/logs` over {_LOGGING}, against one request after "
                 "another", median(seconds), serial, 5)
    yield at_most("Requests at once in that `grep`", at_once, 16)

    with bench.mount(api) as daemon:
        one = api.ids()[_LOGGING.running // 2]
        lines = run("cat", daemon.path / "sandboxes" / one / "logs").lines()
        require(len(lines) == _LOGGING.log_entries, f"a log has {len(lines)} lines")
        api.settled_traffic()
        fetched = {request["sandbox_id"] for request in api.command("requests")}
    yield at_most("Other logs fetched when one is read", len(fetched - {one, None}), 0)


def _errors_one_by_one(api: Api) -> tuple[float, list[str]]:
    """Fetches each log over one connection. Returns the seconds, and an ID for each error."""
    ids, errors = api.ids(), []
    started = time.perf_counter()
    with closing(api.connect()) as connection:
        for sandbox in ids:
            connection.request("GET", f"/v2/sandboxes/{sandbox}/logs",
                               headers={"X-API-Key": api.key})
            entries = json.load(connection.getresponse())["logs"]
            errors += [sandbox for entry in entries if entry["level"] == "error"]
    return time.perf_counter() - started, errors


def metrics(bench: Bench) -> Iterator[Figure]:
    """Requests for metrics.json of 1,100 running sandboxes."""
    api = bench.api(MEDIUM)
    with bench.mount(api) as daemon:
        api.reset()
        found = run("bash", "-c", "cat sandboxes/*/metrics.json", cwd=daemon.path)
        traffic = api.settled_traffic()
    require(all(sandbox.encode() in found.output for sandbox in api.ids()), "a sample is missing")
    yield at_most(f"Requests for `metrics.json` of {MEDIUM} running sandboxes",
                  traffic.total - traffic.listing, 25,
                  detail=f"in {found.seconds:.2f} s, beside {traffic.listing} for the listing")


def log_cache(bench: Bench) -> Iterator[Figure]:
    """Memory for reading four times as much log as the cache holds."""
    with Api(_VERBOSE) as api:
        for sandbox in api.ids() * _VERBOSE_ENTRIES:
            api.command("sandbox", id=sandbox, action="log", message=_VERBOSE_MESSAGE)
        with bench.mount(api) as daemon:
            before = daemon.peak_mib()
            total = run("bash", "-c", "wc -lc sandboxes/*/logs", cwd=daemon.path).lines()[-1]
            growth = daemon.peak_mib() - before
    lines, size = map(int, total.split()[:2])
    require(lines == _VERBOSE.running * _VERBOSE_ENTRIES, f"the logs have {lines} lines")
    # Half as much again is allowed for the replies in flight and their decoding.
    yield at_most(f"Peak memory added by reading {size >> 20} MiB of logs through the "
                  f"{_CACHE_MIB} MiB cache", growth, 1.5 * _CACHE_MIB, " MiB")
