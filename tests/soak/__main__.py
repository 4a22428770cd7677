"""The command line behind scripts/bench soak."""

import argparse
import sys
from pathlib import Path

from benchmark.command import progress, run_command

from .rough_edges import ROUGH_EDGES
from .run import Soak
from .troubles import HARSH_TROUBLES, TROUBLES

_EVERY_TROUBLE = {**TROUBLES, **HARSH_TROUBLES, **ROUGH_EDGES}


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
                        help="add lagging replicas, the quota, a stopped daemon, long snapshots "
                             "and the limits on connections and by address, and spend half of the "
                             "time with our clock behind and half with it ahead")
    parser.add_argument("--only", action="append", choices=_EVERY_TROUBLE, metavar="TROUBLE",
                        help="strike with this trouble alone, named as in the progress lines; "
                             "it can be repeated")
    options = parser.parse_args(arguments)
    if options.only and options.harsh:
        parser.error("--only names all the troubles, so drop --harsh")
    troubles = {name: _EVERY_TROUBLE[name] for name in options.only or TROUBLES}
    if b"__asan_init" not in binary.read_bytes():
        progress(f"{binary} is built without ASan, so leaks will go unnoticed")

    seeds = range(options.seed, options.seed + (2 if options.harsh else 1))
    for seed in seeds:
        soak = Soak(binary, directory, seed, troubles=troubles, harsh=options.harsh,
                    progress=progress)
        problems = soak.run(options.seconds / len(seeds))
        print(soak.summary(), *problems or ["No crash, leak, hang or wrong answer."], sep="\n")
        if problems:
            return False
    return True


if __name__ == "__main__":
    sys.exit(run_command(_soak))
