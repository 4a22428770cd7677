"""The simulator in a process of its own, so that it shares no interpreter with the stopwatch."""

import json
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from simulator.service import DEFAULT_KEY

from .daemon import require, wait_for

LATENCY = 0.05


class Fleet(NamedTuple):
    running: int
    paused: int = 0
    log_entries: int = 0

    def __str__(self) -> str:
        return f"{self.running + self.paused:,}"


SMALL = Fleet(20)
MEDIUM = Fleet(1_100)
LARGE = Fleet(300, 29_700)
SIZES = (SMALL, MEDIUM, LARGE)


class Traffic(NamedTuple):
    """Requests since the last reset."""

    total: int
    listing: int
    at_once: int


class Api:
    key = DEFAULT_KEY

    def __init__(self, fleet: Fleet, latency: float = LATENCY) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "simulator", f"--running={fleet.running}",
             f"--paused={fleet.paused}", f"--log-entries={fleet.log_entries}",
             f"--latency={latency}"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout
        with self._process.stdout as output:
            self.url = output.readline().strip()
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

    def traffic(self) -> Traffic:
        stats = self.command("stats")
        return Traffic(stats["requests"], stats["routes"].get("list", 0), stats["peak_concurrency"])

    def settled_traffic(self) -> Traffic:
        """Waits for the requests to stop, so that work left to the background counts too."""
        def quiet() -> bool:
            before = self.traffic()
            time.sleep(6 * LATENCY)
            return self.traffic() == before

        wait_for(quiet, "the requests to stop")
        return self.traffic()

    def reset(self) -> None:
        self.settled_traffic()
        self.command("reset")
