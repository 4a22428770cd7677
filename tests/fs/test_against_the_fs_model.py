"""While files change and connections break, a reader gets one fresh version of a file, or an error.
Only a follower goes on to another version, and it loses no line on the way.

For a longer hunt, set E2BFS_MODEL_SEEDS to the number of seeds to try. A seed fixes the changes,
the faults and each reader's choices, though not how they interleave.
"""

import json
import os
import random
import sys
from contextlib import ExitStack

import pytest

import fs_readers
from following import Background, tail
from fs_model import ModelFile, break_something, delay_first_bytes, repeating
from preload import build_library
from rotating import ROTATIONS
from waiting import wait_until

SEEDS = range(int(os.environ.get("E2BFS_MODEL_SEEDS", 1)))
SIZES = {"small": 20_000, "medium": 600_000, "large": 5_000_000}
# Two copy at once, as readers of one file share the kernel's pages.
READERS = [("copy", 25), ("copy", 25), ("seek", 16), ("query", 3), ("map_pages", 16), ("hold", 2)]
CHANGES = {
    "appends": [ModelFile.append],
    "renames": [ModelFile.append, ModelFile.rename_over, ModelFile.replace_by_same_size],
    "rotations": [ModelFile.append, ModelFile.rotate],
    "all changes": [ModelFile.append, ModelFile.truncate, ModelFile.rewrite,
                    ModelFile.update_header, ModelFile.rename_over,
                    ModelFile.replace_by_same_size, ModelFile.rotate],
}


@pytest.fixture(scope="session")
def old_kernel(tmp_path_factory):
    return build_library("old_kernel", tmp_path_factory)


@pytest.fixture
def enter(inside, e2bfs, old_kernel, kernel):
    """Mounts on this kernel, or on what looks like an old one, which reads through its cache."""
    sanitizer = e2bfs.environment()["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": old_kernel, "ASAN_OPTIONS": sanitizer} if kernel == "old" else {}
    return lambda ttl: inside.enter(ttl=ttl, env=env)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("changes, ttl, kernel", [
    ("appends", 0.2, "this"), ("renames", 0.2, "this"), ("rotations", 0.2, "this"),
    ("all changes", 0, "this"), ("all changes", 0.2, "old")])
def test_an_open_file_is_one_fresh_version(inside, enter, changes, ttl, seed):
    seed = f"{changes} {ttl} {seed}"
    files = {name: ModelFile(inside, f"/w/{name}", random.Random(f"{seed} {name}"), size)
             for name, size in {**SIZES, "unchanged": 400_000}.items()}
    inside.proxy.latency = 0.002
    fs = enter(ttl)
    paths = [fs / "w" / name for name in files]

    def change(chance):
        chance.choice(CHANGES[changes])(files[chance.choice(list(SIZES))])

    with ExitStack() as stack:
        stack.enter_context(repeating(change, f"{seed} changes", 0.06))
        stack.enter_context(repeating(lambda chance: break_something(inside.proxy, chance),
                                      f"{seed} faults", 0.25))
        stack.enter_context(repeating(lambda chance: delay_first_bytes(inside.proxy, chance),
                                      f"{seed} delays", 0.15))
        readers = [stack.enter_context(Background(sys.executable, fs_readers.__file__, way,
                                                  f"{seed} {number}", str(opens), *paths))
                   for number, (way, opens) in enumerate(READERS)]
        for reader in readers:
            assert reader.process.wait() == 0, reader.errors
        lines = "".join(reader.output for reader in readers).splitlines()

    sessions = [fs_readers.Session(**json.loads(line)) for line in lines]
    for session in sessions:
        files[session.name].judge(session, ttl)
    assert any(session.reads and not session.error for session in sessions)


class Log:
    """Changes a log in the ways that a tail has to follow. No two lines are the same."""

    PATH = "/w/app.log"

    def __init__(self, files, chance, follow):
        self.written = []
        self._files, self._chance, self._follow = files, chance, follow
        files.write(self.PATH, self._lines(50))

    def _lines(self, count):
        lines = [f"line {len(self.written) + number:07}\n" for number in range(count)]
        self.written += lines
        return "".join(lines)

    def _count(self):
        return self._files.read(self.PATH).count(b"\n")

    def append(self, follower):
        self._files.append(self.PATH, self._lines(self._chance.choice([1, 20, 3000])))

    def empty(self, follower):
        count, seen = self._count(), follower.errors.count("truncated")
        self._files.truncate(self.PATH)
        wait_until(lambda: follower.errors.count("truncated") > seen)
        self._files.append(self.PATH, self._lines(self._chance.choice([1, count + 9])))

    def shorten(self, follower):
        if self._count() > 1:
            self._files.rewrite(self.PATH, self._lines(self._chance.randrange(1, self._count())))

    def replace(self, follower):
        count = self._count()
        count = self._chance.choice([count // 2 + 1, count, count + 9])
        self._files.write(self.PATH, self._lines(count))

    def rotate(self, follower):
        """The last lines and the rotation come at one instant, so no poll can have seen them."""
        seen, unseen = self._count(), self._chance.choice([1, 30, 25_000])
        # Only tail -F can go on with a new log that is as long as the old one.
        counts = [1, seen] if self._follow == "-f" else [1, seen, seen + unseen, seen + unseen + 9]
        rest, new = self._lines(unseen), self._lines(self._chance.choice(counts))
        with self._files.lock:
            if "app.log.1" in self._files.names("/w"):
                self._files.rename(f"{self.PATH}.1", f"{self.PATH}.2")
            self._chance.choice(ROTATIONS)(self._files, self.PATH, rest, new)


FOR_EITHER_TAIL = [Log.append, Log.empty, Log.shorten, Log.rotate, Log.rotate]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kernel", ["this", "old"])
@pytest.mark.parametrize("follow, changes", [
    ("-f", FOR_EITHER_TAIL), ("-F", [*FOR_EITHER_TAIL, Log.replace])], ids=["descriptor", "name"])
def test_tail_prints_every_line_once(inside, enter, follow, changes, seed):
    chance = random.Random(f"{follow} {seed}")
    log = Log(inside.files, chance, follow)
    faults = repeating(lambda chance: break_something(inside.proxy, chance), f"{seed} faults", 0.25)

    def assert_all_printed():
        printed = follower.wait_for(log.written[-1])
        assert printed.splitlines(keepends=True) == log.written, follower.errors

    with faults, tail(enter(ttl=0.1) / Log.PATH[1:], follow) as follower:
        assert_all_printed()
        for change in chance.sample(changes * 2, len(changes) * 2):
            change(log, follower)
            assert_all_printed()
