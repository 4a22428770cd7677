"""The two list routes: filters, order and paging."""

import base64
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote_plus

from .fleet import STATES, Fleet, Position, position
from .messages import ApiError, Reply, Request, invalid
from .sandbox import Sandbox
from .wire import MICROSECOND, format_time, parse_time

PAGE_SIZE = 100


def list_v1(fleet: Fleet, request: Request, lacking: Collection[str]) -> Reply:
    metadata = {} if "filters" in lacking else _metadata_filter(request)
    return Reply(body=_array(_matching(fleet.walk(["running"]), metadata, None), lacking))


def list_v2(fleet: Fleet, request: Request, lacking: Collection[str]) -> Reply:
    limit = request.integer("limit", 1, PAGE_SIZE) or PAGE_SIZE
    ascending = "order" not in lacking and request.choice("order", ("asc", "desc"), "desc") == "asc"
    earliest = None if "startedAfter" in lacking else _started_after(request)
    states: Collection[str] = STATES
    metadata: dict[str, str] = {}
    template = None
    if "filters" not in lacking:
        states, metadata, template = _states(request), _metadata_filter(request), _template(request)

    above, below = earliest, None
    if token := request.query.get("nextToken"):
        last = _decode_token(token, ascending)
        if ascending:
            above = max(last, earliest or last)
        else:
            below = last
    elif not ascending:
        below = (fleet.now() // MICROSECOND + 1, b"")

    found = _matching(fleet.walk(states, ascending, above, below), metadata, template)
    rows = list(itertools.islice(found, limit + 1))
    reply = Reply(body=_array(rows[:limit], lacking))
    if len(rows) > limit:
        reply.headers["X-Next-Token"] = encode_token(rows[limit - 1].row()["startedAt"],
                                                     rows[limit - 1].id, ascending)
    if "running" in states:
        total = fleet.count("running")
        if metadata or template or earliest:
            running = _matching(fleet.walk(["running"], above=earliest), metadata, template)
            total = sum(1 for _ in running)
        reply.headers["X-Total-Running"] = str(total)
    return reply


def encode_token(started_at: str, sandbox_id: str, ascending: bool) -> str:
    text = f"{started_at}__{sandbox_id}" + ("__asc" if ascending else "")
    return base64.urlsafe_b64encode(text.encode()).decode()


def token_before_everything(fleet: Fleet, ascending: bool) -> str:
    return encode_token(format_time(0 if ascending else fleet.now()), "i", ascending)


def _decode_token(token: str, ascending: bool) -> Position:
    try:
        text = base64.b64decode(token, altchars=b"-_", validate=True).decode()
        started_at, sandbox_id, *order = text.split("__")
        if order == (["asc"] if ascending else []):
            return position(parse_time(started_at), sandbox_id)
    except ValueError:
        pass
    raise ApiError(400, "Invalid next token")


def _array(sandboxes: Iterable[Sandbox], lacking: Collection[str]) -> bytes:
    with_state = "state" not in lacking
    return b"[%s]" % b",".join([sandbox.row_bytes(with_state) for sandbox in sandboxes])


def _matching(sandboxes: Iterator[Sandbox], metadata: dict[str, str],
              template: str | None) -> Iterator[Sandbox]:
    if template:
        sandboxes = (one for one in sandboxes if template in (one.alias, one.template_id))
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


def _states(request: Request) -> Collection[str]:
    states = request.query.get("state", ",".join(STATES)).split(",")
    if not set(states) <= set(STATES):
        raise invalid("state", "value is not one of the allowed values")
    return states


def _template(request: Request) -> str | None:
    template = request.query.get("template")
    if template and ":" in template:
        raise ApiError(400, "Invalid template: tags are not supported")
    return template


def _metadata_filter(request: Request) -> dict[str, str]:
    """The second and third decoding; parsing the query was the first."""
    if "metadata" not in request.query:
        return {}
    try:
        pairs = (piece.split("=") for piece in _unescape(request.query["metadata"]).split("&"))
        return {_unescape(key): _unescape(value) for key, value in pairs}
    except ValueError:
        raise ApiError(400, "Error parsing metadata") from None


def _unescape(text: str) -> str:
    # Go refuses a stray percent sign, which Python would let through.
    if re.search(r"%(?![0-9A-Fa-f]{2})", text):
        raise ValueError(text)
    return unquote_plus(text)
