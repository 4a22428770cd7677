"""Walks over names that were listed a while ago, in a fleet where sandboxes end all the time."""

import io
import re
import tarfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..api import FAR, Api, Fleet
from ..bench import Bench, Run, run
from ..daemon import require
from ..others import repeating
from ..report import Figure, at_most, within

_FLEET = Fleet(1_100, log_entries=20)
_ENDINGS = 10  # a second; a new sandbox takes the place of each
_NAMES_AGE = 5
_LOGS = 300
_FILES = 14
_CUT_OFF = 45

_WHERE = f"At {FAR.latency * 1000:g} ms, with {_ENDINGS} of {_FLEET} ending each second"


@contextmanager
def _old_names(bench: Bench, api: Api) -> Iterator[tuple[Path, list[str]]]:
    """Yields sandboxes/, and the names that it had five seconds ago."""
    with bench.mount(api) as daemon, repeating(lambda: api.command("churn", count=1), _ENDINGS):
        names = run("ls", daemon.path / "sandboxes").lines()
        time.sleep(_NAMES_AGE)
        api.command("reset")
        yield daemon.path / "sandboxes", names


def _survivors(api: Api, names: list[str], walk: Run) -> list[str]:
    """The names that outlived the walk, which may have complained of no other."""
    alive = set(api.ids())
    wronged = alive.intersection(re.findall(r"i[a-z0-9]{20}", walk.errors))
    require(not wronged, f"{len(wronged)} living sandboxes could not be read: {walk.errors[:300]}")
    survivors = [name for name in names if name in alive]
    require(len(names) / 3 < len(survivors) < len(names), f"{len(survivors)} names survived")
    return survivors


def tar(bench: Bench) -> Iterator[Figure]:
    """At 300 ms, with 10 of 1,100 ending each second: tar of names listed 5 s before."""
    def measure() -> float:
        with Api(_FLEET, FAR) as api, _old_names(bench, api) as (sandboxes, names):
            walk = run("tar", "-cf", "-", *names, cwd=sandboxes, limit=_CUT_OFF, statuses=(0, 1, 2))
            survivors = _survivors(api, names, walk)
        with tarfile.open(fileobj=io.BytesIO(walk.output)) as archive:
            files = {member.name: file.read() for member in archive
                     if (file := archive.extractfile(member))}
        counts = Counter(path.partition("/")[0] for path in files)
        for name in survivors:
            require(counts[name] == _FILES and files[f"{name}/sandboxID"] == f"{name}\n".encode(),
                    f"the archive lacks files of {name}, or has another's")
        return walk.seconds

    yield within(f"{_WHERE}: `tar` of names listed {_NAMES_AGE} s before", measure, 6)


def grep_logs(bench: Bench) -> Iterator[Figure]:
    """At 300 ms, with 10 of 1,100 ending each second: grep over 300 logs."""
    def measure() -> float:
        with _old_names(bench, api) as (sandboxes, names):
            names = names[:_LOGS]
            walk = run("grep", "ERROR", *(f"{name}/logs" for name in names), cwd=sandboxes,
                       limit=_CUT_OFF, statuses=(0, 2))
            survivors = _survivors(api, names, walk)
        found = [name for line in walk.lines() if (name := line.partition("/")[0]) in survivors]
        require(found == api.errors_in_logs(survivors), "grep found other errors than the API has")
        return walk.seconds

    with Api(_FLEET, FAR) as api:
        yield within(f"{_WHERE}: `grep` over {_LOGS} logs", measure, 18)
        traffic = api.traffic()
    yield at_most("Requests in that `grep`", traffic.total, 450,
                  detail=f"{traffic.listing} for the listing")
