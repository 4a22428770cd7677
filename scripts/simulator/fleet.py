"""All sandboxes of the team, indexed so that a page costs the same at any fleet size."""

from __future__ import annotations

import bisect
import copy
import heapq
import random
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .history import RETENTION, History
from .sandbox import Sandbox, with_nanoseconds
from .wire import HOUR, MICROSECOND, nanoseconds

STATES = ("running", "paused")

# Sorts in the API's ascending order, where new sandboxes are cheap to append.
Position = tuple[int, bytes]

_INVERTED = bytes(range(255, -1, -1))
_ID_CHARACTERS = bytes(b"abcdefghijklmnopqrstuvwxyz0123456789"[i % 36] for i in range(256))


def position(started_ns: int, sandbox_id: str) -> Position:
    """Ascending order has ties by ID descending, hence the inverted bytes."""
    return started_ns // MICROSECOND, (sandbox_id.encode() + b"\0").translate(_INVERTED)


def listed_place(sandbox: Sandbox) -> tuple[str, Position] | None:
    """Which of STATES a listing files the sandbox under, and where."""
    listed = sandbox.listed()
    if listed is None:
        return None
    return "paused" if listed[0] == "paused" else "running", position(listed[1], sandbox.id)


class _Change(NamedTuple):
    at: float  # by time.monotonic()
    sandbox_id: str
    before: Sandbox | None  # a copy, or None if the change added the sandbox


class Fleet:
    """Hold `lock` to make several changes look like one."""

    def __init__(self, seed: int) -> None:
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)  # notified when any sandbox changes
        self.history = History()
        self.random = random.Random(seed)
        self.clock_skew = 0.0  # seconds by which the server's clock is ahead
        self._by_id: dict[str, Sandbox] = {}  # the dead too: their logs and metrics remain
        self._by_position: dict[Position, Sandbox] = {}
        self._indexes: dict[str, list[Position]] = {state: [] for state in STATES}
        self._journal: list[_Change] | None = None  # kept from the first moment() on

    def now(self) -> int:
        return time.time_ns() + nanoseconds(self.clock_skew)

    def get(self, sandbox_id: str) -> Sandbox | None:
        return self._by_id.get(sandbox_id)

    def count(self, state: str) -> int:
        return len(self._indexes[state])

    def new_id(self) -> str:
        return "i" + self.random.randbytes(20).translate(_ID_CHARACTERS).decode()

    def add(self, **fields: Any) -> Sandbox:
        with self.lock:
            sandbox = self._create(with_nanoseconds(fields))
            self._index(sandbox)
            for event in sandbox.first_events():
                self.history.add(event)
            return sandbox

    def add_many(self, all_fields: Iterable[dict[str, Any]],
                 with_events: bool = True) -> list[Sandbox]:
        """Like add() for each, but sorts once."""
        with self.lock:
            added = [self._create(with_nanoseconds(fields)) for fields in all_fields]
            for sandbox in added:
                if place := self._place(sandbox):
                    place[0].append(place[1])
                    self._by_position[place[1]] = sandbox
            for index in self._indexes.values():
                index.sort()
            oldest = self.now() - RETENTION
            if with_events:
                self.history.add_many(event for sandbox in added if sandbox.end_ns >= oldest
                                      for event in sandbox.first_events())
            return added

    def moment(self, seconds_ago: float = 0) -> int:
        """Names a state of the fleet for versions_at(). None is older than the first call."""
        with self.lock:
            if self._journal is None:
                self._journal = []
            return bisect.bisect(self._journal, (time.monotonic() - seconds_ago,))

    def versions_at(self, moment: int) -> dict[str, Sandbox | None]:
        """The sandboxes that have changed since, as they were; None for one added since."""
        return {change.sandbox_id: change.before
                for change in reversed((self._journal or [])[moment:])}

    @contextmanager
    def reindexing(self, sandbox: Sandbox) -> Iterator[None]:
        with self.lock:
            if self._journal is not None:
                self._journal.append(_Change(time.monotonic(), sandbox.id, copy.copy(sandbox)))
            if place := self._place(sandbox):
                index, where = place
                del index[bisect.bisect_left(index, where)]
                del self._by_position[where]
            try:
                yield
            finally:
                self._index(sandbox)
                self.changed.notify_all()

    def walk(self, states: Collection[str] = STATES, ascending: bool = False,
             above: Position | None = None, below: Position | None = None) -> Iterator[Sandbox]:
        """The listed sandboxes strictly between the bounds. Hold the lock while iterating."""
        runs = []
        for state in set(states):
            index = self._indexes[state]
            span = range(0 if above is None else bisect.bisect_right(index, above),
                         len(index) if below is None else bisect.bisect_left(index, below))
            runs.append(map(index.__getitem__, span if ascending else span[::-1]))
        return map(self._by_position.__getitem__, heapq.merge(*runs, reverse=not ascending))

    def _create(self, fields: dict[str, Any]) -> Sandbox:
        if "id" not in fields:
            fields["id"] = self.new_id()
        if fields["id"] in self._by_id:
            raise ValueError(f"the ID {fields['id']} is taken")
        now = self.now()
        fields.setdefault("started_ns", now)
        over = fields.get("state") in ("paused", "gone")
        fields.setdefault("end_ns", now if over else now + HOUR)
        sandbox = self._by_id[fields["id"]] = Sandbox(self, fields)
        if self._journal is not None:
            self._journal.append(_Change(time.monotonic(), sandbox.id, None))
        return sandbox

    def _place(self, sandbox: Sandbox) -> tuple[list[Position], Position] | None:
        place = listed_place(sandbox)
        return place and (self._indexes[place[0]], place[1])

    def _index(self, sandbox: Sandbox) -> None:
        if place := self._place(sandbox):
            bisect.insort(*place)
            self._by_position[place[1]] = sandbox
