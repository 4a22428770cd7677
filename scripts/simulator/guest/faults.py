"""Ways for a sandbox's reply to go wrong, beyond those that it shares with the API's."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .. import faults
from ..compression import gzipped
from ..fleet import Fleet
from ..messages import Reply, Request
from . import routing, rpc
from .link import Link
from .messages import ROUTES, GuestRequest, http_error, text_error
from .transfer import Verbatim, hang_up, interrupted, pieces, reset

# The others are about JSON arrays and paging, or need a body that is not streamed.
_SHARED_KINDS = ("silence", "reset", "html", "redirect", "raw", "headers", "delay", "huge",
                 "trickle")


def criteria(route: str | None = None, file: str | None = None,
             when: Callable[[GuestRequest], bool] | None = None, **others: Any) -> dict[str, Any]:
    """Turns a choice of requests to a sandbox into the fields of a Selector."""
    if route is not None and route not in ROUTES.values():
        raise ValueError(f"no route {route!r}; there are {list(ROUTES.values())}")

    def matches(request: GuestRequest) -> bool:
        return (route in (None, request.route) and file in (None, request.file)
                and (when is None or when(request)))

    return {"when": matches, **others}


@dataclass(eq=False)
class GuestHold(faults.Hold):
    after: int | None = None  # bytes of the body that go first; None holds back the headers too

    def arrive(self, request: Request) -> Callable[[], bool]:
        """Like keep(), but leaves the waiting to the caller, who also watches the sandbox."""
        self.requests.append(request)
        self._arrived.set()
        return self._released.is_set


@dataclass(eq=False)
class GuestFault(faults.Fault):
    """`kind` is an HTTP status, with `message` or any `body`, or one of these:

    cut           hangs up after `after` bytes of the body
    cut_by_reset  likewise, with a TCP reset
    slow          sends the body at `rate` bytes a second, shared by all that this fault strikes
    short         ends in good order after `after` bytes of the content, gzipped or not
    wrong_length  announces `size` bytes, whatever the body has
    headers       changes `headers` only, such as Content-Range
    raw           a 200 with `body`, such as a listing that lies
    verbatim      sends `body` in place of the status line and all, then hangs up
    edit          sends edit(request, the true Reply)
    vanished      the 500 of a listing in which a subdirectory went away
    directory_gone, file_gone   envd's 404 and 500 when the path goes away as it is being opened
    not_initialized             envd's 401 during its upgrade
    old_link_loop               the 412 that an old envd gives for listing a loop of links
    not_found, port_not_open    the proxy's two 502s
    resume_denied, changing_state, team_limit, connection_limit, bad_host
                                the proxy's 403, 409, two 429s and 400
    silence, reset, html, redirect, delay, huge, trickle    as for the API
    """

    after: int = 0
    rate: float | None = None
    edit: Callable[[GuestRequest, Reply], Reply] = lambda request, good: good

    def __post_init__(self) -> None:
        if not isinstance(self.kind, int) and self.kind not in (*_KINDS, *_SHARED_KINDS):
            raise ValueError(f"no fault {self.kind!r}; there are {[*_KINDS, *_SHARED_KINDS]}")
        self.link = Link(self.rate)

    def spoil(self, request: Request, good: Reply, fleet: Fleet) -> Reply:
        if isinstance(self.kind, int) or self.kind in _SHARED_KINDS:
            reply = super().spoil(request, good, fleet)
            if reply is not good:
                reply.headers.setdefault("Content-Type", "application/json")
            return reply
        assert isinstance(request, GuestRequest)
        reply = _KINDS[self.kind](self, request, good)
        reply.headers |= self.headers
        return reply


_Spoiler = Callable[[GuestFault, GuestRequest, Reply], Reply]


def streamed(reply: Reply, after: int, action: Callable[[], None]) -> Reply:
    """The same reply, with a call of `action` in mid-body."""
    return _with_chunks(reply, interrupted(pieces(reply), after, action))


def _with_chunks(reply: Reply, chunks: Iterable[bytes]) -> Reply:
    length = {"Content-Length": str(len(reply.body))} if reply.chunks is None else {}
    return replace(reply, headers=length | reply.headers, chunks=chunks)


def _short(fault: GuestFault, request: GuestRequest, good: Reply) -> Reply:
    headers = {name: value for name, value in good.headers.items() if name != "Content-Length"}
    if "Content-Encoding" not in headers:
        return Reply(good.status, b"".join(_first(pieces(good), fault.after)), headers)
    content = map(zlib.decompressobj(wbits=31).decompress, pieces(good))
    return gzipped(request, Reply(good.status, b"", headers, _first(content, fault.after)))


def _first(body: Iterable[bytes], count: int) -> Iterator[bytes]:
    for piece in body:
        yield piece[:count]
        if (count := count - len(piece)) <= 0:
            return


def _refusal(status: int, message: str, **more: int) -> _Spoiler:
    return lambda fault, request, good: routing.refusal(request, status, message, **more).reply


_KINDS: dict[str, _Spoiler] = {
    "cut": lambda fault, request, good: streamed(good, fault.after, hang_up),
    "cut_by_reset": lambda fault, request, good: streamed(good, fault.after, reset),
    "slow": lambda fault, request, good: _with_chunks(good, fault.link.carry(pieces(good))),
    "short": _short,
    "wrong_length": lambda fault, request, good: replace(
        good, headers=good.headers | {"Content-Length": str(fault.size)}),
    "verbatim": lambda fault, request, good: Verbatim(body=fault.body or b""),
    "edit": lambda fault, request, good: fault.edit(request, good),
    "vanished": lambda fault, request, good: rpc.unreadable(
        f"{request.file}", f"{request.file}/4242").reply,
    "directory_gone": lambda fault, request, good: rpc.RpcError(
        "not_found", f"directory not found: stat {request.file}: no such file or directory").reply,
    "file_gone": lambda fault, request, good: http_error(
        500, f"error opening file '{request.file}': "
             f"open {request.file}: no such file or directory"),
    "not_initialized": lambda fault, request, good: http_error(401, "envd not initialized"),
    "old_link_loop": lambda fault, request, good: replace(
        rpc.link_loop(f"{request.file}").reply, status=412),
    "not_found": lambda fault, request, good: routing.not_found(request).reply,
    "port_not_open": lambda fault, request, good: routing.port_not_open(request).reply,
    "resume_denied": _refusal(*routing.RESUME_DENIED),
    "changing_state": _refusal(*routing.CHANGING_STATE),
    "team_limit": _refusal(*routing.TEAM_LIMIT),
    "connection_limit": _refusal(*routing.CONNECTION_LIMIT, connectionLimit=1),
    "bad_host": lambda fault, request, good: text_error(400, "Invalid host"),
}
