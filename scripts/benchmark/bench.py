"""What the rows share: simulators, mounts, the CLI and a stopwatch."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .api import LARGE, Api, Fleet
from .daemon import Daemon, client_environment, require

PAST_TTL = 2.2  # of a mount with default options

_LONGEST_COMMAND = 300


class Run(NamedTuple):
    seconds: float
    output: bytes

    def lines(self) -> list[str]:
        return self.output.decode().splitlines()


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Run:
    """Times a command that must succeed, process start included.

    The output is always read: grep stops at the first match when it writes to /dev/null.
    """
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # communicate(timeout=) would poll, which shows in a command of two milliseconds.
        watchdog = threading.Timer(_LONGEST_COMMAND, process.kill)
        watchdog.daemon = True
        watchdog.start()
        output, errors = process.communicate()
        seconds = time.perf_counter() - started
        watchdog.cancel()
    require(process.returncode == 0, f"{' '.join(map(str, command))} ended with status "
            f"{process.returncode}: {errors[:500].decode(errors='replace')}")
    return Run(seconds, output)


def list_sandboxes(mount: Path, ids: list[str]) -> float:
    """The seconds that `ls` takes to print exactly `ids`."""
    listing = run("ls", mount / "sandboxes")
    names = listing.lines()
    require(names == ids, f"ls printed {len(names)} names that are not the fleet's {len(ids)}")
    return listing.seconds


def repeats(fleet: Fleet) -> int:
    """How many cold runs a median is taken of."""
    return 3 if fleet == LARGE else 5


class Bench(ExitStack):
    def __init__(self, binary: Path, cli: Path, directory: Path) -> None:
        super().__init__()
        self.binary, self.cli, self.directory = binary, cli, directory
        self._apis: dict[Fleet, Api] = {}
        self._cli_seconds: dict[Fleet, float] = {}

    def api(self, fleet: Fleet) -> Api:
        """Shared between rows, so a row must leave the fleet at its size."""
        if fleet not in self._apis:
            self._apis[fleet] = self.enter_context(Api(fleet))
        return self._apis[fleet]

    def environment(self, api: Api) -> dict[str, str]:
        return client_environment(self.directory, api.url, api.key)

    @contextmanager
    def mount(self, api: Api, *options: str) -> Iterator[Daemon]:
        """A new mount that has listed the whole fleet once. Traffic counts from its start."""
        ids = api.ids()
        api.reset()
        with Daemon(self.binary, self.directory, self.environment(api), options) as daemon:
            list_sandboxes(daemon.path, ids)
            yield daemon

    def cli_seconds(self, fleet: Fleet) -> float:
        """The median time that the e2b CLI takes to list the fleet."""
        if fleet not in self._cli_seconds:
            api = self.api(fleet)
            self._cli_seconds[fleet] = median(self._cli_list(api) for _ in range(repeats(fleet)))
        return self._cli_seconds[fleet]

    def _cli_list(self, api: Api) -> float:
        listing = run(self.cli, "sandbox", "list", "-s", "running,paused", "-l", "0", "-f", "json",
                      cwd=self.directory, env=self.environment(api))
        ids = sorted(row["sandboxId"] for row in json.loads(listing.output))
        require(ids == api.ids(), "the CLI did not list the whole fleet")
        return listing.seconds
