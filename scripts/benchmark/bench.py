"""What the rows share: simulators, mounts, the CLI and a stopwatch."""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .api import HOSTED, LARGE, Api, Fleet, Setting
from .daemon import Daemon, Failure, client_environment, require, unmount

PAST_TTL = 2.2  # of a mount with default options

_LONGEST_COMMAND = 300
_LARGEST_UNSWEPT = 1_200


class CutOff(Failure):
    """What was being timed took so long that it was ended."""

    def __init__(self, limit: float) -> None:
        super().__init__(f"not done in {limit:g} s")


class Lacking(Failure):
    """The binary does not have the file that a row reads."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it has no `{name}`")


class Run(NamedTuple):
    seconds: float
    output: bytes
    errors: str

    def lines(self) -> list[str]:
        return self.output.decode().splitlines()


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None,
        limit: float = _LONGEST_COMMAND, statuses: Collection[int] = (0,)) -> Run:
    """Times a command that must end with one of `statuses`, process start included.

    The output is always read: grep stops at the first match when it writes to /dev/null.
    """
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # communicate(timeout=) would poll, which shows in a command of two milliseconds.
        watchdog = threading.Timer(limit, process.kill)
        watchdog.daemon = True
        watchdog.start()
        output, errors = process.communicate()
        seconds = time.perf_counter() - started
        watchdog.cancel()
    if seconds >= limit:
        raise CutOff(limit)
    complaints = errors.decode(errors="replace")
    require(process.returncode in statuses, f"{' '.join(map(str, command))[:200]} ended with "
            f"status {process.returncode}: {complaints[:500]}")
    return Run(seconds, output, complaints)


def list_sandboxes(mount: Path, ids: list[str], limit: float = _LONGEST_COMMAND) -> float:
    """The seconds that `ls` takes to print exactly `ids`."""
    listing = run("ls", mount / "sandboxes", limit=limit)
    names = listing.lines()
    require(names == ids, f"ls printed {len(names)} names that are not the fleet's {len(ids)}")
    return listing.seconds


def repeats(fleet: Fleet) -> int:
    """How many cold runs a median is taken of."""
    return 3 if fleet == LARGE else 5


class Bench(ExitStack):
    def __init__(self, binary: Path, cli: Path, directory: Path, peers: bool = True) -> None:
        super().__init__()
        self.peers = peers  # whether the rows of fs/ also measure sshfs and rclone
        self.binary, self.cli, self.directory = binary, cli, directory
        self._apis: dict[tuple[Fleet, Setting], Api] = {}
        self._cli_seconds: dict[Api, float] = {}

    def api(self, fleet: Fleet, setting: Setting = HOSTED) -> Api:
        """Shared between rows, so a row must leave it as it was."""
        if (fleet, setting) not in self._apis:
            self._apis[fleet, setting] = self.enter_context(Api(fleet, setting))
        return self._apis[fleet, setting]

    def environment(self, api: Api) -> dict[str, str]:
        return client_environment(self.directory, api.url, api.key)

    def daemon(self, api: Api, *options: str) -> Daemon:
        """A mount that is yet to be entered."""
        return Daemon(self.binary, self.directory, self.environment(api), options)

    @contextmanager
    def mount(self, api: Api, *options: str) -> Iterator[Daemon]:
        """A new mount that has listed the whole fleet once. Traffic counts from its start.

        That listing is not what is measured, so a large one is spared the quota. A small one is
        not, as it teaches the daemon the limit before a refresh that needs many pages at once.
        """
        ids = api.ids()
        api.reset()
        with ExitStack() as stack:
            with api.quota_lifted() if len(ids) > _LARGEST_UNSWEPT else nullcontext():
                daemon = stack.enter_context(self.daemon(api, *options))
                list_sandboxes(daemon.path, ids)
            yield daemon

    def mount_and_list(self, api: Api, limit: float = _LONGEST_COMMAND) -> float:
        """The seconds for `e2bfs DIR && ls DIR/sandboxes`. Traffic counts from its start."""
        path = Path(tempfile.mkdtemp(dir=self.directory))
        ids = api.ids()
        api.reset()
        try:
            mounting = run(self.binary, path, env=self.environment(api))
            return mounting.seconds + list_sandboxes(path, ids, limit)
        finally:
            unmount(path)

    def cli_seconds(self, api: Api) -> float:
        """The median time that the e2b CLI takes to list the fleet."""
        if api not in self._cli_seconds:
            api.reset()
            self._cli_seconds[api] = median(self._cli_list(api) for _ in range(repeats(api.fleet)))
        return self._cli_seconds[api]

    def _cli_list(self, api: Api) -> float:
        listing = run(self.cli, "sandbox", "list", "-s", "running,paused", "-l", "0", "-f", "json",
                      cwd=self.directory, env=self.environment(api))
        ids = sorted(row["sandboxId"] for row in json.loads(listing.output))
        require(ids == api.ids(), "the CLI did not list the whole fleet")
        return listing.seconds
