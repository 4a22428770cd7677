"""Loading the team's history.tsv, and keeping it fresh."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ..api import Api, Fleet
from ..bench import PAST_TTL, Bench, run
from ..daemon import require
from ..report import Figure, at_most, faster

_EVENTS = 10_000
_PAGE = 100
_FLEET = Fleet(20, ended=(_EVENTS - 20) // 2)


def history(bench: Bench) -> Iterator[Figure]:
    """history.tsv with 10,000 events, against one page after another; and a later read."""
    with Api(_FLEET) as api:
        with bench.mount(api) as daemon:
            first = _read_history(api, daemon.path)
            api.command("sandbox", id=api.ids()[0], action="kill")
            api.reset()
            time.sleep(PAST_TTL)
            _read_history(api, daemon.path)
            api.settled_traffic()
            later = len(api.command("requests", route="events"))
        serial = _page_by_page(api)
    yield faster(f"`cat history.tsv` with {_EVENTS:,} events, against one page after another",
                 first, serial, 4)
    yield at_most("Requests for reading it again after one more event", later, 1)


def _read_history(api: Api, mount: Path) -> float:
    read = run("cat", mount / "history.tsv")
    expected = [[event["sandboxId"], event["type"].rpartition(".")[2]]
                for event in api.command("events")]
    require([line.split("\t")[1:3] for line in read.lines()[1:]] == expected,
            "history.tsv has other events than the API")
    return read.seconds


def _page_by_page(api: Api) -> float:
    started = time.perf_counter()
    with closing(api.connect()) as connection:
        for offset in range(0, _EVENTS, _PAGE):
            connection.request("GET", f"/events/sandboxes?limit={_PAGE}&offset={offset}",
                               headers={"X-API-Key": api.key})
            require(len(json.load(connection.getresponse())) == _PAGE, "a page of events is short")
    return time.perf_counter() - started
