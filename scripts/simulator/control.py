"""Steers a simulator in another process: /_sim/COMMAND, with a JSON object of its arguments."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from typing import Any

from . import week
from .address import AddressLimit
from .messages import Reply, Request, error_reply
from .sandbox import Sandbox
from .settings import Settings
from .simulator import CONTROL_PREFIX, Simulator
from .wire import encode

_SETTINGS = (*Settings.__annotations__, "clock_skew")
_ACTIONS = ("pause", "begin_pause", "refuse_pause", "resume", "kill", "begin_expiry", "expire",
            "set_timeout", "update", "log", "add_metric", "record", "begin_snapshot",
            "end_snapshot")


class Commands:
    """Each public method is a command, and its result is the reply."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def __call__(self, request: Request) -> Reply:
        name = request.path.removeprefix(CONTROL_PREFIX)
        if name.startswith("_") or not hasattr(self, name):
            return error_reply(404, f"no command {name!r}")
        try:
            return Reply(body=encode(getattr(self, name)(**json.loads(request.body or b"{}"))))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            return error_reply(400, f"{name}: {error}")

    def stats(self) -> dict[str, object]:
        simulator = self._simulator
        requests = simulator.requests()
        return {
            "requests": len(requests),
            "routes": Counter(request.route or "unknown" for request in requests),
            "rate_limited": sum(request.status == 429 for request in requests),
            "address_refusals": simulator.address_limit.refusals,
            "address_peak": simulator.address_limit.peak,
            "connections": len({request.connection for request in requests}),
            "in_flight": simulator.in_flight,
            "peak_concurrency": simulator.peak_concurrency,
            "refused_writes": len(simulator.refused_writes),
            "errors": simulator.errors,
            "running": simulator.fleet.count("running"),
            "paused": simulator.fleet.count("paused"),
        }

    def requests(self, **which: Any) -> list[dict[str, object]]:
        return [vars(request) | {"body": request.body.decode(errors="replace")}
                for request in self._simulator.requests(**which)]

    def reset(self) -> None:
        self._simulator.reset_requests()

    def ids(self, state: str | None = None) -> list[str]:
        return self._simulator.ids(state)

    def rows(self) -> list[dict[str, object]]:
        return [sandbox.row() for sandbox in self._simulator.sandboxes()]

    def events(self, sandbox_id: str | None = None) -> list[dict[str, object]]:
        return self._simulator.events(sandbox_id)

    def add(self, **fields: Any) -> str:
        return self._simulator.add_sandbox(**fields).id

    def populate(self, **counts: int) -> int:
        return len(self._simulator.populate(**counts))

    def add_templates(self, count: int) -> list[str]:
        return [self._simulator.catalog.add_template(f"app-{number}").id for number in range(count)]

    def sandbox(self, id: str, action: str, **arguments: Any) -> None:
        if action not in _ACTIONS:
            raise ValueError(f"the action must be one of {_ACTIONS}")
        getattr(self._find(id), action)(**arguments)

    def snapshot(self, id: str, seconds: float = 5) -> None:
        """Begins one, which ends by itself."""
        self._find(id).take_snapshot(seconds)

    def logs(self, ids: list[str]) -> list[list[dict[str, object]]]:
        return [[entry.wire() for entry in self._find(id).logs] for id in ids]

    def event_backlog(self, count: int) -> None:
        week.add_event_backlog(self._simulator.fleet, count)

    def log_backlog(self, id: str, count: int, padding: int = 0) -> None:
        week.add_log_backlog(self._find(id), self._simulator.fleet.now(), count, padding)

    def churn(self, count: int) -> None:
        self._simulator.churn(count)

    def fail(self, kind: int | str, body: str | None = None, **which: Any) -> None:
        self._simulator.fail(kind, body=None if body is None else body.encode(), **which)

    def limit(self, **rates: float | None) -> None:
        self._simulator.limit(**rates)

    def limit_address(self, requests: int, seconds: float) -> None:
        self._simulator.address_limit = AddressLimit(requests, seconds)

    def lag(self, seconds: float) -> None:
        self._simulator.lag(seconds)

    def silence_open_connections(self) -> None:
        self._simulator.silence_open_connections()

    def heal(self) -> None:
        self._simulator.heal()

    def refuse_connections(self, seconds: float) -> None:
        """Ends by itself, since no command can get through meanwhile."""
        def outage() -> None:
            self._simulator.stop_listening()
            time.sleep(duration)
            self._simulator.listen()

        duration = float(seconds)
        threading.Timer(0.05, outage).start()  # after this command's own reply

    def lack(self, features: list[str]) -> None:
        self._simulator.lack(*features)

    def lack_route(self, route: str, answer: int | str | None = "no_operation") -> None:
        self._simulator.lack_route(route, answer)

    def set(self, **settings: Any) -> None:
        if not all(name in _SETTINGS for name in settings):
            raise ValueError(f"the settings are {_SETTINGS}")
        for name, value in settings.items():
            setattr(self._simulator, name, value)

    def _find(self, id: str) -> Sandbox:
        sandbox = self._simulator.fleet.get(id)
        if sandbox is None:
            raise LookupError(f"no sandbox {id}")
        return sandbox
