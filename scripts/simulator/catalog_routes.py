"""The routes of templates, builds, snapshots, volumes and the team's figures."""

from __future__ import annotations

import base64
import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from .catalog import NAMESPACE, Build, Catalog, Row, Template, place
from .listing import PAGE_SIZE
from .logs import LEVELS, LogEntry, window
from .messages import ApiError, Reply, Request
from .metrics import bucket_width
from .settings import Settings
from .wire import MICROSECOND, SECOND, encode, encode_row, format_time, parse_time

_NAME = re.compile(r"(?:([a-z0-9_-]+)/)?([a-z0-9_-]+)(?::([a-z0-9._-]+))?")
_WEEK = 7 * 86400
_YEAR_2300 = parse_time("2300-01-01T00:00:00Z") // SECOND

_Item = TypeVar("_Item", Template, Build)


class Call(NamedTuple):
    catalog: Catalog
    settings: Settings
    request: Request

    def part(self, name: str) -> str:
        return unquote(self.request.parts[name])


def _templates(call: Call) -> Reply:
    _check_team_parameter(call)
    page, headers = _page(call.catalog.listed(), call.request)
    return Reply(body=_array(map(Template.row, page)), headers=headers)


def _templates_v1(call: Call) -> Reply:
    _check_team_parameter(call)
    return Reply(body=_array(map(Template.row, call.catalog.listed())))


def _template(call: Call) -> Reply:
    """Takes an ID, never a name."""
    template_id = call.part("template")
    template = _own(call.catalog.templates.get(template_id), f"Template {template_id} not found")
    page, headers = _page(template.builds, call.request)
    body = encode_row({**template.summary(), "builds": [build.row() for build in page]})
    return Reply(body=body, headers=headers)


def _tags(call: Call) -> Reply:
    tags = sorted(_named(call, call.part("template")).tags().items())
    return Reply(body=_array({"tag": tag, "buildID": build.id,
                              "createdAt": build.row()["createdAt"]} for tag, build in tags))


def _alias(call: Call) -> Reply:
    template = _named(call, call.part("name"))
    return Reply(body=encode({"templateID": template.id, "public": template.public}))


def _build_status(call: Call) -> Reply:
    """As on Loki, the offset is skipped only after the limit, so it cannot be used to page."""
    build, request = _build(call), call.request
    entries = _entries(call, build, None, True)[request.integer("logsOffset", 0, 2**31 - 1):]
    reply: Row = {"templateID": call.part("template"), "buildID": build.id, "logs": [],
                  "status": build.status, "logEntries": list(map(_wire, entries))}
    if build.reason:
        reply["reason"] = {**build.reason, "logEntries": [
            _wire(entry) for entry in entries if entry.level in ("warn", "error")
            and (entry.fields or {}).get("step") == build.reason.get("step")]}
    return Reply(body=encode(reply))


def _build_logs(call: Call) -> Reply:
    build, request = _build(call), call.request
    forward = request.choice("direction", ("forward", "backward"), "forward") == "forward"
    request.choice("source", ("temporary", "persistent"), "persistent")
    entries = _entries(call, build, request.integer("cursor"), forward)
    return Reply(body=encode({"logs": list(map(_wire, entries))}))


def _snapshots(call: Call) -> Reply:
    page, headers = _page(call.catalog.listed(snapshots=True), call.request)
    return Reply(body=_array(map(Template.snapshot_row, page)), headers=headers)


def _volumes(call: Call) -> Reply:
    """They come in no fixed order."""
    volumes = call.catalog.volumes
    return Reply(body=_array(call.catalog.random.sample(volumes, len(volumes))))


def _team_metrics(call: Call) -> Reply:
    """Worked out from the lifecycle events. A bucket in which nothing ran is left out."""
    fleet, team_id = call.catalog.fleet, call.settings.team_id
    if call.part("team") != team_id:
        raise ApiError(403, f"You ({team_id}) are not authorized to access this team's "
                            f"({call.part('team')}) metrics")
    now = fleet.now() // SECOND
    start, end = call.request.integer("start"), call.request.integer("end")
    start, end = now - _WEEK if start is None else start, now if end is None else end
    if not start <= end < _YEAR_2300:
        raise ApiError(400, "Invalid time range for metrics")

    width = bucket_width(end - start)
    events = list(reversed(fleet.history.shown(None, fleet.now(), 0)))
    running: set[str] = set()
    rows = []
    for bucket in range(max(start, now - _WEEK) // width * width, min(end, now) + 1, width):
        peak, kinds = len(running), Counter[str]()
        while events and events[-1].at_ns < (bucket + width) * SECOND:
            event = events.pop()
            if event.kind in ("created", "resumed"):
                running.add(event.sandbox_id)
            elif event.kind in ("paused", "killed"):
                running.discard(event.sandbox_id)
            if event.at_ns >= bucket * SECOND:
                peak = max(peak, len(running))
                kinds[event.kind] += 1
            else:
                peak = len(running)
        if peak:
            rate = round((kinds["created"] + kinds["resumed"]) / width, 6)
            rows.append({"timestamp": format_time(bucket * SECOND), "timestampUnix": bucket,
                         "concurrentSandboxes": peak, "sandboxStartRate": rate or 0})
    return Reply(body=encode(rows))


CALLS: dict[str, Callable[[Call], Reply]] = {
    "templates": _templates, "templates_v1": _templates_v1, "template": _template, "tags": _tags,
    "alias": _alias, "build_status": _build_status, "build_logs": _build_logs,
    "snapshots": _snapshots, "volumes": _volumes, "team_metrics": _team_metrics,
}


def _check_team_parameter(call: Call) -> None:
    if call.request.query.get("teamID", call.settings.team_id) != call.settings.team_id:
        raise ApiError(400, "Team ID param mismatch with the API key")


def _own(template: Template | None, if_missing: str) -> Template:
    if template is None:
        raise ApiError(404, if_missing)
    if not template.own:
        raise ApiError(403, "You don't have access to this sandbox template")
    return template


def _named(call: Call, name: str) -> Template:
    """Resolves an ID or `[namespace/]alias[:tag]`. The team's own alias hides a public one."""
    if name in call.catalog.templates:  # on other servers, an ID can be any text
        return _own(call.catalog.templates[name], "")
    match = _NAME.fullmatch(name.strip().lower())
    if not match:
        raise ApiError(400, f"Invalid alias format: {name}")
    namespace, alias, tag = match.groups()
    if namespace not in (None, NAMESPACE):
        raise ApiError(400, f"namespace '{namespace}' must match your team '{NAMESPACE}'")
    found = call.catalog.find(lambda one: alias in (one.id, *one.aliases)
                              and (one.own or not namespace) and tag in (None, *one.tags()))
    found.sort(key=lambda one: not one.own)
    return _own(found[0] if found else None, f"template '{name}' not found")


def _build(call: Call) -> Build:
    """An unknown build gives 400, although the OpenAPI document says 404."""
    build_id = call.part("build")
    try:
        uuid.UUID(build_id)
    except ValueError:
        raise ApiError(400, "Invalid build id") from None
    template = call.catalog.templates.get(call.part("template"))
    for build in template.builds if template and not template.is_snapshot else ():
        if build.id == build_id:
            _own(template, "")
            return build
    raise ApiError(400, f"Build '{build_id}' not found")


def _entries(call: Call, build: Build, cursor_ms: int | None, forward: bool) -> list[LogEntry]:
    limit = call.request.integer("limit", 0, PAGE_SIZE)
    too_low = LEVELS[:LEVELS.index(call.request.choice("level", LEVELS, "debug"))]
    if build.status == "waiting":
        return []
    found = window(build.logs, cursor_ms, forward, call.catalog.fleet.now(),
                   call.settings.log_end_inclusive)
    return [entry for entry in (found if forward else reversed(found))
            if entry.level not in too_low][:PAGE_SIZE if limit is None else limit]


def _wire(entry: LogEntry) -> Row:
    return {"timestamp": format_time(entry.at_ns), "level": entry.level, "message": entry.message,
            **(entry.fields or {})}


def _page(items: Sequence[_Item], request: Request) -> tuple[list[_Item], dict[str, str]]:
    """The items that follow the request's token, newest first, and the reply's headers."""
    limit = request.integer("limit", 1, PAGE_SIZE) or PAGE_SIZE
    rest = sorted(items, key=place, reverse=True)
    if token := request.query.get("nextToken"):
        last = _decode_token(token)
        rest = [item for item in rest if place(item) < last]
    if len(rest) <= limit:
        return rest, {}
    microseconds, last_id = place(rest[limit - 1])
    text = f"{format_time(microseconds * MICROSECOND)}__{last_id}"
    return rest[:limit], {"X-Next-Token": base64.urlsafe_b64encode(text.encode()).decode()}


def _decode_token(token: str) -> tuple[int, str]:
    try:
        time, last_id = base64.b64decode(token, b"-_", validate=True).decode().split("__", 1)
        return parse_time(time) // MICROSECOND, last_id
    except ValueError:
        raise ApiError(400, "Invalid next token") from None


def _array(rows: Iterable[Row]) -> bytes:
    return b"[%s]" % b",".join(map(encode_row, rows))
