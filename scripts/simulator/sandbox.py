"""One sandbox: its life cycle, and how the list and detail routes show it."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .history import Event, History
from .logs import NO_FIELDS, LogEntry, insert_entry
from .samples import Sample, made_up, second_of
from .wire import MICROSECOND, SECOND, encode_row, format_time, nanoseconds

_LISTED_AS_PAUSED = ("paused", "pausing")
_OUT_OF_THE_LIVE_SET = ("snapshotting", "killing")
_NO_DATA: Mapping[str, object] = {}


class Owner(Protocol):
    """What a sandbox needs from the fleet that holds it."""

    lock: threading.RLock
    history: History

    def now(self) -> int: ...

    def reindexing(self, sandbox: "Sandbox") -> AbstractContextManager[None]: ...


class Sandbox:
    """Assigning to a field takes effect at once and changes nothing else; changing a dict or
    list in place goes unnoticed. The methods change all that the service would, and record
    the lifecycle event.

    The defaults stay on the class, which keeps 300,000 instances small and quick to make.
    """

    id: str
    started_ns: int
    end_ns: int
    state: str = "running"  # or paused, pausing, snapshotting, killing, gone; others go as is
    template_id: str = "rki5dems9wqfm4r03t7g"
    alias: str | None = "base"
    aliases: Sequence[str] = ()  # all of its template's; each pause makes the next one `alias`
    metadata: Any = None
    cpu_count: int = 2
    memory_mb: int = 512
    disk_size_mb: int = 10240
    client_id: str = "6532622b"
    envd_version: str = "0.6.13"
    # Some other servers send an object, in which each path has its volume's name.
    volume_mounts: Sequence[Mapping[str, str]] | Mapping[str, str] | None = ()
    snapshot: tuple[int, int] | None = None  # startedAt and endAt as of the last pause
    snapshots_begun: int = 0  # by begin_snapshot(); each cuts the transfers that are open

    on_timeout: str = "kill"
    auto_resume: bool = False
    kill_reason: str = "request"  # in the event of a sandbox that is added as gone
    pause_mode: str | None = None  # shown in the detail while paused: full or filesystem
    envd_unresponsive_at_pause: bool | None = None  # shown in the row and detail while paused
    domain: str | None = None  # shown in the detail while running, as on a dedicated cluster
    envd_access_token: str | None = None  # None derives one from the ID; "" sends none
    network: Mapping[str, Any] | None = None

    detail_error: int | None = None  # a status that the detail route gives for this sandbox alone
    # With this, a pause or a resume gets 503: the reason of the first, the code of the second.
    refusal: str | None = None
    pause_retry_after: int | None = None  # with this, a pause gets 429 for this sandbox alone
    overrides: Mapping[str, object] = {}  # by wire name; a value may be MISSING or Raw
    raw_row: bytes | None = None  # replaces the whole row in listings

    logs: Sequence[LogEntry] = ()
    samples: Sequence[Sample] = ()
    moving_metrics: bool = False  # make up a sample for every 5 s of the latest run

    _fleet: Owner
    _row: bytes | None = None

    def __init__(self, fleet: Owner, fields: Mapping[str, Any]) -> None:
        if not _FIELDS.issuperset(fields):
            raise AttributeError(f"a sandbox has no {sorted(set(fields) - _FIELDS)}")
        vars(self).update(fields, _fleet=fleet)

    def __repr__(self) -> str:
        return f"<Sandbox {self.id} {self.state}>"

    def __setattr__(self, name: str, value: object) -> None:
        self.update(**{name: value})

    def update(self, **fields: Any) -> None:
        """Changes several fields in one step, as far as any request can tell."""
        fields = with_nanoseconds(fields)
        if "id" in fields or not _FIELDS.issuperset(fields):
            raise AttributeError(f"cannot set all of {sorted(fields)} on a sandbox")
        with self._fleet.reindexing(self):
            vars(self).update(fields, _row=None)

    @property
    def started_at(self) -> float:
        """In Unix seconds. Like end_at, it can be assigned and given to update()."""
        return self.started_ns / SECOND

    @property
    def end_at(self) -> float:
        return self.end_ns / SECOND

    def pause(self, mode: str | None = None) -> None:
        """Also ends a pause that begin_pause() began."""
        with self._fleet.lock:
            now = self._fleet.now()
            if self.state != "paused":
                self.record("paused", at_ns=now)
            self.update(state="paused", end_ns=now, snapshot=(self.started_ns, now),
                        pause_mode=mode, alias=self._next_alias())

    def begin_pause(self) -> None:
        """It lists as paused, and commands wait or get 409, until pause() or refuse_pause()."""
        self.state = "pausing"

    def refuse_pause(self) -> None:
        """Goes back from pausing to the same run: startedAt and endAt stay."""
        self.state = "running"

    def begin_snapshot(self) -> None:
        """Until end_snapshot(), the proxy says that the sandbox was not found, and its detail says
        that it runs. A listing leaves it out, or shows it as paused if it ever was."""
        with self._fleet.lock:
            if self.state != "running":
                raise ValueError(f"only a running sandbox can take a snapshot, not {self!r}")
            self.update(state="snapshotting", snapshots_begun=self.snapshots_begun + 1)

    def end_snapshot(self) -> None:
        """Goes on with the same run, unless that has ended meanwhile."""
        with self._fleet.lock:
            if self.state == "snapshotting":
                self.state = "running"
                self.record("checkpointed")

    def take_snapshot(self, seconds: float) -> threading.Thread:
        """Begins one, and returns at once. Join the result to wait for its end."""
        ending = threading.Timer(float(seconds), self.end_snapshot)
        ending.daemon = True
        self.begin_snapshot()
        ending.start()
        return ending

    def resume(self, timeout: float = 3600) -> None:
        with self._fleet.lock:
            now = self._fleet.now()
            self.update(state="running", started_ns=now, end_ns=now + nanoseconds(timeout),
                        snapshot=self.snapshot or (self.started_ns, self.end_ns))
            self.record("resumed", at_ns=now)

    def set_timeout(self, timeout: float) -> None:
        self.set_end(self._fleet.now() + nanoseconds(timeout))

    def set_end(self, end_ns: int) -> None:
        with self._fleet.lock:
            self.end_ns = end_ns
            self.record("updated", set_timeout=format_time(end_ns))

    def kill(self, reason: str = "request") -> None:
        """Deleting a paused sandbox makes no event."""
        with self._fleet.lock:
            if self.state not in ("paused", "gone"):
                self.record("killed", kill_reason=reason)
            self.update(state="gone", snapshot=None, end_ns=min(self.end_ns, self._fleet.now()))

    def begin_expiry(self) -> None:
        """Its time is up. Until expire(), its detail is 404, even if it has a snapshot to return
        to, and a listing shows only that snapshot."""
        self.update(state="killing", end_ns=min(self.end_ns, self._fleet.now()))

    def expire(self) -> None:
        """Does what reaching endAt does. Only the demo lets that happen by itself."""
        with self._fleet.lock:
            if self.on_timeout == "pause":
                self.pause()
            elif self.snapshot:
                self.record("killed", kill_reason="timeout")
                self.update(state="paused", started_ns=self.snapshot[0], end_ns=self.snapshot[1])
            else:
                self.kill("timeout")

    def record(self, kind: str, at_ns: int | None = None, **data: object) -> None:
        """Adds a lifecycle event, such as "checkpointed", and changes nothing else. `data` goes
        into its eventData. With a time in the past, it is one that arrives late."""
        with self._fleet.lock:
            at_ns = self._fleet.now() if at_ns is None else at_ns
            self._fleet.history.add(self._event(kind, at_ns, data))

    def first_events(self) -> list[Event]:
        """The events that would have brought a newly added sandbox into its state."""
        events = [self._event("created", self.started_ns, _NO_DATA)]
        if self.state == "paused":
            events.append(self._event("paused", self.end_ns, _NO_DATA))
        elif self.state == "gone":
            events.append(self._event("killed", self.end_ns, {"kill_reason": self.kill_reason}))
        return events

    def log(self, message: str, level: str = "info", fields: Mapping[str, str] | None = NO_FIELDS,
            at: float | None = None, at_ns: int | None = None) -> None:
        """Adds an entry. With a time in the past, it is one that arrives late."""
        if at_ns is None:
            at_ns = self._fleet.now() if at is None else nanoseconds(at)
        with self._fleet.lock:
            insert_entry(vars(self).setdefault("logs", []),
                         LogEntry(at_ns, level, message, fields))

    def add_metric(self, at: float | None = None, **values: float) -> None:
        """Adds a sample; `values` go by wire name, such as cpuUsedPct."""
        second = self._fleet.now() // SECOND if at is None else int(at)
        sample = made_up(self, second) | values
        self.samples = sorted([*self.samples, sample], key=second_of)

    def listed(self) -> tuple[str, int, int] | None:
        """The state, startedAt and endAt that a listing shows, or None if it shows nothing."""
        if self.state in _LISTED_AS_PAUSED:
            return _as_paused(self.started_ns, self.end_ns)
        if self.state in _OUT_OF_THE_LIVE_SET:
            return _as_paused(*self.snapshot) if self.snapshot else None
        return None if self.state == "gone" else (self.state, self.started_ns, self.end_ns)

    def row(self) -> dict[str, Any]:
        """The row in a listing, before overrides."""
        listed = self.listed()
        if listed is None:
            raise LookupError(f"{self!r} is in no listing")
        return self._fields(*listed)

    def row_bytes(self, with_state: bool = True) -> bytes:
        if self.raw_row is not None:
            return self.raw_row
        if with_state and self._row:
            return self._row
        row = self.row()
        if not with_state:
            del row["state"]
        encoded = encode_row({**row, **self.overrides})
        if with_state:
            vars(self)["_row"] = encoded
        return encoded

    def detail(self) -> dict[str, Any] | None:
        """The reply of the detail route, or None for its 404."""
        if self.state in ("gone", "killing"):
            return None
        if self.state in _LISTED_AS_PAUSED:
            reply = self.row()
            reply.pop("volumeMounts", None)
            reply.update(alias=self.alias or "", envdVersion=self.envd_version or "v1.0.0")
            if self.pause_mode and self.state == "paused":
                reply["pauseMode"] = self.pause_mode
        else:
            state = "running" if self.state == "snapshotting" else self.state
            reply = self._fields(state, self.started_ns, self.end_ns)
            if self.domain:
                reply["domain"] = self.domain
        reply["lifecycle"] = {"autoResume": self.auto_resume, "onTimeout": self.on_timeout}
        if self.envd_access_token != "":
            derived = hashlib.sha256(self.id.encode()).hexdigest()
            reply["envdAccessToken"] = self.envd_access_token or derived
        if self.network is not None:
            reply["network"] = self.network
        return {**reply, **self.overrides}

    def _next_alias(self) -> str | None:
        if self.alias not in self.aliases:
            return self.alias
        return self.aliases[(self.aliases.index(self.alias) + 1) % len(self.aliases)]

    def _event(self, kind: str, at_ns: int, data: Mapping[str, object]) -> Event:
        return Event(at_ns, next(self._fleet.history.numbers), kind, self.id, self.template_id,
                     self.metadata, self.started_ns, self.cpu_count, self.memory_mb, data)

    def _fields(self, state: str, started_ns: int, end_ns: int) -> dict[str, Any]:
        row: dict[str, Any] = {
            "clientID": self.client_id,
            "cpuCount": self.cpu_count,
            "diskSizeMB": self.disk_size_mb,
            "endAt": format_time(end_ns),
            "envdVersion": self.envd_version,
            "memoryMB": self.memory_mb,
            "sandboxID": self.id,
            "startedAt": format_time(started_ns),
            "state": state,
            "templateID": self.template_id,
        }
        if self.alias or state != "paused":
            row["alias"] = self.alias or ""
        if self.metadata is not None:
            row["metadata"] = self.metadata
        elif state == "paused" or self.snapshot:
            row["metadata"] = {}
        if isinstance(self.volume_mounts, Mapping):
            row["volumeMounts"] = dict(self.volume_mounts)
        elif self.volume_mounts is not None:
            row["volumeMounts"] = list(self.volume_mounts)
        if self.envd_unresponsive_at_pause is not None and state == "paused":
            row["envdUnresponsiveAtPause"] = self.envd_unresponsive_at_pause
        return row


_FIELDS = frozenset(name for name in Sandbox.__annotations__ if not name.startswith("_"))


def _as_paused(started_ns: int, end_ns: int) -> tuple[str, int, int]:
    return "paused", started_ns - started_ns % MICROSECOND, end_ns - end_ns % MICROSECOND


def with_nanoseconds(fields: dict[str, Any]) -> dict[str, Any]:
    """Turns started_at and end_at into the fields that are stored."""
    for seconds, stored in (("started_at", "started_ns"), ("end_at", "end_ns")):
        if seconds in fields:
            fields[stored] = nanoseconds(fields.pop(seconds))
    return fields


def network_with_secrets(header: str = "Bearer injected-header-secret",
                         proxy_user: str = "proxy-user-secret",
                         proxy_tls: bool = False) -> dict[str, Any]:
    """A `network` value with both of the credentials that the detail route gives away."""
    tls = {"tls": {"enabled": True, "serverName": "proxy.example.com"}} if proxy_tls else {}
    return {
        "allowPublicTraffic": False,
        "allowOut": ["api.example.com"],
        "denyOut": ["0.0.0.0/0"],
        "egressProxy": {"address": "proxy.example.com:1080", "username": proxy_user, **tls},
        "rules": {"api.example.com": [{"transform": {"headers": {"Authorization": header}}}]},
    }
