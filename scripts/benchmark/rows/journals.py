"""Long logs and histories: how fast they load, what they cost, and how they are refused."""

import json
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from simulator.week import backlog_id
from simulator.wire import MILLISECOND, parse_time

from ..api import UNLIMITED, Api, Fleet
from ..bench import PAST_TTL, Bench, run
from ..daemon import Daemon, require, wait_for
from ..report import Figure, at_most, duration, faster

_FLEET = Fleet(20)
_LONG = 100_000
_INTERRUPTED = 40_000
_PAGES_BEFORE_CTRL_C = 100
_PAST_THE_LIMIT = 1_000_001
_MOST_MIB = 96
_EVENTS_PER_PAGE = 100
_ENTRIES_PER_PAGE = 1_000
_ARRIVAL_INTERVAL = 0.05
# One page after another takes minutes, so only one page in this many is timed.
_SAMPLING = 20


class Load(NamedTuple):
    seconds: float
    cpu_seconds: float
    added_mib: float
    peak_mib: float


def long_history(bench: Bench) -> Iterator[Figure]:
    """history.tsv with 100,000 events that go on arriving, and a later read."""
    what = f"`cat history.tsv` of {_LONG:,} events, with {1 / _ARRIVAL_INTERVAL:g} more a second"
    with Api(_FLEET) as api:
        api.command("event_backlog", count=_LONG)
        with bench.mount(api) as daemon:
            with _events_arriving(api):
                load = load_history(daemon, _LONG)
            later = _later_requests(api, daemon.path / "history.tsv", "events",
                                    action="record", kind="checkpointed")
        serial = _events_page_after_page(api)
    yield faster(f"{what}, against one page after another", load.seconds, serial, 8)
    yield at_most("Its peak memory", load.peak_mib, _MOST_MIB, " MiB")
    yield at_most("Requests for a later read", later, 1)


def long_log(bench: Bench) -> Iterator[Figure]:
    """logs with 100,000 entries, and a later read."""
    with Api(_FLEET) as api:
        sandbox = api.ids()[0]
        api.command("log_backlog", id=sandbox, count=_LONG)
        serial = _entries_page_after_page(api, sandbox)
        with bench.mount(api) as daemon:
            load = _load_log(daemon, sandbox, _LONG)
            later = _later_requests(api, daemon.path / "sandboxes" / sandbox / "logs", "logs",
                                    action="log", message="later")
    yield at_most(f"`cat logs` of {_LONG:,} entries, against one page after another",
                  load.seconds / serial, 1.2, "x the time",
                  f"{duration(load.seconds)} against {duration(serial)}")
    yield at_most("Its peak memory", load.peak_mib, _MOST_MIB, " MiB")
    yield at_most("Requests for a later read", later, 1)


def refusal(bench: Bench) -> Iterator[Figure]:
    """A history of over a million events."""
    with Api(_FLEET) as api:
        api.command("event_backlog", count=_PAST_THE_LIMIT)
        with bench.mount(api) as daemon:
            read = run("cat", daemon.path / "history.tsv", statuses=[1])
    require("File too large" in read.errors, f"cat said {read.errors}")
    yield at_most("Refusing a history that is past the limit", read.seconds, 1, " s")


def interrupted(bench: Bench) -> Iterator[Figure]:
    """Requests after Ctrl-C in a long history, and pages that the next reader fetches again."""
    def pages() -> list[Any]:
        return list(api.command("requests", route="events"))

    with Api(_FLEET) as api:
        api.command("event_backlog", count=_INTERRUPTED)
        with bench.mount(api) as daemon:
            with subprocess.Popen(["wc", "-l", daemon.path / "history.tsv"]) as reader:
                wait_for(lambda: api.traffic().total > _PAGES_BEFORE_CTRL_C, "the first pages")
                reader.send_signal(signal.SIGINT)
            left = time.monotonic()
            require(reader.returncode == -signal.SIGINT, "wc ended before it was interrupted")
            time.sleep(1)
            api.settled_traffic()
            late = sum(page["started"] > left + 1 for page in pages())
            load_history(daemon, _INTERRUPTED)
            # Any reader asks for the newest page, and for one event to find the length.
            asked = Counter(page["target"] for page in pages()
                            if page["query"]["offset"] != "0" and page["query"]["limit"] != "1")
    yield at_most(f"Requests later than 1 s after Ctrl-C in a history of {_INTERRUPTED:,} events",
                  late, 0)
    yield at_most("Pages that the next reader fetches again", sum(asked.values()) - len(asked), 0)


def scale(bench: Bench) -> Iterator[Figure]:
    """CPU time and memory for a history and a log of 50,000 lines, and of 500,000."""
    histories, logs = [], []
    for count in 50_000, 500_000:
        with Api(_FLEET, UNLIMITED) as api:
            sandbox = api.ids()[0]
            api.command("event_backlog", count=count)
            api.command("log_backlog", id=sandbox, count=count)
            with bench.mount(api) as daemon, _events_arriving(api):
                histories.append(load_history(daemon, count))
            with bench.mount(api) as daemon:
                logs.append(_load_log(daemon, sandbox, count))
    for name, (short, long) in ("history.tsv", histories), ("logs", logs):
        what = f"for `cat {name}` of 500,000 lines, against 50,000"
        yield at_most(f"CPU time {what}", long.cpu_seconds / short.cpu_seconds, 12, "x",
                      f"{duration(long.cpu_seconds)} against {duration(short.cpu_seconds)}")
        yield at_most(f"Peak memory added {what}", long.added_mib / short.added_mib, 12, "x",
                      f"{long.added_mib:.0f} MiB against {short.added_mib:.0f}")


@contextmanager
def _events_arriving(api: Api) -> Iterator[None]:
    sandbox, done = api.ids()[0], threading.Event()

    def arrive() -> None:
        while not done.wait(_ARRIVAL_INTERVAL):
            api.command("sandbox", id=sandbox, action="record", kind="checkpointed")

    thread = threading.Thread(target=arrive)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _load(daemon: Daemon, path: Path) -> tuple[Load, list[str]]:
    cpu_seconds, mib = daemon.cpu_seconds(), daemon.peak_mib()
    read = run("cat", path)
    return Load(read.seconds, daemon.cpu_seconds() - cpu_seconds, daemon.peak_mib() - mib,
                daemon.peak_mib()), read.lines()


def load_history(daemon: Daemon, count: int) -> Load:
    load, lines = _load(daemon, daemon.path / "history.tsv")
    shown = [line.split("\t", 3)[1:3] for line in lines[1:]]
    require(shown[:count] == [[backlog_id(index), "killed" if index % 2 else "created"]
                              for index in range(count)],
            "history.tsv has other events than the API")
    require(sum(event == "created" for _, event in shown[count:]) == _FLEET.running,
            "history.tsv lacks the newest events")
    return load


def _load_log(daemon: Daemon, sandbox: str, count: int) -> Load:
    load, lines = _load(daemon, daemon.path / "sandboxes" / sandbox / "logs")
    require([line.split(" ", 3)[2] for line in lines] == [f"entry-{n}" for n in range(count)],
            "logs has other entries than the API")
    return load


def _later_requests(api: Api, path: Path, route: str, **addition: str) -> int:
    """What a read costs after one more line, once the file has caught up with the others."""
    time.sleep(PAST_TTL)
    size = path.stat().st_size
    api.command("sandbox", id=api.ids()[0], **addition)
    api.reset()
    time.sleep(PAST_TTL)
    require(run("cat", path).output[size:].count(b"\n") == 1, "a later read lacks the new line")
    api.settled_traffic()
    return len(api.command("requests", route=route))


def _events_page_after_page(api: Api) -> float:
    started = time.perf_counter()
    with closing(api.connect()) as connection:
        for offset in range(0, _LONG, _EVENTS_PER_PAGE * _SAMPLING):
            connection.request("GET", f"/events/sandboxes?limit={_EVENTS_PER_PAGE}&offset={offset}",
                               headers={"X-API-Key": api.key})
            require(len(json.load(connection.getresponse())) == _EVENTS_PER_PAGE, "a page is short")
    return (time.perf_counter() - started) * _SAMPLING


def _entries_page_after_page(api: Api, sandbox: str) -> float:
    started, cursor = time.perf_counter(), ""
    with closing(api.connect()) as connection:
        for _ in range(_LONG // _ENTRIES_PER_PAGE):
            connection.request("GET", f"/v2/sandboxes/{sandbox}/logs?direction=forward{cursor}",
                               headers={"X-API-Key": api.key})
            entries = json.load(connection.getresponse())["logs"]
            require(len(entries) == _ENTRIES_PER_PAGE, "a page is short")
            cursor = f"&cursor={parse_time(entries[-1]['timestamp']) // MILLISECOND + 1}"
    return time.perf_counter() - started
