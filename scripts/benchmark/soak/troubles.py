"""What can go wrong. A trouble is a context manager, in force while it is entered."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .world import World

Trouble = Callable[[World], AbstractContextManager[object]]


def _replies(kind: int | str, **which: Any) -> Trouble:
    return lambda world: world.api.fail(kind, **which)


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
    "snapshots": _snapshots,
    "the tide": _tide,
}
