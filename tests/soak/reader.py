"""The ways of reading a mount. Each raises Failure for an answer that the contract rules out.

An OSError is the caller's to judge, as it depends on whether the API is failing.
"""

from __future__ import annotations

import errno
import json
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmark.daemon import Failure, require
from simulator import Sandbox
from simulator.guest import pattern

from . import guests
from .world import SECRET, World, metadata, metadata_file

# Far beyond the soak's max_stale plus the slowest refresh.
_OLDEST = 30

_EVENTS = ("created", "paused", "resumed", "endAt", "gone", "gap")
_FILES = 14


def _lines(path: Path) -> list[str]:
    text = path.read_text()
    require(text.endswith("\n") or not text, f"{path.name} is torn: it ends in {text[-40:]!r}")
    return text.splitlines()


def _unless_replaced(path: Path) -> bytes | None:
    """A file in fs/ that is replaced while it is open may fail with ESTALE."""
    with path.open("rb") as file:
        try:
            return file.read()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return None


def _ids(sandboxes: Iterable[Sandbox]) -> set[str]:
    return {sandbox.id for sandbox in sandboxes}


class Reader:
    def __init__(self, world: World, mount: Path, chance: random.Random) -> None:
        self._world, self._mount, self._chance = world, mount, chance
        self._sandboxes = mount / "sandboxes"

    def check_names(self, names: list[str], expected: Collection[str]) -> None:
        """`expected` must be there, except for any that have been killed by now."""
        require(names, "the listing is empty")
        unique = set(names)
        if len(unique) < len(names):
            raise Failure(f"{Counter(names).most_common(1)[0][0]} is repeated")
        for name in unique.difference(expected):
            require(self._world.api.fleet.get(name), f"{name} never existed")
        for name in set(expected) - unique:
            require(self._world.is_gone(name), f"{name} is missing")

    def listing(self) -> None:
        shown = self._world.shown
        self.check_names(os.listdir(self._sandboxes), shown)

    def slow_listing(self) -> None:
        """Leaves the directory open across refreshes, then reads the same handle again."""
        shown = self._world.shown
        handle = os.open(self._sandboxes, os.O_RDONLY | os.O_DIRECTORY)
        try:
            names = []
            with os.scandir(handle) as entries:
                for entry in entries:
                    names.append(entry.name)
                    if len(names) % 200 == 1:
                        time.sleep(self._chance.uniform(0, 0.1))
            self.check_names(names, shown)
            self.check_names(os.listdir(handle), shown)
        finally:
            os.close(handle)

    def changing_file(self) -> None:
        """Reads in two parts, sometimes with new versions arriving in between."""
        sandbox = self._chance.choice(self._world.running)
        with open(self._sandboxes / sandbox.id / "metadata.json", "rb", buffering=0) as file:
            opened = time.monotonic()
            content = file.read(self._chance.randrange(1, 6000))
            time.sleep(self._chance.choice((0, 0, 0, 0.3)))
            content += file.readall()
            size = os.fstat(file.fileno()).st_size
        version = int(json.loads(content)["version"])
        require(content == metadata_file(version), f"version {version} of {sandbox.id} is torn")
        require(size == len(content), f"{len(content)} bytes came from a file of {size}")
        age = self._world.outdated_for(sandbox, version) - (time.monotonic() - opened)
        require(age < _OLDEST, f"{sandbox.id} was {age:.0f} s out of date")

    def steady_state(self) -> None:
        state, sandboxes = self._steady()
        sandbox = self._chance.choice(sandboxes)
        shown = _lines(self._sandboxes / sandbox.id / "state")
        require(shown == [state], f"{sandbox.id} is {state}, not {shown}")

    def any_sandbox(self) -> None:
        name = self._chance.choice(sorted(self._world.shown))
        try:
            files = {path.name: path.read_bytes() for path in (self._sandboxes / name).iterdir()}
        except FileNotFoundError:
            if self._world.is_gone(name):
                return
            raise
        if not files and self._world.is_gone(name):
            return  # the C library takes ENOENT from a removed directory for its end
        require(len(files) == _FILES, f"{name} has the files {sorted(files)}")
        require(files["sandboxID"] == f"{name}\n".encode(), f"{name} has another's files")
        require(files["state"] in (b"running\n", b"paused\n"), f"{name} is {files['state']!r}")

    def unknown_name(self) -> None:
        name = self._chance.choice((".git", f"i{self._chance.getrandbits(80):020x}"))
        with suppress(FileNotFoundError):
            os.stat(self._sandboxes / name)
            raise Failure(f"{name} never existed")

    def view(self) -> None:
        state, sandboxes = self._steady()
        view = self._mount / self._chance.choice(
            (f"by-state/{state}", "by-template/base", "by-metadata/kind/permanent"))
        self.check_names(os.listdir(view), _ids(sandboxes))
        name = self._chance.choice(sandboxes).id
        require(_lines(view / name / "sandboxID") == [name], f"{view / name} leads elsewhere")

    def tsv(self) -> None:
        shown = self._world.shown
        rows = [line.split("\t") for line in _lines(self._mount / "sandboxes.tsv")[1:]]
        require(all(len(row) == 9 for row in rows), "sandboxes.tsv has a torn row")
        self.check_names([row[0] for row in rows], shown)

    def jsonl(self) -> None:
        shown = self._world.shown
        rows = [json.loads(line) for line in _lines(self._mount / "sandboxes.jsonl")]
        self.check_names([row["sandboxID"] for row in rows], shown)

    def events(self) -> None:
        permanent = _ids(self._world.running + self._world.paused)
        ended = set()
        for line in _lines(self._mount / "events")[-500:]:
            _, kind, name, _, _ = line.split("\t")
            require(kind in _EVENTS and name not in permanent
                    and (kind != "gone" or self._world.is_gone(name)), f"untrue: {line[:80]}")
            require(name not in ended, f"{name} came back from the dead: {line[:80]}")
            if kind == "gone":
                ended.add(name)

    def status(self) -> None:
        try:
            health = json.loads((self._mount / "status.json").read_bytes())["health"]
        except OSError as error:
            raise Failure(f"status.json must always be readable: {error}") from error
        require(health in ("ok", "stale", "failing"), f"the health is {health}")

    def logs(self) -> None:
        sandbox = self._chance.choice(self._world.running)
        # Each request to a sandbox leaves a line there too.
        lines = [line for line in _lines(self._sandboxes / sandbox.id / "logs")
                 if " path=/" not in line]
        numbers = [int(line.partition(" INFO line ")[2].partition(" ")[0]) for line in lines]
        require(numbers and numbers == list(range(numbers[0], numbers[0] + len(numbers))),
                f"the log of {sandbox.id} is empty, or skips or repeats a line")

    def metrics(self) -> None:
        directory = self._sandboxes / self._chance.choice(self._world.running).id
        latest = json.loads((directory / "metrics.json").read_bytes())
        require(latest.get("sandboxID") == directory.name, f"{directory.name} has sample {latest}")
        widths = [line.count("\t") + 1 for line in _lines(directory / "metrics.tsv")]
        require(widths == [8, 8], f"metrics.tsv of {directory.name} has rows of {widths} cells")

    def detail(self) -> None:
        sandbox = self._chance.choice(self._steady()[1])
        text = (self._sandboxes / sandbox.id / "detail.json").read_text()
        require(SECRET not in text, "detail.json shows the access token")
        detail = json.loads(text)
        require(detail["sandboxID"] == sandbox.id
                and detail["metadata"] == metadata(int(detail["metadata"]["version"])),
                f"detail.json of {sandbox.id} is torn, or another's")

    def guest_files(self) -> None:
        sandbox = self._chance.choice(self._world.running)
        top = self._sandboxes / sandbox.id / "fs/w"
        with self._unless_down(sandbox):
            require(os.listdir(top) == guests.NAMES, f"{top} has other names")
            require((top / "link").read_text() == sandbox.id, f"{top}/link leads elsewhere")
            content = _unless_replaced(top / "version")
            require(content is None or content == guests.version_file(int(content.split()[0])),
                    f"{top} is torn")
            numbers = _lines(top / "log")
            require(numbers and numbers == [str(number) for number in range(len(numbers))],
                    f"{top}/log is empty, or skips or repeats a line")

    def any_guest(self) -> None:
        """It may pause, resume or end at any moment, or be one that traffic would wake."""
        sandbox = self._world.api.fleet.get(self._chance.choice(sorted(self._world.shown)))
        assert sandbox
        offset = self._chance.randrange(guests.LARGE_SIZE)
        with self._unless_down(sandbox), \
                open(self._sandboxes / sandbox.id / "fs/w/large", "rb") as file:
            file.seek(offset)
            require(file.read() == pattern(offset, guests.LARGE_SIZE - offset),
                    f"a file of {sandbox.id} is short or wrong")

    @contextmanager
    def _unless_down(self, sandbox: Sandbox) -> Iterator[None]:
        """Lets pass the errors of a sandbox that has been paused, or has ended."""
        calm_since = self._world.calm_since
        try:
            yield
        except OSError as error:
            up = (sandbox in self._world.running and calm_since is not None
                  and calm_since == self._world.calm_since)
            down = error.errno == errno.EHOSTDOWN and not up
            ended = error.errno in (errno.ENOENT, errno.ESTALE) and self._world.is_gone(sandbox.id)
            if not (down or ended):
                raise

    def _steady(self) -> tuple[str, list[Sandbox]]:
        return self._chance.choice((("running", self._world.running),
                                    ("paused", self._world.paused)))


Way = Callable[[Reader], None]

LIVE_WAYS: tuple[Way, ...] = (Reader.logs, Reader.metrics, Reader.detail, Reader.guest_files,
                              Reader.any_guest)
WAYS: tuple[Way, ...] = (
    Reader.listing, Reader.slow_listing, Reader.changing_file, Reader.steady_state,
    Reader.any_sandbox, Reader.unknown_name, Reader.view, Reader.tsv, Reader.jsonl, Reader.events,
    Reader.status, *LIVE_WAYS)
