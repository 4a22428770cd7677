"""Troubles that the service has in ordinary use, and that a job must therefore get through.

The soak's own mount has a short timeout, so its readers may fail in these, but never hang or get a
wrong answer. Each trouble also strikes a job on a second, patient mount, and that must succeed.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from benchmark.bench import Run, run
from benchmark.daemon import PATIENCE, Failure, require
from simulator import Sandbox
from simulator.address import AddressLimit
from simulator.guest import pattern

from . import guests
from .troubles import Trouble
from .world import World

_PATIENT = ("--ttl=0.3", "--timeout=20", "--files")
_STUMBLE = 6  # seconds; well past the timeout of the soak's mount, and well within the other's
_LATEST_ERROR = 10  # seconds; the timeout of the soak's mount, and room for a busy machine
_SMALL_FILES = [f"/job/{directory:02}/{file}" for directory in range(30) for file in range(6)]
# The shell enters the mount, as subprocess would do that while the simulator's threads are held up.
_JOB = 'cd "$1" && cat w/large && cp -r job "$2" && cat "$2"/*/* && rm -r "$2"'

Edge = Callable[[World, Sandbox], AbstractContextManager[object]]


@contextmanager
def _snapshot(world: World, sandbox: Sandbox) -> Iterator[None]:
    struck = [sandbox, *world.running[:3]]
    for one in struck:
        one.begin_snapshot()
    try:
        _judge_lasting_failure(world, sandbox)
        yield
    finally:
        for one in struck:
            one.end_snapshot()


@contextmanager
def _spent(limit: AddressLimit) -> Iterator[None]:
    """As when another client at the address has used up all of its requests."""
    usual, limit.requests = limit.requests, 0
    try:
        yield
    finally:
        limit.requests = usual


@contextmanager
def _few_connections(world: World, sandbox: Sandbox) -> Iterator[None]:
    world.proxy.connection_limit = 4
    world.proxy.guest(sandbox).other_connections = 2
    try:
        yield
    finally:
        world.proxy.connection_limit = None


def _judge_lasting_failure(world: World, sandbox: Sandbox) -> None:
    """What outlasts the timeout is an error by then, and is not taken for a missing file."""
    try:
        read = run("cat", world.daemon.path / "sandboxes" / sandbox.id / "fs/etc/id",
                   limit=_LATEST_ERROR, statuses=[1])
    except Failure as failure:
        raise Failure(f"a read during a snapshot that outlasts the timeout: {failure}") from None
    require("No such file" not in read.errors, f"wrong answer in a snapshot: {read.errors}")


def _judge_job(job: Future[Run]) -> None:
    try:
        output = job.result().output
    except Failure as failure:
        raise Failure(f"impatience: {failure}") from None
    require(output == pattern(0, guests.LARGE_SIZE) + "".join(_SMALL_FILES).encode(),
            "wrong answer: a copy has other bytes than its files")


@contextmanager
def _job(world: World, sandbox: Sandbox, edge: Edge) -> Iterator[Future[Run]]:
    """Copies the sandbox's files. The edge begins in the middle of the first one."""
    for path in _SMALL_FILES:
        world.proxy.files(sandbox).write(path, path)
    with world.another_mount(_PATIENT) as patient, ThreadPoolExecutor(1) as pool:
        with world.proxy.stall(1000, route="read", sandbox_id=sandbox.id) as stall:
            inside = patient.path / "sandboxes" / sandbox.id / "fs"
            job = pool.submit(run, "bash", "-c", _JOB, "-", inside,
                              patient.path.with_suffix(".copy"), limit=2 * PATIENCE)
            stall.wait(PATIENCE)
            with edge(world, sandbox):
                stall.release()
                yield job
        _judge_job(job)


@contextmanager
def passing(edge: Edge, world: World) -> Iterator[None]:
    """The job goes on where it was, once the edge is over."""
    sandbox = world.api.add_sandbox()
    with _job(world, sandbox, edge):
        over = time.monotonic() + _STUMBLE
        yield
        time.sleep(max(0, over - time.monotonic()))
    sandbox.kill()


@contextmanager
def lasting(edge: Edge, world: World) -> Iterator[None]:
    """The job gets done while the edge lasts."""
    sandbox = world.api.add_sandbox()
    with _job(world, sandbox, edge) as job:
        yield
        _judge_job(job)
    sandbox.kill()


ROUGH_EDGES: dict[str, Trouble] = {
    "a long snapshot": partial(passing, _snapshot),
    "the address's limit for sandboxes":
        partial(passing, lambda world, sandbox: _spent(world.proxy.address_limit)),
    "the address's limit for the API":
        partial(lasting, lambda world, sandbox: _spent(world.api.address_limit)),
    "the connection limit": partial(lasting, _few_connections),
    "vanishing subdirectories": partial(
        lasting, lambda world, sandbox: world.proxy.fail("vanished", route="list", chance=2 / 3)),
    "oversize logs side by side":
        lambda world: world.api.fail("huge", route="logs", times=8, pause=0.01),
}
