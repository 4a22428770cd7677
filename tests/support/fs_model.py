"""Files that change at random over a link that breaks, and what a reader may see of them.

A version is a file's content between two changes other than an append. Its bytes are random, so
any read tells which versions it could have come from.
"""

import errno
import math
import os
import random
import threading
import time
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field

import rotating
from fs_readers import HOLD_SECONDS
from simulator.guest.download import PIECE
from simulator.wire import SECOND

# What a loaded machine can add to `ttl` between the daemon's reply and the kernel's taking it.
SLACK = 0.3
# A file up to this size comes whole with its first request, and no Stat follows.
ONE_REQUEST = 512 << 10


@dataclass(eq=False)
class State:
    """A version at one of its sizes."""

    size: int
    mtime_ns: int
    began: float
    ended: float = math.inf


@dataclass(eq=False)
class Version:
    cause: str
    data: bytes
    states: list = field(default_factory=list)
    tore_a_transfer: bool = False  # it was written in place while envd was sending the file
    was_rotated: bool = False  # it went on under another name, where a follower may read it

    def __str__(self):
        return (f"{self.cause}{' in mid-transfer' * self.tore_a_transfer}: "
                + ", ".join(f"{state.size} bytes at {state.began:.3f}" for state in self.states))

    def has(self, read):
        return zlib.crc32(self.data[read.offset:read.offset + read.length]) == read.checksum

    def sizes(self, since, until):
        return [state.size for state in self.states
                if state.ended >= since and state.began <= until]


class ModelFile:
    """Changes one file of the simulator, and remembers its versions."""

    def __init__(self, inside, path, chance, largest):
        self.path, self.versions = path, []
        self._proxy, self._files = inside.proxy, inside.files
        self._chance, self._largest = chance, largest
        self._rename_over(chance.randbytes(largest // 2))

    @property
    def _data(self):
        return self.versions[-1].data

    def append(self):
        room = max(30, self._largest - len(self._data))  # or slow readers would never finish
        more = self._chance.randbytes(min(room, self._chance.choice([30, 5000, room // 4])))
        with self._change():
            self._files.append(self.path, more)
            self.versions[-1].data += more

    def truncate(self):
        size = self._chance.choice([0, len(self._data) // 2])
        with self._change(Version("truncated", self._data[:size]), in_place=True):
            self._files.truncate(self.path, size)

    def rewrite(self):
        data = self._other_content()
        with self._change(Version("rewritten", data), in_place=True):
            self._files.rewrite(self.path, data)

    def update_header(self):
        """As a database does, which may grow at the same time."""
        header = self._chance.randbytes(100)
        with self._change(Version("new header", header + self._data[100:]), in_place=True):
            self._files.overwrite(self.path, header)
        if self._chance.random() < 0.5:
            self.append()

    def rename_over(self):
        self._rename_over(self._other_content())

    def replace_by_same_size(self):
        """The two differ at both ends, and not where one request of a reader meets the next."""
        ends = min(len(self._data) // 3, 60_000)
        self._rename_over(self._chance.randbytes(ends) + self._data[ends:len(self._data) - ends]
                          + self._chance.randbytes(ends))

    def rotate(self):
        how, old = self._chance.choice(rotating.ROTATIONS), self.versions[-1]
        data = self._other_content()
        with self._change(Version("rotated", data), in_place=how is rotating.copy_and_truncate):
            how(self._files, self.path, new=data)
            old.was_rotated = True
            rotated = self._files.node(f"{self.path}.1")
            old.states[-1].ended = now = time.monotonic()
            old.states.append(State(rotated.size, rotated.mtime_ns, now))

    def _rename_over(self, data):
        with self._change(Version("renamed over", data)):
            self._files.write("/tmp/new", data)
            self._files.rename("/tmp/new", self.path)

    def _other_content(self):
        """Often of the same size, which leaves the least to tell the two apart."""
        return self._chance.randbytes(self._chance.choice(
            [len(self._data), *(self._chance.randint(100, self._largest) for _ in range(2))]))

    @contextmanager
    def _change(self, new=None, in_place=False):
        with self._files.lock:
            began, old = time.monotonic(), self.versions[-1] if self.versions else None
            yield
            if old:
                old.states[-1].ended = time.monotonic()
            if new:
                self.versions.append(new)
            if in_place and len(old.data) > PIECE:
                new.tore_a_transfer = any((request.ended or math.inf) >= began for request
                                          in self._proxy.requests("read", file=self.path))
            node = self._files.node(self.path)
            self.versions[-1].states.append(State(node.size, node.mtime_ns, began))

    def judge(self, session, ttl):
        """Raises AssertionError if the session saw what the contract does not allow."""
        age = ttl + SLACK
        live = [version for version in self.versions
                if version.sizes(session.began - age, session.ended)]

        def require(condition, complaint, reads=()):
            assert condition, "\n".join([
                f"{self.path}, open from {session.began:.3f} to {session.ended:.3f} with fstat "
                f"size {session.size}: {complaint}",
                *(f"  version {number}, {version}" for number, version in enumerate(live)),
                *(f"  at {read.began:.3f}, {read.length} of {read.wanted} bytes at {read.offset} "
                  f"from {[number for number, version in enumerate(live) if version.has(read)]}"
                  for read in reads)])

        if session.error:
            require(session.error in (errno.ESTALE, errno.EFAULT) and len(live) > 1,
                    f"needless error: {os.strerror(session.error)}", session.reads[-3:])
        copied = session.size is not None and not session.error
        if (any(version.tore_a_transfer for version in live[1:])
                and not (copied and session.size > ONE_REQUEST)):
            return  # as on a local disk; only the Stat at the end of a long copy can tell

        possible = [version for version in live if _fits_fstat(version, session)]
        require(possible or not session.reads, "no fresh version has that size and mtime",
                session.reads[:1])
        for count, read in enumerate(session.reads, start=1):
            possible += _grown_from(live, possible, session.reads[:count - 1])
            if read.offset == 0 and _is_follower(possible, session.reads[:count - 1]):
                possible += _after_a_truncation(live, possible)
            # A transfer may finish with its version, so only later reads are held to `ttl`.
            late = session.transfer_over is not None and read.began > session.transfer_over
            since = (read.began if late else session.began) - age
            # Those make a transfer too, which may end at the size that the file had when it began.
            if late and not read.length:
                since = session.transfer_over + HOLD_SECONDS - age
            possible = [version for version in possible if _fits_read(
                version, read, session.began - age if version.was_rotated else since,
                session.ended)]
            require(possible, "no one fresh version has all that was read",
                    session.reads[:min(2, count - 1)] + session.reads[max(2, count - 4):count - 1]
                    + [read])


def _fits_fstat(version, session):
    """A download has its date in whole seconds, so no more of an mtime can be tied to its bytes."""
    return session.size is None or any(
        (state.size, state.mtime_ns // SECOND) == (session.size, session.mtime_ns // SECOND)
        for state in version.states)


def _fits_read(version, read, since, until):
    """Only an empty read says where the file ends. A short one may have stopped at an error."""
    return version.has(read) and any(
        size >= read.offset + read.length if read.length else size <= read.offset
        for size in version.sizes(since, until))


def _grown_from(live, possible, reads):
    """A file that begins with all that a version once had, and has the bytes that were read, is
    that version grown, however it came about."""
    return [new for new in live if new not in possible and all(map(new.has, reads)) and any(
        live.index(old) < live.index(new) and new.data.startswith(old.data[:old.states[0].size])
        for old in possible)]


def _is_follower(possible, reads):
    """Whether the reader has read nothing, or its last read ended at the end of the file."""
    return not reads or any(state.size == reads[-1].offset + reads[-1].length
                            for version in possible for state in version.states)


def _after_a_truncation(live, possible):
    """The versions that a read at offset 0 may take up: those since the file became shorter."""
    for number in range(min(map(live.index, possible)) + 1, len(live)):
        if live[number].states[0].size < max(len(version.data) for version in live[:number]):
            return live[number:]
    return []


def break_something(proxy, chance):
    """Nothing here lasts long enough to excuse an error."""
    proxy.heal()  # faults that wait for a request must not pile up into an outage
    chance.choice([
        proxy.drop_connections,
        lambda: proxy.refuse_connections(0.05).join(),
        lambda: proxy.fail("reset", times=1),
        lambda: proxy.fail("port_not_open", times=1),
        lambda: proxy.fail(chance.choice(["cut", "cut_by_reset"]), route="read", times=1,
                           after=chance.choice([0, 100, 100_000, 1_000_000])),
        lambda: setattr(proxy.link, "rate", chance.choice([None, 30e6])),
    ])()


def delay_first_bytes(proxy, chance):
    """Makes an open wait for bytes that have been read already, so that changes overtake it."""
    proxy.fail("delay", route="read", times=1, seconds=chance.uniform(0.05, 0.15),
               when=lambda request: request.headers.get("range", "").startswith("bytes=0-"))


@contextmanager
def repeating(action, seed, mean_pause):
    """Calls action(chance) from a thread of its own, at random times."""
    chance, over, failures = random.Random(seed), threading.Event(), []

    def repeat():
        try:
            while not over.wait(chance.uniform(0, 2 * mean_pause)):
                action(chance)
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    assert not failures
