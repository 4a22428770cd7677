import http.client
import json
from typing import NamedTuple
from urllib.parse import urlencode

import pytest

from simulator import Simulator


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def ids(self):
        return [row["sandboxID"] for row in self.json]


class Client:
    """One kept-alive connection."""

    def __init__(self, api):
        self.api = api
        self.connection = http.client.HTTPConnection("127.0.0.1", api.port, timeout=5)

    def open(self, path, headers=None, method="GET", body=None, **query):
        headers = {"X-API-Key": self.api.key} if headers is None else headers
        if body is not None:
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body)
        target = f"{path}?{urlencode(query, doseq=True)}" if query else path
        self.connection.request(method, target, body, headers)
        return self.connection.getresponse()

    def get(self, path="/v2/sandboxes", **arguments):
        response = self.open(path, **arguments)
        return Answer(response.status, response.headers, response.read())

    def command(self, route, sandbox, **body):
        """Sends the call that has this name among the simulator's routes."""
        path = f"/sandboxes/{getattr(sandbox, 'id', sandbox)}"
        if route == "kill":
            return self.get(path, method="DELETE")
        path = f"/v2{path}/connect" if route == "connect_v2" else f"{path}/{route}"
        return self.get(path, method="POST", body=body)

    def walk(self, **query):
        ids = []
        while True:
            page = self.get(**query)
            ids += page.ids
            if "X-Next-Token" not in page.headers:
                return ids
            query["nextToken"] = page.headers["X-Next-Token"]


@pytest.fixture
def api():
    with Simulator() as simulator:
        yield simulator
    assert not simulator.errors


@pytest.fixture
def connect(api):
    clients = []

    def make(simulator=api):
        clients.append(Client(simulator))
        return clients[-1]

    yield make
    for client in clients:
        client.connection.close()


@pytest.fixture
def client(connect):
    return connect()
