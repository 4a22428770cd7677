"""Runs the rows: those that mostly wait side by side, and the others one at a time."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .bench import Bench
from .command import progress
from .report import Figure, failed
from .rows import ROWS

# These time the processor, or would take so much of it that they would slow the others down.
_ALONE = {"cold", "warm", "grep", "memory", "scale", "journal-scale", "log-cache", "fs-large",
          "fs-copies", "fs-unused", "fs-left-open"}
# These take minutes, so they start first.
_LONG = ("fs-address", "fs-git-status", "churn", "production", "rate", "logs-long", "history-long",
         "fs-crowded", "break-changes", "fs-rsync", "runs")
assert {*_ALONE, *_LONG} <= ROWS.keys()


class Task(NamedTuple):
    row: str
    binary: Path
    peers: bool
    is_other: bool = False  # the binary is only there for comparison


def _run(bench: Bench, task: Task) -> list[Figure]:
    label = f"{task.row} of {task.binary}" if task.is_other else task.row
    bench.binary, bench.peers = task.binary, task.peers
    started, figures = time.monotonic(), []
    try:
        for figure in ROWS[task.row](bench):
            figures.append(figure)
    except Exception as failure:  # another version's output can upset a row in any way
        progress(f"{label} failed: {type(failure).__name__}: {failure}")
        figures.append(failed(task.row, failure))
    progress(f"{label} took {time.monotonic() - started:.0f} s")
    return figures


def _run_apart(task: Task, cli: Path, directory: Path) -> list[Figure]:
    """With simulators of its own, whose quota and counts no other row touches."""
    with Bench(task.binary, cli, Path(tempfile.mkdtemp(dir=directory))) as bench:
        figures = _run(bench, task)
    return figures


def run_tasks(tasks: list[Task], jobs: int, cli: Path, directory: Path) -> dict[Task, list[Figure]]:
    waiting = sorted((task for task in tasks if jobs > 1 and task.row not in _ALONE),
                     key=lambda task: task.row not in _LONG)
    pool = ProcessPoolExecutor(jobs)
    try:
        futures = {task: pool.submit(_run_apart, task, cli, directory) for task in waiting}
        figures = {task: future.result() for task, future in futures.items()}
    finally:
        pool.shutdown(cancel_futures=True)
    with Bench(tasks[0].binary, cli, directory) as bench:
        figures |= {task: _run(bench, task) for task in tasks if task not in figures}
    return figures
