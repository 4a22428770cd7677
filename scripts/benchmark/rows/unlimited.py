"""The daemon's own speed, with the API near and unlimited, beside the CLI and local files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from ..api import LARGE, MEDIUM, SIZES, SMALL, UNLIMITED
from ..bench import Bench, list_sandboxes, repeats, run
from ..daemon import require
from ..report import Figure, at_most, duration, faster

_WARM_RUNS = 21
_GREP_RUNS = 7
_TMPFS = "/dev/shm"


def cold(bench: Bench) -> Iterator[Figure]:
    """From starting e2bfs to a complete ls, against the CLI."""
    for fleet, factor in ((SMALL, 5), (MEDIUM, 2.5), (LARGE, 5)):
        api = bench.api(fleet, UNLIMITED)
        ours = median(bench.mount_and_list(api) for _ in range(repeats(fleet)))
        yield faster(f"From starting e2bfs to a complete `ls` of {fleet}, against the CLI",
                     ours, bench.cli_seconds(api), factor)


def warm(bench: Bench) -> Iterator[Figure]:
    """ls on a warm mount, against the CLI."""
    for fleet in SIZES:
        api = bench.api(fleet, UNLIMITED)
        ids = api.ids()
        with bench.mount(api) as daemon:
            ours = median(list_sandboxes(daemon.path, ids) for _ in range(_WARM_RUNS))
        yield faster(f"`ls sandboxes` of {fleet} on a warm mount, against the CLI",
                     ours, bench.cli_seconds(api), 100)


def grep(bench: Bench) -> Iterator[Figure]:
    """grep -r over 1,100, against a copy on tmpfs.

    Each round has a new mount with the listing loaded. The copy takes its turn in every round, so
    that both sides meet the same load.
    """
    api = bench.api(MEDIUM, UNLIMITED)
    local: list[float] = []
    first: list[float] = []
    repeated: list[float] = []
    require(run("stat", "-fc", "%T", _TMPFS).lines() == ["tmpfs"], f"{_TMPFS} is not a tmpfs")
    with tempfile.TemporaryDirectory(dir=_TMPFS) as directory:
        copy = Path(directory)
        with bench.mount(api) as daemon:
            run("cp", "-r", daemon.path / "sandboxes", copy)
        expected = sorted(run("grep", "-r", "alice", "sandboxes", cwd=copy).lines())

        def search(root: Path) -> float:
            found = run("grep", "-r", "alice", "sandboxes", cwd=root)
            require(sorted(found.lines()) == expected, "grep found other lines than in the copy")
            return found.seconds

        for _ in range(repeats(MEDIUM)):
            local += [search(copy) for _ in range(_GREP_RUNS)]
            with bench.mount(api) as daemon:
                first.append(search(daemon.path))
                repeated += [search(daemon.path) for _ in range(_GREP_RUNS)]

    what, tmpfs = f"`grep -r` over {MEDIUM}, against tmpfs", median(local)

    def times(runs: list[float]) -> str:
        return f"{duration(median(runs))} against {duration(tmpfs)}"

    yield at_most(f"{what}: repeated", median(repeated) / tmpfs, 2, "x",
                  f"{times(repeated)}; {mean(repeated) / mean(local):.2f}x by the means")
    yield at_most(f"{what}: first pass", median(first) / tmpfs, 7, "x", times(first))
