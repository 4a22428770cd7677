"""HTTP/1.1 on loopback, a thread to a connection.

Not http.server: faults need the bare socket, and its header parser would dominate a benchmark.
"""

from __future__ import annotations

import ctypes
import itertools
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from typing import BinaryIO
from urllib.parse import parse_qsl, urlsplit

from .messages import Delivery, Reply, Request

HOST = "127.0.0.1"

_MAX_LINE = 1 << 20
_SO_ATTACH_FILTER = 26
_DROP_EVERY_PACKET = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF: ret 0


class Server:
    """Calls `handle` for each request's reply, and then `finish` once, when the reply is about
    to be complete or has been given up."""

    def __init__(self, port: int, tls: ssl.SSLContext | None,
                 handle: Callable[[Request], Reply], finish: Callable[[Request], None]) -> None:
        self._tls, self._handle, self._finish = tls, handle, finish
        # Never listens: it keeps the port ours while connections are to be refused.
        self._reservation = _bound(port)
        self.port: int = self._reservation.getsockname()[1]
        self._listening: tuple[socket.socket, threading.Thread] | None = None
        self._closed = False
        self._ids = itertools.count(1)
        self._connections: dict[int, socket.socket] = {}

    def listen(self) -> None:
        if self._listening or self._closed:
            return
        listener = _bound(self.port)
        listener.listen(4096)
        thread = threading.Thread(target=self._accept, args=(listener,), daemon=True)
        self._listening = listener, thread
        thread.start()

    def stop_listening(self) -> None:
        if not self._listening:
            return
        (listener, thread), self._listening = self._listening, None
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
        listener.close()

    def open_connections(self) -> list[int]:
        return list(self._connections)

    def drop_connections(self) -> None:
        for connection in list(self._connections.values()):
            with suppress(OSError):
                # Below TLS, whose state belongs to the connection's own thread.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def cut_connections(self) -> None:
        """Nothing that is sent on an open connection arrives any more, so TCP acknowledges none."""
        program = struct.pack("HP", 1, ctypes.addressof(_DROP_EVERY_PACKET))
        for connection in list(self._connections.values()):
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)

    def close(self) -> None:
        self._closed = True
        self.stop_listening()
        self.drop_connections()
        self._reservation.close()

    def _accept(self, listener: socket.socket) -> None:
        while self._listening:
            with suppress(OSError):
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True,
                                                       do_handshake_on_connect=False)
                number = next(self._ids)
                self._connections[number] = connection
                threading.Thread(target=self._serve, args=(number, connection), daemon=True).start()

    def _serve(self, number: int, connection: socket.socket) -> None:
        # Clients hang up, and refuse certificates, as a matter of course.
        with suppress(OSError), connection, connection.makefile("rb") as reader:
            while request := _read_request(reader, number):
                if not self._send(connection, request, self._handle(request)):
                    break
        del self._connections[number]

    def _send(self, connection: socket.socket, request: Request, reply: Reply) -> bool:
        """Returns whether the connection can take another request."""
        try:
            if reply.delivery is Delivery.SILENCE:
                while connection.recv(4096):
                    pass
                return False
            if reply.delivery is Delivery.RESET:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return False
            request.status, request.reply_headers = reply.status, reply.headers
            if reply.chunks is None:
                half = reply.delivery is Delivery.HALF
                last = _head(reply) + (reply.body[:len(reply.body) // 2] if half else reply.body)
            else:
                chunked = "Content-Length" not in reply.headers
                connection.sendall(_head(reply))
                for chunk in reply.chunks:
                    connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
                last = b"0\r\n\r\n" if chunked else b""
        finally:
            # Before the last write, or the client's next request could seem to overlap this one.
            self._finish(request)
        connection.sendall(last)
        closing = "close" in (request.headers.get("connection", "").lower(),
                              reply.headers.get("Connection"))
        return reply.delivery is Delivery.WHOLE and not closing


class Endpoint:
    """What a test can do to the connections of the API or of the sandbox proxy."""

    _server: Server

    def listen(self) -> None:
        self._server.listen()

    def stop_listening(self, keep_connections: bool = False) -> None:
        """Refuses new connections until listen(), and closes the open ones."""
        self._server.stop_listening()
        if not keep_connections:
            self.drop_connections()

    def refuse_connections(self, seconds: float) -> threading.Thread:
        """Stops listening, and returns at once. Join the result to wait for the outage's end."""
        self.stop_listening()
        outage = threading.Timer(seconds, self.listen)
        outage.daemon = True
        outage.start()
        return outage

    def drop_connections(self) -> None:
        self._server.drop_connections()


def _bound(port: int) -> socket.socket:
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind((HOST, port))
    return bound


def _read_request(reader: BinaryIO, connection: int) -> Request | None:
    """None at the end of the connection, and for what is not HTTP."""
    words = reader.readline(_MAX_LINE).decode("latin-1").split()
    if len(words) != 3 or not words[2].startswith("HTTP/1."):
        return None
    started = time.monotonic()
    headers = _read_headers(reader)
    try:
        body = _read_body(reader, headers)
    except ValueError:
        return None
    url = urlsplit(words[1])
    # Of a repeated parameter, Go's server takes the first.
    query = dict(reversed(parse_qsl(url.query, keep_blank_values=True)))
    return Request(words[0], words[1], url.path, query, headers, connection, started, body)


def _read_headers(reader: BinaryIO) -> dict[str, str]:
    headers = {}
    while line := reader.readline(_MAX_LINE).decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return headers


def _read_body(reader: BinaryIO, headers: dict[str, str]) -> bytes:
    """Raises ValueError for a length that is none."""
    if headers.get("transfer-encoding", "").lower() != "chunked":
        return reader.read(_length(headers.get("content-length", "0"), 10))
    body = b""
    while size := _length(reader.readline(_MAX_LINE).decode("latin-1").partition(";")[0], 16):
        body += reader.read(size)
        reader.readline(_MAX_LINE)
    _read_headers(reader)  # the trailers
    return body


def _length(text: str, base: int) -> int:
    if not text.strip().isalnum():
        raise ValueError(text)
    return int(text, base)


def _head(reply: Reply) -> bytes:
    headers = {"Content-Type": "application/json; charset=utf-8"} if reply.status != 204 else {}
    if reply.chunks is not None and "Content-Length" not in reply.headers:
        headers["Transfer-Encoding"] = "chunked"
    elif reply.status != 204:
        headers["Content-Length"] = str(len(reply.body))
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Status')}"]
    lines += [f"{name}: {value}" for name, value in (headers | reply.headers).items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")
