"""Puts replies on the wire piece by piece, so that they can be counted, stalled and cut."""

import select
import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses

from ..messages import Reply, Request
from ..server import Server
from .link import Link
from .messages import GuestRequest

# Linux would let it grow to 4 MiB, and a client that has stopped reading would not hold us up.
_SEND_BUFFER = 1 << 18


@dataclass
class Verbatim(Reply):
    """A reply whose body or chunks are all that is sent, status line and headers included."""


class VerbatimServer(Server):
    """Leaves framing to its handler: envd's headers are not the API's, and a sandbox can lie."""

    def client_left(self, request: Request) -> bool:
        with suppress(KeyError, ValueError):
            poller = select.poll()
            poller.register(self._connections[request.connection], select.POLLRDHUP)
            return bool(poller.poll(0))
        return True

    def _send(self, connection: socket.socket, request: Request, reply: Reply) -> bool:
        if not isinstance(reply, Verbatim):
            return super()._send(connection, request, reply)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        try:
            for piece in pieces(reply):
                connection.sendall(piece)
        except ConnectionResetError:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise
        finally:
            self._finish(request)
        return request.headers.get("connection", "").lower() != "close"


def pieces(reply: Reply) -> Iterable[bytes]:
    return [reply.body] if reply.chunks is None else reply.chunks


def interrupted(body: Iterable[bytes], after: int, action: Callable[[], None]) -> Iterator[bytes]:
    """Calls `action` once `after` bytes have gone, or at the end of a shorter body."""
    rest, remainder = iter(body), b""
    for piece in rest:
        yield piece[:after]
        if len(piece) >= after:
            remainder = piece[after:]
            break
        after -= len(piece)
    action()
    yield remainder
    yield from rest


def hang_up() -> None:
    """Ends the connection, from anywhere in the making of a body."""
    raise ConnectionAbortedError


def reset() -> None:
    """Like hang_up(), with a TCP reset."""
    raise ConnectionResetError


def framed(request: GuestRequest, reply: Reply, link: Link, alive: Callable[[], bool],
           finish: Callable[[], None]) -> Iterator[bytes]:
    """The bytes of a reply, for as long as its sandbox is alive(). Calls finish() before the last
    write, or the client's next request could seem to overlap this one."""
    verbatim = isinstance(reply, Verbatim)
    headers = _framing(reply) | reply.headers
    chunked = "Transfer-Encoding" in headers and not verbatim
    length = headers.get("Content-Length", "0")
    if not verbatim:
        request.status, request.reply_headers = reply.status, headers
        if length == "0" and not chunked:
            finish()
        lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Status')}",
                 *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        yield "\r\n".join(lines).encode("latin-1")
    for piece in filter(None, link.carry(pieces(reply))):
        if not alive():
            hang_up()
        request.sent += len(piece)
        if str(request.sent) == length:
            finish()
        yield b"%x\r\n%s\r\n" % (len(piece), piece) if chunked else piece
    finish()
    if chunked:
        yield b"0\r\n\r\n"
    complete = chunked or str(request.sent) == length
    if verbatim or not complete or headers.get("Connection") == "close":
        hang_up()


def _framing(reply: Reply) -> dict[str, str]:
    if reply.status in (204, 304) or "Content-Length" in reply.headers:
        return {}
    if reply.chunks is not None:
        return {"Transfer-Encoding": "chunked"}
    return {"Content-Length": str(len(reply.body))}
