"""Rescuing a sandbox's files: with rsync, through a snapshot, and on few connections."""

from __future__ import annotations

import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..api import UNLIMITED, Setting
from ..bench import Bench, run
from ..daemon import Failure, require, wait_for
from ..fs.site import HOME, Site, inside, running
from ..fs.tree import make_sources
from ..others import repeating
from ..report import Figure, all_of, at_most, duration

_SMALL = 60, 600  # directories and files
_LARGE = 330, 3_200
_DISTANT = Setting(0.15, quota=False)
_SNAPSHOT_SECONDS = 6
_LINES_A_SECOND = 10
_CATCHING_UP = 10  # seconds that a follower gets to show the last line
_CONNECTION_LIMIT = 4
_LONGEST_COPY = 45
_LOG = "/tmp/agent.log"


@contextmanager
def _original_and_copy(bench: Bench, directories: int, files: int) -> Iterator[tuple[Path, Path]]:
    """A tree on the disk, and a path at which to put its copy."""
    with tempfile.TemporaryDirectory(dir=bench.directory) as scratch:
        make_sources(Path(scratch, "original"), directories, files)
        yield Path(scratch, "original"), Path(scratch, "copy")


def _contents(top: Path) -> dict[Path, bytes]:
    return {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def _judge_copy(what: str, original: Path, copy: Path, status: int) -> Figure:
    """A file that is missing or wrong misses the target. Unless cp said so, it fails the run."""
    wanted, copied = _contents(original), _contents(copy)
    require((status == 0) == (copied == wanted), f"cp ended with status {status}, which is untrue")
    return all_of(what, len(wanted.items() & copied.items()), len(wanted), "files")


def rsync(bench: Bench) -> Iterator[Figure]:
    """At 150 ms, rsync -rlt of 3,200 files in 330 directories, against tar."""
    directories, files = _LARGE
    with Site(bench, _DISTANT) as site, _original_and_copy(bench, *_LARGE) as (original, copy):
        sandbox = site.add_sandbox_with_tree(original)
        archive, unpacked = copy.with_name("copy.tar"), copy.with_name("unpacked")
        with site.mount() as daemon:
            tar = run("tar", "-cf", archive, "-C", inside(daemon, sandbox, HOME), ".").seconds
            tar_listings = site.settled()["list"]
        with site.mount() as daemon:
            seconds = run("rsync", "-rlt", f"{inside(daemon, sandbox, HOME)}/", copy).seconds
            listings = site.settled()["list"]
        unpacked.mkdir()
        run("tar", "-xf", archive, "-C", unpacked)
        require(_contents(original) == _contents(unpacked) == _contents(copy),
                "a copy differs from the disk")
    yield at_most(f"At {_DISTANT.latency * 1000:g} ms, `rsync -rlt` of {files:,} files in "
                  f"{directories} directories, against `tar`", seconds / tar, 1.5, "x the time",
                  f"{duration(seconds)} against {duration(tar)}")
    yield at_most("Listings of each directory in that `rsync`", listings / directories, 3,
                  detail=f"`tar` has {tar_listings / directories:.1f}")


def snapshot(bench: Bench) -> Iterator[Figure]:
    """cp -r of 600 files, and tail -f, through a snapshot of 6 s."""
    lines = ["line 0\n"]
    in_order = threading.Lock()

    def write_line() -> None:
        with in_order:
            lines.append(f"line {len(lines)}\n")
            site.api.command("append_file", id=sandbox, path=_LOG, text=lines[-1])

    def shown() -> list[str]:
        return output.read_text().splitlines(keepends=True)

    with Site(bench) as site, _original_and_copy(bench, *_SMALL) as (original, copy):
        sandbox, output = site.add_sandbox_with_tree(original), copy.with_name("followed")
        site.api.command("write_files", id=sandbox, files={_LOG: lines[0]})
        with site.mount() as daemon, output.open("w") as file, \
                running("tail", "-f", inside(daemon, sandbox, _LOG), stdout=file,
                        stderr=subprocess.DEVNULL) as tail:
            wait_for(shown, "tail's first line")
            with repeating(write_line, _LINES_A_SECOND), \
                    running("cp", "-r", inside(daemon, sandbox, HOME), copy,
                            stderr=subprocess.DEVNULL) as cp:
                wait_for(lambda: any(copy.rglob("*.py")), "cp's first file")
                site.api.command("snapshot", id=sandbox, seconds=_SNAPSHOT_SECONDS)
                require(cp.poll() != 0, "cp was done before the snapshot")
                time.sleep(_SNAPSHOT_SECONDS + 1)
                wait_for(lambda: cp.poll() is not None, "cp to end")
            with suppress(Failure):  # the figure says how many are missing
                wait_for(lambda: tail.poll() is not None or len(shown()) >= len(lines),
                         "the last line", _CATCHING_UP)

        through = f"through a snapshot of {_SNAPSHOT_SECONDS} s"
        yield _judge_copy(f"`cp -r` of {_SMALL[1]} files {through}", original, copy, cp.returncode)
        require(shown() == lines[:len(shown())], "tail repeated or skipped a line")
        yield all_of(f"`tail -f` {through}", len(shown()), len(lines), "lines")


def connections(bench: Bench) -> Iterator[Figure]:
    """cp -r of 600 files under a limit of 4 connections to the sandbox."""
    with Site(bench, relay=False) as site, _original_and_copy(bench, *_SMALL) as (original, copy):
        sandbox = site.add_sandbox_with_tree(original)
        site.api.command("limit_connections", limit=_CONNECTION_LIMIT)
        with site.mount() as daemon:
            cp = run("cp", "-r", inside(daemon, sandbox, HOME), copy, statuses=(0, 1),
                     limit=_LONGEST_COPY)
        refusals = site.settled()["connection_refusals"]
        yield _judge_copy(f"`cp -r` of {_SMALL[1]} files under a limit of {_CONNECTION_LIMIT} "
                          "connections", original, copy, status=1 if cp.errors else 0)
    # Each file and directory takes a round trip, and half of the connections are production's.
    least = sum(_SMALL) * UNLIMITED.latency / (_CONNECTION_LIMIT // 2)
    yield at_most("Its time, against the least that the mount's half of them allows",
                  cp.seconds / least, 1.5, "x",
                  f"{duration(cp.seconds)} against {duration(least)}; {refusals:,} refusals")
