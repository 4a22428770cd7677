"""The two list routes: filters, order and paging."""

from __future__ import annotations

import base64
import hashlib
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

from .catalog import Catalog
from .fleet import STATES, Fleet, Position, listed_place, position
from .messages import ApiError, Reply, Request, invalid
from .replica import Replica
from .sandbox import Sandbox
from .settings import Settings
from .wire import MICROSECOND, format_time, parse_time

PAGE_SIZE = 100

_YEAR_1000 = parse_time("1000-01-01T00:00:00Z")
_COMPATIBLE_PARAMETERS = ("limit", "nextToken", "state", "metadata")


class Source(NamedTuple):
    """What one list request is answered from."""

    fleet: Fleet | Replica
    catalog: Catalog
    settings: Settings
    lacking: Collection[str]
    most_rows: int = PAGE_SIZE  # fewer make a short page


def list_v1(source: Source, request: Request) -> Reply:
    fleet, _, settings, lacking, _ = source
    metadata = {} if "filters" in lacking else _metadata_filter(request, settings)
    if fleet.count("running") > settings.list_v1_cap:
        raise ApiError(400, "Too many running sandboxes for this route; use GET /v2/sandboxes")
    return Reply(body=_array(_matching(fleet.walk(["running"]), metadata, None), lacking))


def list_v2(source: Source, request: Request) -> Reply:
    fleet, catalog, settings, lacking, most_rows = source
    limit = min(request.integer("limit", 1, PAGE_SIZE) or PAGE_SIZE, most_rows)
    ascending = "order" not in lacking and request.choice("order", ("asc", "desc"), "desc") == "asc"
    earliest = None if "startedAfter" in lacking else _started_after(request)
    states: Collection[str] = STATES
    metadata: dict[str, str] = {}
    template = None
    if "filters" not in lacking:
        states, template = _states(request, lacking), _template(request, catalog)
        metadata = _metadata_filter(request, settings)

    token = request.query.get("nextToken") or token_before_everything(fleet, ascending)
    last_ns, last_id = _decode_token(token, ascending)
    last = position(last_ns, last_id)
    above, below = (max(last, earliest or last), None) if ascending else (earliest, last)

    found = _matching(fleet.walk(states, ascending, above, below), metadata, template)
    rows = list(itertools.islice(found, limit + 1))
    reply = Reply(body=_array(rows[:limit], lacking))
    if len(rows) > limit:
        if limit:
            started_at, last_id = rows[limit - 1].row()["startedAt"], rows[limit - 1].id
        else:
            # Positions ignore nanoseconds, so this is a new token for the same place.
            started_at = format_time(last_ns - last_ns % MICROSECOND + (last_ns + 1) % MICROSECOND)
        reply.headers["X-Next-Token"] = encode_token(started_at, last_id, ascending)
    if "running" in states:
        total = fleet.count("running")
        if metadata or template or earliest:
            running = _matching(fleet.walk(["running"], above=earliest), metadata, template)
            total = sum(1 for _ in running)
        reply.headers["X-Total-Running"] = str(total)
    return reply


def list_compatible(source: Source, request: Request, tokens: dict[str, Position | None]) -> Reply:
    """As Settings.compatible describes. `tokens` keeps the meaning of those given out."""
    limit = min(request.integer("limit", 1, PAGE_SIZE) or PAGE_SIZE, source.most_rows)
    metadata = _metadata_filter(request, source.settings) | {
        name: value for name, value in request.query.items() if name not in _COMPATIBLE_PARAMETERS}
    token = request.query.get("nextToken", "")
    if token and token not in tokens:
        raise ApiError(400, "Invalid next token")

    last = tokens.get(token)
    states = _states(request, source.lacking)
    found = _matching(source.fleet.walk(states, True, last), metadata, None)
    rows = list(itertools.islice(found, limit + 1))
    reply = Reply(body=_array(rows[:limit], source.lacking))
    if len(rows) > limit:
        if limit and (place := listed_place(rows[limit - 1])):
            last = place[1]
        token = reply.headers["X-Next-Token"] = hashlib.sha1(f"{token}{last}".encode()).hexdigest()
        tokens[token] = last
    return reply


def encode_token(started_at: str, sandbox_id: str, ascending: bool) -> str:
    text = f"{started_at}__{sandbox_id}" + ("__asc" if ascending else "")
    return base64.urlsafe_b64encode(text.encode()).decode()


def token_before_everything(fleet: Fleet | Replica, ascending: bool) -> str:
    """A descending walk starts at the server's now."""
    return encode_token(format_time(_YEAR_1000 if ascending else fleet.now() + MICROSECOND), "~",
                        ascending)


def _decode_token(token: str, ascending: bool) -> tuple[int, str]:
    try:
        text = base64.b64decode(token, altchars=b"-_", validate=True).decode()
        started_at, sandbox_id, *order = text.split("__")
        if order == (["asc"] if ascending else []):
            return parse_time(started_at), sandbox_id
    except ValueError:
        pass
    raise ApiError(400, "Invalid next token")


def _array(sandboxes: Iterable[Sandbox], lacking: Collection[str]) -> bytes:
    with_state = "state" not in lacking
    return b"[%s]" % b",".join([sandbox.row_bytes(with_state) for sandbox in sandboxes])


def _matching(sandboxes: Iterator[Sandbox], metadata: dict[str, str],
              template: Callable[[Sandbox], bool] | None) -> Iterator[Sandbox]:
    if template:
        sandboxes = filter(template, sandboxes)
    if metadata:
        sandboxes = (one for one in sandboxes
                     if isinstance(one.metadata, dict) and metadata.items() <= one.metadata.items())
    return sandboxes


def _started_after(request: Request) -> Position | None:
    """A position just below every sandbox of that microsecond, as the bound is inclusive."""
    if "startedAfter" not in request.query:
        return None
    try:
        return parse_time(request.query["startedAfter"]) // MICROSECOND, b""
    except ValueError:
        raise invalid("startedAfter", "not a date-time") from None


def _states(request: Request, lacking: Collection[str]) -> Collection[str]:
    if "state_filter" in lacking:
        return STATES
    states = request.query.get("state", ",".join(STATES)).split(",")
    if not set(states) <= set(STATES):
        raise invalid("state", "value is not one of the allowed values")
    return states


def _template(request: Request, catalog: Catalog) -> Callable[[Sandbox], bool] | None:
    """The filter goes by templateID, whichever alias a row shows."""
    name = request.query.get("template")
    if not name:
        return None
    if ":" in name and name not in catalog.templates:
        raise ApiError(400, "Invalid template: tags are not supported")
    if template := catalog.resolve(name):
        template_id = template.id
        return lambda sandbox: sandbox.template_id == template_id

    def has_the_name(sandbox: Sandbox) -> bool:
        """Sandboxes can be added without their template, and then their rows describe it."""
        described = catalog.templates.get(sandbox.template_id)
        if described and described.own:
            return False
        return name in (sandbox.alias, sandbox.template_id)

    return has_the_name


def _metadata_filter(request: Request, settings: Settings) -> dict[str, str]:
    """Parsing the query was the first decoding."""
    if "metadata" not in request.query:
        return {}
    text, decodings = request.query["metadata"], settings.metadata_decodings
    try:
        pieces = (_unescape(text) if decodings >= 3 else text).split("&")
        pairs = (piece.split("=") for piece in pieces)
        if decodings >= 2:
            return {_unescape(key): _unescape(value) for key, value in pairs}
        return {key: value for key, value in pairs}
    except ValueError:
        raise ApiError(400, "Error parsing metadata") from None


def _unescape(text: str) -> str:
    # Go refuses a stray percent sign, which Python would let through.
    if re.search(r"%(?![0-9A-Fa-f]{2})", text):
        raise ValueError(text)
    return unquote_plus(text)
