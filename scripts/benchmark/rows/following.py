"""How soon tail -f shows a new line."""

import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ..api import FAR, Api, Fleet
from ..bench import Bench, CutOff
from ..daemon import require
from ..report import Figure, within

_FLEET = Fleet(50)
_NEW_LINES = 12
_SPACING = 0.7  # seconds between new lines, so that they meet every phase of tail's round
_CUT_OFF = 40


def tail(bench: Bench) -> Iterator[Figure]:
    """At 300 ms, the wait for a new line in one tail -f over 50 logs."""
    yield within(f"At {FAR.latency * 1000:g} ms, one `tail -f` over {_FLEET} logs: the longest "
                 f"wait for any of {_NEW_LINES} new lines", lambda: _longest_wait(bench), 5)


def _longest_wait(bench: Bench) -> float:
    with Api(_FLEET, FAR) as api, bench.mount(api) as daemon, \
            tempfile.NamedTemporaryFile(dir=bench.directory) as file:
        ids, output = api.ids(), Path(file.name)
        chosen = random.Random(1).sample(ids, _NEW_LINES)
        old, new = ([(one, f"{age}-{one}") for one in some]
                    for age, some in (("old", ids), ("new", chosen)))
        for sandbox, message in old:
            api.command("sandbox", id=sandbox, action="log", message=message)
        with subprocess.Popen(["tail", "-f", *(f"{sandbox}/logs" for sandbox in ids)], stdout=file,
                              stdin=subprocess.DEVNULL, cwd=daemon.path / "sandboxes") as follower:
            try:
                _wait_for_lines(output, old)
                longest = _time_new_lines(api, output, new)
            finally:
                follower.kill()
        require(sorted(_shown(output)) == sorted(old + new), "tail repeated or misplaced a line")
    return longest


def _wait_for_lines(output: Path, lines: list[tuple[str, str]]) -> None:
    deadline = time.monotonic() + _CUT_OFF
    while not set(lines) <= set(_shown(output)):
        if time.monotonic() > deadline:
            raise CutOff(_CUT_OFF)
        time.sleep(0.02)


def _time_new_lines(api: Api, output: Path, lines: list[tuple[str, str]]) -> float:
    """Logs the lines one by one, and returns the longest that one took to show."""
    unsent, due, longest = list(lines), time.monotonic(), 0.0
    awaited: dict[tuple[str, str], float] = {}  # with the time of logging
    while unsent or awaited:
        if unsent and time.monotonic() >= due:
            sandbox, message = line = unsent.pop()
            api.command("sandbox", id=sandbox, action="log", message=message)
            awaited[line] = time.monotonic()
            due += _SPACING
        time.sleep(0.02)
        longest = max([longest, *(time.monotonic() - since for since in awaited.values())])
        if longest > _CUT_OFF:
            raise CutOff(_CUT_OFF)
        for line in _shown(output):
            awaited.pop(line, None)
    return longest


def _shown(output: Path) -> list[tuple[str, str]]:
    """The message of each whole line so far, with the sandbox that tail's heading gave it to."""
    shown, sandbox = [], ""
    for line in output.read_text().split("\n")[:-1]:
        if line.startswith("==> "):
            sandbox = line.removeprefix("==> ").partition("/")[0]
        elif line:
            shown.append((sandbox, line.split(" ")[2]))
    return shown
