"""A CONNECT proxy on loopback that leads to one simulator, whatever it is asked for."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, api, certificates=None):
        """With `certificates` it is an https:// proxy."""
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.upstream = ("127.0.0.1", api.port)
        self.url = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_address[1]}"
        if certificates:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificates.cert_file, certificates.key_file)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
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
            with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
                _relay({self.request: upstream, upstream: self.request})


def _relay(sinks):
    """In one thread, because a TLS socket may not be used from two."""
    while True:
        for source in select.select(sinks, [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            sinks[source].sendall(data)
