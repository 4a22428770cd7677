"""Ways for a reply to go wrong, and the choice of requests that they strike."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from http.client import responses
from typing import TypeVar

from .fleet import Fleet
from .listing import token_before_everything
from .messages import Delivery, Reply, Request, error_reply
from .routes import check_route

_PORTAL = b"<!DOCTYPE html>\n<html><title>Wi-Fi</title><body>Please sign in.</body></html>\n"

_S = TypeVar("_S", bound="Selector")


@dataclass(eq=False)
class Selector:
    """Picks requests. A criterion left at None holds for all. As a context manager, it clears
    on exit."""

    route: str | None = None
    page: int | None = None
    sandbox_id: str | None = None
    when: Callable[[Request], bool] | None = None
    skip: int = 0  # let this many matching requests pass first
    times: int | None = None
    chance: float = 1  # that a matching request is picked; the draws are the same in every run
    hits: int = 0
    _draws: random.Random = field(default_factory=lambda: random.Random(0), repr=False)

    def __post_init__(self) -> None:
        if self.route is not None:
            check_route(self.route)

    def __enter__(self: _S) -> _S:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Picks no more requests."""
        self.times = 0

    def take(self, request: Request) -> bool:
        """Counts the request if it is picked. The caller keeps other threads out."""
        if ((self.times is not None and self.hits >= self.times)
                or self.route not in (None, request.route)
                or self.page not in (None, request.page)
                or self.sandbox_id not in (None, request.sandbox_id)
                or (self.when and not self.when(request))):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.chance < 1 and self._draws.random() >= self.chance:
            return False
        self.hits += 1
        return True


@dataclass(eq=False)
class Hold(Selector):
    """Keeps a request waiting. As a context manager, it releases on the way out."""

    times: int | None = 1
    requests: list[Request] = field(default_factory=list)
    _arrived: threading.Event = field(default_factory=threading.Event)
    _released: threading.Event = field(default_factory=threading.Event)

    def wait(self, timeout: float = 10) -> Request:
        """Returns the first request held, once there is one."""
        if not self._arrived.wait(timeout):
            raise TimeoutError(f"no request to hold arrived in {timeout} s")
        return self.requests[0]

    def release(self) -> None:
        self.clear()
        self._released.set()

    def keep(self, request: Request) -> None:
        self.requests.append(request)
        self._arrived.set()
        self._released.wait()

    def __exit__(self, *exception: object) -> None:
        self.release()


@dataclass(eq=False)
class Fault(Selector):
    """`kind` is an HTTP status or a name in KINDS."""

    kind: int | str = 500
    headers: dict[str, str] = field(default_factory=dict)  # added to the reply, for any kind
    message: str | None = None  # in a status's error body
    error_code: str | None = None  # likewise
    body: bytes | None = None  # for raw, or in place of a status's error body
    location: str = "/redirected"
    size: int = 300 << 20  # of a huge body
    announce: bool = False  # whether a huge body has a Content-Length
    pause: float = 0  # seconds after each MiB of a huge body, which keeps several abreast
    dense: bool = False  # whether a huge body is all tiny values, which cost far more once parsed
    seconds: float = 0.1  # of a delay, or between the pieces of a trickle
    # Whether a command that this strikes is carried out all the same. By default a status refuses
    # the command, and every other kind spoils only its reply.
    takes_effect: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.kind, int) and self.kind not in KINDS:
            raise ValueError(f"no fault {self.kind!r}; there are {list(KINDS)}")

    @property
    def prevents_effect(self) -> bool:
        return isinstance(self.kind, int) if self.takes_effect is None else not self.takes_effect

    def spoil(self, request: Request, good: Reply, fleet: Fleet) -> Reply:
        if isinstance(self.kind, int):
            reply = _status(self, self.kind)
        else:
            reply = KINDS[self.kind](self, good)
        if self.kind == "repeating_token":
            ascending = request.query.get("order") == "asc"
            reply.headers["X-Next-Token"] = (request.query.get("nextToken")
                                             or good.headers.get("X-Next-Token")
                                             or token_before_everything(fleet, ascending))
        reply.headers.update((name, str(value)) for name, value in self.headers.items())
        return reply


def _status(fault: Fault, status: int) -> Reply:
    if fault.body is not None:
        return Reply(status, fault.body)
    usual = "Rate limit exceeded" if status == 429 else responses.get(status, "Error")
    return error_reply(status, fault.message or usual, fault.error_code)


def _delay(fault: Fault, good: Reply) -> Reply:
    time.sleep(fault.seconds)
    return good


def _huge(fault: Fault, good: Reply) -> Reply:
    """A valid array, so that only its size can be held against it."""
    def chunks() -> Iterator[bytes]:
        opening, unit = (b"[0", b",0") if fault.dense else (b"[", b" ")
        filling = fault.size - len(opening) - 1
        spaces = filling % len(unit)
        block = unit * ((1 << 20) // len(unit))
        yield opening + b" " * spaces
        for left in range(filling - spaces, 0, -len(block)):
            yield block[:left]
            time.sleep(fault.pause)
        yield b"]"

    headers = {"Content-Length": str(fault.size)} if fault.announce else {}
    return Reply(headers=headers, chunks=chunks())


def _trickle(fault: Fault, good: Reply) -> Reply:
    """The good reply, in ten pieces."""
    def chunks() -> Iterator[bytes]:
        size = len(good.body) // 10 + 1
        for start in range(0, len(good.body), size):
            yield good.body[start:start + size]
            time.sleep(fault.seconds)

    return replace(good, body=b"", chunks=chunks())


KINDS: dict[str, Callable[[Fault, Reply], Reply]] = {
    "silence": lambda fault, good: Reply(delivery=Delivery.SILENCE),
    "reset": lambda fault, good: Reply(delivery=Delivery.RESET),
    "hang_up": lambda fault, good: replace(good, delivery=Delivery.HALF),
    "html": lambda fault, good: Reply(200, _PORTAL, {"Content-Type": "text/html"}),
    "cut_off": lambda fault, good: replace(good, body=good.body[:len(good.body) // 2]),
    "trailing_junk": lambda fault, good: replace(good, body=good.body + b"junk"),
    "object": lambda fault, good: replace(good, body=b'{"items":%s}' % good.body),
    "array": lambda fault, good: replace(good, body=b"[%s]" % good.body),
    "null": lambda fault, good: replace(good, body=b"null"),
    "redirect": lambda fault, good: Reply(302, headers={"Location": fault.location}),
    "raw": lambda fault, good: Reply(body=fault.body or b""),
    "empty_log": lambda fault, good: Reply(body=b'{"logs":[]}'),  # as when the log store fails
    "repeating_token": lambda fault, good: good,
    "headers": lambda fault, good: good,
    "delay": _delay,
    "huge": _huge,
    "trickle": _trickle,
}
