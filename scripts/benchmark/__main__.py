"""The command line behind scripts/bench."""

import argparse
import os
import socket
import sys
from pathlib import Path

from . import report
from .bench import Bench
from .command import run_command
from .rows import GROUPS, ROWS
from .schedule import Task, run_tasks


def _parse(arguments: list[str]) -> argparse.Namespace:
    rows = "".join(f"\n  {name:17}{(row.__doc__ or '').splitlines()[0]}"
                   for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Prints Markdown tables of figures; exits with 1 if a target is missed.",
        epilog=f"rows:{rows}\n\nE2BFS_BINARY names a binary to measure in place of a new build.\n"
               "See also: scripts/bench soak --help")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--no-peers", dest="peers", action="store_false",
                        help="leave out sshfs and rclone, which take minutes")
    parser.add_argument("--against", type=Path, metavar="BINARY",
                        help="measure this e2bfs too, in a column of its own; it has no targets")
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N",
                        help="run N of the rows that mostly wait at a time, which adds some noise "
                             "to their times; 8 suits two cores (default: %(default)s)")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row {unknown[0]}; there are {', '.join(ROWS)}")
    if options.against and not (options.against.is_file() and os.access(options.against, os.X_OK)):
        parser.error(f"{options.against} is not a program; give the path of a built e2bfs")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("the e2b CLI must have no network but loopback; run scripts/bench")
    return options


def _measure(arguments: list[str], binary: Path, directory: Path) -> bool:
    options = _parse(arguments)
    names = [name for name in ROWS if name in (options.rows or ROWS)]
    cli = Path(os.environ["E2B_CLI"])
    with Bench(binary, cli, directory) as bench:
        setting = report.setting(bench)

    ours = {name: Task(name, binary, options.peers) for name in names}
    # The peers take the same time beside either binary, so they are measured once.
    theirs = {name: Task(name, options.against.resolve(), peers=False, is_other=True)
              for name in names if options.against}
    tasks = [column[name] for name in names for column in (ours, theirs) if column]
    figures = run_tasks(tasks, options.jobs, cli, directory)

    for title, group in GROUPS.items():
        if rows := [(figures[ours[name]], figures[theirs[name]] if theirs else [])
                    for name in group if name in names]:
            print(f"## {title}\n\n{report.table(rows, options.against)}\n")
    print(setting)
    if options.jobs > 1:
        print(f"- The rows that mostly wait ran {options.jobs} at a time")
    return all(figure.met is not False for task in ours.values() for figure in figures[task])


if __name__ == "__main__":
    sys.exit(run_command(_measure))
