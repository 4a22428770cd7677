"""The record of lifecycle events, and its two routes."""

from __future__ import annotations

import bisect
import hashlib
import itertools
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from .backlog import Backlog, view
from .messages import ApiError, Reply, Request
from .settings import Settings
from .wire import DAY, MILLISECOND, encode, format_time, nanoseconds

RETENTION = 7 * DAY

_PREFIX = "sandbox.lifecycle."


class Event(NamedTuple):
    """Holds plain values, and is spelled out only when it is asked for."""

    at_ns: int
    number: int  # unique; it keeps events of one instant in the order of their making
    kind: str  # the type without its prefix
    sandbox_id: str
    template_id: str
    metadata: object
    started_ns: int  # of the run that it belongs to
    cpu_count: int
    memory_mb: int
    data: Mapping[str, object]  # for eventData, beside the metadata and the execution
    build: str | None = None  # in a "created", if it is not the template's present build
    lacks: Collection[str] = ()  # members to leave out, at any depth, by their names on the wire

    def wire(self, team_id: str) -> dict[str, object]:
        data: dict[str, object] = {"sandbox_metadata": self.metadata} if self.metadata else {}
        if self.kind in ("paused", "killed"):
            data["execution"] = {"execution_time": (self.at_ns - self.started_ns) // MILLISECOND,
                                 "memory_mb": self.memory_mb, "vcpu_count": self.cpu_count,
                                 "started_at": format_time(self.started_ns)}
        return _without(self.lacks, {
            "eventData": {**data, **self.data} or None,
            "id": _uuid_of(f"event {self.number} {self.sandbox_id}"),
            "sandboxBuildId": self.build_id(),
            "sandboxExecutionId": _uuid_of(f"run {self.started_ns} {self.sandbox_id}"),
            "sandboxId": self.sandbox_id,
            "sandboxTeamId": team_id,
            "sandboxTemplateId": self.template_id,
            "timestamp": format_time(self.at_ns),
            "type": _PREFIX + self.kind,
            "version": "v2",
        })

    def build_id(self) -> str:
        """Only a creation is sure to name the template's build, and not that of a snapshot."""
        if self.kind != "created":
            return _uuid_of(f"snapshot {self.sandbox_id}")
        return self.build or build_id(self.template_id)


class History:
    """Guarded by the fleet's lock."""

    def __init__(self) -> None:
        self.numbers = itertools.count()
        self._all: list[Event] | Backlog[Event] = []
        self._by_sandbox: defaultdict[str, list[Event]] = defaultdict(list)

    def add(self, event: Event) -> None:
        self._all.insert(bisect.bisect(self._all, event), event)
        bisect.insort(self._by_sandbox[event.sandbox_id], event)

    def add_many(self, events: Iterable[Event]) -> None:
        """Like add() for each, but sorts once."""
        added = list(events)
        for event in added:
            bisect.insort(self._by_sandbox[event.sandbox_id], event)
        self._all = sorted([*self._all, *added])

    def rewrite(self, change: Callable[[Event], Event]) -> None:
        """Replaces each event with what `change` makes of it."""
        changed = [change(event) for event in self._all]
        self._all = []
        self._by_sandbox.clear()
        self.add_many(changed)

    def begin_with(self, backlog: Backlog[Event]) -> None:
        """Puts `backlog` before the team's events, which must all be later."""
        for event in self._all:
            backlog.insert(bisect.bisect(backlog, event), event)
        self._all = backlog

    def shown(self, sandbox_id: str | None, now: int, delay: float) -> Sequence[Event]:
        """The team's events or one sandbox's, oldest first, for as long as the lock is held."""
        events: Sequence[Event]
        events = self._all if sandbox_id is None else self._by_sandbox.get(sandbox_id, [])
        end = bisect.bisect_left(events, (now - nanoseconds(delay),)) if delay else None
        return view(events, slice(bisect.bisect_left(events, (now - RETENTION,)), end))


def events_page(history: History, sandbox_id: str | None, request: Request, now: int,
                settings: Settings) -> Reply:
    offset = request.integer("offset", 0, 2**31 - 1) or 0
    limit = request.integer("limit", 1, 100) or 10
    ascending = request.choice("orderAsc", ("true", "false"), "false") == "true"
    if not settings.events_store:
        raise ApiError(503, "Sandbox events are not available")

    shown = history.shown(sandbox_id, now, settings.event_delay)
    if sandbox_id and not shown and settings.unknown_events_status != 200:
        raise ApiError(settings.unknown_events_status, "Sandbox events not found")
    if types := request.values("types"):
        shown = [event for event in shown if _PREFIX + event.kind in types]
    page = (shown if ascending else shown[::-1])[offset:offset + limit]
    return Reply(body=encode([event.wire(settings.team_id) for event in page]))


def build_id(template_id: str) -> str:
    return _uuid_of(f"build {template_id}")


def earlier_build_id(template_id: str) -> str:
    return _uuid_of(f"earlier build {template_id}")


def _without(names: Collection[str], members: dict[str, object]) -> dict[str, object]:
    if not names:
        return members
    return {name: _without(names, value) if isinstance(value, dict) else value
            for name, value in members.items() if name not in names}


def _uuid_of(text: str) -> str:
    """Derived, so that events draw nothing from the seeded generator."""
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))
