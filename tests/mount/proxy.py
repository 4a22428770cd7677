"""A CONNECT proxy on loopback that leads to one simulator, whatever it is asked for."""

import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.upstream = ("127.0.0.1", api.port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.status = 200
        self.heads = []  # the text of each CONNECT request
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        head = b""
        while (line := self.rfile.readline()).strip():
            head += line
        self.server.heads.append(head.decode())
        self.wfile.write(b"HTTP/1.1 %d Status\r\n\r\n" % self.server.status)
        if self.server.status == 200:
            with socket.create_connection(self.server.upstream) as upstream:
                back = threading.Thread(target=_copy, args=(upstream, self.request), daemon=True)
                back.start()
                _copy(self.request, upstream)
                back.join()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
