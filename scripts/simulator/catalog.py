"""What sandboxes are made from: templates with their builds, snapshots and volumes."""

from __future__ import annotations

import random
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .fleet import Fleet
from .logs import NO_FIELDS, LogEntry, insert_entry
from .sandbox import Sandbox
from .wire import MICROSECOND, format_time

NAMESPACE = "acme"  # the team's, in front of each of its aliases
NO_BUILD = str(uuid.UUID(int=0))

Row = dict[str, Any]


@dataclass(eq=False)
class Build:
    """Its fields can be assigned at any time."""

    fleet: Fleet = field(repr=False)
    id: str
    created_ns: int
    status: str = "ready"  # or waiting, building, error
    tag: str = "default"
    finished_ns: int | None = None
    cpu_count: int = 2
    memory_mb: int = 512
    disk_size_mb: int = 10240
    envd_version: str = "0.6.13"
    reason: Mapping[str, str] | None = None  # a message, and perhaps a step
    logs: list[LogEntry] = field(default_factory=list, repr=False)
    overrides: Mapping[str, object] = field(default_factory=dict)  # by wire name

    def log(self, message: str, level: str = "info", step: str | None = None,
            at_ns: int | None = None) -> None:
        with self.fleet.lock:
            insert_entry(self.logs, LogEntry(self.fleet.now() if at_ns is None else at_ns, level,
                                             message, {"step": step} if step else NO_FIELDS))

    def finish(self, at_ns: int | None = None) -> None:
        self._end("ready", at_ns)

    def fail(self, message: str, step: str | None = None, at_ns: int | None = None) -> None:
        with self.fleet.lock:
            self.log(message, "error", step, at_ns)
            self.reason = {"message": message, **({"step": step} if step else {})}
            self._end("error", at_ns)

    def row(self) -> Row:
        row = {"buildID": self.id, "status": self.status, "cpuCount": self.cpu_count,
               "memoryMB": self.memory_mb, "createdAt": _stored_time(self.created_ns),
               "updatedAt": _stored_time(self.finished_ns or self.created_ns)}
        if self.finished_ns:
            row["finishedAt"] = _stored_time(self.finished_ns)
        if self.status == "ready":
            row |= {"diskSizeMB": self.disk_size_mb, "envdVersion": self.envd_version}
        return {**row, **self.overrides}

    def _end(self, status: str, at_ns: int | None) -> None:
        with self.fleet.lock:
            self.status, self.finished_ns = status, self.fleet.now() if at_ns is None else at_ns


@dataclass(eq=False)
class Template:
    """Its fields can be assigned at any time. The service stores a snapshot as a template too."""

    catalog: "Catalog" = field(repr=False)
    id: str
    created_ns: int
    aliases: Sequence[str] = ()
    own: bool = True  # another team's is in no list, and gives 403 even if it is public
    is_snapshot: bool = False
    public: bool = False
    spawn_count: int = 0
    last_spawned_ns: int | None = None
    builds: list[Build] = field(default_factory=list, repr=False)  # oldest first
    overrides: Mapping[str, object] = field(default_factory=dict)  # by wire name

    @property
    def names(self) -> list[str]:
        return [f"{NAMESPACE}/{alias}" if self.own else alias for alias in self.aliases]

    def add_build(self, **fields: Any) -> Build:
        """Takes the fields of Build; by default it is made now, and is ready."""
        fleet = self.catalog.fleet
        with fleet.lock:
            fields = {"id": self.catalog.new_uuid(), "created_ns": fleet.now(), **fields}
            build = Build(fleet=fleet, **fields)
            if build.status == "ready":
                build.finish(build.finished_ns or build.created_ns)
            self.builds.append(build)
            return build

    def add_sandbox(self, **fields: Any) -> Sandbox:
        """Takes the fields of Sandbox. Its row shows any one of the aliases."""
        alias = self.catalog.random.choice(self.aliases) if self.aliases else None
        return self.catalog.fleet.add(**{"template_id": self.id, "alias": alias,
                                         "aliases": self.aliases, **fields})

    def tags(self) -> dict[str, Build]:
        """The newest build of each tag, ready or not."""
        return {build.tag: build for build in self.builds}

    def summary(self) -> Row:
        """The fields that the list and the detail have in common."""
        spawned = self.last_spawned_ns
        return {"templateID": self.id, "names": self.names, "aliases": list(self.aliases),
                "public": self.public, "spawnCount": self.spawn_count,
                "createdAt": _stored_time(self.created_ns),
                "updatedAt": _stored_time(max([self.created_ns,
                                               *(build.created_ns for build in self.builds)])),
                "lastSpawnedAt": None if spawned is None else _stored_time(spawned)}

    def row(self) -> Row:
        """The status is that of the newest build, and the sizes are the newest ready one's."""
        builds = [build for build in self.builds if build.tag == "default"]
        ready: Row = next((one.row() for one in reversed(builds) if one.status == "ready"), {})
        never_built = {"buildID": NO_BUILD, "cpuCount": 0, "memoryMB": 0, "diskSizeMB": 0,
                       "envdVersion": ""}
        return {**self.summary(), "buildCount": len(self.builds), "createdBy": None,
                **{name: ready.get(name, absent) for name, absent in never_built.items()},
                "buildStatus": builds[-1].status if builds else "waiting", **self.overrides}

    def snapshot_row(self) -> Row:
        return {"snapshotID": f"{(self.names or [self.id])[0]}:{self.builds[-1].tag}",
                "names": self.names, **self.overrides}


class Catalog:
    """Guarded by the fleet's lock. It starts with E2B's own `base`, which is not the team's."""

    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet = fleet
        self.templates: dict[str, Template] = {}  # by ID, with snapshots and other teams' ones
        self.volumes: list[Row] = []
        self.random = random.Random(f"{seed} catalog")
        self.add_template("base", id=Sandbox.template_id, own=False, public=True)

    def add_template(self, *aliases: str, built: bool = True, **fields: Any) -> Template:
        """Takes the fields of Template. Unless `built` is false, it has one ready build."""
        with self.fleet.lock:
            new_id = "".join(self.random.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=20))
            fields = {"id": new_id, "created_ns": self.fleet.now(), **fields}
            template = Template(catalog=self, aliases=aliases, **fields)
            if built:
                template.add_build(created_ns=template.created_ns)
            self.templates[template.id] = template
            return template

    def add_snapshot(self, *aliases: str, **fields: Any) -> Template:
        return self.add_template(*aliases, is_snapshot=True, **fields)

    def add_volume(self, name: str) -> Row:
        with self.fleet.lock:
            self.volumes.append({"name": name, "volumeID": self.new_uuid()})
            return self.volumes[-1]

    def delete(self, template: Template) -> None:
        with self.fleet.lock:
            del self.templates[template.id]

    def listed(self, snapshots: bool = False) -> list[Template]:
        """The team's own templates, or its snapshots, oldest first."""
        return [one for one in self.find(lambda one: one.own) if one.is_snapshot == snapshots]

    def resolve(self, name: str) -> Template | None:
        """Takes an ID or `[namespace/]alias`. The team's own alias hides a public one."""
        if name in self.templates:
            return self.templates[name]
        found = self.find(lambda one: name in (*one.aliases, *one.names))
        found.sort(key=lambda one: not one.own)
        return found[0] if found else None

    def find(self, wanted: Callable[[Template], bool]) -> list[Template]:
        with self.fleet.lock:
            return sorted(filter(wanted, self.templates.values()), key=place)

    def new_uuid(self) -> str:
        return str(uuid.UUID(bytes=self.random.randbytes(16), version=4))


def place(item: Template | Build) -> tuple[int, str]:
    """Sorts by creation, as the service's database does."""
    return item.created_ns // MICROSECOND, item.id


def _stored_time(ns: int) -> str:
    return format_time(ns - ns % MICROSECOND)
