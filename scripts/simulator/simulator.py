"""The service on a socket, with what a test needs around it: faults, hooks and a request log."""

import os
import ssl
import threading
import time
import traceback
from collections.abc import Callable
from email.utils import formatdate
from typing import Any

from . import population
from .faults import Fault, Hold, Selector
from .fleet import STATES
from .messages import Reply, Request, error_reply
from .sandbox import Sandbox
from .server import HOST, Server
from .service import Service
from .wire import SECOND

CONTROL_PREFIX = "/_sim/"

Hook = Callable[[Request], object]
Path = str | os.PathLike[str]


class Simulator(Service):
    """Listens from construction until close(). Every method is safe from any thread.

    Methods that take `**which` pick requests by the fields of faults.Selector.
    """

    def __init__(self, *, seed: int = 0, port: int = 0, prefix: str = "", latency: float = 0,
                 cert_file: Path | None = None, key_file: Path | None = None) -> None:
        super().__init__(seed, "/" + prefix.strip("/") if prefix.strip("/") else "")
        self.latency = latency
        self.control: Callable[[Request], Reply] | None = None
        self.in_flight = 0
        self.peak_concurrency = 0
        self.refused_writes: list[Request] = []  # outlives reset_requests()
        self.errors: list[str] = []  # tracebacks from hooks, or from the simulator's own bugs
        self._lock = threading.RLock()
        self._requests: list[Request] = []
        self._faults: list[Fault] = []
        self._holds: list[Hold] = []
        self._before: list[tuple[Selector, Hook]] = []
        self._after: list[tuple[Selector, Hook]] = []

        self.tls: ssl.SSLContext | None = None
        if cert_file:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(cert_file, key_file)
        self._server = Server(port, self.tls, self._handle, self._finish)
        self.port = self._server.port
        self.origin = f"{'https' if self.tls else 'http'}://{HOST}:{self.port}"
        self.url = self.origin + self.prefix
        self.listen()

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()
        self.heal()

    # The fleet

    def add_sandbox(self, **fields: Any) -> Sandbox:
        """Takes the fields of Sandbox; by default it starts now and runs for an hour."""
        return self.fleet.add(**fields)

    def populate(self, running: int = 0, paused: int = 0, log_entries: int = 0) -> list[Sandbox]:
        return population.populate(self.fleet, running, paused, log_entries)

    def churn(self, count: int) -> None:
        population.churn(self.fleet, count)

    def sandboxes(self, state: str | None = None) -> list[Sandbox]:
        """What a listing shows now, newest first."""
        with self.fleet.lock:
            return list(self.fleet.walk([state] if state else STATES))

    def ids(self, state: str | None = None) -> list[str]:
        """Sorted, for comparing with a directory."""
        return sorted(sandbox.id for sandbox in self.sandboxes(state))

    # Trouble

    def fail(self, kind: int | str, **which: Any) -> Fault:
        """Also takes the fields of Fault. Of several faults that match, the oldest strikes."""
        fault = Fault(kind=kind, **which)
        self._faults.append(fault)
        return fault

    def silence_open_connections(self) -> Fault:
        """As after a change of network: only new connections get answers."""
        dead = set(self._server.open_connections())
        return self.fail("silence", when=lambda request: request.connection in dead)

    def heal(self) -> None:
        """Clears all faults and holds. A request that met silence is still never answered."""
        with self._lock:
            self._faults.clear()
            while self._holds:
                self._holds.pop().release()

    def stop_listening(self) -> None:
        """Closes the open connections, and refuses new ones until listen()."""
        self._server.stop_listening()
        self._server.drop_connections()

    def listen(self) -> None:
        self._server.listen()

    def drop_connections(self) -> None:
        self._server.drop_connections()

    # Hooks, which run on the request's thread with no lock held

    def before(self, hook: Hook, **which: Any) -> Selector:
        """Calls hook(request) before the fleet is read."""
        selector = Selector(**which)
        self._before.append((selector, hook))
        return selector

    def after(self, hook: Hook, **which: Any) -> Selector:
        """Calls hook(request) when the reply is made but not yet sent."""
        selector = Selector(**which)
        self._after.append((selector, hook))
        return selector

    def hold(self, stale: bool = True, **which: Any) -> Hold:
        """Holds back one request's reply. It shows the fleet as of the request's arrival,
        or with stale=False as of the release."""
        hold = Hold(**which)
        self._holds.append(hold)
        (self._after if stale else self._before).append((hold, hold.keep))
        return hold

    # The request log

    def requests(self, route: str | None = None, **which: Any) -> list[Request]:
        """In order of arrival, those still in flight included."""
        selector = Selector(route=route, **which)
        with self._lock:
            return [request for request in self._requests if selector.take(request)]

    def reset_requests(self) -> None:
        with self._lock:
            self._requests.clear()
            self.peak_concurrency = self.in_flight

    def _handle(self, request: Request) -> Reply:
        try:
            if self.control and request.path.startswith(CONTROL_PREFIX):
                request.route = "control"
                return self.control(request)
            self._begin(request)
            return self._reply_to(request)
        except Exception:
            self.errors.append(traceback.format_exc())
            traceback.print_exc()
            return error_reply(500, "The simulator failed")

    def _begin(self, request: Request) -> None:
        self._classify(request)
        with self._lock:
            self._requests.append(request)
            if request.method != "GET":
                self.refused_writes.append(request)
            self.in_flight += 1
            self.peak_concurrency = max(self.peak_concurrency, self.in_flight)

    def _reply_to(self, request: Request) -> Reply:
        with self._lock:
            fault = next((fault for fault in self._faults if fault.take(request)), None)
        # The fleet is read halfway, as over a network, and our own work hides in the rest.
        latency = self.latency
        _sleep_until(request.started + latency / 2)
        self._run_hooks(self._before, request)
        reply = self._answer(request)
        date = formatdate(self.fleet.now() / SECOND, usegmt=True)
        self._run_hooks(self._after, request)
        if fault:
            reply = fault.spoil(request, reply, self.fleet)
        reply.headers.setdefault("Date", date)
        _sleep_until(request.started + latency)
        return reply

    def _run_hooks(self, hooks: list[tuple[Selector, Hook]], request: Request) -> None:
        with self._lock:
            due = [hook for selector, hook in hooks if selector.take(request)]
        for hook in due:
            hook(request)

    def _finish(self, request: Request) -> None:
        if request.route != "control":
            with self._lock:
                request.ended = time.monotonic()
                self.in_flight -= 1


def _sleep_until(deadline: float) -> None:
    if (left := deadline - time.monotonic()) > 0:
        time.sleep(left)
