"""The recipes for the files inside a sandbox, for ctl and for templates."""

import re
import time

import pytest

from recipes import PAGE, checks
from simulator import demo, demo_catalog
from simulator.guest import add_demo_files
from simulator.wire import SECOND, format_time


@checks("Look inside a sandbox")
def test_files_inside_are_listed_followed_searched_and_compared(each_tail, inside, terminal,
                                                                blocks):
    listing, following, searching, comparing, processes = blocks
    inside.proxy.populate = add_demo_files
    fleet = [inside.api.add_sandbox(metadata={"user": "alice"}) for _ in range(8)]
    paused = inside.api.add_sandbox(metadata={"user": "alice"}, state="paused", auto_resume=True)
    files, other = map(inside.proxy.files, fleet[:2])
    files.append("/tmp/agent.log", "Traceback\n")
    other.write("/app/extra.py")
    inside.enter()
    ids = f"id={fleet[0].id} a={fleet[0].id} b={fleet[1].id}\n"

    def run(block, status=0):
        return terminal.run(ids + block, inside.mount, status)

    assert [line.split(maxsplit=8)[8] for line in run(listing)[1:]] == [
        "app -> ../../app", "notes.md", "out"]

    tail = terminal.start(ids + following, inside.mount)
    tail.wait_for("Traceback")
    files.append("/tmp/agent.log", "one more line\n")
    tail.wait_for("one more line")

    found = run(f"exec 2>&1\n{searching}true")
    found.remove(f"grep: by-metadata/user/alice/{paused.id}/fs/tmp/agent.log: Host is down")
    assert [line.split("/")[3] for line in found] == sorted(
        one.id for one in fleet if b"Traceback" in inside.proxy.files(one).read("/tmp/agent.log"))

    differences = run(comparing, status=1)
    assert f"Only in sandboxes/{fleet[1].id}/fs/app: extra.py" in differences
    assert not any("main.py" in line for line in differences)

    assert {"init", "envd", "python3"} < {line.rpartition(":")[2] for line in run(processes)}


@checks("Extend, pause or kill")
def test_commands_change_the_sandboxes_named_and_no_others(api, make_mount, terminal, blocks):
    extend, pause, kill = blocks
    api.allow_writes = True
    alices = [api.add_sandbox(metadata={"user": "alice"}, state=state)
              for state in ("running", "paused", "running")]
    bobs = api.add_sandbox(metadata={"user": "bob"})
    bobs.set_timeout(60)
    mount = make_mount(ctl="extend:pause:kill", ttl=None)

    assert terminal.run(f"id={bobs.id}\n{extend}", mount) == []
    assert 1700 < bobs.end_at - time.time() <= 1800
    terminal.run(pause, mount)
    assert api.ids("running") == mount.ids("by-state/running") == [bobs.id]
    terminal.run(f"id={bobs.id}\n{kill}", mount)
    assert api.ids() == mount.ids() == sorted(sandbox.id for sandbox in alices)


@pytest.fixture
def demo_templates(api):
    """By alias."""
    demo.start(api.fleet)
    demo_catalog.start(api.catalog)
    return {"".join(template.aliases): template for template in api.catalog.listed()}


@checks("Templates, volumes and the peak")
def test_the_unused_template_a_volumes_users_and_the_peak_are_found(api, demo_templates, make_mount,
                                                                    terminal, blocks):
    table, users, peak = blocks
    rush = int(time.time() - 3 * 86400) // 900 * 900
    for _ in range(200):
        api.add_sandbox(state="gone", started_at=rush + 1, end_at=rush + 60)
    mount = make_mount()

    rows = [line.split() for line in terminal.run(table, mount)]
    assert [len(row) for row in rows] == [9] * (1 + len(demo_templates))
    assert [row[1] for row in rows if row[3:5] == ["0", "-"]] == ["acme/scraper-test"]
    assert terminal.run(users, mount) == sorted(
        sandbox.id for sandbox in api.sandboxes()
        if "data" in [volume["name"] for volume in sandbox.volume_mounts])
    when, count, _ = terminal.run(peak, mount)[0].split()
    assert when == format_time(rush * SECOND) and int(count) >= 200


@checks("Why did a build fail?")
def test_a_failed_build_is_found_and_explained(each_tail, demo_templates, mount, terminal, blocks):
    failed, reason, log = blocks
    web, tagged = demo_templates["web"], demo_templates["scraper-test"]
    tagged.add_build(tag="v2", status="building").fail("no such image")
    newest = re.search(r"`(build=.*?)`", PAGE)[1] + "\n"

    assert terminal.run(failed, mount) == sorted(
        f"templates/{template.id}/builds/{template.builds[-1].id}/status"
        for template in (web, tagged))
    assert terminal.run(newest + reason, mount) == [f"step 4: {web.builds[-1].reason['message']}"]
    tail = terminal.start(newest + log, mount)
    tail.wait_for("No matching distribution")
    web.builds[-1].log("one more line")
    tail.wait_for("one more line")
