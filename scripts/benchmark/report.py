"""Figures against their targets, as Markdown."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from .api import SMALL
from .bench import Bench, CutOff, Lacking, run

_VERDICTS = {True: "met", False: "**missed**", None: ""}


class Figure(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None  # None for a figure without a target


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def at_most(what: str, value: float, limit: float, unit: str = "", detail: str = "") -> Figure:
    return Figure(what, f"{round(value, 2):g}{unit}" + (f" ({detail})" if detail else ""),
                  f"at most {limit:g}{unit}" if limit else "none", value <= limit)


def within(what: str, measure: Callable[[], float], seconds: float) -> Figure:
    """A time against its target. A run that was cut off has missed it."""
    try:
        return at_most(what, measure(), seconds, " s")
    except CutOff as cut_off:
        return Figure(what, str(cut_off), f"at most {seconds:g} s", met=False)


def all_of(what: str, right: int, total: int, unit: str, detail: str = "") -> Figure:
    return Figure(what, f"{right:,} of {total:,} {unit}" + (f" ({detail})" if detail else ""),
                  "all", right == total)


def failed(row: str, failure: Exception) -> Figure:
    """Stands for the figures that a row did not get to."""
    reason = failure if isinstance(failure, (CutOff, Lacking)) else "the run failed"
    return Figure(row, f"no figure: {reason}", "a right answer", met=False)


def faster(what: str, ours: float, theirs: float, factor: float | None = None) -> Figure:
    measured = f"{theirs / ours:.1f}x faster ({duration(ours)} against {duration(theirs)})"
    if factor is None:
        return Figure(what, measured)
    return Figure(what, measured, f"at least {factor:g}x", theirs / ours >= factor)


def table(rows: Iterable[tuple[list[Figure], list[Figure]]], against: Path | None) -> str:
    """Each row has its figures, and those of the binary to compare with, as far as that got."""
    lines = [["What", "Measured", f"`{against}`", "Target", "Result"], ["---"] * 5]
    for ours, theirs in rows:
        measured = [figure.measured for figure in theirs] or [""]
        others = chain(measured, repeat(measured[-1]))  # a row that fails says so last
        lines += [[figure.what, figure.measured, other, figure.target, _VERDICTS[figure.met]]
                  for figure, other in zip(ours, others)]
    return "\n".join(f"| {' | '.join(cells if against else cells[:2] + cells[3:])} |"
                     for cells in lines)


def setting(bench: Bench) -> str:
    """The hardware and the versions. Call it first, while the load is other programs' alone."""
    load = os.getloadavg()[0]
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    environment = bench.environment(bench.api(SMALL))

    def version(*command: str | Path) -> str:
        return run(*command, env=environment).lines()[0]

    return "\n".join([
        f"- Machine: {model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux {platform.release()}; "
        f"load average {load:.1f} at the start",
        f"- {version(bench.binary, '--version')}, "
        f"libfuse {version('pkg-config', '--modversion', 'fuse3')}, "
        f"libcurl {version('pkg-config', '--modversion', 'libcurl')}, "
        f"{version('grep', '--version')}",
        f"- e2b CLI {version(bench.cli, '--version')} on Node.js {version('node', '--version')}",
        f"- API: the simulator on loopback, on Python {platform.python_version()}",
    ])
