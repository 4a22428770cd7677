"""Runs the text of docs/recipes.md in each shell, and checks what every block does."""

import re
import subprocess
import tarfile
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from following import Background
from harness import BINARY, ROOT, is_mounted, wait_until
from promised import FILES
from simulator import demo, demo_catalog, week
from simulator.guest import add_demo_files
from simulator.wire import DAY, HOUR, SECOND, format_time

RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```(?:fi)?sh\n(.*?)^```$", section, re.M | re.S)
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


@checks("Search logs from fish")
def test_fish_finds_the_logs_through_their_directories_or_with_list_live(api, make_mount, blocks):
    by_directory, by_pattern = blocks
    fleet = [api.add_sandbox(metadata={"user": user}) for user in ("alice", "bob", "alice")]
    for sandbox in fleet:
        sandbox.log("trouble", "error")
    plain, listing = make_mount(ttl=None), make_mount(ttl=None, list_live=True)

    def found(mount, block):
        return sorted(line.split("/")[3] for line in mount.shell(block, "fish").stdout.splitlines())

    assert found(plain, by_directory) == found(listing, by_pattern) == sorted(
        sandbox.id for sandbox in fleet[::2])
    assert found(plain, by_pattern) == []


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


@checks("Follow all that happens")
def test_short_lived_sandboxes_are_followed_too(api, mount, terminal, blocks):
    block, = blocks
    tail = terminal.start(block, mount)
    tail.wait_for("sandboxID")

    with api.fleet.lock:
        brief = [api.add_sandbox() for _ in range(10)]
        for sandbox in brief:
            sandbox.kill()

    lines = tail.wait_for(f"{brief[-1].id}\tkilled").splitlines()[1:]
    assert [line.split("\t")[1:3] for line in lines] == [
        [sandbox.id, event] for event in ("created", "killed") for sandbox in brief]


@checks("Why did it vanish?")
def test_reason_and_last_entries_are_found_whenever_it_ended(api, make_mount, terminal, blocks):
    block, = blocks
    before, during = api.add_sandbox(), api.add_sandbox()
    for number in range(8):
        before.log(f"entry-{number}")
        during.log(f"entry-{number}")
    before.expire()
    mount = make_mount()
    assert mount.ids() == [during.id]
    during.kill()
    wait_until(lambda: mount.ids() == [])

    for sandbox, reason in (before, "timeout"), (during, "request"):
        why, *log = terminal.run(f"id={sandbox.id}\n{block}", mount)
        assert re.fullmatch(rf"killed at \S+Z \({reason}\)", why)
        assert [line.split()[2] for line in log] == [f"entry-{number}" for number in range(3, 8)]


@checks("Why did it vanish?")
def test_what_a_snapshot_hides_is_told_in_words(api, make_mount, terminal, blocks):
    block, = blocks
    running, paused, deleted, expired, both = sandboxes = [api.add_sandbox() for _ in range(5)]
    mount = make_mount(ttl=600)
    assert len(mount.ids()) == 5
    for sandbox in sandboxes[1:]:
        sandbox.pause()
    for sandbox in expired, both:
        sandbox.resume()
        sandbox.expire()
    deleted.kill()
    both.kill()

    def story(sandbox):
        line, = terminal.run(f"id={sandbox.id}\n{block}", mount)
        return re.sub(r" at \S+Z", "", line)

    assert story(running) == "still running"
    assert story(paused) == "paused"
    assert story(deleted) == "paused, and its snapshot was deleted later"
    assert story(expired) == "killed (timeout), and is paused in an earlier snapshot"
    assert story(both) == "killed (timeout), and its snapshot was deleted later"


@checks("Why did it vanish?")
def test_an_expiry_that_the_mount_has_yet_to_notice_is_told(api, make_mount, terminal, blocks):
    block, = blocks
    sandbox = api.add_sandbox(end_at=time.time())
    mount = make_mount(ttl=600)
    assert mount.ids() == [sandbox.id]
    sandbox.expire()

    line, = terminal.run(f"id={sandbox.id}\n{block}", mount)
    assert re.fullmatch(r"killed at \S+Z \(timeout\)", line)


@checks("Killed in the last hour, by reason")
def test_kills_of_the_last_hour_are_counted(api, make_mount, terminal, blocks):
    block, = blocks
    now = time.time()
    for reason, age in ("timeout", 10), ("request", 60), ("timeout", 3400), ("admin", 3700):
        api.add_sandbox(state="gone", kill_reason=reason, started_at=now - 4000, end_at=now - age)
    api.add_sandbox().pause()

    assert terminal.run(block, make_mount(ttl=None)) == ["2 timeout", "1 request"]


@checks("vCPU-hours and GiB-hours by user")
def test_hours_are_summed_by_user_with_their_period(api, make_mount, terminal, blocks):
    block, = blocks
    assert terminal.run(block, make_mount(ttl=None))[1:] == []
    start = time.time_ns() // SECOND * SECOND - DAY
    for user, state, hours, cpus, memory in [
            ("alice", "gone", 2, 2, 512), ("alice", "paused", 1, 4, 2048),
            ("bob", "gone", 3, 1, 256), (None, "gone", 1, 8, 1024),
            ("carol", "running", 30, 1, 512)]:
        api.add_sandbox(metadata=user and {"user": user}, state=state, cpu_count=cpus,
                        memory_mb=memory, started_ns=start, end_ns=start + hours * HOUR)

    period, *ended, still_running = terminal.run(block, make_mount(ttl=None))

    assert period.startswith(f"from {format_time(start)} to ")
    assert ended == ["-\t8\t1", "alice\t8\t3", "bob\t3\t0.75"]
    assert re.fullmatch(r"carol\t24(\.0\d+)?\t12(\.0\d+)?", still_running)


@checks("vCPU-hours and GiB-hours by user")
def test_run_that_ends_between_the_two_files_counts_once(api, make_mount, blocks):
    block, = blocks
    sandbox = api.add_sandbox(started_ns=time.time_ns() - HOUR)
    mount = make_mount(ttl=600)
    mount.ids()
    sandbox.kill()

    assert re.fullmatch(r"from .*\n-\t2(\.0\d+)?\t0\.5\d*\n", mount.shell(block).stdout)


@checks("vCPU-hours and GiB-hours by user")
def test_no_total_is_printed_without_the_history(api, mount, blocks):
    block, = blocks
    api.add_sandbox()
    api.fail("html", route="events")

    result = mount.shell(block)

    assert result.returncode and result.stdout == ""


@checks("vCPU-hours and GiB-hours by user")
def test_busy_week_gives_the_totals_of_the_simulator_with_the_open_runs(api, make_mount, blocks):
    block, = blocks
    runs = week.live_a_week(api.fleet, 13_000)
    assert len(api.fleet.history.shown(None, api.fleet.now(), 0)) > 30_000
    mount = make_mount(ttl=None)

    least = week.hours_by_user(runs, api.fleet.now())
    result = mount.shell(block, timeout=120)
    # A startedAt in sandboxes.tsv is cut to the second.
    most = week.hours_by_user(runs, api.fleet.now() + SECOND)

    assert (result.returncode, result.stderr) == (0, "")
    totals = [line.split("\t") for line in result.stdout.splitlines()[1:]]
    assert [user for user, *_ in totals] == sorted(least)
    for user, *hours in totals:
        for low, printed, high in zip(least[user], hours, most[user], strict=True):
            assert round(low, 3) <= float(printed) <= round(high, 3)


@checks("Archive a sandbox")
def test_archive_has_the_fields_and_the_live_files(api, e2bfs, terminal, blocks):
    block, = blocks
    running, ended = api.add_sandbox(), api.add_sandbox()
    for sandbox in running, ended:
        sandbox.log("kept")
        sandbox.add_metric()
    ended.kill()
    mount = e2bfs.mount(ttl=600)

    for sandbox, fields in (running, FILES), (ended, ["sandboxID", "state"]):
        terminal.run(f"id={sandbox.id}\n{block}", mount)
        with tarfile.open(e2bfs.home / f"{sandbox.id}.tar.gz") as archive:
            files = {member.name.partition("/")[2]: archive.extractfile(member).read()
                     for member in archive if member.isfile()}
        assert files.keys() == {*fields, "logs", "metrics.tsv", "history.tsv"}
        assert b" INFO kept" in files["logs"] and b"\tcreated\t" in files["history.tsv"]
        assert files["metrics.tsv"].count(b"\n") == 2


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
    fallen_back = paused(30 * DAY)
    fallen_back.resume()
    fallen_back.expire()
    mount = make_mount(ttl=600)
    assert len(mount.ids("by-state/paused")) == 6
    used_again.resume()
    used_again.pause()

    *printed, command = terminal.run(listing + killing, mount)

    assert sorted(printed) == old
    assert command.split() == ["e2b", "sandbox", "kill", *printed]


@checks("Paused for over a week")
def test_sandbox_whose_history_cannot_be_read_is_not_killed(api, make_mount, blocks):
    api.add_sandbox(state="paused", started_at=1, end_at=2)
    api.lack("events")

    result = make_mount().shell(blocks[0])

    assert result.stdout == "" and "Operation not supported" in result.stderr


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


@checks("Look inside a sandbox")
def test_files_inside_are_listed_followed_searched_and_compared(inside, terminal, blocks):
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
def test_a_failed_build_is_found_and_explained(demo_templates, mount, terminal, blocks):
    failed, reason, log = blocks
    web = demo_templates["web"]
    newest = re.search(r"`(build=.*?)`", (ROOT / "docs/recipes.md").read_text())[1] + "\n"

    assert terminal.run(failed, mount) == [f"templates/{web.id}/buildStatus"]
    assert terminal.run(newest + reason, mount) == [f"step 4: {web.builds[-1].reason['message']}"]
    tail = terminal.start(newest + log, mount)
    tail.wait_for("No matching distribution")
    web.builds[-1].log("one more line")
    tail.wait_for("one more line")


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
