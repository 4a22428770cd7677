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


def admit(api: Simulator, guest: Guest, request: GuestRequest, port: int, patience: float) -> Run:
    """Returns the run that will serve the request, or raises the proxy's Refusal."""
    sandbox = guest.sandbox
    with api.fleet.lock:
        if sandbox.auto_resume:
            api.fleet.changed.wait_for(lambda: sandbox.state != "pausing", patience)
        if sandbox.state in _LIVE:
            return Run(guest)
        if sandbox.state == "pausing" and sandbox.auto_resume:
            raise routing.refusal(request, *routing.CHANGING_STATE)
        if (sandbox.state != "paused" or not sandbox.auto_resume
                or sandbox.pause_mode == "filesystem"):
            raise routing.not_found(request)
        public = (sandbox.network or {}).get("allowPublicTraffic", True)
        allowed = guest.admits(request) if port == routing.ENVD_PORT else public
        if api.banned or api.blocked or not allowed:
            raise routing.refusal(request, *routing.RESUME_DENIED)
        if api.max_running is not None and api.fleet.count("running") >= api.max_running:
            raise routing.refusal(request, *routing.TEAM_LIMIT)
        sandbox.resume(max(min(guest.timeout, api.longest_run_hours * 3600), _SHORTEST_RUN))
        request.woke = True
        return Run(guest)
