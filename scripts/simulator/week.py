"""A busy team's past: a believable week with known totals, and records of any length."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from .backlog import Backlog
from .fleet import Fleet
from .history import Event
from .logs import LogEntry
from .population import USERS, believable_fields
from .sandbox import Sandbox
from .wire import DAY, HOUR, MILLISECOND, SECOND

# Nothing reaches the end of the service's week of retention while a test or a benchmark runs.
_SPAN = 7 * DAY - HOUR


class Run(NamedTuple):
    user: str
    cpu_count: int
    memory_mb: int
    started_ns: int
    ended_ns: int | None  # None while it is under way


def live_a_week(fleet: Fleet, sandboxes: int, some_running: bool = True) -> list[Run]:
    """Adds sandboxes that began during the last week, and returns their runs. Most were killed
    within the hour. One in five was paused and resumed first. With `some_running`, one in fifty is
    still running."""
    now, chance = fleet.now(), fleet.random
    runs, all_fields, first_runs = [], [], []
    for number in range(sandboxes):
        is_open = some_running and number % 50 == 0
        fields = believable_fields(chance)
        start = now - 3 * HOUR - chance.randrange(20 * HOUR if is_open else _SPAN - 3 * HOUR)
        times = [start]
        for _ in range(3 if chance.randrange(5) == 0 else 1):
            times.append(times[-1] + chance.randrange(1, HOUR // MILLISECOND) * MILLISECOND)
        all_fields.append({**fields, "state": "running" if is_open else "gone",
                           "kill_reason": "timeout" if number % 10 == 1 else "request",
                           "started_ns": times[-2], "end_ns": now + HOUR if is_open else times[-1]})
        first_runs.append(times[:-2])

    with fleet.lock:
        added = fleet.add_many(all_fields, with_events=False)
        events = []
        for sandbox, first_run in zip(added, first_runs):
            machine = sandbox.metadata["user"], sandbox.cpu_count, sandbox.memory_mb
            first, *last = sandbox.first_events()
            if first_run:
                began, paused = first_run
                runs.append(Run(*machine, began, paused))
                events += [first._replace(at_ns=at_ns, number=next(fleet.history.numbers),
                                          kind=kind, started_ns=began)
                           for at_ns, kind in ((began, "created"), (paused, "paused"))]
                first = first._replace(kind="resumed")
            runs.append(Run(*machine, sandbox.started_ns, sandbox.end_ns if last else None))
            events += [first, *last]
        fleet.history.add_many(events)
    return runs


def hours_by_user(runs: list[Run], now_ns: int) -> dict[str, tuple[float, float]]:
    """The vCPU-hours and GiB-hours of each user, with the open runs counted until `now_ns`."""
    totals: defaultdict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for run in runs:
        hours = ((run.ended_ns or now_ns) - run.started_ns) / HOUR
        cpu, memory = totals[run.user]
        totals[run.user] = cpu + hours * run.cpu_count, memory + hours * run.memory_mb / 1024
    return dict(totals)


def backlog_id(index: int) -> str:
    """The sandbox of the event `index` in a backlog. Each has a `created` and then a `killed`."""
    return f"i{index // 2:020}"


def add_event_backlog(fleet: Fleet, count: int) -> None:
    """Begins the team's history with `count` events, spread evenly over the week up to an hour ago.
    Their sandboxes are known to no other route."""
    first, step = fleet.now() - _SPAN, (_SPAN - HOUR) // count

    def make(index: int) -> Event:
        return Event(first + index * step, -1 - index, "killed" if index % 2 else "created",
                     backlog_id(index), Sandbox.template_id,
                     {"job": str(index // 2), "user": USERS[index // 2 % len(USERS)]},
                     first + index // 2 * 2 * step, Sandbox.cpu_count, Sandbox.memory_mb,
                     {"kill_reason": "request"} if index % 2 else {})

    with fleet.lock:
        fleet.history.begin_with(Backlog(count, make))


def add_log_backlog(sandbox: Sandbox, now_ns: int, count: int, padding: int = 0) -> None:
    """Gives `sandbox` a day's log of `count` entries, "entry-0" and so on, that ends a second ago.
    Each message ends in `padding` spaces."""
    first, step = now_ns - SECOND - DAY, DAY // count
    sandbox.logs = Backlog(count, lambda index: LogEntry(
        first + index * step, "info", f"entry-{index}" + " " * padding,
        {"command": "python main.py", "event_type": "process_start", "pid": str(index % 9000)}))
