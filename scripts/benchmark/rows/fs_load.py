"""fs/ with large files, large directories, slow links and many sandboxes."""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from statistics import median

from simulator.guest import pattern

from ..api import HOSTED, MEDIUM, UNLIMITED
from ..bench import Bench, run
from ..daemon import require, wait_for
from ..fs.site import HOME, Site, inside, running, tree_on_disk
from ..report import Figure, at_most, duration
from .fs_tools import GREP, timed

_MIB = 1 << 20
_RUNS = 3
_GREP_RUNS = 15
_LOG = "/tmp/agent.log"


@cache
def _checksum(size: int) -> str:
    """What cksum prints for so many bytes of the pattern."""
    return subprocess.run("cksum", input=pattern(0, size), capture_output=True,
                          check=True).stdout.decode().strip()


def _headers(site: Site, sandbox: str) -> list[str]:
    """The arguments with which curl gets into a sandbox."""
    with closing(site.api.connect()) as connection:
        connection.request("GET", f"/sandboxes/{sandbox}", headers={"X-API-Key": site.api.key})
        token = json.load(connection.getresponse())["envdAccessToken"]
    return [f"-HX-Access-Token: {token}", f"-HE2b-Sandbox-Id: {sandbox}",
            "-HE2b-Sandbox-Port: 49983"]


def large(bench: Bench) -> Iterator[Figure]:
    """cat of 256 MiB, against curl; and its memory."""
    mebibytes = 256

    def speed(*command: str | Path) -> float:
        summed = run("bash", "-c", '"$@" | cksum', "-", *command)
        require(summed.lines() == [_checksum(mebibytes * _MIB)], f"{command[0]} gave other bytes")
        return mebibytes / summed.seconds

    ours, theirs, peak = [], [], 0.0
    with Site(bench) as site:
        sandbox = site.add_sandbox({"/large": mebibytes * _MIB})
        for _ in range(_RUNS):
            theirs.append(speed("curl", "-sSf", *_headers(site, sandbox),
                                f"{site.sandbox_url}/files?path=/large"))
            with site.mount() as daemon:
                ours.append(speed("cat", inside(daemon, sandbox, "/large")))
                peak = max(peak, daemon.peak_mib())
    share = median(ours) / median(theirs)
    yield Figure(f"`cat` of {mebibytes} MiB, as a share of `curl`'s speed",
                 f"{share:.2f} ({median(ours):.0f} against {median(theirs):.0f} MiB/s)",
                 "at least 0.7", share >= 0.7)
    yield at_most("Peak memory in that `cat`", peak, 64, " MiB")


def crowded(bench: Bench) -> Iterator[Figure]:
    """grep -r of one directory of 8,000 files, against 1,000."""
    def seconds_for(count: int) -> float:
        files = {f"/many/file{number:04}.py": f"needle = {number}\n" + "pass\n" * 300
                 for number in range(count)}
        with Site(bench) as site:
            sandbox = site.add_sandbox({**files})
            with site.mount() as daemon:
                found = run("grep", "-rh", "needle", inside(daemon, sandbox, "/many"))
        require(sorted(found.lines()) == sorted(text.split("\n")[0] for text in files.values()),
                "grep found other lines than the files have")
        return found.seconds

    few, many = seconds_for(1000), seconds_for(8000)
    yield at_most("`grep -r` of one directory of 8,000 files, against 1,000", many / few, 10,
                  "x the time", f"{duration(many)} against {duration(few)}")


def _waste(bench: Bench, what: str, count: int, size: int, at_once: int,
           rate: float | None = None) -> Iterator[Figure]:
    """Reads so many files of one directory."""
    with Site(bench) as site:
        sandbox = site.add_sandbox({f"/data/{number:02}": size for number in range(count)})
        site.api.command("limit_link", rate=rate)
        with site.mount() as daemon:
            copies = run("bash", "-c", f'printf "%s\\0" "$1"/* | xargs -0 -P{at_once} '
                         f"-n{count // at_once} cksum", "-", inside(daemon, sandbox, "/data"))
            peak = daemon.peak_mib()
        require([line.rpartition(" ")[0] for line in copies.lines()] == [_checksum(size)] * count,
                "a copy has other bytes than its file")
        yield at_most(f"Bytes fetched over bytes read, {what}",
                      site.settled()["bytes"] / (count * size), 1.2, "", duration(copies.seconds))
    yield at_most("Peak memory in that", peak, 192, " MiB")


def slow_link(bench: Bench) -> Iterator[Figure]:
    """Bytes fetched over bytes read, for 40 files of 256 KiB at 1 MB/s."""
    yield from _waste(bench, "for 40 files of 256 KiB at 1 MB/s", 40, 256 << 10, 1, rate=1e6)


def copies(bench: Bench) -> Iterator[Figure]:
    """Bytes fetched over bytes read, with 4 and with 64 large copies at once."""
    for count, mebibytes in (4, 100), (64, 24):
        yield from _waste(bench, f"with {count} copies of {mebibytes} MiB at once", count,
                          mebibytes * _MIB, count)


def stalled(bench: Bench) -> Iterator[Figure]:
    """grep -r while three other sandboxes stall in mid-copy."""
    def grep_beside(others: list[str]) -> float:
        with site.mount() as daemon, ExitStack() as copying:
            for other in others:
                site.api.command("stall_reads", id=other, after=_MIB)
                copying.enter_context(running("cksum", inside(daemon, other, "/large"),
                                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            wait_for(lambda: site.counts()["bytes"] >= len(others) * _MIB, "the copies to stall")
            time.sleep(0.5 if others else 0)  # for whatever they go on to read ahead
            seconds = timed(bench, GREP, inside(daemon, sandbox, HOME))
        site.api.command("heal")
        return seconds

    with Site(bench) as site:
        sandbox = site.add_sandbox_with_tree()
        stalling = [site.add_sandbox({"/large": 256 * _MIB}) for _ in range(3)]
        alone = median(grep_beside([]) for _ in range(_RUNS))
        beside = median(grep_beside(stalling) for _ in range(_RUNS))
    yield at_most(f"{GREP.title} while three other sandboxes stall in mid-copy", beside / alone,
                  1.2, "x the time", f"{duration(beside)} against {duration(alone)}")


def across(bench: Bench) -> Iterator[Figure]:
    """A for loop that greps one path in 600 sandboxes, of which 100 can be entered, at 200 ms."""
    with Site(bench, HOSTED, paused=400) as site:
        logs = ["starting\n" + "Traceback\n" * (number % 3 == 0) for number in range(100)]
        enterable = {site.add_sandbox({_LOG: log}): log for log in logs}
        for _ in range(100):
            site.add_sandbox(auto_resume=True)
        with site.mount() as daemon:
            found = run("bash", "-c", f'for s in sandboxes/*; do grep -l Traceback "$s"/fs{_LOG}; '
                        "done", cwd=daemon.path, statuses=(0, 1, 2))

        def named(lines: list[str]) -> list[str]:
            return sorted(line.split("/")[1] for line in lines)

        require(named(found.lines()) == sorted(id for id in enterable if "Trace" in enterable[id]),
                "grep found other sandboxes than those with a traceback")
        require(named(found.errors.splitlines()) == sorted({*site.api.ids()} - {*enterable}),
                "grep did not report just the sandboxes that cannot be entered")
        require(not site.counts()["wakeups"], "a sandbox was woken")
    yield at_most(f"At {HOSTED}, a `for` loop that greps one path in 600 sandboxes, and reports "
                  "the 100 with auto-resume and the 400 paused", found.seconds, 10, " s")


def thrift(bench: Bench) -> Iterator[Figure]:
    """What tail of 5 GiB, cat of one small file and ls -l ask for."""
    size, small = 5 << 30, "project/docs/untracked.md"
    with Site(bench) as site:
        sandbox = site.add_sandbox_with_tree()
        site.api.command("write_files", id=sandbox, files={"/huge": size})
        with site.mount() as daemon:
            tail = run("tail", inside(daemon, sandbox, "/huge"))
            require(tail.output == pattern(size - 640, 640), "tail is wrong")
            fetched = site.settled()["bytes"]
        yield at_most("Fetched by `tail` of a 5 GiB file", fetched / _MIB, 2, " MiB")

        with site.mount() as daemon:
            require(run("cat", inside(daemon, sandbox, HOME) / small).output
                    == (tree_on_disk(bench) / small).read_bytes(), "cat is wrong")
            details = site.api.settled_traffic().total - site.api.traffic().listing
            counts = site.settled()
        yield at_most("Requests for `cat` of one small file, four directories down",
                      details + counts["requests"], 7)
        yield at_most("Listings and other files read ahead in that `cat`",
                      counts["list"] + counts["read"] - 1, 0)

        with site.mount() as daemon:
            project = inside(daemon, sandbox, HOME) / "project"
            run("ls", project)
            before = site.settled()["requests"]
            require(b"untracked.md" in run("ls", "-l", project / "docs").output, "ls -l is short")
            yield at_most("Requests to the sandbox for `ls -l` of a directory whose parent was "
                          "just listed", site.settled()["requests"] - before, 1)


def unused(bench: Bench) -> Iterator[Figure]:
    """Repeated grep -r over sandboxes/ with files on, against the same with it off."""
    api = bench.api(MEDIUM._replace(files=True), UNLIMITED)
    on: list[float] = []
    off: list[float] = []
    for _ in range(_RUNS):
        with_files = bench.mount(api, "--files", f"--sandbox-url={api.sandbox_url}")
        for seconds, mount in (off, bench.mount(api)), (on, with_files):
            with mount as daemon:
                first, *repeats = (run("grep", "-r", "alice", "sandboxes", cwd=daemon.path)
                                   for _ in range(1 + _GREP_RUNS))
            require(all(repeat.output == first.output for repeat in repeats), "grep's lines vary")
            seconds += [repeat.seconds for repeat in repeats]
    ours, theirs = median(on), median(off)
    yield Figure(f"Repeated `grep -r` over {MEDIUM} with `files` on, against off",
                 f"{ours / theirs:.1f}x the time ({duration(ours)} against {duration(theirs)})")
    yield at_most("Requests to sandboxes in that `grep`", api.command("guest_stats")["requests"], 0)
