"""The recipes that look at the fleet as it is now."""

import time
from collections import defaultdict

from harness import is_mounted, wait_until
from recipes import checks


@checks("The busiest sandboxes")
def test_ten_busiest_come_in_order(api, make_mount, terminal, blocks):
    block, = blocks
    running = [api.add_sandbox(metadata={"user": "alice"}) for _ in range(14)]
    paused = api.add_sandbox(state="paused")
    for number, sandbox in enumerate(running):
        sandbox.add_metric(cpuUsedPct=95.5 - 7 * number)
    paused.add_metric(cpuUsedPct=100)
    api.add_sandbox()

    assert terminal.run(block, make_mount(ttl=None)) == [
        "sandboxID\ttemplate\tcpuUsedPct\tmetadata",
        *(f'{sandbox.id}\tbase\t{95.5 - 7 * number}\t{{"user":"alice"}}'
          for number, sandbox in enumerate(running[:10]))]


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
