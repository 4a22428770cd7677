"""How soon a wait for a silent server can be ended."""

import signal
import subprocess
import time
from collections.abc import Iterator

from ..api import SMALL, Api
from ..bench import Bench, repeats
from ..daemon import PATIENCE, require, wait_for
from ..report import Figure, duration

_PROMISE = 1
_CASES = (
    ("Ctrl-C ends an `ls` that waits for a silent server", signal.SIGINT, False),
    ("`SIGKILL` ends that `ls`", signal.SIGKILL, False),
    ("`SIGTERM` unmounts and ends the daemon under it", signal.SIGTERM, True),
)


def _seconds_to_end(bench: Bench, api: Api, number: signal.Signals, to_daemon: bool) -> float:
    with bench.mount(api, "--ttl=0") as daemon:
        api.reset()
        api.command("fail", kind="silence", times=None)
        with subprocess.Popen(["env", "--default-signal", "ls", daemon.path / "sandboxes"],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as reader:
            wait_for(lambda: api.traffic().total, "ls to wait for the server")
            require(reader.poll() is None, "ls did not wait")
            started = time.perf_counter()
            target = daemon.process if to_daemon else reader
            target.send_signal(number)
            target.wait(PATIENCE)
            seconds = time.perf_counter() - started
        api.command("heal")
    return seconds


def signals(bench: Bench) -> Iterator[Figure]:
    """Ending an ls that waits for a silent server, or the daemon under it."""
    with Api(SMALL) as api:
        for what, number, to_daemon in _CASES:
            slowest = max(_seconds_to_end(bench, api, number, to_daemon)
                          for _ in range(repeats(SMALL)))
            yield Figure(f"{what}: the slowest of {repeats(SMALL)}", duration(slowest),
                         f"at most {_PROMISE} s", slowest <= _PROMISE)
