"""A client of the simulated sandbox proxy, and the fixtures that its tests share."""

import http.client
import json
import time
from urllib.parse import quote

import pytest

from simulator.guest import SandboxProxy

GZIP = {"Accept-Encoding": "gzip"}


class Visitor:
    """Talks to one sandbox. Each request has its own connection, and a header of None is unsent."""

    def __init__(self, proxy, sandbox):
        self.port, self.connections = proxy.port, []
        self.headers = {"E2b-Sandbox-Id": sandbox.id, "E2b-Sandbox-Port": "49983",
                        "X-Access-Token": sandbox.detail().get("envdAccessToken"),
                        "Content-Type": "application/json"}

    def send(self, method, target, headers=None, body=None):
        """Returns the connection, without waiting for the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        self.connections.append(connection)
        headers = {name: value for name, value in (self.headers | (headers or {})).items() if value}
        connection.request(method, target, body, headers)
        return connection

    def ask_for(self, path, headers=None):
        return self.send("GET", "/files?path=" + quote(path, errors="surrogateescape"), headers)

    def open(self, path, headers=None):
        return self.ask_for(path, headers).getresponse()

    def rpc(self, name, path, headers=None):
        """Returns the status and the parsed body."""
        response = self.send("POST", f"/filesystem.Filesystem/{name}", headers,
                             json.dumps({"path": path})).getresponse()
        return response.status, json.load(response)

    def health(self, headers=None):
        return self.send("GET", "/health", headers).getresponse()

    def close(self):
        for connection in self.connections:
            connection.close()


def eventually(condition):
    """pytest's timeout ends a wait that is in vain."""
    while not condition():
        time.sleep(0.005)


@pytest.fixture(name="proxy")
def proxy_fixture(api):
    with SandboxProxy(api) as proxy:
        yield proxy


@pytest.fixture(name="sandbox")
def sandbox_fixture(api):
    return api.add_sandbox()


@pytest.fixture(name="files")
def files_fixture(proxy, sandbox):
    files = proxy.files(sandbox)
    files.write("/tmp/a", "0123456789")
    return files


@pytest.fixture(name="visitor")
def visitor_fixture(proxy, sandbox, files):
    visitor = Visitor(proxy, sandbox)
    yield visitor
    visitor.close()
