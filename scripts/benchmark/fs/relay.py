"""A network with a long round trip, on loopback. It runs in a process of its own.

    python3 -m benchmark.fs.relay SECONDS PORT...

prints one port for each PORT, which leads there. Every byte takes half the round trip in each
direction, and a new connection first waits two whole ones, as for TCP and TLS.
"""

import socket
import sys
import threading
import time
from collections import deque
from contextlib import suppress

HOST = "127.0.0.1"

_HANDSHAKE_ROUND_TRIPS = 2
# What one direction holds before its sender must wait. At 50 ms that allows 640 MiB/s.
_WINDOW = 16 << 20
_PIECE = 1 << 18


class _Direction:
    """Bytes on their way from one socket to another. An empty piece is the end."""

    def __init__(self, source: socket.socket, sink: socket.socket, delay: float) -> None:
        self._source, self._sink, self._delay = source, sink, delay
        self._pieces: deque[tuple[float, bytes]] = deque()  # each with the time that it is due
        self._held = 0
        self._changed = threading.Condition()

    def take_in(self) -> None:
        while True:
            piece = b""
            with suppress(OSError):
                piece = self._source.recv(_PIECE)
            with self._changed:
                self._pieces.append((time.monotonic() + self._delay, piece))
                self._held += len(piece)
                self._changed.notify()
                self._changed.wait_for(lambda: self._held < _WINDOW)
            if not piece:
                return

    def hand_on(self) -> None:
        while piece := self._next():
            try:
                self._sink.sendall(piece)
            except OSError:
                break
        for end in self._source, self._sink:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        with self._changed:
            self._held = -sys.maxsize  # take_in() must not wait for room that will never come
            self._changed.notify()

    def _next(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._pieces)
            due, piece = self._pieces.popleft()
            self._held -= len(piece)
            self._changed.notify()
        if (left := due - time.monotonic()) > 0:
            time.sleep(left)
        return piece


def _carry(client: socket.socket, port: int, round_trip: float) -> None:
    time.sleep(_HANDSHAKE_ROUND_TRIPS * round_trip)
    with client, socket.create_connection((HOST, port)) as server:
        threads = []
        for source, sink in (client, server), (server, client):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            direction = _Direction(source, sink, round_trip / 2)
            threads += [threading.Thread(target=work)
                        for work in (direction.take_in, direction.hand_on)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def _accept(listener: socket.socket, port: int, round_trip: float) -> None:
    while True:
        threading.Thread(target=_carry, args=(listener.accept()[0], port, round_trip)).start()


def main(round_trip: str, *ports: str) -> None:
    listeners = [socket.create_server((HOST, 0), backlog=4096) for _ in ports]
    for listener, port in zip(listeners, ports):
        threading.Thread(target=_accept, args=(listener, int(port), float(round_trip))).start()
    print(*(listener.getsockname()[1] for listener in listeners), flush=True)
    threading.Event().wait()  # once the main thread has ended, Python starts no other


if __name__ == "__main__":
    main(*sys.argv[1:])
