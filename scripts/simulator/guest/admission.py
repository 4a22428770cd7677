"""Whether the proxy lets a request through to its sandbox, and when that wakes the sandbox."""

from ..simulator import Simulator
from . import routing
from .envd import Guest
from .messages import GuestRequest

_LIVE = ("running", "snapshotting")
_SHORTEST_RUN = 300


class Run:
    """One stretch of a sandbox's life, from a start or resume to the next pause or kill."""

    def __init__(self, guest: Guest) -> None:
        self._sandbox, self._started_ns = guest.sandbox, guest.sandbox.started_ns

    def alive(self) -> bool:
        return self._sandbox.state in _LIVE and self._sandbox.started_ns == self._started_ns


def wakeable(guest: Guest) -> bool:
    return guest.sandbox.auto_resume and guest.memory_saved


def admit(api: Simulator, guest: Guest, request: GuestRequest, port: int,
          sandbox_limit: int | None) -> Run:
    """Returns the run that will serve the request, or raises the proxy's Refusal."""
    sandbox = guest.sandbox
    with api.fleet.lock:
        if sandbox.state in _LIVE:
            return Run(guest)
        if sandbox.state not in ("paused", "pausing") or not wakeable(guest):
            raise routing.not_found(request)
        if sandbox.state == "pausing":
            raise routing.refusal(request, 409, "The sandbox is still changing state")
        public = (sandbox.network or {}).get("allowPublicTraffic", True)
        if api.banned or not (guest.admits(request) if port == routing.ENVD_PORT else public):
            raise routing.refusal(request, 403, "Permission to resume the sandbox was denied")
        if sandbox_limit is not None and api.fleet.count("running") >= sandbox_limit:
            raise routing.refusal(request, 429, "The team is at its limit of running sandboxes")
        sandbox.resume(max(guest.timeout, _SHORTEST_RUN))
        request.woke = True
        return Run(guest)
