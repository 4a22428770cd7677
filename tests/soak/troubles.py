"""What can go wrong. A trouble is a context manager, in force while it is entered."""

from __future__ import annotations

import itertools
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from benchmark.daemon import require
from simulator.quota import PRODUCTION_QUOTA
from simulator.wire import SECOND, parse_time

from .world import World

_LAG = 3  # seconds; twice the soak's max_stale
# A stop this long is a gap, and leaves all that the daemon has older than the soak's max_stale.
_LONG_STOP = 3

Trouble = Callable[[World], AbstractContextManager[object]]


def _replies(kind: int | str, **which: Any) -> Trouble:
    return lambda world: world.api.fail(kind, **which)


def _sandbox_replies(kind: int | str, **which: Any) -> Trouble:
    return lambda world: world.proxy.fail(kind, **which)


def _every_third(kind: int | str) -> Trouble:
    turns = itertools.cycle((True, False, False))
    return _replies(kind, when=lambda request: next(turns))


@contextmanager
def _refusal(world: World) -> Iterator[None]:
    world.api.stop_listening()
    yield
    world.api.listen()


@contextmanager
def _ban(world: World) -> Iterator[None]:
    world.api.banned = True
    yield
    world.api.banned = False


@contextmanager
def _rotated_key(world: World) -> Iterator[None]:
    """The server changes first, and the key file follows."""
    world.api.key = key = world.api.key[:-8] + f"{int(world.api.key[-8:], 16) + 1:08x}"
    yield
    world.set_key(key)


@contextmanager
def _snapshots(world: World) -> Iterator[None]:
    """One sandbox drops out of the listing, and one with an older snapshot passes for paused."""
    hidden, disguised = world.running[:2]
    with world.still:
        hidden.update(state="snapshotting")
        disguised.update(state="snapshotting", snapshot=(disguised.started_ns - 10**12,) * 2)
        yield
        hidden.update(state="running")
        disguised.update(state="running")


@contextmanager
def _tide(world: World) -> Iterator[None]:
    world.turn_tide()
    yield


@contextmanager
def _lag(world: World) -> Iterator[None]:
    world.api.lag(_LAG)
    yield
    world.api.lag(0)


@contextmanager
def _quota(world: World) -> Iterator[None]:
    """Production's limits and one on logs, just after another client has used them up."""
    limits = PRODUCTION_QUOTA | {"logs": 5}
    world.api.limit(**limits)
    for route, rate in limits.items():
        world.api.use_quota(route, rate)
    yield
    world.api.limit(**dict.fromkeys(limits))


@contextmanager
def _stopped_daemon(world: World) -> Iterator[None]:
    """As by a suspend: it stops wherever it is, and wakes up to connections that are dead."""
    daemon, started = world.daemon, time.monotonic()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        newcomer = world.api.add_sandbox()
        yield
        world.api.silence_open_connections()
    finally:
        woken = time.time()
        daemon.process.send_signal(signal.SIGCONT)
    if time.monotonic() - started > _LONG_STOP:
        with suppress(TimeoutError):  # a busy machine can cause one
            require(newcomer.id in os.listdir(daemon.path / "sandboxes"),
                    "wrong answer: the first listing after a stop is from before it")
            lines = (daemon.path / "events").read_text().splitlines()
            events = [line.split("\t") for line in lines]
            require(any(kind == "gap" and parse_time(seen) / SECOND > woken - 1
                        for seen, kind, *_ in events), "wrong answer: a stop left no gap in events")
    newcomer.kill()


TROUBLES: dict[str, Trouble] = {
    **{f"HTTP {status}": _replies(status) for status in (500, 502, 503, 504)},
    "HTTP 429": _replies(429, headers={"Retry-After": "1"}),
    "HTTP 500 after the first page": _replies(500, route="list", when=lambda r: r.page != 1),
    "HTTP 503 now and then": _every_third(503),
    "a ban": _ban,
    "a rotated key": _rotated_key,
    "refused connections": _refusal,
    "resets": _replies("reset"),
    "resets now and then": _every_third("reset"),
    "hang-ups": _replies("hang_up"),
    "silence": _replies("silence"),
    "silence on old connections": lambda world: world.api.silence_open_connections(),
    "late replies": _every_third("delay"),
    "trickling replies": _replies("trickle"),
    "a captive portal": _replies("html"),
    "redirects": _replies("redirect"),
    "empty replies": _replies("raw"),
    "cut-off JSON": _replies("cut_off"),
    "trailing junk": _replies("trailing_junk"),
    "an object for the array": _replies("object"),
    "a repeating token": _replies("repeating_token", route="list"),
    "a huge reply": _replies("huge", route="list", times=1),
    "sandboxes out of reach": _sandbox_replies("port_not_open"),
    "silent sandboxes": _sandbox_replies("silence"),
    "files that are cut off": _sandbox_replies("cut", route="read", after=1),
    "files that end early": _sandbox_replies("short", route="read", after=1),
    "snapshots": _snapshots,
    "the tide": _tide,
}

# What a harsh soak adds.
HARSH_TROUBLES: dict[str, Trouble] = {
    "lagging replicas": _lag,
    "the quota": _quota,
    "a stopped daemon": _stopped_daemon,
}
