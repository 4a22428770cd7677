"""The sandbox proxy on a socket, with what a test needs around it: faults and a request log."""

from __future__ import annotations

import ssl
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from email.utils import formatdate
from functools import partial
from typing import Any

from ..address import AddressLimit, too_many_requests
from ..faults import Hold, Selector
from ..messages import Delivery, Reply, Request
from ..sandbox import Sandbox
from ..server import HOST, Endpoint
from ..simulator import Simulator
from ..wire import SECOND
from . import routing
from .admission import Run, admit
from .envd import Guest
from .faults import GuestFault, GuestHold, criteria, streamed
from .filesystem import FileSystem
from .link import Link
from .messages import HOMES, GuestRequest, classify, http_error
from .transfer import Verbatim, VerbatimServer, framed, hang_up

_POLL = 0.01  # seconds; a wait can end for several causes, and no one event covers them


class SandboxProxy(Endpoint):
    """Serves the sandboxes of `api` at `url`, from construction until close(). Every method is
    safe from any thread. Tracebacks from hooks and from its own bugs go to `api.errors`.

    Methods that take `**which` pick requests by `route` (stat, list, read or health), `file`,
    `sandbox_id`, `when` (a function of the GuestRequest), `skip`, `times` and `chance`.

    A pause, kill or snapshot ends whatever is in flight: with a 502 before the headers, else by
    hanging up.
    """

    def __init__(self, api: Simulator, *, port: int = 0, latency: float = 0,
                 tls: ssl.SSLContext | None = None,
                 populate: Callable[[Sandbox, FileSystem], object] | None = None) -> None:
        self.api = api
        self.latency = latency  # seconds from each request to the start of its reply
        self.link = Link()  # assign link.rate to slow all replies together
        self.populate = populate  # makes a sandbox's files when they are first needed
        self.pause_patience = 60.0  # seconds that a request waits for a pause, to then undo it
        self.address_limit = AddressLimit(40_000, 60)
        # How many requests to one sandbox are answered at once, Guest.other_connections included.
        self.connection_limit: int | None = None
        self.connection_refusals = 0  # outlives reset_requests()
        self.peak_connections = 0  # to any one sandbox, without the refused and production's
        self.peak_concurrency = 0
        self.wakeups = 0  # outlives reset_requests()
        self.refused_writes: list[GuestRequest] = []  # all of no known route; outlives it too
        self._lock = threading.RLock()
        self._guests: dict[str, Guest] = {}
        self._requests: list[GuestRequest] = []
        self._in_flight: dict[int, GuestRequest] = {}  # by connection
        self._answering: defaultdict[str | None, set[int]] = defaultdict(set)  # by sandbox
        self._faults: list[GuestFault] = []
        self._holds: list[GuestHold] = []
        self._before: list[tuple[Selector, Callable[[GuestRequest], object]]] = []
        self._closed = False
        self._server: VerbatimServer = VerbatimServer(port, tls, self._handle, self._finish)
        self.port = self._server.port
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.listen()

    def __enter__(self) -> "SandboxProxy":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._server.close()

    # What is inside

    def guest(self, sandbox: Sandbox) -> Guest:
        """Made at the first call or request, with /root, /home/user, /tmp and what `populate`
        adds. It lasts through pauses."""
        with self.api.fleet.lock:
            if sandbox.id not in self._guests:
                files = FileSystem(self.api.fleet.now)
                files.mkdir("/home", owner="root", group="root")
                for user, home in HOMES.items():
                    files.mkdir(home, owner=user, group=user)
                files.mkdir("/tmp", mode=0o1777, owner="root", group="root")
                if self.populate:
                    self.populate(sandbox, files)
                self._guests[sandbox.id] = Guest(sandbox, files)
            return self._guests[sandbox.id]

    def files(self, sandbox: Sandbox) -> FileSystem:
        return self.guest(sandbox).files

    # Trouble

    def fail(self, kind: int | str, **which: Any) -> GuestFault:
        """Also takes the fields of GuestFault. Of several faults that match, the oldest strikes.
        Only a request that reaches envd can be struck or held."""
        fault = GuestFault(kind=kind, **criteria(**which))
        self._faults.append(fault)
        return fault

    def hold(self, **which: Any) -> Hold:
        """Holds back one request's reply, or with times=None every one's, until release()."""
        hold = GuestHold(**criteria(**which))
        self._holds.append(hold)
        return hold

    def stall(self, after: int, **which: Any) -> Hold:
        """Like hold(), but sends the headers and `after` bytes of the body first."""
        return self.hold(after=after, **which)

    def before(self, hook: Callable[[GuestRequest], object], **which: Any) -> Selector:
        """Calls hook(request) before the sandbox's state is looked at, with no lock held."""
        selector = Selector(**criteria(**which))
        self._before.append((selector, hook))
        return selector

    def heal(self) -> None:
        """Clears all faults and holds."""
        with self._lock:
            self._faults.clear()
            while self._holds:
                self._holds.pop().release()

    # The request log

    def requests(self, route: str | None = None, **which: Any) -> list[GuestRequest]:
        """In order of arrival, those refused and those still in flight included."""
        selector = Selector(**criteria(route, **which))
        with self._lock:
            return [request for request in self._requests if selector.take(request)]

    def bytes_sent(self, route: str | None = None, **which: Any) -> int:
        return sum(request.sent for request in self.requests(route, **which))

    @property
    def in_flight(self) -> int:
        """A held or stalled request stops counting when its client hangs up."""
        return len(self._in_flight)

    def connections(self, sandbox: Sandbox) -> int:
        """The requests to it that are being answered now, without production's."""
        with self._lock:
            return len(self._answering[sandbox.id])

    def reset_requests(self) -> None:
        with self._lock:
            self._requests.clear()
            self.peak_connections = max(map(len, self._answering.values()), default=0)
            self.peak_concurrency = self.in_flight

    def _handle(self, plain: Request) -> Reply:
        request, run, latency = classify(plain), None, self.latency
        try:
            port = self._begin(request)
            # The files are read halfway, as over a network, and our own work hides in the rest.
            _sleep_until(request.started + latency / 2)
            guest, run = self._enter(request, port)
            reply = self._exchange(request, guest, run)
        except routing.Refusal as refusal:
            reply = refusal.reply
        except ConnectionAbortedError:
            reply = Reply(delivery=Delivery.RESET)
        except Exception:
            self.api.errors.append(traceback.format_exc())
            traceback.print_exc()
            reply = http_error(500, "The simulator failed")
        _sleep_until(request.started + latency)
        if run and not run.alive():
            reply, run = routing.port_not_open(request).reply, None
        if reply.delivery in (Delivery.SILENCE, Delivery.RESET):
            return reply
        reply.headers.setdefault("Date", formatdate(self.api.fleet.now() / SECOND, usegmt=True))
        return Verbatim(chunks=framed(request, reply, self.link, run.alive if run else lambda: True,
                                      lambda: self._finish(request)))

    def _begin(self, request: GuestRequest) -> int:
        """Returns the port that the request is for."""
        with self._lock:
            self._requests.append(request)
            if request.route is None:
                self.refused_writes.append(request)
            self._in_flight[request.connection] = request
            self.peak_concurrency = max(self.peak_concurrency, self.in_flight)
            request.sandbox_id, port = routing.destination(request)
            if not self.address_limit.admit():
                raise routing.Refusal(too_many_requests())
            self._take_connection(request)
            return port

    def _take_connection(self, request: GuestRequest) -> None:
        answering = self._answering[request.sandbox_id]
        guest = self._guests.get(request.sandbox_id or "")
        taken = len(answering) + (guest.other_connections if guest else 0)
        if self.connection_limit is not None and taken >= self.connection_limit:
            self.connection_refusals += 1
            raise routing.refusal(request, *routing.CONNECTION_LIMIT,
                                  connectionLimit=self.connection_limit)
        answering.add(request.connection)
        self.peak_connections = max(self.peak_connections, len(answering))

    def _enter(self, request: GuestRequest, port: int) -> tuple[Guest, Run]:
        with self._lock:
            due = [hook for selector, hook in self._before if selector.take(request)]
        for hook in due:
            hook(request)
        sandbox = self.api.fleet.get(request.sandbox_id or "")
        if sandbox is None:
            raise routing.not_found(request)
        guest = self.guest(sandbox)
        run = admit(self.api, guest, request, port, self.pause_patience)
        with self._lock:
            self.wakeups += request.woke
        if port != routing.ENVD_PORT or not guest.listening:
            raise routing.port_not_open(request, port)
        return guest, run

    def _exchange(self, request: GuestRequest, guest: Guest, run: Run) -> Reply:
        def wait(condition: Callable[[], bool]) -> None:
            while not condition():
                if self._closed or not run.alive():
                    hang_up()
                time.sleep(_POLL)

        def keep(hold: GuestHold) -> None:
            released = hold.arrive(request)
            wait(lambda: released() or self._server.client_left(request))
            if not released():
                hang_up()

        with self._lock:
            fault = next((fault for fault in self._faults if fault.take(request)), None)
            hold = next((hold for hold in self._holds if hold.take(request)), None)
        reply = guest.answer(request, wait)
        if fault:
            reply = fault.spoil(request, reply, self.api.fleet)
        if hold and hold.after is not None:
            return streamed(reply, hold.after, partial(keep, hold))
        if hold:
            keep(hold)
        return reply

    def _finish(self, request: Request) -> None:
        with self._lock:
            if finished := self._in_flight.pop(request.connection, None):
                finished.ended = time.monotonic()
                self._answering[finished.sandbox_id].discard(finished.connection)


def _sleep_until(deadline: float) -> None:
    if (left := deadline - time.monotonic()) > 0:
        time.sleep(left)
