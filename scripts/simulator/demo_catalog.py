"""The demo's templates, snapshots and volumes, with one template that is always being built."""

from collections import Counter

from .catalog import Build, Catalog
from .history import build_id, earlier_build_id
from .wire import DAY, HOUR, SECOND

_STEPS = ("FROM python:3.12-slim", "ENV PIP_NO_CACHE_DIR=1", "COPY requirements.txt /app/",
          "RUN pip install -r /app/requirements.txt", "COPY . /app")
_INSTALL_STEP = 4
_PACKAGES = ("anyio", "fastapi", "httpx", "numpy", "pandas", "pillow", "pydantic", "uvicorn")
_LINES_OF_A_RUNNING_BUILD = 600  # at one a second


def start(catalog: Catalog) -> None:
    """Call it when the fleet is there, as each template that its sandboxes use is the team's."""
    fleet, chance = catalog.fleet, catalog.random
    now = fleet.now()
    sandboxes = list(fleet.walk())
    spawns = Counter(event.template_id for event in fleet.history.shown(None, now, 0))
    # The walk is newest first, so this keeps each template's newest sandbox.
    for sandbox in {one.template_id: one for one in reversed(sandboxes)}.values():
        if sandbox.template_id in catalog.templates:
            continue
        template = catalog.add_template(
            *filter(None, [sandbox.alias]), id=sandbox.template_id, built=False,
            created_ns=now - chance.randrange(100 * DAY, 200 * DAY),
            spawn_count=37 * spawns[sandbox.template_id], last_spawned_ns=sandbox.started_ns)
        # The last two are the builds that the sandboxes' events name.
        for tag, days, build in (("v1", 95, catalog.new_uuid()),
                                 ("default", 95, earlier_build_id(template.id)),
                                 ("default", 3, build_id(template.id))):
            _succeed(template.add_build(
                id=build, tag=tag, created_ns=now - days * DAY - chance.randrange(HOUR),
                cpu_count=sandbox.cpu_count, memory_mb=sandbox.memory_mb,
                disk_size_mb=sandbox.disk_size_mb))

    catalog.add_template("scraper-test", created_ns=now - 140 * DAY)  # never used

    web = catalog.add_template("web", created_ns=now - 30 * DAY, spawn_count=412,
                               last_spawned_ns=now - 8 * DAY)
    failed = web.add_build(status="building", created_ns=now - 2 * HOUR)
    at_ns = _log_steps(failed, _INSTALL_STEP)
    failed.log("ERROR: No matching distribution found for fastapi==0.999", "error",
               str(_INSTALL_STEP), at_ns + SECOND)
    failed.fail("failed to run command 'pip install -r /app/requirements.txt': exit status 1",
                str(_INSTALL_STEP), at_ns + 2 * SECOND)

    agent = catalog.add_template("agent", created_ns=now - 12 * DAY, spawn_count=58,
                                 last_spawned_ns=now - 9 * DAY)
    _log_steps(agent.add_build(status="building", created_ns=now - 30 * SECOND), _INSTALL_STEP)

    catalog.add_snapshot("before-upgrade", created_ns=now - 5 * DAY)
    catalog.add_snapshot(created_ns=now - DAY)
    for name in ("data", "model-cache", "scratch"):
        catalog.add_volume(name)
    for sandbox in sandboxes[::6]:
        sandbox.volume_mounts = [{"name": "data", "path": "/mnt/data"}]
    for sandbox in sandboxes[::9]:
        sandbox.volume_mounts = [*sandbox.row()["volumeMounts"],
                                 {"name": "model-cache", "path": "/root/.cache"}]


def step(catalog: Catalog) -> None:
    """One second of life: a running build prints a line, or ends and is followed by the next."""
    with catalog.fleet.lock:
        for template in catalog.listed():
            build = template.builds[-1]
            if build.status != "building":
                continue
            if len(build.logs) < _LINES_OF_A_RUNNING_BUILD:
                build.log(f"Collecting {catalog.random.choice(_PACKAGES)}", step=str(_INSTALL_STEP))
                continue
            build.log("Build finished", step="finalize")
            build.finish()
            _log_steps(template.add_build(status="building"), _INSTALL_STEP, pause=0)


def _log_steps(build: Build, steps: int, pause: int = 5 * SECOND) -> int:
    """Logs the first `steps` steps, and returns the time of the last."""
    for number, text in enumerate(_STEPS[:steps], start=1):
        build.log(f"[builder {number}/{len(_STEPS)}] {text}", step=str(number),
                  at_ns=build.created_ns + number * pause)
    return build.created_ns + steps * pause


def _succeed(build: Build) -> None:
    at_ns = _log_steps(build, len(_STEPS)) + 40 * SECOND
    build.log("Build finished", step="finalize", at_ns=at_ns)
    build.finish(at_ns)
