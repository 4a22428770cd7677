"""The recipes that ask what has happened: on the history, runs.tsv and gone/."""

import re
import tarfile
import time

from harness import wait_until
from promised import FILES
from recipes import checks
from simulator import demo, demo_catalog, week
from simulator.history import build_id
from simulator.wire import DAY, HOUR, SECOND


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
def test_hours_are_summed_by_user(api, make_mount, terminal, blocks):
    block, = blocks
    assert terminal.run(block, make_mount(ttl=None)) == []
    start = time.time_ns() // SECOND * SECOND - DAY
    for user, state, hours, cpus, memory in [
            ("alice", "gone", 2, 2, 512), ("alice", "paused", 1, 4, 2048),
            ('bob "b"', "gone", 3, 1, 256), (None, "gone", 1, 8, 1024),
            ("carol", "running", 30, 1, 512)]:
        api.add_sandbox(metadata=user and {"user": user}, state=state, cpu_count=cpus,
                        memory_mb=memory, started_ns=start, end_ns=start + hours * HOUR)

    *ended, still_running = terminal.run(block, make_mount(ttl=None))

    assert ended == ["-\t8.000\t1.000", "alice\t8.000\t3.000", 'bob \\"b\\"\t3.000\t0.750']
    assert re.fullmatch(r"carol\t24\.0\d+\t12\.0\d+", still_running)


@checks("vCPU-hours and GiB-hours by user")
def test_run_that_ends_after_the_listing_counts_once(api, make_mount, blocks):
    block, = blocks
    sandbox = api.add_sandbox(started_ns=time.time_ns() - HOUR)
    mount = make_mount(ttl=600)
    mount.ids()
    sandbox.kill()

    assert re.fullmatch(r"-\t2\.0\d+\t0\.5\d+\n", mount.shell(block).stdout)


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
    most = week.hours_by_user(runs, api.fleet.now())

    assert (result.returncode, result.stderr) == (0, "")
    totals = [line.split("\t") for line in result.stdout.splitlines()]
    assert [user for user, *_ in totals] == sorted(least)
    for user, *hours in totals:
        assert len(hours) == 2
        for low, printed, high in zip(least[user], hours, most[user]):
            assert round(low, 3) <= float(printed) <= round(high, 3)


@checks("Which build do the failed runs come from?")
def test_failed_runs_are_counted_by_build(api, make_mount, terminal, blocks):
    block, = blocks
    api.add_sandbox().pause()
    for reason, count in ("request", 4), ("timeout", 4), ("orphaned", 2), ("resume_failed", 1):
        for _ in range(count):
            api.add_sandbox().kill(reason)
    api.fleet.history.rewrite(lambda event: event._replace(build="old"))
    for _ in range(3):
        api.add_sandbox().kill("orphaned")
    new = build_id(api.sandboxes()[0].template_id)

    assert [line.split() for line in terminal.run(block, make_mount(ttl=None))] == [
        ["3", "base", new, "orphaned"], ["2", "base", "old", "orphaned"],
        ["1", "base", "old", "resume_failed"]]


@checks("Which build do the failed runs come from?")
def test_the_demo_has_one_build_to_blame_which_is_among_its_templates(api, mount, blocks):
    block, = blocks
    demo.start(api.fleet)
    demo_catalog.start(api.catalog)

    (count, template, build, _), *others = map(str.split, mount.shell(block).stdout.splitlines())

    assert int(count) > sum(int(other[0]) for other in others)
    assert (mount / "templates" / template / "buildID").read_text() == build + "\n"


@checks("Runs in SQLite")
def test_sqlite_gets_every_run_even_with_quotes_in_its_cells(api, make_mount, terminal, blocks):
    block, = blocks
    start = time.time_ns() - DAY
    for user, hours, cpus in ("alice", 2, 2), ("bob", 3, 1), ("alice", 1, 4):
        api.add_sandbox(metadata={"user": user}, state="gone", kill_reason='"odd', cpu_count=cpus,
                        started_ns=start, end_ns=start + hours * HOUR)

    header, _, *rows = map(str.split, terminal.run(block, make_mount(ttl=None)))

    assert [header, *rows] == [["user", "runs", "cpuHours"], ["alice", "2", "8.0"],
                               ["bob", "1", "3.0"]]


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
