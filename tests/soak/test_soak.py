"""A few seconds of `scripts/bench soak`, and proof that it notices what it is there to notice."""

import errno
import random
import signal
from contextlib import contextmanager
from functools import partial

import pytest

from benchmark.daemon import Failure
from harness import BINARY
from soak import Soak
from soak.reader import Reader
from soak.rough_edges import lasting
from soak.run import judge
from soak.world import World, metadata_file


def test_sixteen_readers_get_right_answers_through_churn_and_faults(tmp_path):
    assert Soak(BINARY, tmp_path, seed=1).run(seconds=8) == []


def problems_after(tmp_path, sabotage):
    """Runs a soak whose only trouble is sabotage(soak, world); returns what it reports."""
    @contextmanager
    def trouble(world):
        with world.still:
            sabotage(soak, world)
            yield

    soak = Soak(BINARY, tmp_path, seed=1, troubles={"sabotage": trouble})
    return "\n".join(soak.run(seconds=20))


def test_the_soak_reports_a_crash(tmp_path):
    problems = problems_after(tmp_path, lambda soak, world: soak.daemon.process.kill())

    assert "e2bfs ended with status -9" in problems


def test_the_soak_reports_a_hang_and_frees_its_readers(tmp_path):
    def freeze(soak, world):
        soak.patience = 1
        soak.daemon.process.send_signal(signal.SIGSTOP)

    assert "hang: " in problems_after(tmp_path, freeze)


def test_the_soak_reports_a_sandbox_that_goes_missing(tmp_path):
    def hide(soak, world):
        world.running[0].state = "killing"  # in no reply, though the readers count on it

    problems = problems_after(tmp_path, hide)

    assert "wrong answer" in problems
    assert any(sign in problems for sign in ("is missing", "No such file", "untrue", "has the"))


def test_the_soak_reports_a_leak(tmp_path):
    # With these roots ignored, what the libraries keep for good counts as leaked.
    leaky = tmp_path / "leaky"
    leaky.write_text(f'#!/bin/sh\nLSAN_OPTIONS=use_globals=0:use_tls=0 exec "{BINARY}" "$@"\n')
    leaky.chmod(0o755)
    soak = Soak(leaky, tmp_path, seed=1, troubles={"nothing": lambda world: world.still})

    assert "LeakSanitizer" in "\n".join(soak.run(seconds=0))


def test_the_soak_reports_a_job_that_does_not_get_through(tmp_path):
    def locked_out(world, sandbox):
        return world.proxy.fail(401, sandbox_id=sandbox.id)

    soak = Soak(BINARY, tmp_path, seed=1, troubles={"locked out": partial(lasting, locked_out)})

    assert "impatience: " in "\n".join(soak.run(seconds=0))


@pytest.fixture
def world(sandbox_proxy, tmp_path):
    return World(sandbox_proxy, tmp_path / "key", seed=1)


@pytest.fixture
def reader(world, tmp_path):
    """On a plain directory, where a test can put any answer."""
    return Reader(world, tmp_path, random.Random(1))


@pytest.mark.parametrize("spoil, complaint", [
    (lambda ids: [], "is empty"),
    (lambda ids: ids + ids[:1], "is repeated"),
    (lambda ids: ids[1:], "is missing"),
    (lambda ids: ids + ["iphantom"], "never existed"),
])
def test_a_reader_refuses_a_wrong_listing(api, reader, spoil, complaint):
    ids = api.ids()
    reader.check_names(ids, ids)

    with pytest.raises(Failure, match=complaint):
        reader.check_names(spoil(ids), ids)


@pytest.mark.parametrize("name, way, right, wrong, complaint", [
    ("metadata.json", Reader.changing_file, metadata_file(1),
     metadata_file(1).replace(b"bbb", b"aaa", 1), "is torn"),
    ("logs", Reader.logs, b"T INFO line 0\nT INFO line 1\n",
     b"T INFO line 0\nT INFO line 0\n", "repeats a line"),
    ("logs", Reader.logs, b"T INFO line 0\n", b"T INFO line 0\nT IN", "is torn"),
], ids=["mixed versions", "repeated entry", "half an entry"])
def test_a_reader_refuses_a_wrong_file(world, reader, tmp_path, name, way, right, wrong, complaint):
    def plant(content):
        for sandbox in world.running:
            (tmp_path / "sandboxes" / sandbox.id).mkdir(parents=True, exist_ok=True)
            (tmp_path / "sandboxes" / sandbox.id / name).write_bytes(content)

    plant(right)
    way(reader)

    plant(wrong)
    with pytest.raises(Failure, match=complaint):
        way(reader)


def test_a_reader_refuses_an_event_after_the_end(api, reader, tmp_path):
    ended = api.add_sandbox(state="gone")

    def plant(*kinds):
        (tmp_path / "events").write_text("".join(f"T\t{kind}\t{ended.id}\tbase\t{{}}\n"
                                                 for kind in kinds))

    plant("created", "gone")
    reader.events()

    plant("gone", "created", "gone")
    with pytest.raises(Failure, match="came back"):
        reader.events()


@pytest.mark.parametrize("code, calm", [(errno.ENOENT, False), (errno.EIO, True)])
def test_a_reader_refuses_enoent_in_an_outage_and_an_error_without_one(code, calm):
    judge(OSError(errno.EIO, "rightful"), calm=False)

    with pytest.raises(Failure):
        judge(OSError(code, "wrong"), calm)
