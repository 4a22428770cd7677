"""What fs/ spends of the address's requests, of memory and of the link."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import BinaryIO

from simulator.guest import pattern

from ..api import Setting
from ..bench import Bench, run
from ..daemon import require
from ..fs.site import Site, inside
from ..others import sandbox_client
from ..report import Figure, all_of, at_most, duration

_MIB = 1 << 20

_CLOSE = Setting(0.03, quota=False)
_DIRECTORIES, _FILES_IN_EACH = 450, 100
_OTHER_CLIENT_RATE = 5
_LONGEST_GREP = 600

_OPEN_FILES, _OPEN_SIZE, _FIRST_PART = 300, 8 * _MIB, 3 * _MIB // 2
_READERS = 8

_SCATTERED_FILES, _SCATTERED_SIZE = 24, 4_000_000
_SCATTERED_READS, _SCATTERED_LENGTH = 240, 4096


def address(bench: Bench) -> Iterator[Figure]:
    """At 30 ms, grep -r of 45,000 small files beside another client. The budget makes it slow."""
    lines = {f"/many/part{part:03}/file{number:02}.py": f"needle = {part}, {number}"
             for part in range(_DIRECTORIES) for number in range(_FILES_IN_EACH)}
    with Site(bench, _CLOSE, relay=False) as site:
        sandbox = site.add_sandbox({path: f"{line}\npass\n" for path, line in lines.items()})
        with site.mount() as daemon, \
                sandbox_client(site.api, site.add_sandbox(), _OTHER_CLIENT_RATE) as statuses:
            found = run("grep", "-r", "needle", "many", cwd=inside(daemon, sandbox),
                        statuses=(0, 2), limit=_LONGEST_GREP)
        peak = site.api.command("guest_peak", seconds=60, agent="e2bfs")
    expected = {f"{path[1:]}:{line}" for path, line in lines.items()}
    right = expected.intersection(found.lines())
    require(len(right) == len(found.lines()), "grep found other lines than the files have")
    require((right == expected) != bool(found.errors), f"grep's errors are untrue: {found.errors}")
    require(peak and statuses.keys() <= {204, 429}, f"the other client got {dict(statuses)}")

    yield all_of(f"At {_CLOSE.latency * 1000:g} ms, `grep -r` of {len(lines):,} small files",
                 len(right), len(lines), "files", f"in {found.seconds:.0f} s")
    yield at_most("Its most requests to sandboxes in any 60 s", peak, 20_000)
    yield at_most("Refusals of another client at the same address meanwhile", statuses[429], 0,
                  detail=f"of {sum(statuses.values()):,}")


def left_open(bench: Bench) -> Iterator[Figure]:
    """Memory for 300 open files of 8 MiB, each read for 1.5 MiB and left."""
    paths = [f"/data/{number:03}" for number in range(_OPEN_FILES)]

    def begin(number: int) -> BinaryIO:
        file = opened.enter_context(inside(daemon, sandbox, paths[number]).open("rb"))
        require(file.read(_FIRST_PART) == pattern(number * _OPEN_SIZE, _FIRST_PART),
                f"{paths[number]} begins with other bytes")
        return file

    def finish(number: int, file: BinaryIO) -> bool:
        try:
            rest = file.read()
        except OSError:
            return False
        require(rest == pattern(number * _OPEN_SIZE + _FIRST_PART, _OPEN_SIZE - _FIRST_PART),
                f"{paths[number]} ends with other bytes")
        return True

    with Site(bench, relay=False) as site:
        sandbox = site.add_sandbox()
        site.api.command("write_stretches", id=sandbox, paths=paths, size=_OPEN_SIZE)
        with site.mount() as daemon, ExitStack() as opened, ThreadPoolExecutor(_READERS) as pool:
            files = list(pool.map(begin, range(_OPEN_FILES)))
            finished = sum(pool.map(finish, range(_OPEN_FILES), files))
            peak = daemon.peak_mib()
        fetched = site.settled()["bytes"] / (_OPEN_FILES * _OPEN_SIZE)
    yield at_most(f"Peak memory for {_OPEN_FILES} open files of 8 MiB, each read for 1.5 MiB "
                  "and left", peak, 192, " MiB")
    yield all_of("Reading those to their ends later", finished, _OPEN_FILES, "files",
                 f"{fetched:.2f} of their bytes fetched in all")


def scattered(bench: Bench) -> Iterator[Figure]:
    """Bytes fetched for 240 scattered reads of 4 KiB, in 24 open files of 4 MB in turn."""
    paths = [f"/data/{number:02}" for number in range(_SCATTERED_FILES)]
    chance = random.Random(0)
    with Site(bench, relay=False) as site:
        sandbox = site.add_sandbox()
        site.api.command("write_stretches", id=sandbox, paths=paths, size=_SCATTERED_SIZE)
        with site.mount() as daemon, ExitStack() as opened:
            started = time.perf_counter()
            files = [opened.enter_context(inside(daemon, sandbox, path).open("rb"))
                     for path in paths]
            for turn in range(_SCATTERED_READS):
                number = turn % _SCATTERED_FILES
                offset = chance.randrange(_SCATTERED_SIZE - _SCATTERED_LENGTH)
                require(os.pread(files[number].fileno(), _SCATTERED_LENGTH, offset)
                        == pattern(number * _SCATTERED_SIZE + offset, _SCATTERED_LENGTH),
                        f"{paths[number]} has other bytes at {offset}")
            seconds = time.perf_counter() - started
        fetched = site.settled()["bytes"]
    yield at_most(f"Fetched for {_SCATTERED_READS} scattered reads of 4 KiB in {_SCATTERED_FILES} "
                  "files of 4 MB", fetched / _MIB, 130, " MiB", f"in {duration(seconds)}")
