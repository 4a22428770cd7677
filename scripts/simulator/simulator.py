"""The service on a socket, with what a test needs around it: faults, hooks and a request log."""

from __future__ import annotations

import os
import random
import ssl
import threading
import time
import traceback
from collections.abc import Callable
from email.utils import formatdate
from typing import Any, TypeVar, Union

from . import population
from .address import AddressLimit, too_many_requests
from .compression import gzipped
from .faults import Fault, Hold, Selector
from .fleet import STATES
from .listing import PAGE_SIZE
from .messages import Reply, Request, error_reply
from .routes import LIST_ROUTES
from .sandbox import Sandbox
from .server import HOST, Endpoint, Server
from .service import Service
from .wire import SECOND

CONTROL_PREFIX = "/_sim/"

Hook = Callable[[Request], object]
Path = Union[str, os.PathLike[str]]
_T = TypeVar("_T")


class Simulator(Service, Endpoint):
    """Listens from construction until close(). Every method is safe from any thread.

    Methods that take `**which` pick requests by the fields of faults.Selector, and what
    they return counts its `hits` and ends with clear() or a `with` block. The plain switches are
    in settings.Settings, and the quota and clock_skew in service.Service.
    """

    def __init__(self, *, seed: int = 0, port: int = 0, prefix: str = "", latency: float = 0,
                 cert_file: Path | None = None, key_file: Path | None = None) -> None:
        super().__init__(seed, "/" + prefix.strip("/") if prefix.strip("/") else "")
        self.latency = latency
        self.control: Callable[[Request], Reply] | None = None
        self.address_limit = AddressLimit(20_000, 30)
        self.in_flight = 0
        self.peak_concurrency = 0
        self.refused_writes: list[Request] = []  # see allow_writes; outlives reset_requests()
        self.errors: list[str] = []  # tracebacks from hooks, or from the simulator's own bugs
        self._lock = threading.RLock()
        self._requests: list[Request] = []
        self._faults: list[Fault] = []
        self._holds: list[Hold] = []
        self._old_lists: list[tuple[Selector, int]] = []  # each with its moment
        self._short_pages: list[tuple[Selector, int]] = []  # each with its number of rows
        self._max_lag = 0.0
        self._lag_chance = random.Random(f"{seed} lag")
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

    def populate(self, running: int = 0, paused: int = 0, log_entries: int = 0,
                 ended: int = 0) -> list[Sandbox]:
        """The `ended` ones were killed in the last six days, and each has two events."""
        return population.populate(self.fleet, running, paused, log_entries, ended)

    def churn(self, count: int) -> None:
        population.churn(self.fleet, count)

    def sandboxes(self, state: str | None = None) -> list[Sandbox]:
        """What a listing shows now, newest first."""
        with self.fleet.lock:
            return list(self.fleet.walk([state] if state else STATES))

    def ids(self, state: str | None = None) -> list[str]:
        """Sorted, for comparing with a directory."""
        return sorted(sandbox.id for sandbox in self.sandboxes(state))

    def events(self, sandbox_id: str | None = None) -> list[dict[str, object]]:
        """What the events routes show now, for the team or for one sandbox, oldest first."""
        with self.fleet.lock:
            shown = self.fleet.history.shown(sandbox_id, self.fleet.now(), self.event_delay)
            return [event.wire(self.team_id) for event in shown]

    # Replicas. Only the two list routes are affected: every other route is always current.

    def lag(self, seconds: float) -> None:
        """Each list reply shows the fleet as it was a seeded random time ago, up to `seconds`,
        though never as before the first lag() or mark(). 0 ends that."""
        self.fleet.moment()
        self._max_lag = seconds

    def mark(self) -> int:
        """Remembers the fleet as it is now, for list_as_of()."""
        return self.fleet.moment()

    def list_as_of(self, mark: int, times: int | None = 1, **which: Any) -> Selector:
        """The next `times` list requests, on either route, see the fleet as it was at the mark."""
        selector = Selector(times=times, **which)
        self._old_lists.append((selector, mark))
        return selector

    def short_pages(self, rows: int, **which: Any) -> Selector:
        """Pages of the v2 list end after `rows` rows, and their token leads on to the rest.
        With 0 rows give `times` or `when` too, or no walk will ever end."""
        selector = Selector(route="list", **which)
        self._short_pages.append((selector, rows))
        return selector

    # Trouble

    def fail(self, kind: int | str, **which: Any) -> Fault:
        """Also takes the fields of Fault. Of several faults that match, the oldest strikes."""
        fault = Fault(kind=kind, **which)
        self._faults.append(fault)
        return fault

    def silence_open_connections(self) -> Fault:
        """As when a proxy has lost its way onward: only new connections get answers."""
        dead = set(self._server.open_connections())
        return self.fail("silence", when=lambda request: request.connection in dead)

    def cut_open_connections(self) -> None:
        """As after a change of network: what is sent on them is lost without a sign."""
        self._server.cut_connections()

    def time_out_open_connections(self) -> Fault:
        """As when a proxy gives up on an idle connection just as it is used again: each one that
        is open now answers its next request with 408, and closes."""
        idle = set(self._server.open_connections())
        return self.fail(408, body=b"", headers={"Connection": "close"},
                         when=lambda request: request.connection in idle)

    def heal(self) -> None:
        """Clears all faults, holds, short pages and lag. A request that met silence is still never
        answered."""
        with self._lock:
            self._faults.clear()
            self._old_lists.clear()
            self._short_pages.clear()
            self._max_lag = 0
            while self._holds:
                self._holds.pop().release()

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
        or with stale=False as of the release. Likewise a command has taken effect while it is
        held, or with stale=False takes effect on release."""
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

    def writes(self) -> list[Request]:
        """The requests other than GET."""
        return self.requests(when=lambda request: request.method != "GET")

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
            if not self.address_limit.admit():
                _sleep_until(request.started + self.latency)
                return too_many_requests()
            return self._reply_to(request)
        except Exception:
            self.errors.append(traceback.format_exc())
            traceback.print_exc()
            return error_reply(500, "The simulator failed")

    def _begin(self, request: Request) -> None:
        self._classify(request)
        with self._lock:
            self._requests.append(request)
            if self._refuses_write(request):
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
        if request.route in LIST_ROUTES:
            good = self._answer(request, *self._replica_for(request))
        elif fault and fault.prevents_effect and request.method != "GET":
            good = error_reply(503, "The command was not carried out")
        else:
            good = self._answer(request)
        date = formatdate(self.fleet.now() / SECOND, usegmt=True)
        self._run_hooks(self._after, request)
        reply = fault.spoil(request, good, self.fleet) if fault else good
        quota = {name: value for name, value in good.headers.items() if "RateLimit" in name}
        reply.headers = {"Date": date, **quota, **reply.headers}
        if self.gzip:
            reply = gzipped(request, reply)
        _sleep_until(request.started + latency)
        return reply

    def _replica_for(self, request: Request) -> tuple[int | None, int]:
        """The moment that a list request sees, if not the present, and the most rows it gets."""
        with self._lock:
            moment = _first_taker(self._old_lists, request, None)
            rows = _first_taker(self._short_pages, request, PAGE_SIZE)
            lag = self._max_lag and self._lag_chance.uniform(0, self._max_lag)
        if moment is None and lag:
            moment = self.fleet.moment(lag)
        return moment, rows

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


def _first_taker(choices: list[tuple[Selector, int]], request: Request, default: _T) -> int | _T:
    return next((value for selector, value in choices if selector.take(request)), default)


def _sleep_until(deadline: float) -> None:
    if (left := deadline - time.monotonic()) > 0:
        time.sleep(left)
