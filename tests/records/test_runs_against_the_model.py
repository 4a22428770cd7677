"""Seeded lives of sandboxes, whose runs are counted without any event and compared with runs.tsv.

The simulator's clock moves only between steps, and in whole milliseconds, so all sums are exact.
"""

import json
import random
from collections import Counter
from dataclasses import dataclass
from typing import Optional

import pytest

from harness import wait_until
from simulator.history import build_id
from simulator.wire import SECOND, format_time
from tables import RUNS_COLUMNS, read_table

USERS = ("alice", "bob", "carol")
TEMPLATES = {"webid": "web", "agentid": "agent", "namelessid": None}
# A creation keeps all its members, so the truth can always be put together.
LACKS = [(), (), ("execution",), ("eventData",), ("sandbox_metadata",), ("execution_time",),
         ("started_at",), ("sandboxTemplateId", "sandboxBuildId"), ("sandboxExecutionId", "id")]


@dataclass
class Run:
    sandbox: object
    start: int
    end: Optional[int] = None
    outcome: str = "running"
    reason: str = "-"


class Team:
    """Changes the simulator's fleet, and keeps its own account of the runs."""

    def __init__(self, api, seed):
        self.runs = []
        self._api, self._chance = api, random.Random(seed)
        self._late, self._last = [], None
        self._store = api.fleet.history.add
        api.fleet.history.add = self._spoil

    def step(self):
        chance = self._chance
        running = [run for run in self.runs if run.end is None]
        paused = self._api.sandboxes("paused")
        action = chance.choice(["create"] * 3 + ["end"] * 4 + ["resume"] * 3 + ["extend", "delete"])
        if action == "create":
            self._create()
        elif action == "end" and running:
            self._end(chance.choice(running))
        elif action == "extend" and running:
            chance.choice(running).sandbox.set_timeout(7200)
        elif action == "resume" and paused:
            sandbox = chance.choice(paused)
            sandbox.resume()
            self.runs.append(Run(sandbox, sandbox.started_ns))
        elif action == "delete" and paused:
            chance.choice(paused).kill()

    def deliver_late_events(self):
        with self._api.fleet.lock:
            while self._late:
                self._store(self._late.pop())

    def _spoil(self, event):
        if event.kind != "created":
            event = event._replace(lacks=self._chance.choice(LACKS))
        self._last = event
        if self._chance.random() < 0.25:
            self._late.append(event)
        else:
            self._store(event)

    def _create(self):
        chance = self._chance
        template_id = chance.choice(sorted(TEMPLATES))
        sandbox = self._api.add_sandbox(
            template_id=template_id, alias=TEMPLATES[template_id],
            metadata={"user": chance.choice(USERS)}, cpu_count=chance.choice([1, 2, 8]),
            on_timeout=chance.choice(["kill", "pause"]))
        self.runs.append(Run(sandbox, sandbox.started_ns))

    def _end(self, run):
        sandbox, way = run.sandbox, self._chance.choice(["pause", "kill", "expire"])
        getattr(sandbox, way)()
        run.end, run.outcome = self._last.at_ns, "killed"
        if way == "pause" or (way == "expire" and sandbox.on_timeout == "pause"):
            run.outcome = "paused"
        elif "eventData" not in self._last.lacks:
            run.reason = "request" if way == "kill" else "timeout"


class Clock:
    """Stands in for the simulator's, and moves on by up to a tenth of a second with each step."""

    def __init__(self, api, seed):
        self.now, self._chance = api.fleet.now() // SECOND * SECOND, random.Random(seed)
        api.fleet.now = lambda: self.now

    def tick(self):
        self.now += self._chance.randrange(1, 100) * SECOND // 1000


def shown_time(time_ns):
    return "-" if time_ns is None else format_time(time_ns // SECOND * SECOND)


def expected_line(run, aliases):
    sandbox = run.sandbox
    return {"sandboxID": sandbox.id, "templateID": sandbox.template_id,
            "template": aliases.get(sandbox.template_id) or sandbox.template_id,
            "buildID": build_id(sandbox.template_id), "start": shown_time(run.start),
            "end": shown_time(run.end), "outcome": run.outcome, "reason": run.reason,
            "metadata": json.dumps(sandbox.metadata, separators=(",", ":"))}


def assert_same_runs(lines, team, api):
    aliases = {sandbox.template_id: sandbox.alias for sandbox in api.sandboxes()}
    runs = sorted(team.runs, key=lambda run: (run.start // SECOND, run.sandbox.id, run.start))
    expected = [expected_line(run, aliases) for run in runs]
    assert [{name: line[name] for name in expected[0]} for line in lines] == expected

    shown_millis, true_millis = Counter(), Counter()
    for line, run in zip(lines, runs):
        assert line["cpuCount"] in (str(run.sandbox.cpu_count), "-")
        if run.end is None:
            # The mount knows the server's clock to within a second, and its own runs on.
            error = float(line["runSeconds"]) - (api.fleet.now() - run.start) / SECOND
            assert -1 <= error <= 5
        else:
            shown_millis[json.loads(line["metadata"])["user"]] += round(
                float(line["runSeconds"]) * 1000)
            true_millis[run.sandbox.metadata["user"]] += (run.end - run.start) * 1000 // SECOND
    assert shown_millis == true_millis
    return True


def assert_no_run_twice(lines, team):
    """While events are outstanding, a run may be missing."""
    shown = Counter(line["sandboxID"] for line in lines)
    assert not shown - Counter(run.sandbox.id for run in team.runs)


@pytest.mark.parametrize("seed", range(4))
def test_lines_and_seconds_by_user_equal_the_account_of_the_simulator(api, make_mount, seed):
    clock, team = Clock(api, seed), Team(api, seed)
    mount = make_mount(ttl=0.1)

    def lines():
        return read_table(mount / "runs.tsv", RUNS_COLUMNS)

    for _ in range(3):
        for step in range(30):
            clock.tick()
            team.step()
            if step % 5 == 4:
                assert_no_run_twice(lines(), team)
        team.deliver_late_events()
        wait_until(lambda: assert_same_runs(lines(), team, api), ignoring=AssertionError,
                   interval=0.05, timeout=20)

    assert_same_runs(read_table(make_mount() / "runs.tsv", RUNS_COLUMNS), team, api)
    assert {run.outcome for run in team.runs} == {"running", "paused", "killed"}
