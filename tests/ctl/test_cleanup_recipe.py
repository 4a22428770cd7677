"""Runs the recipe of docs/ctl.md that deletes long-paused sandboxes, as the page prints it."""

import random
import re
import subprocess
import time
from collections import Counter

import pytest

from commanding import changes
from harness import ROOT
from simulator.wire import DAY, HOUR

RECIPE = re.search(r"^## Deleting long-paused sandboxes$.*?^```sh\n(.*?)^```$",
                   (ROOT / "docs/ctl.md").read_text(), re.M | re.S)[1]


@pytest.fixture
def make_mount(api, e2bfs):
    api.allow_writes = True
    return lambda ttl=None: e2bfs.mount(ctl="kill", ttl=ttl)


def add_paused(api, age=30 * DAY):
    now = time.time_ns()
    return api.add_sandbox(state="paused", started_ns=now - 40 * DAY, end_ns=now - age)


def clean_up(mount, shell="sh"):
    return subprocess.run([shell, "-c", RECIPE], cwd=mount, text=True, capture_output=True)


def use(sandbox, afterwards):
    sandbox.resume(3600)
    if afterwards:
        getattr(sandbox, afterwards)()


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_only_sandboxes_that_are_still_long_paused_are_deleted(api, make_mount, shell):
    now = time.time_ns()
    old = [add_paused(api, 7 * DAY + HOUR), add_paused(api)]
    add_paused(api, 7 * DAY - HOUR)
    api.add_sandbox(started_ns=now - 9 * DAY)
    api.add_sandbox(state="snapshotting", snapshot=(now - 40 * DAY, now - 30 * DAY))
    used = {afterwards: add_paused(api) for afterwards in (None, "pause", "expire")}
    mount = make_mount(ttl=600)
    assert len(mount.ids("by-state/paused")) == 7
    for afterwards, sandbox in used.items():
        use(sandbox, afterwards)

    result = clean_up(mount, shell)

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert {request.sandbox_id for request in api.requests("kill")} == {each.id for each in old}


def test_nothing_is_deleted_when_nothing_is_paused(api, make_mount):
    api.add_sandbox()

    assert clean_up(make_mount()).returncode == 0 and changes(api) == []


def test_a_sandbox_whose_history_cannot_be_read_is_left_with_a_message(api, make_mount):
    add_paused(api)
    api.lack("events")

    result = clean_up(make_mount())

    assert result.returncode != 0 and "history.tsv: Operation not supported" in result.stderr
    assert changes(api) == []


def test_a_deletion_that_hits_the_rate_limit_is_tried_again_and_any_other_is_reported(api,
                                                                                      make_mount):
    limited, failing = add_paused(api), add_paused(api)
    api.fail(429, route="kill", sandbox_id=limited.id, times=1, headers={"Retry-After": "1"})
    api.fail(500, route="kill", sandbox_id=failing.id)

    result = clean_up(make_mount())

    assert limited.state == "gone" and len(api.requests("kill", sandbox_id=failing.id)) == 1
    assert result.returncode != 0 and result.stderr.startswith(f"{failing.id}: failed kill")


@pytest.mark.timeout(400)
def test_of_a_thousand_those_that_others_resume_meanwhile_are_spared_and_the_rest_go(api,
                                                                                     make_mount):
    """Each deletion is the cue to resume a sandbox further on. Some are far from their turn, and
    some have just been checked by the recipe, but not yet by ctl."""
    sandboxes = sorted((add_paused(api) for _ in range(1000)), key=lambda sandbox: sandbox.id)
    by_id = {sandbox.id: sandbox for sandbox in sandboxes}
    chooser = random.Random(1)
    chosen = chooser.sample(sandboxes[100:], 150)
    early = {sandboxes[sandboxes.index(each) - 100].id: each for each in chosen[:75]}
    late = {sandbox.id for sandbox in chosen[75:]}
    resumed = set()

    def use_once(sandbox, *endings):
        if sandbox.id not in resumed:
            resumed.add(sandbox.id)
            use(sandbox, chooser.choice(endings))

    api.after(lambda request: use_once(early[request.sandbox_id], None, "pause", "expire"),
              route="kill", when=lambda request: request.sandbox_id in early, times=None)
    api.after(lambda request: use_once(by_id[request.sandbox_id], None, "pause"),
              route="detail", when=lambda request: request.sandbox_id in late, times=None)
    api.limit_as_in_production()

    result = clean_up(make_mount())

    assert len(resumed) > 120
    assert set(api.ids()) == resumed, result.stderr
    statuses = Counter(request.status for request in api.requests("kill"))
    assert statuses.pop(429, 0) < 10 and statuses == {204: 1000 - len(resumed)}
