"""A small fleet that lives by itself, for trying e2bfs without an account."""

from . import week
from .fleet import Fleet
from .history import Event, earlier_build_id
from .population import USERS, believable_fields, log_activity, populate
from .sandbox import Sandbox, network_with_secrets
from .wire import DAY, HOUR, SECOND

_RUNNING = 17
_PAUSED = 8
_ENDED = 120
_JOB_CHANCE = 0.15  # that a short job starts in any one second
_IN_THE_PAST_WEEK = 600  # further sandboxes, of which only the events are left
_REBUILT = 3 * DAY  # ago, as the demo's catalog has it for each template
_FLAKY_TEMPLATE = "nlhz8vlwyupq845jsdg9"  # code-interpreter, since it was rebuilt


def start(fleet: Fleet) -> None:
    """Gives every recipe in the docs something to find."""
    now = fleet.now()
    added = populate(fleet, _RUNNING, _PAUSED - 3, log_entries=12)
    for user, sandbox in zip(USERS, added):
        sandbox.metadata = {**sandbox.metadata, "user": user}
        sandbox.log("Process with pid 412 was killed: out of memory", "error", {"pid": "412"})
    added[0].network = network_with_secrets()
    for minutes, sandbox in enumerate(added[len(USERS):len(USERS) + 3], start=2):
        sandbox.set_timeout(60 * minutes)
    for days in (9, 16, 41):
        started = now - days * DAY
        fleet.add(**believable_fields(fleet.random), state="paused", started_ns=started,
                  end_ns=started + HOUR // 3)
    for sandbox in populate(fleet, 0, 0, log_entries=8, ended=_ENDED):
        _log_end(sandbox, sandbox.kill_reason, sandbox.end_ns)
    week.live_a_week(fleet, _IN_THE_PAST_WEEK, some_running=False)
    fleet.history.rewrite(lambda event: _with_builds(event, fleet))


def _with_builds(event: Event, fleet: Fleet) -> Event:
    """Each template has had two builds this week, and one of those fails in many of its runs."""
    if event.started_ns < fleet.now() - _REBUILT:
        return event._replace(build=earlier_build_id(event.template_id))
    is_flaky = event.template_id == _FLAKY_TEMPLATE and event.data.get("kill_reason") == "request"
    if is_flaky and fleet.random.random() < 0.4:
        return event._replace(data={"kill_reason": "orphaned"})
    return event


def step(fleet: Fleet) -> None:
    """One second of life: something starts, pauses, resumes or ends every few steps."""
    with fleet.lock:
        now, chance = fleet.now(), fleet.random
        for sandbox in list(fleet.walk(["running"])):
            if sandbox.end_ns <= now:
                _time_up(sandbox, now)
            elif chance.random() < 0.25:
                log_activity(sandbox, chance, now)
        if chance.random() < 0.4:
            _change(fleet)
        if chance.random() < _JOB_CHANCE:
            _start_job(fleet)


def _is_job(sandbox: Sandbox) -> bool:
    return "task" in sandbox.metadata


def _start_job(fleet: Fleet) -> None:
    """It lives for a few seconds, so a listing can easily miss it."""
    chance = fleet.random
    fields = believable_fields(chance)
    fields["metadata"]["task"] = chance.choice(("lint", "test", "eval"))
    job = fleet.add(**fields, end_ns=fleet.now() + chance.randint(1, 6) * SECOND)
    job.log("Sandbox created")
    log_activity(job, chance, fleet.now())


def _time_up(sandbox: Sandbox, now: int) -> None:
    """A job is killed by its owner when it is done; any other sandbox expires."""
    if _is_job(sandbox):
        _log_end(sandbox, "request", now)
        sandbox.kill()
    else:
        _log_end(sandbox, "timeout", now)
        sandbox.expire()


def _log_end(sandbox: Sandbox, reason: str, at_ns: int) -> None:
    sandbox.log("Sandbox timed out" if reason == "timeout" else "Sandbox killed", at_ns=at_ns)


def _change(fleet: Fleet) -> None:
    now, chance = fleet.now(), fleet.random
    running = [one for one in fleet.walk(["running"]) if not _is_job(one)]
    # The long-paused ones stay, for the clean-up recipe.
    resumable = [one for one in fleet.walk(["paused"])
                 if one.state == "paused" and one.end_ns > now - 7 * DAY]
    crowded = fleet.count("paused") > _PAUSED
    timeout = chance.randrange(120, 1800)

    if len(running) > _RUNNING + chance.randint(-2, 2):
        # The newest are the likeliest to go, so that a sandbox being looked at tends to stay.
        sandbox = chance.choice(running[:6])
        if crowded or chance.random() < 0.4:
            _log_end(sandbox, "request", now)
            sandbox.kill()
        else:
            sandbox.log("Sandbox paused")
            sandbox.pause()
    elif resumable and (crowded or chance.random() < 0.3):
        sandbox = chance.choice(resumable)
        sandbox.resume(timeout)
        sandbox.log("Sandbox resumed")
    else:
        sandbox = fleet.add(**believable_fields(chance), end_ns=now + timeout * SECOND)
        sandbox.log("Sandbox created")
