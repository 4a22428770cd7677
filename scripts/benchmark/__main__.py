"""The command line behind scripts/bench."""

import argparse
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import report
from .bench import Bench
from .daemon import Failure
from .report import Figure
from .rows import GROUPS, ROWS
from .soak import Soak


def _progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def _figures(bench: Bench, names: list[str]) -> Iterator[Figure]:
    for name in names:
        started = time.monotonic()
        try:
            yield from ROWS[name](bench)
        except (Failure, OSError) as failure:
            _progress(f"{name} failed: {failure}")
            yield Figure(name, "no figure: the run failed", "a right answer", met=False)
        _progress(f"{name} took {time.monotonic() - started:.0f} s")


def _measure(arguments: list[str], binary: Path, directory: Path) -> bool:
    rows = "".join(f"\n  {name:15}{(row.__doc__ or '').splitlines()[0]}"
                   for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Prints Markdown tables of figures; exits with 1 if a target is missed.",
        epilog=f"rows:{rows}\n\nE2BFS_BINARY names a binary to measure in place of a new build.\n"
               "See also: scripts/bench soak --help")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--no-peers", dest="peers", action="store_false",
                        help="leave out sshfs and rclone, which take minutes")
    options = parser.parse_args(arguments)
    names = options.rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"no row {unknown[0]}; there are {', '.join(ROWS)}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("the e2b CLI must have no network but loopback; run scripts/bench")

    with Bench(binary, Path(os.environ["E2B_CLI"]), directory, options.peers) as bench:
        setting = report.setting(bench)
        tables = {title: list(_figures(bench, [name for name in group if name in names]))
                  for title, group in GROUPS.items()}
    for title, figures in tables.items():
        if figures:
            print(f"## {title}\n\n{report.table(figures)}\n")
    print(setting)
    return all(figure.met is not False for figures in tables.values() for figure in figures)


def _soak(arguments: list[str], binary: Path, directory: Path) -> bool:
    parser = argparse.ArgumentParser(
        prog="scripts/bench soak",
        description="Reads a changing fleet with 16 readers while every fault strikes in turn; "
                    "exits with 1 after a crash, a leak, a hang or a wrong answer.")
    parser.add_argument("--seconds", type=float, default=600, metavar="N",
                        help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, metavar="N",
                        help="fixes the fleet, the faults and each reader's choices, though not "
                             "how they interleave (default: %(default)s)")
    parser.add_argument("--harsh", action="store_true",
                        help="add lagging replicas, the quota and a stopped daemon, and spend "
                             "half of the time with our clock behind and half with it ahead")
    options = parser.parse_args(arguments)
    if b"__asan_init" not in binary.read_bytes():
        _progress(f"{binary} is built without ASan, so leaks will go unnoticed")

    seeds = range(options.seed, options.seed + (2 if options.harsh else 1))
    for seed in seeds:
        soak = Soak(binary, directory, seed, harsh=options.harsh, progress=_progress)
        problems = soak.run(options.seconds / len(seeds))
        print(soak.summary(), *problems or ["No crash, leak, hang or wrong answer."], sep="\n")
        if problems:
            return False
    return True


def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up as after Ctrl-C
    binary = Path(os.environ["E2BFS_BINARY"]).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix="e2bfs-bench-") as directory:
            if arguments[:1] == ["soak"]:
                return 0 if _soak(arguments[1:], binary, Path(directory)) else 1
            return 0 if _measure(arguments, binary, Path(directory)) else 1
    except (Failure, OSError) as failure:
        _progress(str(failure))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
