"""Seeded, believable sandboxes in any number."""

import itertools
import random
from typing import Any

from .fleet import Fleet
from .sandbox import Sandbox
from .wire import DAY, HOUR, SECOND

USERS = ("alice", "bob", "carol", "dave")

_TEMPLATES: tuple[dict[str, Any], ...] = (
    {},
    {"alias": "code-interpreter", "template_id": "nlhz8vlwyupq845jsdg9", "memory_mb": 2048},
    {"alias": "desktop", "template_id": "k0wmnzir0zuzye6dndlw", "cpu_count": 8,
     "memory_mb": 8192, "disk_size_mb": 20480},
    {"alias": None, "template_id": "x7c2m9q4t1b8w5e3r6yu", "cpu_count": 4, "memory_mb": 4096},
)
_KILL_REASONS = ("request",) * 12 + ("timeout",) * 7 + ("orphaned",)
_COMMANDS = ("python main.py", "pip install pandas", "npm test", "git status", "ls -l /home/user")


def believable_fields(chance: random.Random) -> dict[str, Any]:
    metadata = {"job": str(chance.randrange(1000, 10000)), "user": chance.choice(USERS)}
    return {**chance.choice(_TEMPLATES), "metadata": metadata, "moving_metrics": True}


def log_activity(sandbox: Sandbox, chance: random.Random, at_ns: int) -> None:
    """Adds one platform event; about one in twelve is an error."""
    pid = str(chance.randrange(300, 9000))
    roll = chance.random()
    if roll < 0.08:
        sandbox.log("File not found", "error", {"path": "/home/user/out.csv"}, at_ns=at_ns)
    elif roll < 0.55:
        fields = {"command": chance.choice(_COMMANDS), "event_type": "process_start", "pid": pid}
        sandbox.log(f"Process with pid {pid} started", fields=fields, at_ns=at_ns)
    else:
        fields = {"event_type": "process_end", "pid": pid}
        sandbox.log(f"Process with pid {pid} ended", fields=fields, at_ns=at_ns)


def populate(fleet: Fleet, running: int, paused: int, log_entries: int = 0,
             ended: int = 0) -> list[Sandbox]:
    """Running ones began in the last hour, paused ones in the last 90 days, and ended ones in the
    last six; mostly of late."""
    now, chance = fleet.now(), fleet.random

    def one(state: str) -> dict[str, Any]:
        fields: dict[str, Any] = {"state": state}
        if state == "running":
            started = now - 10 * SECOND - chance.randrange(HOUR - 60 * SECOND)
            end = now + HOUR // 6 + chance.randrange(HOUR)
        else:
            days = 90 if state == "paused" else 6
            started = now - 60 * SECOND - int(chance.random() ** 3 * days * DAY)
            end = started + chance.randrange(min(HOUR, now - started))
        if state == "gone":
            fields["kill_reason"] = chance.choice(_KILL_REASONS)
        return {**believable_fields(chance), **fields, "started_ns": started, "end_ns": end}

    added = fleet.add_many(map(one, ["running"] * running + ["paused"] * paused + ["gone"] * ended))
    if log_entries:
        for sandbox in added:
            last = min(now, sandbox.end_ns)
            for _ in range(log_entries):
                log_activity(sandbox, chance, chance.randint(sandbox.started_ns, last))
    return added


def widen_metadata(fleet: Fleet, keys: int) -> None:
    """Gives every listed sandbox that many keys, with from two to a thousand values for a key."""
    with fleet.lock:
        for sandbox in list(fleet.walk()):
            sandbox.metadata = {f"key{key}": str(fleet.random.randrange(2 << key % 10))
                                for key in range(keys)}


def churn(fleet: Fleet, count: int) -> None:
    """Passes `count` new IDs through the fleet: each replaces the oldest running sandbox."""
    for _ in range(count):
        with fleet.lock:
            fleet.add(**believable_fields(fleet.random))
            oldest, = itertools.islice(fleet.walk(["running"], ascending=True), 1)
            oldest.kill()
