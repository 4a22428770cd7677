"""The two log routes: time windows and cursors."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .backlog import view
from .history import build_id
from .messages import Reply, Request, invalid
from .wire import DAY, MILLISECOND, encode, format_time

RETENTION = 7 * DAY
LEVELS = ("debug", "info", "warn", "error")

# Differs from None, which the service sends for a line it cannot parse.
NO_FIELDS: Mapping[str, str] = {}

_LIMIT = 1000


class LogEntry(NamedTuple):
    at_ns: int
    level: str
    message: str
    fields: Mapping[str, str] | None

    def with_fields(self, constant: Mapping[str, str]) -> "LogEntry":
        return self if self.fields is None else self._replace(fields={**constant, **self.fields})

    def wire(self) -> dict[str, object]:
        return {"fields": self.fields, "level": self.level, "message": self.message,
                "timestamp": format_time(self.at_ns)}

    def raw_line(self) -> dict[str, object]:
        line = {**(self.fields or {}), "level": self.level, "message": self.message}
        return {"line": encode(line).decode(), "timestamp": format_time(self.at_ns)}


def collector_fields(sandbox_id: str, template_id: str, team_id: str) -> dict[str, str]:
    """What the log collector adds to every entry of a sandbox."""
    return {"buildID": build_id(template_id), "category": "default", "envID": template_id,
            "sandboxID": sandbox_id, "service": "envd", "teamID": team_id}


def insert_entry(entries: list[LogEntry], entry: LogEntry) -> None:
    entries.insert(_count_before(entries, entry.at_ns + 1), entry)


def logs_v2(entries: Sequence[LogEntry], constant: Mapping[str, str], request: Request, now: int,
            end_inclusive: bool) -> Reply:
    limit = request.integer("limit", 0, _LIMIT)
    forward = request.choice("direction", ("forward", "backward"), "backward") == "forward"
    too_low = LEVELS[:LEVELS.index(request.choice("level", LEVELS, "debug"))]
    search = request.query.get("search", "")
    if len(search) > 256:
        raise invalid("search", "maximum string length is 256")

    visible = window(entries, request.integer("cursor"), forward, now, end_inclusive)
    found = (entry for entry in (visible if forward else reversed(visible))
             if entry.level not in too_low and search in entry.message)
    page = itertools.islice(found, _LIMIT if limit is None else limit)
    return Reply(body=encode({"logs": [entry.with_fields(constant).wire() for entry in page]}))


def logs_v1(entries: Sequence[LogEntry], constant: Mapping[str, str], request: Request, now: int,
            end_inclusive: bool) -> Reply:
    limit = request.integer("limit", 0, 2**31 - 1)
    visible = window(entries, request.integer("start"), True, now, end_inclusive)
    found = [entry.with_fields(constant) for entry in visible[:_LIMIT if limit is None else limit]]
    return Reply(body=encode({"logEntries": [entry.wire() for entry in found],
                              "logs": [entry.raw_line() for entry in found]}))


def _count_before(entries: Sequence[LogEntry], at_ns: int) -> int:
    return bisect.bisect(entries, (at_ns,))


def window(entries: Sequence[LogEntry], cursor_ms: int | None, forward: bool, now: int,
           end_inclusive: bool) -> Sequence[LogEntry]:
    """The entries, oldest first, that a request with this cursor can reach."""
    oldest = now - RETENTION
    if cursor_ms is None:
        start = oldest
    else:
        start = cursor_ms * MILLISECOND - (0 if forward else RETENTION)
    end = max(start + RETENTION, oldest) + (1 if end_inclusive else 0)
    return view(entries, slice(_count_before(entries, max(start, oldest)),
                               _count_before(entries, end)))
