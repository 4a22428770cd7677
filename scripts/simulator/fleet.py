"""All sandboxes of the team, indexed so that a page costs the same at any fleet size."""

import bisect
import heapq
import random
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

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


class Fleet:
    """Hold `lock` to make several changes look like one."""

    def __init__(self, seed: int) -> None:
        self.lock = threading.RLock()
        self.random = random.Random(seed)
        self.clock_skew = 0.0  # seconds by which the server's clock is ahead
        self._by_id: dict[str, Sandbox] = {}  # the dead too: their logs and metrics remain
        self._by_position: dict[Position, Sandbox] = {}
        self._indexes: dict[str, list[Position]] = {state: [] for state in STATES}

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
            return sandbox

    def add_many(self, all_fields: Iterable[dict[str, Any]]) -> list[Sandbox]:
        """Like add() for each, but sorts once."""
        with self.lock:
            added = [self._create(with_nanoseconds(fields)) for fields in all_fields]
            for sandbox in added:
                if place := self._place(sandbox):
                    place[0].append(place[1])
                    self._by_position[place[1]] = sandbox
            for index in self._indexes.values():
                index.sort()
            return added

    @contextmanager
    def reindexing(self, sandbox: Sandbox) -> Iterator[None]:
        with self.lock:
            if place := self._place(sandbox):
                index, where = place
                del index[bisect.bisect_left(index, where)]
                del self._by_position[where]
            try:
                yield
            finally:
                self._index(sandbox)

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
        fields.setdefault("end_ns", now if fields.get("state") == "paused" else now + HOUR)
        sandbox = self._by_id[fields["id"]] = Sandbox(self, fields)
        return sandbox

    def _place(self, sandbox: Sandbox) -> tuple[list[Position], Position] | None:
        listed = sandbox.listed()
        if listed is None:
            return None
        index = self._indexes["paused" if listed[0] == "paused" else "running"]
        return index, position(listed[1], sandbox.id)

    def _index(self, sandbox: Sandbox) -> None:
        if place := self._place(sandbox):
            bisect.insort(*place)
            self._by_position[place[1]] = sandbox
