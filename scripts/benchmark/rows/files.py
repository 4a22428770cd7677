"""The files inside sandboxes, through fs/."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import quote, urlsplit

from simulator.guest import pattern

from ..api import MEDIUM, UNLIMITED, Api, Fleet
from ..bench import Bench, run
from ..daemon import Daemon, require, wait_for
from ..report import Figure, at_most, duration, faster

_MIB = 1 << 20
_RUNS = 3
_GREP_RUNS = 15
_LOG = "/tmp/agent.log"


class Client(closing[HTTPConnection]):
    """Asks one sandbox for one thing after another, over one connection."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._connection = HTTPConnection(urlsplit(api.sandbox_url).netloc)
        super().__init__(self._connection)
        self.headers: dict[str, str] = {}

    def enter(self, sandbox: str, connection: HTTPConnection) -> None:
        """Reads the sandbox's detail over `connection`, for its token."""
        connection.request("GET", f"/sandboxes/{sandbox}", headers={"X-API-Key": self._api.key})
        self.headers = {"X-Access-Token": json.load(connection.getresponse())["envdAccessToken"],
                        "E2b-Sandbox-Id": sandbox, "E2b-Sandbox-Port": "49983"}

    def call(self, method: str, path: str) -> bytes:
        self._connection.request("POST", f"/filesystem.Filesystem/{method}",
                                 json.dumps({"path": path}),
                                 self.headers | {"Content-Type": "application/json"})
        return self._answer()

    def read(self, path: str) -> bytes:
        self._connection.request("GET", f"/files?path={quote(path)}", headers=self.headers)
        return self._answer()

    def read_tree(self, path: str) -> Iterator[bytes]:
        for entry in json.loads(self.call("ListDir", path))["entries"]:
            if entry["type"] == "FILE_TYPE_DIRECTORY":
                yield from self.read_tree(entry["path"])
            else:
                yield self.read(entry["path"])

    def _answer(self) -> bytes:
        reply = self._connection.getresponse()
        require(reply.status == 200, f"the simulated envd answered {reply.status}")
        return reply.read()


def _client_of(api: Api, sandbox: str) -> Client:
    client = Client(api)
    with closing(api.connect()) as connection:
        client.enter(sandbox, connection)
    return client


def _one_sandbox(bench: Bench, files: Mapping[str, str | int]) -> tuple[Api, str]:
    api = bench.api(Fleet(1, files=True), UNLIMITED)
    api.command("write_files", id=api.ids()[0], files=files)
    return api, api.ids()[0]


def _mount(bench: Bench, api: Api) -> AbstractContextManager[Daemon]:
    return bench.mount(api, "--files", f"--sandbox-url={api.sandbox_url}")


def _fs(daemon: Daemon, sandbox: str) -> Path:
    return daemon.path / "sandboxes" / sandbox / "fs"


def _settled(api: Api, count: str) -> int:
    wait_for(lambda: not api.command("guest_stats")["in_flight"], "the requests to end")
    return int(api.command("guest_stats")[count])


def walk(bench: Bench) -> Iterator[Figure]:
    """grep -r over 1,000 small files, against one request after another."""
    files = {f"/src/part{number // 20:02}/file{number % 20:02}.py": f"needle = {number}\n" * 100
             for number in range(1000)}
    api, sandbox = _one_sandbox(bench, files)
    client = _client_of(api, sandbox)
    with client:
        started = time.perf_counter()
        require(len(list(client.read_tree("/src"))) == len(files), "the tree is not whole")
        serial = time.perf_counter() - started
    seconds = []
    for _ in range(_RUNS):
        with _mount(bench, api) as daemon:
            found = run("grep", "-rc", "needle", _fs(daemon, sandbox) / "src")
            require(found.lines() == [f"{_fs(daemon, sandbox)}{path}:100" for path in files],
                    "grep found other lines than the files have")
            seconds.append(found.seconds)
    yield faster("`grep -r` over 1,000 small files in 50 directories, against one request after "
                 "another", median(seconds), serial, 5)


def across(bench: Bench) -> Iterator[Figure]:
    """One path in 100 sandboxes, against three requests for each in turn."""
    api = bench.api(Fleet(100, files=True), UNLIMITED)
    ids, client, failed = api.ids(), Client(api), []
    with client, closing(api.connect()) as connection:
        started = time.perf_counter()
        for sandbox in ids:
            client.enter(sandbox, connection)
            client.call("Stat", _LOG)
            failed += [sandbox] * (b"Traceback" in client.read(_LOG))
        serial = time.perf_counter() - started
    seconds = []
    for _ in range(_RUNS):
        with _mount(bench, api) as daemon:
            found = run("bash", "-c", f"grep -l Traceback sandboxes/*/fs{_LOG}", cwd=daemon.path)
            require([line.split("/")[1] for line in found.lines()] == failed,
                    "grep found other sandboxes than those with a traceback")
            seconds.append(found.seconds)
    yield faster(f"`grep -l` of one path in {api.fleet} sandboxes, against three requests for each "
                 "in turn", median(seconds), serial, 4)


def large(bench: Bench) -> Iterator[Figure]:
    """cat of 256 MiB, against curl; and its memory."""
    mebibytes = 256
    api, sandbox = _one_sandbox(bench, {"/large": mebibytes * _MIB})
    headers = [f"-H{name}: {value}" for name, value in _client_of(api, sandbox).headers.items()]

    def speed(*command: str | Path) -> float:
        counted = run("bash", "-c", '"$@" | wc -c', "-", *command, env=bench.environment(api))
        require(int(counted.output) == mebibytes * _MIB, f"{command[0]} gave {counted.lines()}")
        return mebibytes / counted.seconds

    ours, theirs, peak = [], [], 0.0
    for _ in range(_RUNS):
        theirs.append(speed("curl", "-sSf", *headers, f"{api.sandbox_url}/files?path=/large"))
        with _mount(bench, api) as daemon:
            ours.append(speed("cat", _fs(daemon, sandbox) / "large"))
            peak = max(peak, daemon.peak_mib())
    yield Figure(f"`cat` of {mebibytes} MiB, against `curl`",
                 f"{median(ours):.0f} MiB/s against {median(theirs):.0f} MiB/s",
                 "at least half, and 80 MiB/s", median(ours) >= max(median(theirs) / 2, 80))
    yield at_most("Peak memory in that `cat`", peak, 128, " MiB")


def thrift(bench: Bench) -> Iterator[Figure]:
    """What tail of a 5 GiB file fetches, and the requests for ls -l."""
    size = 5 << 30
    api, sandbox = _one_sandbox(bench, {"/huge": size})
    with _mount(bench, api) as daemon:
        fs = _fs(daemon, sandbox)
        require(run("tail", fs / "huge").output == pattern(size - 640, 640), "tail is wrong")
        yield at_most("Fetched by `tail` of a 5 GiB file", _settled(api, "bytes") / _MIB, 2, " MiB")
    with _mount(bench, api) as daemon:
        home = _fs(daemon, sandbox) / "home/user"
        run("ls", home)
        before = _settled(api, "requests")
        require(b"results.csv" in run("ls", "-l", home / "out").output, "ls -l is incomplete")
        yield at_most("Requests to the sandbox for `ls -l` of a directory whose parent was just "
                      "listed", _settled(api, "requests") - before, 1)


def unused(bench: Bench) -> Iterator[Figure]:
    """Repeated grep -r over sandboxes/ with files on, against the same with it off."""
    api = bench.api(MEDIUM._replace(files=True), UNLIMITED)
    on: list[float] = []
    off: list[float] = []
    for _ in range(_RUNS):
        for seconds, mount in ((off, bench.mount(api)), (on, _mount(bench, api))):
            with mount as daemon:
                first, *repeats = (run("grep", "-r", "alice", "sandboxes", cwd=daemon.path)
                                   for _ in range(1 + _GREP_RUNS))
            require(all(repeat.output == first.output for repeat in repeats), "grep's lines vary")
            seconds += [repeat.seconds for repeat in repeats]
    ours, theirs = median(on), median(off)
    # A fifth is allowed for the noise between two mounts.
    yield at_most(f"Repeated `grep -r` over {MEDIUM} with `files` on, against off", ours / theirs,
                  1.2, "x", f"{duration(ours)} against {duration(theirs)}")
    yield at_most("Requests to sandboxes in that `grep`", _settled(api, "requests"), 0)
