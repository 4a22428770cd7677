"""A program that reads files in one of several ways, and prints what it saw for fs_model.py.

    fs_readers.py WAY SEED OPENS FILE...

It is a process of its own because a page fault on the mount would stop the simulator's threads.
Each line of its output is a Session in JSON.
"""

import json
import mmap
import os
import random
import sys
import time
import zlib
from typing import NamedTuple

HOLD_SECONDS = 0.7


class Read(NamedTuple):
    began: float
    offset: int
    wanted: int
    length: int
    checksum: int


class Session:
    """One open file, from open() to close() or to its first error. Times are monotonic."""

    def __init__(self, name, **recorded):
        self.name = name
        self.began, self.ended = time.monotonic(), None
        self.size = self.mtime_ns = None  # from fstat() before the first read, if it was called
        self.reads = []
        self.transfer_over = None  # when the whole file had been read, if reading then went on
        self.error = 0
        vars(self).update(recorded)
        self.reads = [Read(*read) for read in self.reads]

    def stat(self, file):
        status = os.fstat(file)
        self.size, self.mtime_ns = status.st_size, status.st_mtime_ns

    def read(self, file, offset, wanted):
        began = time.monotonic()
        return self.record(began, offset, wanted, os.pread(file, wanted, offset))

    def record(self, began, offset, wanted, data):
        self.reads.append(Read(began, offset, wanted, len(data), zlib.crc32(data)))
        return len(data)

    def read_to_end(self, file, offset, step):
        while length := self.read(file, offset, step):
            offset += length
        return offset


def copy(session, file, chance):
    """As cp does."""
    session.stat(file)
    session.read_to_end(file, 0, chance.choice([32 << 10, 128 << 10, 1 << 20]))


def seek(session, file, chance):
    size = os.fstat(file).st_size
    for _ in range(chance.randint(2, 6)):
        session.read(file, chance.randint(1, size + 1), chance.choice([64, 5000, 300_000]))
        time.sleep(chance.choice([0, 0, 0.03]))


def query(session, file, chance):
    """As SQLite does: it reads a page, and comes back later for the header."""
    size = os.fstat(file).st_size
    for _ in range(2):
        session.read(file, chance.randint(1, size + 1), 64)
        time.sleep(HOLD_SECONDS / 2)
        session.read(file, 0, 100)


def map_pages(session, file, chance):
    """The kernel copies out of the mapping, so a page that fails is EFAULT and not SIGBUS."""
    size = os.fstat(file).st_size
    try:
        mapping = mmap.mmap(file, size, prot=mmap.PROT_READ)
    except ValueError:  # it is empty, or has become shorter since
        return
    with mapping, open(os.memfd_create("pages"), "rb") as scratch:
        for _ in range(chance.randint(2, 6)):
            offset, began = chance.randrange(len(mapping)), time.monotonic()
            with memoryview(mapping)[offset:offset + chance.choice([64, 50_000])] as pages:
                length = os.pwrite(scratch.fileno(), pages, 0)
            session.record(began, offset, length, os.pread(scratch.fileno(), length, 0))
            time.sleep(chance.choice([0, 0, 0.03]))


def hold(session, file, chance):
    """Reads it all, comes back later for what was appended, and looks at the old bytes again."""
    end = session.read_to_end(file, 0, 128 << 10)
    session.transfer_over = time.monotonic()
    time.sleep(HOLD_SECONDS)
    session.read_to_end(file, end or 1, 128 << 10)
    session.read(file, chance.randint(1, end + 1), 5000)


WAYS = {way.__name__: way for way in (copy, seek, query, map_pages, hold)}


def main(way, seed, opens, *paths):
    chance = random.Random(seed)
    for _ in range(int(opens)):
        path = chance.choice(paths)
        session = Session(os.path.basename(path))
        try:
            if chance.random() < 0.1:  # which also brings attributes, and starts reading ahead
                os.listdir(os.path.dirname(path))
            with open(path, "rb", buffering=0) as file:
                WAYS[way](session, file.fileno(), chance)
        except OSError as error:
            session.error = error.errno
        session.ended = time.monotonic()
        print(json.dumps(vars(session)))
        time.sleep(chance.uniform(0, 0.04))


if __name__ == "__main__":
    main(*sys.argv[1:])
