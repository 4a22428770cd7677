"""Templates: a long list, a live file of each, and no request for them until they are read."""

import os
from collections.abc import Iterator
from statistics import median

from simulator.catalog_routes import CALLS

from ..api import SMALL, Api
from ..bench import Bench, run
from ..daemon import require
from ..report import Figure, at_most, duration

_MANY = 250
_FEW = 50
_RUNS = 3


def listing(bench: Bench) -> Iterator[Figure]:
    """ls of 250 templates on a new mount, and the requests for them before that."""
    times, early = [], 0
    with Api(SMALL) as api:
        ids = sorted(api.command("add_templates", count=_MANY))
        for _ in range(_RUNS):
            with bench.mount(api) as daemon:
                require("templates" in os.listdir(daemon.path), "the mount has no templates/")
                run("grep", "-r", "running", "sandboxes", cwd=daemon.path)
                api.settled_traffic()
                routes = api.command("stats")["routes"]
                early += sum(routes.get(route, 0) for route in CALLS)
                found = run("ls", daemon.path / "templates")
            require(found.lines() == ids, "ls did not print the team's templates")
            times.append(found.seconds)
    yield at_most(f"`ls templates` of {_MANY}", median(times) / api.setting.latency, 4,
                  " round trips", duration(median(times)))
    yield at_most("Requests for templates, snapshots, volumes or the team's figures, while only "
                  "the top directory and the sandboxes are read", early, 0)


def tags(bench: Bench) -> Iterator[Figure]:
    """tags.tsv of 50 templates, which share one quota."""
    with Api(SMALL) as api:
        api.command("add_templates", count=_FEW)
        with bench.mount(api) as daemon:
            found = run("bash", "-c", "cat templates/*/tags.tsv", cwd=daemon.path)
            refused = api.traffic().refused
    builds = {line.split("\t")[1] for line in found.lines() if line.startswith("default\t")}
    require(len(builds) == _FEW, f"cat printed the tags of {len(builds)} templates")
    yield at_most(f"`cat templates/*/tags.tsv` for {_FEW}", found.seconds, 6.5, " s")
    yield at_most("429s meanwhile", refused, 0)
