"""The routes that change a sandbox: pause, connect, resume, timeout, refreshes and kill."""

from __future__ import annotations

from collections.abc import Callable

from .fleet import Fleet
from .messages import ApiError, Reply, Request, error_reply, no_such_sandbox
from .sandbox import Sandbox
from .settings import Settings
from .wire import HOUR, SECOND, encode_row

_HANDLER_DEADLINE = 70
_CHANGING = ("pausing", "snapshotting")
_CONNECTION_FIELDS = ("sandboxID", "templateID", "alias", "clientID", "envdVersion", "domain",
                      "envdAccessToken")


class Call:
    """One request about one sandbox. It is made and answered under the fleet's lock."""

    def __init__(self, fleet: Fleet, settings: Settings, request: Request, sandbox_id: str) -> None:
        if settings.blocked and request.route != "kill":
            raise ApiError(403, "team is blocked")
        self._fleet, self._settings, self._id = fleet, settings, sandbox_id
        self._body = _json_body(request)

    def pause(self) -> Reply:
        sandbox = self._sandbox("running", "paused", *_CHANGING)
        if sandbox.state == "paused":
            raise ApiError(409, f"Error pausing sandbox - sandbox '{self._id}' is already paused")
        if sandbox.pause_retry_after:
            reply = error_reply(429, f"Sandbox '{self._id}' reached its pause rate limit, "
                                     "try again later")
            reply.headers["Retry-After"] = str(sandbox.pause_retry_after)
            return reply
        if sandbox.refusal:
            raise ApiError(503, f"Sandbox '{self._id}' cannot be paused right now because "
                                f"{sandbox.refusal}")
        if self._settled("running", "paused").state == "running":
            sandbox.pause("filesystem" if self._body.get("memory") is False else "full")
        return Reply(204)

    def connect(self, default_timeout: int | None = None) -> Reply:
        timeout = self._run_length(default_timeout)
        sandbox = self._settled("running", "paused", "killing")
        if sandbox.state == "paused":
            return self._start(sandbox, timeout)
        self._lengthen(timeout)
        return _connection(200, sandbox)

    def resume(self) -> Reply:
        timeout = self._run_length(15)
        sandbox = self._settled("running", "paused")
        if sandbox.state == "running":
            raise ApiError(409, f"Sandbox {self._id} is already running")
        reply = self._start(sandbox, timeout)
        if "autoPause" in self._body:
            sandbox.on_timeout = "pause" if self._body["autoPause"] else "kill"
        return reply

    def timeout(self) -> Reply:
        seconds = self._seconds("timeout")
        sandbox = self._extendable()
        sandbox.set_end(self._capped_end(sandbox, seconds))
        self._expire_if_due(sandbox)
        return Reply(204)

    def refreshes(self) -> Reply:
        self._lengthen(max(15, self._seconds("duration", default=0, most=3600)))
        return Reply(204)

    def kill(self) -> Reply:
        self._settled("running", "paused", "killing").kill()
        return Reply(204)

    def _sandbox(self, *states: str) -> Sandbox:
        """In any other state, the sandbox does not exist as far as this call can tell."""
        sandbox = self._fleet.get(self._id)
        if sandbox is None or sandbox.state not in states:
            raise no_such_sandbox(self._id)
        return sandbox

    def _settled(self, *states: str) -> Sandbox:
        """Like _sandbox(), but first waits for a pause or a snapshot to end."""
        sandbox = self._sandbox(*states, *_CHANGING)
        if not self._fleet.changed.wait_for(lambda: sandbox.state not in _CHANGING,
                                            _HANDLER_DEADLINE):
            raise ApiError(504, "Gateway Timeout")
        return self._sandbox(*states)

    def _extendable(self) -> Sandbox:
        sandbox = self._sandbox("running", "killing", *_CHANGING)
        if sandbox.state != "running":
            raise ApiError(409, f"Sandbox {self._id} is changing state")
        return sandbox

    def _lengthen(self, seconds: int) -> None:
        sandbox = self._extendable()
        if (end := self._capped_end(sandbox, seconds)) > sandbox.end_ns:
            sandbox.set_end(end)

    def _capped_end(self, sandbox: Sandbox, seconds: int) -> int:
        latest = sandbox.started_ns + self._settings.longest_run_hours * HOUR
        if latest < self._fleet.now():
            raise ApiError(400, "Max instance length exceeded")
        return min(self._fleet.now() + seconds * SECOND, latest)

    def _start(self, sandbox: Sandbox, timeout: int) -> Reply:
        most = self._settings.max_running
        if most is not None and self._fleet.count("running") >= most:
            raise ApiError(429, "you have reached the maximum number of concurrent E2B sandboxes "
                                f"({most})")
        if sandbox.refusal:
            return error_reply(503, "Failed to place sandbox", sandbox.refusal)
        sandbox.resume(timeout)
        reply = _connection(201, sandbox)
        self._expire_if_due(sandbox)
        return reply

    def _expire_if_due(self, sandbox: Sandbox) -> None:
        if sandbox.end_ns <= self._fleet.now():
            sandbox.expire()

    def _run_length(self, default: int | None) -> int:
        seconds, hours = self._seconds("timeout", default), self._settings.longest_run_hours
        if seconds > hours * 3600:
            raise ApiError(400, f"Timeout cannot be greater than {hours} hours")
        return seconds

    def _seconds(self, name: str, default: int | None = None, most: int = 2**31 - 1) -> int:
        value = self._body.get(name, default)
        if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= most:
            raise _invalid_body(f'"{name}" must be an integer from 0 to {most}')
        return value


CALLS: dict[str, Callable[[Call], Reply]] = {
    "pause": Call.pause,
    "connect": Call.connect,
    "connect_v2": lambda call: call.connect(default_timeout=300),
    "resume": Call.resume,
    "timeout": Call.timeout,
    "refreshes": Call.refreshes,
    "kill": Call.kill,
}


def _json_body(request: Request) -> dict[str, object]:
    if not request.body:
        return {}
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise _invalid_body("header Content-Type has unexpected value")
    try:
        body = request.json
    except ValueError:
        raise _invalid_body("failed to decode request body") from None
    if not isinstance(body, dict):
        raise _invalid_body("value must be an object")
    return body


def _invalid_body(reason: str) -> ApiError:
    return ApiError(400, f"validation error: request body has an error: {reason}")


def _connection(status: int, sandbox: Sandbox) -> Reply:
    detail = sandbox.detail() or {}
    return Reply(status, encode_row({name: detail[name] for name in _CONNECTION_FIELDS
                                     if name in detail}))
