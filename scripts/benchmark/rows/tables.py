"""runs.tsv and top.tsv, which must cost no more than what they are made from."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from simulator.samples import made_up
from simulator.week import backlog_id
from simulator.wire import SECOND, parse_time

from ..api import MEDIUM, Api, Fleet
from ..bench import Bench, Lacking, run
from ..daemon import Daemon, require
from ..report import Figure, at_most, duration
from .journals import load_history

_FLEET = Fleet(20)
_EVENTS = 100_000
_SAMPLE_COLUMNS = ("cpuUsedPct", "cpuCount", "memUsed", "memTotal", "diskUsed", "diskTotal")

Line = dict[str, str]


def runs(bench: Bench) -> Iterator[Figure]:
    """runs.tsv on 100,000 events, against history.tsv, and straight after it."""
    with Api(_FLEET) as api:
        api.command("event_backlog", count=_EVENTS)
        with bench.mount(api) as daemon:
            alone, lines = _read(daemon, "runs.tsv")
        _check_runs(api, lines)
        with bench.mount(api) as daemon:
            history = load_history(daemon, _EVENTS).seconds
            api.command("reset")
            after, lines = _read(daemon, "runs.tsv")
            traffic, peak = api.settled_traffic(), daemon.peak_mib()
        _check_runs(api, lines)
    yield at_most(f"`cat runs.tsv` on {_EVENTS:,} events, against `cat history.tsv`",
                  alone / history, 1.2, "x the time",
                  f"{duration(alone)} against {duration(history)}")
    yield at_most("Requests for it straight after `history.tsv`, beside the listing",
                  traffic.total - traffic.listing, 1, detail=f"in {duration(after)}")
    yield at_most("Peak memory with both", peak, 100, " MiB")


def top(bench: Bench) -> Iterator[Figure]:
    """top.tsv of 1,100 running sandboxes."""
    api = bench.api(MEDIUM)
    with bench.mount(api) as daemon:
        api.reset()
        seconds, lines = _read(daemon, "top.tsv")
        traffic = api.settled_traffic()
    _check_top(api, lines)
    yield at_most(f"`cat top.tsv` of {MEDIUM} running", seconds, 2, " s")
    yield at_most("Its requests, beside the listing", traffic.total - traffic.listing, 11)


def _read(daemon: Daemon, name: str) -> tuple[float, list[Line]]:
    read = run("cat", daemon.path / name, statuses=(0, 1))
    if "No such file" in read.errors:
        raise Lacking(name)
    require(not read.errors, read.errors)
    return read.seconds, list(csv.DictReader(read.lines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def _check_runs(api: Api, lines: list[Line]) -> None:
    ended = [(backlog_id(index), "killed") for index in range(0, _EVENTS, 2)]
    under_way = [(sandbox, "running") for sandbox in api.ids()]
    require(sorted((line["sandboxID"], line["outcome"]) for line in lines)
            == sorted(ended + under_way), "runs.tsv has other runs than the API")
    starts = [parse_time(line["start"]) for line in lines]
    require(starts == sorted(starts), "runs.tsv is not sorted by start")
    for line, start in zip(lines, starts):
        if line["outcome"] == "killed":
            lasted = (parse_time(line["end"]) - start) / SECOND
            require(lasted > 0 and abs(float(line["runSeconds"]) - lasted) <= 1,
                    f"the times of this run disagree: {line}")


def _check_top(api: Api, lines: list[Line]) -> None:
    rows = {row["sandboxID"]: row for row in api.command("rows")}
    require(sorted(line["sandboxID"] for line in lines) == sorted(rows),
            "top.tsv has other sandboxes than the API")
    sampled = [line for line in lines if line["timestamp"] != "-"]
    require(len(sampled) > 0.9 * len(lines), "most sandboxes have a sample, but not in top.tsv")
    for line in sampled:
        sample = _sample(rows[line["sandboxID"]], parse_time(line["timestamp"]) // SECOND)
        require(all(float(line[column]) == sample[column] for column in _SAMPLE_COLUMNS),
                f"top.tsv has another sample than the API: {line}")
    loads = [float(line["cpuUsedPct"]) for line in sampled]
    require(lines[:len(sampled)] == sampled and loads == sorted(loads, reverse=True),
            "top.tsv does not begin with the busiest")


def _sample(row: Any, second: int) -> dict[str, float]:
    machine = SimpleNamespace(id=row["sandboxID"], cpu_count=row["cpuCount"],
                              memory_mb=row["memoryMB"], disk_size_mb=row["diskSizeMB"])
    return made_up(machine, second)
