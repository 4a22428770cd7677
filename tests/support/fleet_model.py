"""A simple model of the contract, and a random walk that holds a mount to it.

For each sandbox the model keeps the versions that a reader may see: the current one, and those
since `ttl` was last outlasted. A version is the text of each file, or None for "not there".
A sandbox whose detail fails, or that is expiring, is unsettled: it keeps all its versions.
"""

import errno
import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

from promised import FILES, outlast_ttl, promised_files
from trouble import FINAL
from waiting import wait_until


class Model:
    def __init__(self):
        self.versions = {}
        self.unsettled = set()

    def record(self, sandbox):
        version = promised_files(sandbox) if sandbox.listed() else None
        self.versions.setdefault(sandbox.id, [None]).append(version)

    def forget_the_past(self):
        self.versions = {name: self._newest(name) for name in self.versions}

    def _newest(self, sandbox_id):
        return self.versions[sandbox_id][0 if sandbox_id in self.unsettled else -1:]

    def texts(self, sandbox_id, name):
        """What a file may hold, with None if it may be missing."""
        return {version and version[name] for version in self.versions[sandbox_id]}

    def check_listing(self, names, belongs, current_only):
        assert len(names) == len(set(names)), "a name came twice"
        assert set(names) <= set(self.versions), "a name was made up"
        listed = set(names)
        for sandbox_id, versions in self.versions.items():
            possible = {bool(version) and belongs(version)
                        for version in (self._newest(sandbox_id) if current_only else versions)}
            assert (sandbox_id in listed) in possible, f"{sandbox_id} is wrongly listed or missing"


class Walk(ExitStack):
    """Each step is a change to the fleet or an operation on the mount, with its check."""

    def __init__(self, api, mount, ttl, seed, lag=0, stops=False, doubts=False):
        super().__init__()
        self._api, self._mount, self._ttl = api, mount, ttl
        self._lag, self._stops, self._doubts = lag, stops, doubts
        self._failing = None  # the fault of the one sandbox whose detail fails
        self._expiring = []
        self._exact = ttl == 0 and not lag
        self._steps_taken = Counter()
        self._chance = random.Random(seed)
        self._model = Model()
        self._cast = self._chance.sample(api.sandboxes(), 12)
        self._large = len(api.ids("paused")) > 1200
        self._seen_running = set()
        self._open_files = []
        self._open_directories = {}
        for sandbox in api.sandboxes():
            self._model.record(sandbox)
        self._model.forget_the_past()

    def step(self):
        weights = {
            self._create: 3, self._change: 14, self._wait: 1.5,
            self._list: 8, self._list_a_view: 4, self._list_a_sandbox: 5,
            self._read: 25, self._read_from_inside: 12, self._stat: 10,
            self._open: 5, self._finish_reading: 5, self._stop_the_daemon: self._stops,
            self._fail_or_mend_a_detail: 3 * self._doubts, self._begin_an_expiry: 3 * self._doubts,
        }
        action, = self._chance.choices(list(weights), list(weights.values()))
        sandbox, name = self._chance.choice(self._cast[-16:]), self._any_file()
        print(action.__name__, sandbox, name)  # pytest shows the trail of a failure
        try:
            action(sandbox, name)
        except OSError as error:
            assert error.errno == errno.EIO and self._failing.sandbox_id == sandbox.id

    def _any_file(self):
        return self._chance.choice(self._chance.choice([FILES, ["state", "endAt", "template"]]))

    def _create(self, *unused):
        metadata = {"text": "é" * self._chance.randrange(5000)}
        self._cast.append(self._api.add_sandbox(metadata=metadata))
        self._model.record(self._cast[-1])

    def _change(self, sandbox, unused):
        if sandbox in self._expiring:
            return
        chance = self._chance
        seen_running = sandbox.state == "running" and sandbox.id in self._seen_running
        if seen_running and chance.random() < 0.5:
            sandbox.state = "snapshotting"  # which readers must not notice
            return
        # Among many paused, one that the mount takes for paused may outstay its deletion.
        endings = [sandbox.kill, sandbox.expire] if seen_running or not self._large else []
        changes = {
            "running": [sandbox.pause, sandbox.pause, *endings,
                        lambda: sandbox.set_timeout(chance.randrange(60, 9000)),
                        lambda: sandbox.update(alias=chance.choice([None, "a", "longer-one"]))],
            "paused": [sandbox.resume] * 4 + endings[:1],
            "snapshotting": [lambda: sandbox.update(state="running")],
        }
        if sandbox.state in changes:
            chance.choice(changes[sandbox.state])()
            self._steps_taken[sandbox.id] += 1
            self._model.record(sandbox)
            self._seen_running.discard(sandbox.id)

    def _fail_or_mend_a_detail(self, sandbox, unused):
        if self._failing:
            self._failing.clear()
            self._wait()
            self._model.unsettled.remove(self._failing.sandbox_id)
            self._model.forget_the_past()
            self._failing = None
        elif sandbox not in self._expiring:
            self._failing = self._api.fail(500, route="detail", sandbox_id=sandbox.id,
                                           headers=FINAL)
            self._model.unsettled.add(sandbox.id)
            self._change(sandbox, unused)

    def _begin_an_expiry(self, *unused):
        """The detail is 404 for 0.3 s, also where there is a snapshot to return to."""
        running = [one for one in self._cast[-16:]
                   if one.state == "running" and one.id not in self._model.unsettled]
        if not running:
            return
        sandbox = max(running, key=lambda one: bool(one.snapshot))
        sandbox.set_timeout(0)
        self._model.record(sandbox)
        self._wait()
        self._list()
        self._expiring.append(sandbox)
        self._model.unsettled.add(sandbox.id)
        self._model.versions[sandbox.id].append(None)
        self._steps_taken[sandbox.id] += 2
        sandbox.begin_expiry()
        self._model.record(sandbox)
        end = time.monotonic() + 0.3
        self._api.before(lambda request: self._end_the_expiry(sandbox), route="detail",
                         sandbox_id=sandbox.id, when=lambda request: request.started > end)

    def _end_the_expiry(self, sandbox):
        with self._api.fleet.lock:
            if sandbox.state == "killing":
                sandbox.expire()

    def _wait(self, *unused):
        for sandbox in self._expiring:
            self._end_the_expiry(sandbox)
            wait_until(lambda: sandbox.id in self._mount.ids(
                "by-state/paused" if sandbox.snapshot else "gone"), timeout=5, interval=0.05)
            self._model.unsettled.remove(sandbox.id)
        self._expiring.clear()
        time.sleep(self._lag)
        outlast_ttl(self._api, self._mount, max(self._ttl, 0.2))
        self._model.forget_the_past()

    def _stop_the_daemon(self, sandbox, unused):
        """In mid-refresh, if the signals fall well, and for long enough to count as a suspend."""
        self._mount.signal(signal.SIGUSR1)
        time.sleep(self._chance.uniform(0, 0.02))
        self._mount.signal(signal.SIGSTOP)
        try:
            time.sleep(0.1)
            self._change(sandbox, unused)
            time.sleep(1.5)
        finally:
            self._mount.signal(signal.SIGCONT)
        if not self._lag:
            self._model.forget_the_past()

    def check_events(self):
        """Going back in time and forward again would make more events than there were steps."""
        seen = {}
        for line in (self._mount / "events").read_text().splitlines():
            _, kind, name, *_ = line.split("\t")
            seen.setdefault(name, []).append(kind)
        seen.pop("-", None)
        for name, kinds in seen.items():
            assert "gone" not in kinds or self._api.fleet.get(name).listed() is None, name
            assert "gone" not in kinds[:-1] and "created" not in kinds[1:], (name, kinds)
            assert len(set(kinds) & {"created"}) + self._steps_taken[name] >= len(kinds), \
                (name, kinds)

    def _list(self, *unused):
        self._model.check_listing(self._mount.ids(), bool, current_only=self._exact)
        self._seen_running = {one.id for one in self._cast
                              if self._model.texts(one.id, "state") == {"running\n"}
                              and len(self._model.versions[one.id]) == 1}

    def _list_a_view(self, *unused):
        state = self._chance.choice(["running", "paused"])
        self._model.check_listing(self._mount.ids(f"by-state/{state}"),
                                  lambda version: version["state"] == f"{state}\n",
                                  current_only=self._exact)

    def _list_a_sandbox(self, sandbox, unused):
        names = _or_none(lambda: sorted(os.listdir(self._path(sandbox))))
        # The C library reads a directory that is removed while open as empty.
        assert (names or None) in [files and FILES for files in self._model.versions[sandbox.id]]

    def _read(self, sandbox, name):
        assert _or_none(lambda: self._mount.read(sandbox, name)) in \
            self._model.texts(sandbox.id, name)

    def _read_from_inside(self, sandbox, name):
        def read():
            if sandbox.id not in self._open_directories:
                self._open_directories[sandbox.id] = os.open(self._path(sandbox), os.O_DIRECTORY)
                self.callback(os.close, self._open_directories[sandbox.id])
            with open(os.open(name, os.O_RDONLY, dir_fd=self._open_directories[sandbox.id]),
                      "rb") as file:
                return file.read().decode()

        assert _or_none(read) in self._model.texts(sandbox.id, name)

    def _stat(self, sandbox, name):
        assert _or_none(lambda: (self._path(sandbox) / name).stat().st_size) in \
            {None if text is None else len(text.encode())
             for text in self._model.texts(sandbox.id, name)}

    def _open(self, sandbox, name):
        texts = self._model.texts(sandbox.id, name)
        file = _or_none(lambda: self.enter_context((self._path(sandbox) / name).open("rb", 0)))
        if file:
            self._open_files.append((file, file.read(self._chance.randrange(4)), texts))
        else:
            assert None in texts

    def _finish_reading(self, *unused):
        if self._open_files:
            file, start, texts = self._open_files.pop(self._chance.randrange(len(self._open_files)))
            assert (start + file.read()).decode() in texts

    def _path(self, sandbox):
        return self._mount / "sandboxes" / sandbox.id


def _or_none(operation):
    try:
        return operation()
    except FileNotFoundError:
        return None
