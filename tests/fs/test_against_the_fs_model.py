"""While files change and connections break, a reader gets one fresh version of a file, or an error.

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
from fs_model import ModelFile, break_something, repeating
from preload import build_library
from waiting import wait_until

SEEDS = range(int(os.environ.get("E2BFS_MODEL_SEEDS", 1)))
SIZES = {"small": 20_000, "medium": 600_000, "large": 5_000_000}
# Two copy at once, as readers of one file share the kernel's pages.
READERS = [("copy", 25), ("copy", 25), ("seek", 16), ("map_pages", 16), ("hold", 2)]
CHANGES = {
    "appends": [ModelFile.append],
    "renames": [ModelFile.append, ModelFile.rename_over],
    "all changes": [ModelFile.append, ModelFile.truncate, ModelFile.rewrite,
                    ModelFile.update_header, ModelFile.rename_over],
}
IN_PLACE = ["append", "empty", "shorten"]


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
    ("appends", 0.2, "this"), ("renames", 0.2, "this"), ("all changes", 0, "this"),
    ("all changes", 0.2, "old")])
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


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kernel", ["this", "old"])
@pytest.mark.parametrize("follow, changes", [("-f", IN_PLACE), ("-F", [*IN_PLACE, "rotate"])],
                         ids=["descriptor", "name"])
def test_tail_prints_every_line_once(inside, enter, follow, changes, seed):
    chance, written = random.Random(f"{follow} {seed}"), []

    def lines(count):
        written.extend([f"line {len(written) + number:07}\n" for number in range(count)])
        return "".join(written[-count:])

    inside.files.write("/w/log", lines(50))
    with (repeating(lambda chance: break_something(inside.proxy, chance), f"{seed} faults", 0.25),
          tail(enter(ttl=0.1) / "w/log", follow) as follower):
        for change in chance.sample(changes * 2, len(changes) * 2):
            assert follower.wait_for(written[-1]) == "".join(written), follower.errors
            count = inside.files.read("/w/log").count(b"\n")
            if change == "rotate":
                count = chance.choice([count // 2 + 1, count, count + 9])
                inside.files.write("/w/new", lines(count))
                inside.files.rename("/w/new", "/w/log")
            elif change == "empty":
                seen = follower.errors.count("truncated")
                inside.files.truncate("/w/log")
                wait_until(lambda: follower.errors.count("truncated") > seen)
                inside.files.append("/w/log", lines(chance.choice([1, count + 9])))
            elif change == "shorten" and count > 1:
                inside.files.rewrite("/w/log", lines(chance.randrange(1, count)))
            else:
                inside.files.append("/w/log", lines(chance.choice([1, 20, 3000])))
        assert follower.wait_for(written[-1]) == "".join(written), follower.errors
