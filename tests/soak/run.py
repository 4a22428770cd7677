"""Runs a soak: the readers, the churn, the troubles in turn, and a watch on the daemon."""

import errno
import itertools
import os
import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmark.daemon import PATIENCE, Daemon, Failure, client_environment, require, wait_for
from simulator import Simulator
from simulator.guest import SandboxProxy

from .reader import LIVE_WAYS, WAYS, Reader, Way
from .rough_edges import ROUGH_EDGES
from .troubles import HARSH_TROUBLES, TROUBLES, Trouble
from .world import World

_READERS = 16
_MAX_STALE = 1.5
_OPTIONS = ("--ttl=0.3", f"--max-stale={_MAX_STALE}", "--timeout=1.5", "--files")
# A short spell is bridged by the cache; a long one outlasts max_stale and timeout.
_SPELLS = (2.5 * _MAX_STALE, 0.5 * _MAX_STALE)
_CALM = 1.5
_STEP = 0.03
# The daemon keeps up to 128 idle connections, beside those of its requests under way.
_MOST_DESCRIPTORS = 128 + 100
_WRONG_CLOCK = 3600

# What a failing API or sandbox may look like. ENOENT is never among them. EAGAIN from a read does
# not get here: Python takes it for the end of the data, so the reader reports a short file.
_OUTAGE = (errno.EACCES, errno.EAGAIN, errno.EBUSY, errno.ECONNREFUSED, errno.ECONNRESET,
           errno.EIO, errno.ENOMEM, errno.ETIMEDOUT)
_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")


def judge(error: OSError, calm: bool) -> None:
    """A timeout passes even in calm weather, since a busy machine can cause one."""
    require(error.errno in ((errno.ETIMEDOUT,) if calm else _OUTAGE),
            f"{error}, {'with the API well' if calm else 'in an outage'}")


class Soak:
    """Ends at the first problem.

    A harsh one begins each round with HARSH_TROUBLES and ROUGH_EDGES, and has a wrong clock
    throughout: ours is an hour behind the server's for an odd seed, and an hour ahead for an even
    one.
    """

    patience: float = PATIENCE  # for a read, and for a recovery
    daemon: Daemon
    _world: World

    def __init__(self, binary: Path, directory: Path, seed: int, *,
                 troubles: Mapping[str, Trouble] = TROUBLES, harsh: bool = False,
                 progress: Callable[[str], None] = lambda message: None) -> None:
        self._binary, self._directory, self._seed = binary, directory, seed
        self._leading = {**HARSH_TROUBLES, **ROUGH_EDGES} if harsh else {}
        self._troubles, self._progress = {**self._leading, **troubles}, progress
        self._clock_skew = (_WRONG_CLOCK if seed % 2 else -_WRONG_CLOCK) if harsh else 0
        self._struck: list[str] = []
        self._problems: list[str] = []
        self._over = threading.Event()
        self._lock = threading.Lock()
        self._answers: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._reading: dict[int, tuple[str, float]] = {}  # by thread: the way, and since when
        self._slowest = 0.0

    def run(self, seconds: float) -> list[str]:
        """Returns the problems found. The trouble in force when time is up is seen through."""
        with Simulator(seed=self._seed, latency=0.005) as api, \
                SandboxProxy(api, latency=0.005) as proxy:
            api.clock_skew = self._clock_skew
            self._world = World(proxy, self._directory / "key", self._seed)
            environment = client_environment(self._directory, api.url, "") | {
                "E2B_SANDBOX_URL": proxy.url,
                "ASAN_OPTIONS": "detect_leaks=1",
                "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
            self._world.another_mount = lambda options: Daemon(
                self._binary, self._directory, environment,
                [*options, f"--key-file={self._world.key_file}"])
            self.daemon = self._world.daemon = self._world.another_mount(_OPTIONS)
            self.daemon.start()
            try:
                self._watch(self._spawn(self._direct, seconds))
            finally:
                self._over.set()
                status = self.daemon.stop()
        log = self.daemon.log()
        if report := _SANITIZER_REPORT.search(log):
            self._problems.append(f"sanitizer report:\n{log[report.start():]}")
        elif status != 0:
            self._problems.append(f"e2bfs ended with status {status}:\n{log[-2000:]}")
        self._problems += api.errors + [f"e2bfs sent {write}"
                                        for write in api.refused_writes + proxy.refused_writes]
        self._problems += ["e2bfs woke a sandbox"] * (proxy.wakeups > 0)
        return self._problems

    def summary(self) -> str:
        def tally(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))

        return "\n".join([
            f"Seed {self._seed}: {len(self._struck)} spells of trouble, "
            f"{len(set(self._struck))} of the {len(self._troubles)} kinds.",
            f"{sum(self._answers.values()):,} right answers: {tally(self._answers)}.",
            f"{sum(self._errors.values()):,} rightful errors: {tally(self._errors) or 'none'}.",
            f"The slowest read took {self._slowest:.1f} s."])

    def _report(self, problem: str) -> None:
        with self._lock:
            if not self._problems:
                after = f" (last trouble: {self._struck[-1]})" if self._struck else ""
                self._problems.append(problem + after)
        self._over.set()

    def _spawn(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._report(str(error) if isinstance(error, Failure) else repr(error))

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _watch(self, director: threading.Thread) -> None:
        """Never touches the mount, and so is free to end a daemon that holds the others."""
        while director.is_alive():
            director.join(0.1)
            for way, since in list(self._reading.values()):
                if time.monotonic() - since > self.patience:
                    self._report(f"hang: {way} got no answer in {self.patience:g} s")
                    self.daemon.process.kill()

    def _direct(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._recover()
        threads = [self._spawn(self._churn)]
        threads += [self._spawn(self._read, number) for number in range(_READERS)]
        try:
            for name, spell in self._schedule():
                self._strike(name, spell)
                if self._over.wait(_CALM) or time.monotonic() > deadline:
                    break
        finally:
            self._over.set()
            for thread in threads:
                thread.join()

    def _schedule(self) -> Iterator[tuple[str, float]]:
        """Rounds of every trouble, shuffled. In two rounds, each has a long and a short spell."""
        chance = random.Random(f"{self._seed} schedule")
        for turn in itertools.count():
            spells = [(name, _SPELLS[(turn + index) % 2])
                      for index, name in enumerate(self._troubles)]
            yield from sorted(chance.sample(spells, len(spells)),
                              key=lambda spell: spell[0] not in self._leading)

    def _strike(self, name: str, spell: float) -> None:
        self._progress(f"{name}, for {spell:g} s")
        self._struck.append(name)
        self._world.calm_since = None
        with self._troubles[name](self._world):
            self._over.wait(spell)
        self._world.api.heal()
        self._world.api.reset_requests()
        self._world.proxy.heal()
        self._world.proxy.reset_requests()
        self._recover()

    def _recover(self) -> None:
        """Stops the churn until the mount shows the fleet exactly and every way works again."""
        reader = Reader(self._world, self.daemon.path, random.Random(self._seed))
        with self._world.still:
            wait_for(lambda: self._over.is_set() or self._timed("recovery", self._matches_fleet),
                     "the mount to match the fleet", self.patience)
            self._world.shown = frozenset(self._world.api.ids())
            for way in WAYS:
                wait_for(lambda: self._over.is_set() or self._attempt(reader, way),
                         f"{way.__name__} to work again", self.patience)
        self._world.calm_since = time.monotonic()
        descriptors = self.daemon.descriptors()
        require(descriptors <= _MOST_DESCRIPTORS, f"leak: {descriptors} descriptors are open")

    def _matches_fleet(self) -> bool:
        status = self.daemon.status()
        try:
            rows = (self.daemon.path / "sandboxes.tsv").read_text().splitlines()[1:]
            names = sorted(os.listdir(self.daemon.path / "sandboxes"))
        except OSError as error:
            judge(error, calm=False)
            return False
        api = self._world.api
        if status["sweepPeriod"] and not status["sweeping"] and set(names) - set(api.ids()):
            # In a large fleet, only a sweep notices that a paused sandbox was deleted.
            self.daemon.process.send_signal(signal.SIGUSR1)
        truth = sorted([sandbox.id, sandbox.state] for sandbox in api.sandboxes())
        return bool(status["health"] == "ok" and names == api.ids()
                    and [row.split("\t")[:2] for row in rows] == truth)

    def _churn(self) -> None:
        while not self._over.wait(_STEP):
            self._world.step()

    def _read(self, number: int) -> None:
        chance = random.Random(f"{self._seed} reader {number}")
        reader = Reader(self._world, self.daemon.path, chance)
        # The pause leaves the simulator its share of the interpreter.
        while not self._over.wait(chance.uniform(0, 0.04)):
            self._attempt(reader, chance.choice(WAYS))

    def _attempt(self, reader: Reader, way: Way) -> bool:
        """Returns whether there was an answer, as opposed to a rightful error."""
        calm_since = self._world.calm_since
        try:
            try:
                self._timed(way.__name__, lambda: way(reader))
            except OSError as error:
                # Each live file backs off by itself, and so may fail for a while longer.
                judge(error, way not in LIVE_WAYS and calm_since is not None
                      and calm_since == self._world.calm_since)
                with self._lock:
                    self._errors[errno.errorcode[error.errno or 0]] += 1
                return False
        except (Failure, LookupError, ValueError) as error:
            raise Failure(f"wrong answer to {way.__name__}: {error}") from error
        with self._lock:
            self._answers[way.__name__] += 1
        return True

    def _timed(self, way: str, read: Callable[[], object]) -> object:
        started = time.monotonic()
        self._reading[threading.get_ident()] = way, started
        try:
            return read()
        finally:
            del self._reading[threading.get_ident()]
            self._slowest = max(self._slowest, time.monotonic() - started)
