"""Sandboxes behind the relay, and mounts of them."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..api import UNLIMITED, Api, Fleet, Setting
from ..bench import Bench
from ..daemon import Daemon, wait_for
from .relay import HOST
from .tree import make_tree

HOME = "/home/user"


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(command, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def relayed(round_trip: float, *ports: int) -> Iterator[list[int]]:
    """Yields the ports that lead to `ports` through the relay."""
    with running(sys.executable, "-m", "benchmark.fs.relay", str(round_trip), *map(str, ports),
                 stdout=subprocess.PIPE) as relay:
        assert relay.stdout
        yield [int(port) for port in relay.stdout.readline().split()]


def tree_on_disk(bench: Bench) -> Path:
    top = bench.directory / "tree"
    if not top.exists():
        make_tree(top)
    return top


class Site(ExitStack):
    """A simulator of its own, whose API and proxy a mount reaches only through the relay.

    Without the relay, the simulator itself waits out the round trip. That costs less CPU time, and
    a request then holds its connection to the sandbox for all of the round trip.
    """

    def __init__(self, bench: Bench, setting: Setting = UNLIMITED, paused: int = 0,
                 relay: bool = True) -> None:
        super().__init__()
        self._bench = bench
        fleet = Fleet(0, paused, files=True)
        if not relay:
            self.api = self.enter_context(Api(fleet, setting))
            self._api_url, self.sandbox_url = self.api.url, self.api.sandbox_url
            return
        self.api = self.enter_context(Api(fleet, setting._replace(latency=0)))
        ports = (urlsplit(url).port or 0 for url in (self.api.url, self.api.sandbox_url))
        distant = self.enter_context(relayed(setting.latency, *ports))
        self._api_url, self.sandbox_url = (f"http://{HOST}:{port}" for port in distant)

    def add_sandbox(self, files: dict[str, str | int] | None = None, **fields: object) -> str:
        """Each path in `files` gets a text, or so many bytes of the simulator's pattern."""
        sandbox = str(self.api.command("add", **fields))
        if files:
            self.api.command("write_files", id=sandbox, files=files)
        return sandbox

    def add_sandbox_with_tree(self, tree: Path | None = None) -> str:
        """The tree, by default the usual one, takes the place of HOME."""
        sandbox, source = self.add_sandbox(), tree or tree_on_disk(self._bench)
        self.api.command("load_files", id=sandbox, path=HOME, source=str(source))
        return sandbox

    def mount(self) -> AbstractContextManager[Daemon]:
        """It has listed the fleet, and has not contacted any sandbox. Counts begin anew."""
        self.settled()
        return self._bench.mount(self.api, "--files", f"--api-url={self._api_url}",
                                 f"--sandbox-url={self.sandbox_url}")

    def counts(self) -> dict[str, int]:
        """See simulator.guest.control.GuestCommands.guest_stats()."""
        return dict(self.api.command("guest_stats"))

    def settled(self) -> dict[str, int]:
        """The counts, once no request is in flight."""
        wait_for(lambda: not self.counts()["in_flight"], "the requests to end")
        return self.counts()


def inside(daemon: Daemon, sandbox: str, path: str = "/") -> Path:
    return daemon.path / "sandboxes" / sandbox / "fs" / path.lstrip("/")
