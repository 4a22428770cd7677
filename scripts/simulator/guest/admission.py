"""Whether the proxy lets a request through to its sandbox, and when that wakes the sandbox."""

from ..simulator import Simulator
from . import routing
from .envd import Guest
from .messages import GuestRequest

_SHORTEST_RUN = 300


class Run:
    """One stretch of a sandbox's life, from a start or resume to the next pause, kill or
    snapshot. No connection outlasts it."""

    def __init__(self, guest: Guest) -> None:
        self._sandbox = guest.sandbox
        self._began_as = self._identity()

    def alive(self) -> bool:
        return self._sandbox.state == "running" and self._identity() == self._began_as

    def _identity(self) -> tuple[int, int]:
        return self._sandbox.started_ns, self._sandbox.snapshots_begun


def admit(api: Simulator, guest: Guest, request: GuestRequest, port: int, patience: float) -> Run:
    """Returns the run that will serve the request, or raises the proxy's Refusal."""
    sandbox = guest.sandbox
    with api.fleet.lock:
        if sandbox.auto_resume:
            api.fleet.changed.wait_for(lambda: sandbox.state != "pausing", patience)
        if sandbox.state == "running":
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
