"""The simulator in a process of its own, so that it shares no interpreter with the stopwatch."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from simulator.quota import PRODUCTION_QUOTA
from simulator.routes import LIST_ROUTES
from simulator.settings import DEFAULT_KEY

from .daemon import require, wait_for


class Setting(NamedTuple):
    """How far away the API is, and whether it limits requests as the hosted service does."""

    latency: float
    quota: bool

    def __str__(self) -> str:
        quota = f"{PRODUCTION_QUOTA['list']} list requests a second" if self.quota else "no quota"
        return f"{self.latency * 1000:g} ms and {quota}"


HOSTED = Setting(0.2, quota=True)  # the service as a laptop meets it
FAR = Setting(0.3, quota=True)
NEAR = Setting(0.05, quota=True)
UNLIMITED = Setting(0.05, quota=False)


class Fleet(NamedTuple):
    running: int
    paused: int = 0
    log_entries: int = 0
    ended: int = 0
    metadata_keys: int = 0  # 0 leaves the usual two
    files: bool = False  # the sandboxes have files, behind a proxy

    def __str__(self) -> str:
        return f"{self.running + self.paused:,}"

    def by_state(self) -> str:
        return f"{self.running:,} running" + (f", {self.paused:,} paused" if self.paused else "")


SMALL = Fleet(20)
MEDIUM = Fleet(1_100)
LARGE = Fleet(300, 29_700)
SIZES = (SMALL, MEDIUM, LARGE)


class Traffic(NamedTuple):
    """Requests since the last reset."""

    total: int
    listing: int
    refused: int  # with 429


class Api:
    key = DEFAULT_KEY

    def __init__(self, fleet: Fleet, setting: Setting = HOSTED) -> None:
        self.fleet, self.setting = fleet, setting
        options = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
                   for name, value in fleet._asdict().items() if value]
        options += [f"--latency={setting.latency}", *(["--quota"] if setting.quota else [])]
        self._process = subprocess.Popen([sys.executable, "-m", "simulator", *options], text=True,
                                         stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        assert self._process.stdout
        with self._process.stdout as output:
            self.url = output.readline().strip()
            self.sandbox_url = output.readline().strip() if fleet.files else ""
        require(self.url, "the simulator did not start")

    def __enter__(self) -> "Api":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()

    def connect(self) -> HTTPConnection:
        return HTTPConnection(urlsplit(self.url).netloc)

    def command(self, name: str, **arguments: object) -> Any:
        """Runs a method of simulator.control.Commands."""
        with closing(self.connect()) as connection:
            connection.request("POST", f"/_sim/{name}", json.dumps(arguments))
            reply = connection.getresponse()
            result = json.load(reply)
        require(reply.status == 200, f"the simulator refused {name}: {result}")
        return result

    def ids(self, state: str | None = None) -> list[str]:
        """Sorted."""
        return list(self.command("ids", state=state))

    def errors_in_logs(self, ids: list[str]) -> list[str]:
        """A sandbox's ID for each error in its log."""
        return [sandbox for sandbox, entries in zip(ids, self.command("logs", ids=ids))
                for entry in entries if entry["level"] == "error"]

    @contextmanager
    def quota_lifted(self) -> Iterator[None]:
        self.command("limit", **dict.fromkeys(PRODUCTION_QUOTA))
        try:
            yield
        finally:
            if self.setting.quota:
                self.command("limit", **PRODUCTION_QUOTA)

    def traffic(self) -> Traffic:
        stats = self.command("stats")
        listing = sum(stats["routes"].get(route, 0) for route in LIST_ROUTES)
        return Traffic(stats["requests"], listing, stats["rate_limited"])

    def settled_traffic(self) -> Traffic:
        """Waits for the requests to stop, so that work left to the background counts too."""
        def quiet() -> bool:
            before = self.traffic()
            time.sleep(1.1 if self.setting.quota else 0.3)  # a bucket fills in a second
            return self.traffic() == before

        wait_for(quiet, "the requests to stop")
        return self.traffic()

    def reset(self) -> None:
        self.settled_traffic()
        self.command("reset")
