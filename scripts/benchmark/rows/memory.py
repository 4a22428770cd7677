"""What a mount costs the machine, as fleets grow and turn over."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..api import LARGE, UNLIMITED, Api, Fleet, Setting
from ..bench import Bench, repeats, run
from ..daemon import require, wait_for
from ..report import Figure, at_most, duration

_VAST = Fleet(300, 299_700)

_TURNING = Fleet(1_000)
_TURNS = 100
# The dead are kept for a minute, so the run must outlast two to show a level.
_TURN_SECONDS = 1.3

_CACHE_MIB = 512
_DECODING_MIB = 32  # for the replies in flight
_VERBOSE = Fleet(512)
_VERBOSE_ENTRIES = 4
_VERBOSE_ENTRY_BYTES = 384 << 10


def _search_all(mount: Path, ids: list[str]) -> None:
    """Reads every file of every sandbox; each has one line with "user", in its metadata."""
    found = run("grep", "-r", '"user"', ".", cwd=mount / "sandboxes").lines()
    require(sorted(line.split("/")[1] for line in found) == ids, "grep missed some sandboxes")


def peak(bench: Bench) -> Iterator[Figure]:
    """Peak memory at 30,000 after a full grep -r, then with the views and tables in use."""
    api = bench.api(LARGE, UNLIMITED)
    ids = api.ids()
    with bench.mount(api) as daemon:
        _search_all(daemon.path, ids)
        yield at_most(f"Peak memory at {LARGE}, after `grep -r` of `sandboxes`",
                      daemon.peak_mib(), 64, " MiB")

        rest = run("grep", "-r", "--exclude-dir=sandboxes", '"user"', ".", cwd=daemon.path).lines()
        for table in ("./sandboxes.tsv:", "./sandboxes.jsonl:"):
            require(sum(line.startswith(table) for line in rest) == len(ids), f"{table} is short")
        yield at_most("The same, after `grep -r` of the views and tables too",
                      daemon.peak_mib(), 64, " MiB")
        traffic = api.settled_traffic()
    yield at_most("Requests in both walks, beside the listing: one each for templates, snapshots "
                  "and volumes", traffic.total - traffic.listing, 3)


def scale(bench: Bench) -> Iterator[Figure]:
    """CPU time and memory from starting to a complete ls: 300,000 against 30,000."""
    def cost(api: Api) -> tuple[float, float]:
        with bench.mount(api) as daemon:
            api.settled_traffic()
            return daemon.cpu_seconds(), daemon.peak_mib()

    # In turns, so that both sides meet the same load.
    with Api(_VAST, UNLIMITED) as vast:
        large = bench.api(LARGE, UNLIMITED)
        costs = [(*cost(large), *cost(vast)) for _ in range(repeats(LARGE))]
    cpu, memory, vast_cpu, vast_memory = (median(column) for column in zip(*costs))
    yield Figure(f"CPU time to mount and list {LARGE}", duration(cpu))
    what = f"to mount and list {_VAST}, against {LARGE}"
    yield at_most(f"CPU time {what}", vast_cpu / cpu, 12, "x",
                  f"{duration(vast_cpu)} against {duration(cpu)}")
    yield at_most(f"Peak memory {what}", vast_memory / memory, 12, "x",
                  f"{vast_memory:.0f} MiB against {memory:.0f} MiB")


def churn(bench: Bench) -> Iterator[Figure]:
    """Memory while 100,000 IDs pass through a fleet of 1,000.

    Each turn replaces the whole fleet and reads every file. Without a short ttl and a server that
    answers at once, that would take six minutes.
    """
    resident = []
    with Api(_TURNING, Setting(0, quota=False)) as api, bench.mount(api, "--ttl=0.5") as daemon:
        for _ in range(_TURNS):
            due = time.monotonic() + _TURN_SECONDS
            api.command("churn", count=_TURNING.running)
            ids = api.ids()
            wait_for(lambda: sorted(os.listdir(daemon.path / "sandboxes")) == ids, "the new fleet")
            _search_all(daemon.path, ids)
            resident.append(daemon.resident_mib())
            time.sleep(max(0, due - time.monotonic()))

    fifths = [max(resident[start:start + _TURNS // 5]) for start in range(0, _TURNS, _TURNS // 5)]
    # Memory that grew with every ID would rise by two thirds over the last two fifths.
    growth = fifths[-1] / max(fifths[:3]) - 1
    yield Figure(f"Memory while {_TURNS * _TURNING.running:,} IDs pass through a walked fleet of "
                 f"{_TURNING} (`ttl=0.5`, no latency): the peak in each fifth",
                 f"{', '.join(f'{mib:.0f}' for mib in fifths)} MiB ({growth:+.0%} after the third)",
                 "levels off: at most +10%", growth <= 0.1)


def log_cache(bench: Bench) -> Iterator[Figure]:
    """Memory for reading half as much log again as the cache holds."""
    with Api(_VERBOSE, UNLIMITED) as api:
        ids = api.ids()
        for sandbox in ids:
            api.command("log_backlog", id=sandbox, count=_VERBOSE_ENTRIES,
                        padding=_VERBOSE_ENTRY_BYTES)
        with bench.mount(api) as daemon, \
                (daemon.path / "sandboxes" / ids[0] / "logs").open("rb") as followed:
            before = daemon.peak_mib()
            followed.read()
            total = run("bash", "-c", "cat $(printf '%s/logs ' sandboxes/*) | wc -lc",
                        cwd=daemon.path).lines()[0]
            growth = daemon.peak_mib() - before
            api.command("sandbox", id=ids[0], action="log", message="later")
            wait_for(lambda: b" later " in followed.read(), "an open log to go on")
    lines, size = map(int, total.split()[:2])
    require(lines == _VERBOSE.running * _VERBOSE_ENTRIES, f"the logs have {lines} lines")
    yield at_most(f"Peak memory added by reading {size >> 20} MiB of logs through the "
                  f"{_CACHE_MIB} MiB cache", growth, _CACHE_MIB + _DECODING_MIB, " MiB")
