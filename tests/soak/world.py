"""The fleet of a soak, built so that a reader can judge an answer without stopping it."""

from __future__ import annotations

import json
import random
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmark.daemon import Daemon
from simulator import Sandbox
from simulator.guest import SandboxProxy
from simulator.wire import SECOND

from . import guests

SECRET = "soak-access-token"

_PERMANENT = 12  # of each state
_PASSING = 260  # of each state; enough for a sweep to split into ranges
_FLOOD = 800  # takes the fleet past the size at which refreshes become partial


def metadata(version: int) -> dict[str, str]:
    """No two neighbours share a length or a filling, and some span several pages of memory."""
    filling = chr(ord("a") + version % 26) * (version * 1237 % 9000)
    return {"filling": filling, "kind": "permanent", "version": str(version)}


def metadata_file(version: int) -> bytes:
    return json.dumps(metadata(version), indent=2).encode() + b"\n"


class World:
    """The `running` and `paused` sandboxes stay so for good; all others come and go.

    The running ones step through the versions of metadata() and of their files, and log a numbered
    line for each. Traffic would wake the paused ones. Hold `still` to stop all change.
    """

    # These two are set by the soak, for the troubles.
    daemon: Daemon
    another_mount: Callable[[Sequence[str]], Daemon]  # takes the options

    def __init__(self, proxy: SandboxProxy, key_file: Path, seed: int) -> None:
        self.proxy = proxy
        self.api = api = proxy.api
        proxy.populate = guests.add_files
        self.key_file = key_file
        self.still = threading.RLock()
        self.running = [self._add_permanent("running", age) for age in range(_PERMANENT)]
        self.paused = [self._add_permanent("paused", age) for age in range(_PERMANENT)]
        self.shown: frozenset[str] = frozenset()  # when the mount last matched the fleet
        self.calm_since: float | None = None  # None from a fault's start until the recovery
        self._born = {sandbox.id: [time.monotonic()] for sandbox in self.running}
        self._passing = api.populate(_PASSING, _PASSING)
        self._flood: list[Sandbox] = []
        self._chance = random.Random(f"{seed} world")
        self.set_key(api.key)

    def set_key(self, key: str) -> None:
        draft = self.key_file.with_suffix(".new")
        draft.write_text(key)
        draft.replace(self.key_file)
        self.api.key = key

    def is_gone(self, sandbox_id: str) -> bool:
        sandbox = self.api.fleet.get(sandbox_id)
        return sandbox is not None and sandbox.state == "gone"

    def outdated_for(self, sandbox: Sandbox, version: int) -> float:
        """The seconds since a running sandbox moved on from this version."""
        successor = self._born[sandbox.id][version + 1:version + 2]
        return time.monotonic() - successor[0] if successor else 0

    def version(self, sandbox: Sandbox) -> int:
        return len(self._born[sandbox.id]) - 1

    def step(self) -> None:
        with self.still:
            self._advance(self._chance.choice(self.running))
            index = self._chance.randrange(len(self._passing))
            sandbox = self._passing[index]
            if self._chance.random() < 0.4:
                sandbox.kill()
                self._passing[index] = self.api.add_sandbox(metadata={"job": sandbox.id})
            elif sandbox.state == "running":
                sandbox.pause()
            else:
                sandbox.resume()

    def turn_tide(self) -> None:
        """Adds a flood of sandboxes, or removes the last one."""
        with self.still:
            for sandbox in self._flood:
                sandbox.kill()
            now = self._now()
            self._flood = [] if self._flood else [
                self.api.add_sandbox(state="paused", started_at=now) for _ in range(_FLOOD)]

    def _now(self) -> float:
        return self.api.fleet.now() / SECOND

    def _add_permanent(self, state: str, age: int) -> Sandbox:
        # Spread over the listing, so that the loss of any page takes one with it.
        sandbox = self.api.add_sandbox(
            state=state, started_at=self._now() - 60 * (2 if state == "running" else 3)**age,
            metadata=metadata(0), envd_access_token=SECRET, auto_resume=state == "paused")
        sandbox.log("line 0")
        sandbox.add_metric()
        return sandbox

    def _advance(self, sandbox: Sandbox) -> None:
        self._born[sandbox.id].append(time.monotonic())
        sandbox.metadata = metadata(self.version(sandbox))
        sandbox.log(f"line {self.version(sandbox)}")
        guests.advance(self.proxy.files(sandbox), self.version(sandbox))
