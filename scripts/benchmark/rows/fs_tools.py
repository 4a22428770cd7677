"""Everyday tools on one tree through fs/, against sshfs and rclone. Every run has a new mount."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ..bench import Bench, run
from ..daemon import require
from ..fs import peers
from ..fs.site import HOME, Site, inside, tree_on_disk
from ..report import Figure, at_most, duration, faster

_RUNS = 3
# A run that takes longer is all round trips, and varies too little to be worth repeating.
_LONGEST_REPEATED = 5

_CHECKSUMS = "find src -type f -exec cksum {} + | sort"


class Job(NamedTuple):
    title: str
    command: str  # runs at the top of the tree, and may write below $out
    summary: str = "sort output"  # runs in $out afterwards; must print what it does for the disk


GREP = Job("`grep -r` of 120 files", "grep -r needle project/src")


def timed(bench: Bench, job: Job, top: Path) -> float:
    """The seconds that the job takes on a mount of the tree, if it gives the disk's result."""
    def outcome(tree: Path) -> tuple[float, bytes]:
        with tempfile.TemporaryDirectory(dir=bench.directory) as out:
            seconds = run("bash", "-c", f'out=$1 && cd "$2" && {job.command} >"$out/output"', "-",
                          out, tree).seconds
            return seconds, run("bash", "-o", "pipefail", "-c", job.summary, cwd=Path(out)).output

    seconds, result = outcome(top)
    require(result and result == outcome(tree_on_disk(bench))[1],
            f"{job.command} gave another result in {top} than on the disk")
    return seconds


def _ours(bench: Bench, job: Job) -> tuple[float, str]:
    """The median time, and in words what the last run asked of the sandbox."""
    seconds: list[float] = []
    with Site(bench) as site:
        sandbox = site.add_sandbox_with_tree()
        while len(seconds) < _RUNS and max(seconds, default=0) < _LONGEST_REPEATED:
            with site.mount() as daemon:
                seconds.append(timed(bench, job, inside(daemon, sandbox, HOME)))
        counts = site.counts()
    return median(seconds), "{stat} Stats, {list} listings, {read} reads".format(**counts)


def _theirs(bench: Bench, job: Job, peer: peers.Peer) -> float:
    with peer(tree_on_disk(bench), bench.directory) as top:
        return timed(bench, job, top)


def _race(bench: Bench, job: Job, factor: float) -> Figure:
    ours, requests = _ours(bench, job)
    if not bench.peers:
        return Figure(job.title, f"{duration(ours)}; {requests}", f"{factor:g}x sshfs's speed")
    figure = faster(f"{job.title}, against sshfs", ours, _theirs(bench, job, peers.sshfs), factor)
    others = [f"{name} {duration(_theirs(bench, job, peer))}"
              for name, peer in peers.others().items()]
    return figure._replace(measured="; ".join([figure.measured, *others, requests]))


def find(bench: Bench) -> Iterator[Figure]:
    """find and du over 1,300 files in 100 directories."""
    yield _race(bench, Job("`find` over 1,300 files in 100 directories", "find ."), 8)
    # Only the files' sizes are compared, as rclone gives directories none.
    files = r"grep -E '\.(c|h|py|md)$' output | sort"
    yield _race(bench, Job("`du` of those", "du -ab .", files), 8)


def grep(bench: Bench) -> Iterator[Figure]:
    """grep -r and tar of 120 files."""
    yield _race(bench, GREP, 10)
    yield _race(bench, Job("`tar` of 120 files", "tar -c -C project src",
                           f"tar -xf output && {_CHECKSUMS}"), 10)


def copy(bench: Bench) -> Iterator[Figure]:
    """cp -r and rsync -r of 120 files."""
    for tool in "cp", "rsync":
        yield _race(bench, Job(f"`{tool} -r` of 120 files", f'{tool} -r project/src "$out"',
                               _CHECKSUMS), 8)


def ripgrep(bench: Bench) -> Iterator[Figure]:
    """rg -j8 of 120 files."""
    yield _race(bench, Job("`rg -j8` of 120 files", "rg -j8 needle project/src"), 3)


def git_status(bench: Bench) -> Iterator[Figure]:
    """git status of 550 files, with core.checkStat=minimal and without."""
    # Without the first option, the run on the disk would rewrite the index.
    git = "git --no-optional-locks -C project"
    yield _race(bench, Job("`git status` of 550 files with `core.checkStat=minimal`",
                           f"{git} -c core.checkStat=minimal status --short"), 8)
    job = Job("`git status` of those without that setting", f"{git} status --short")
    seconds, requests = _ours(bench, job)
    yield at_most(job.title, seconds, 10, " s", requests)


def git_log(bench: Bench) -> Iterator[Figure]:
    """git log -5 --stat."""
    yield _race(bench, Job("`git log -5 --stat`", "git -C project log -5 --stat", "cat output"), 2)
