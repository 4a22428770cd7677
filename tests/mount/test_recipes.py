"""Runs the text of docs/recipes.md in each shell, and checks what every block does."""

import re
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from following import Background
from harness import BINARY, ROOT, is_mounted, wait_until
from simulator.wire import DAY, HOUR

RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```sh\n(.*?)^```$", section, re.M | re.S)
    for section in re.split(r"^## ", (ROOT / "docs/recipes.md").read_text(), flags=re.M)[1:]}
CHECKED = set()


def checks(heading):
    """Gives a test the blocks under that heading as its `blocks` argument."""
    CHECKED.add(heading)
    return pytest.mark.parametrize("blocks", [RECIPES.get(heading)], ids=["page"])


class Terminal:
    """A user's shell, with e2bfs on its PATH and an e2b that only says how it was called."""

    def __init__(self, shell, e2bfs, stack):
        programs = e2bfs.home / "bin"
        programs.mkdir()
        (programs / "e2bfs").symlink_to(BINARY)
        (programs / "e2b").write_text('#!/bin/sh\necho e2b "$@"\n')
        (programs / "e2b").chmod(0o755)
        self._shell = shell
        self._stack = stack
        self._env = e2bfs.environment()
        self._env["PATH"] = f"{programs}:{self._env['PATH']}"

    def run(self, block, cwd, status=0):
        """Returns the lines of the output."""
        result = subprocess.run([self._shell, "-c", block], cwd=cwd, env=self._env, text=True,
                                stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        assert (result.returncode, result.stderr) == (status, "")
        return result.stdout.splitlines()

    def start(self, block, cwd, **variables):
        return self._stack.enter_context(
            Background(self._shell, "-c", block, cwd=cwd, env={**self._env, **variables}))


@pytest.fixture(params=["bash", "dash", "zsh"])
def terminal(request, e2bfs):
    with ExitStack() as stack:
        yield Terminal(request.param, e2bfs, stack)


def test_every_recipe_has_a_test():
    assert RECIPES.keys() == CHECKED


@checks("One user's errors")
def test_errors_of_one_user_are_found(api, make_mount, terminal, blocks):
    block, = blocks
    fleet = api.populate(running=30, paused=10, log_entries=15)
    expected = [f"by-metadata/user/alice/{sandbox.id}/logs" for sandbox in fleet
                for entry in sandbox.logs if sandbox.metadata["user"] == "alice"
                and entry.level == "error" and entry.at_ns > time.time_ns() - 7 * DAY]

    lines = terminal.run(block, make_mount(ttl=None))

    assert expected and [line.partition(":")[0] for line in lines] == sorted(expected)
    assert all(" ERROR File not found " in line for line in lines)


@checks("Follow a log")
def test_several_tails_follow_a_log(api, make_mount, terminal, blocks):
    block, = blocks
    sandbox = api.add_sandbox()
    sandbox.log("before")
    mount = make_mount()
    tails = [terminal.start(block, mount, id=sandbox.id) for _ in range(3)]
    for tail in tails:
        tail.wait_for("before")

    sandbox.log("after")

    for tail in tails:
        assert re.fullmatch(r"\S+ INFO before .*\n\S+ INFO after .*\n", tail.wait_for("after"))


@checks("Follow the fleet")
def test_several_tails_follow_the_fleet(api, mount, terminal, blocks):
    block, = blocks
    mount.ids()
    sandbox = api.add_sandbox(metadata={"user": "alice"})
    tails = [terminal.start(block, mount) for _ in range(3)]
    for tail in tails:
        tail.wait_for("created")

    sandbox.pause()

    for tail in tails:
        lines = [line for line in tail.wait_for("paused").splitlines() if "\tgap\t" not in line]
        assert [line.split("\t")[1:] for line in lines] == [
            [kind, sandbox.id, "base", '{"user":"alice"}'] for kind in ("created", "paused")]


@checks("The busiest sandboxes")
def test_ten_busiest_come_in_order(api, make_mount, terminal, blocks):
    block, = blocks
    *running, paused = api.populate(running=14, paused=1)
    for number, sandbox in enumerate(running):
        sandbox.add_metric(cpuUsedPct=95.5 - 7 * number)
    paused.add_metric(cpuUsedPct=100)
    api.add_sandbox()

    assert terminal.run(block, make_mount(ttl=None)) == [
        f"{95.5 - 7 * number}\t{sandbox.id}" for number, sandbox in enumerate(running[:10])]


@checks("An overview")
def test_overview_has_its_columns_aligned(api, make_mount, terminal, blocks):
    block, = blocks
    api.populate(running=8, paused=4)
    api.add_sandbox(metadata={"note": "with spaces"}, overrides={"cpuCount": None})

    header, *lines = terminal.run(block, make_mount(ttl=None))

    assert [line.split()[0] for line in lines] == api.ids()
    assert {line.index("{") for line in lines} == {header.index("metadata")}


@checks("CPU and memory by template")
def test_totals_count_the_running_sandboxes_of_each_template(api, make_mount, terminal, blocks):
    block, = blocks
    api.populate(running=40, paused=10)
    groups = defaultdict(list)
    for sandbox in api.sandboxes("running"):
        groups[sandbox.alias or sandbox.template_id].append(sandbox)

    assert terminal.run(block, make_mount(ttl=None)) == [
        f"{template} {len(group)} {sum(one.cpu_count for one in group)} "
        f"{sum(one.memory_mb for one in group)}" for template, group in sorted(groups.items())]


@checks("Expiring within five minutes")
def test_only_running_sandboxes_near_their_end_are_found(api, make_mount, terminal, blocks):
    block, = blocks
    soon = [api.add_sandbox(end_at=time.time() + seconds) for seconds in (30, 290)]
    api.add_sandbox(end_at=time.time() + 360)
    api.add_sandbox(state="paused")

    assert terminal.run(block, make_mount(ttl=None)) == sorted(
        f"by-state/running/{sandbox.id}/endAt" for sandbox in soon)


@checks("Search a view")
def test_view_is_searched_only_when_its_links_are_followed(api, make_mount, terminal, blocks):
    with_pattern, without_pattern, following_links = blocks
    wanted = api.add_sandbox(metadata={"user": "alice"})
    api.add_sandbox(metadata={"user": "alice"}, state="paused")
    api.add_sandbox(metadata={"user": "bob"})
    mount = make_mount(ttl=None)
    expected = [f'by-state/running/{wanted.id}/metadata.json:  "user": "alice"']

    assert terminal.run(with_pattern, mount) == expected
    assert terminal.run(without_pattern, mount, status=1) == []
    assert terminal.run(following_links, mount) == expected


@checks("Paused for over a week")
def test_only_sandboxes_that_are_still_long_paused_are_killed(api, make_mount, terminal, blocks):
    listing, killing = blocks
    now = time.time_ns()

    def paused(age):
        return api.add_sandbox(state="paused", started_ns=now - 40 * DAY, end_ns=now - age)

    old = sorted([paused(7 * DAY + HOUR).id, paused(30 * DAY).id])
    paused(7 * DAY - HOUR)
    api.add_sandbox(started_ns=now - 9 * DAY)
    api.add_sandbox(state="snapshotting", snapshot=(now - 40 * DAY, now - 30 * DAY))
    used_again = paused(30 * DAY)
    mount = make_mount(ttl=600)
    assert len(mount.ids("by-state/paused")) == 5
    used_again.resume()
    used_again.pause()

    *printed, command = terminal.run(listing + killing, mount)

    assert sorted(printed) == old
    assert command.split() == ["e2b", "sandbox", "kill", *printed]


@checks("Paused for over a week")
def test_nothing_is_killed_when_nothing_is_paused(mount, terminal, blocks):
    assert terminal.run("".join(blocks), mount) == []


@checks("Wait until a sandbox stops running")
def test_wait_ends_with_the_way_the_sandbox_stopped(api, make_mount, terminal, blocks):
    block, = blocks
    mount = make_mount(ttl=1)
    mount.ids()
    paused, killed = api.add_sandbox(), api.add_sandbox()
    waits = [terminal.start(block, mount, id=sandbox.id) for sandbox in (paused, killed)]
    wait_until(lambda: len(api.requests("list")) >= 2)
    assert [wait.process.poll() for wait in waits] == [None, None]

    paused.pause()
    killed.kill()

    assert [(wait.process.wait(15), wait.output) for wait in waits] == [(0, "paused\n"),
                                                                        (0, "gone\n")]


@checks("Wait until a sandbox stops running")
def test_wait_fails_when_the_mount_is_broken(api, make_mount, terminal, blocks):
    block, = blocks
    sandbox = api.add_sandbox()
    cut_off, crashed = make_mount(max_stale=0.5, timeout=1), make_mount()
    waits = [terminal.start(block, mount, id=sandbox.id) for mount in (cut_off, crashed)]
    assert cut_off.ids() == crashed.ids() == [sandbox.id]

    api.stop_listening()
    crashed.kill()

    assert [(wait.process.wait(15), wait.output) for wait in waits] == [(1, ""), (1, "")]
    assert "Connection refused" in waits[0].errors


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


@checks("Two teams side by side")
def test_two_teams_are_told_apart(make_api, e2bfs, terminal, blocks):
    mounting, mount_table, df, unmounting = blocks
    teams = {"prod": make_api(), "staging": make_api()}
    for number, (name, team) in enumerate(teams.items()):
        team.key = "e2b_" + str(number) * 40
        team.populate(running=3)
        project = e2bfs.home / "src" / name
        project.mkdir(parents=True)
        (project / ".env").write_text(f"E2B_API_KEY={team.key}\nE2B_API_URL={team.url}\n")
    paths = {name: e2bfs.home / f"e2b-{name}" for name in teams}

    terminal.run(mounting, e2bfs.home)

    mounted = [line.split()[:5] for line in terminal.run(mount_table, e2bfs.home)]
    for name, path in paths.items():
        assert sorted(entry.name for entry in (path / "sandboxes").iterdir()) == teams[name].ids()
        assert [name, "on", str(path), "type", "fuse.e2bfs"] in mounted
    _, *rows = map(str.split, terminal.run(df, e2bfs.home))
    assert {row[0]: row[-1] for row in rows} == {name: str(path) for name, path in paths.items()}
    terminal.run(unmounting, e2bfs.home)
    assert not any(map(is_mounted, paths.values()))
