"""Freshness rules 1, 2, 3 and 5: when the API is asked, and how old an answer may be."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blocked import status_of, submit_blocked
from harness import wait_until
from promised import files_in, outlast_ttl, promised_files


def test_a_young_listing_is_served_without_a_request(api, e2bfs):
    api.populate(running=3)
    mount = e2bfs.mount(ttl=600)
    before = mount.ids()
    api.add_sandbox()
    api.reset_requests()

    assert [mount.ids() for _ in range(20)] == [before] * 20
    assert not api.requests()


def test_past_half_of_ttl_a_reader_starts_a_refresh_without_waiting_for_it(api, e2bfs):
    api.add_sandbox()
    mount = e2bfs.mount(ttl=6)
    before = mount.ids()
    api.add_sandbox()
    time.sleep(3.05)

    with api.hold(times=None) as hold:
        assert mount.ids() == before
        hold.wait()
        assert mount.status()["lastError"] is None
    wait_until(lambda: mount.status()["sandboxes"] == 2)
    assert mount.ids() == api.ids()


@pytest.mark.parametrize("directory", ["sandboxes", "by-state/running", "by-template/base"])
def test_past_ttl_a_reader_waits_for_the_refresh(api, e2bfs, directory):
    first = api.add_sandbox()
    mount = e2bfs.mount()
    assert mount.ids(directory) == [first.id]
    second = api.add_sandbox()
    first.kill()
    outlast_ttl(api, mount)

    api.latency = 0.3
    assert mount.ids(directory) == [second.id]


def test_age_counts_from_the_end_of_a_refresh(api, e2bfs):
    api.fail("delay", seconds=3.1, times=1)
    mount = e2bfs.mount(ttl=3)
    api.add_sandbox()

    with api.hold(times=None):
        assert mount.ids() == []
        assert mount.status()["lastError"] is None


def test_a_refresh_slower_than_ttl_still_answers_its_reader(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(ttl=0)
    outlast_ttl(api, mount)
    api.latency = 0.4
    api.reset_requests()

    assert mount.ids() == [sandbox.id]
    assert len(api.requests()) <= 2


def test_with_ttl_0_each_readdir_asks(api, e2bfs):
    mount = e2bfs.mount(ttl=0)

    for _ in range(10):
        sandbox = api.add_sandbox()
        assert mount.ids() == api.ids()
        sandbox.pause()
        assert mount.ids("by-state/paused") == api.ids("paused")


def test_with_ttl_0_a_readdir_does_not_settle_for_a_reply_asked_for_before_it(api, e2bfs):
    mount = e2bfs.mount(ttl=0)
    outlast_ttl(api, mount)

    with ThreadPoolExecutor() as pool, api.hold() as hold:
        pool.submit(mount.ids)
        hold.wait()
        sandbox = api.add_sandbox()
        later = submit_blocked(mount, pool, mount.ids)
        hold.release()
        assert later.result() == [sandbox.id]


def test_with_ttl_0_other_operations_do_not_each_ask(api, e2bfs):
    fleet = api.populate(running=30)
    mount = e2bfs.mount(ttl=0)
    api.reset_requests()

    began = time.monotonic()
    for sandbox in fleet:
        assert files_in(mount / "sandboxes" / sandbox.id) == promised_files(sandbox)
    assert len(api.requests()) <= 2 + 10 * (time.monotonic() - began)


@pytest.mark.parametrize("route", ["sandboxes", "by-template/base"])
def test_a_file_is_fresh_by_its_full_path_with_no_readdir(api, e2bfs, route):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount()
    state = mount / route / sandbox.id / "state"
    assert state.read_text() == "running\n"

    for change, expected in ((sandbox.pause, "paused\n"), (sandbox.resume, "running\n")):
        change()
        outlast_ttl(api, mount)
        assert state.read_text() == expected

    sandbox.kill()
    outlast_ttl(api, mount)
    with pytest.raises(FileNotFoundError):
        state.read_text()
    assert not os.path.lexists(state.parent)


def test_a_shell_that_sits_in_a_sandboxs_directory_reads_fresh_files(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount()

    with subprocess.Popen(["sh"], cwd=mount / "sandboxes" / sandbox.id, text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env=e2bfs.environment()) as shell:
        for change, expected in ((lambda: None, "running"), (sandbox.pause, "paused"),
                                 (sandbox.resume, "running"), (sandbox.kill, "No such file")):
            change()
            outlast_ttl(api, mount)
            shell.stdin.write("cat state 2>&1\n")
            assert expected in shell.stdout.readline()


def test_reading_all_the_time_does_not_keep_an_old_value_alive(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(ttl=0.5)
    directory = mount / "sandboxes" / sandbox.id

    for count in (3, 4, 5):
        sandbox.cpu_count = count
        wait_until(lambda: files_in(directory)["cpuCount"] == f"{count}\n", timeout=4)


def test_a_file_first_read_late_in_ttl_expires_with_its_listing(api, e2bfs):
    # A read so late that it starts a refresh proves nothing, so a slow machine gets more time.
    for ttl in (2, 6, 18):
        sandbox = api.add_sandbox()
        mount = e2bfs.mount(ttl=ttl)
        mount.ids()
        listed = time.monotonic()
        sandbox.pause()
        api.reset_requests()

        time.sleep(0.4 * ttl)
        first = mount.read(sandbox, "state")
        time.sleep(max(0, listed + ttl + 0.2 - time.monotonic()))
        if not api.requests():
            break

    assert first == "running\n" and not api.requests()
    assert mount.read(sandbox, "state") == "paused\n"


@pytest.mark.parametrize("state", ["running", "paused"])
def test_a_sandbox_created_a_moment_ago_resolves_at_once(api, e2bfs, state):
    mount = e2bfs.mount(ttl=600)
    assert mount.ids() == []
    sandbox = api.add_sandbox(state=state, metadata={"user": "alice"})
    api.reset_requests()

    assert files_in(mount / "sandboxes" / sandbox.id) == promised_files(sandbox)
    assert [(request.route, request.sandbox_id) for request in api.requests()] == \
        [("detail", sandbox.id)]


def test_unknown_ids_are_asked_for_at_a_bounded_rate(api, e2bfs):
    mount = e2bfs.mount(ttl=600)

    began = time.monotonic()
    for _ in range(32):
        assert not (mount / "sandboxes" / api.fleet.new_id()).exists()
    assert 0 < len(api.requests("detail")) <= 21 + 5 * (time.monotonic() - began)


def test_new_sandboxes_resolve_again_soon_after_a_burst_of_unknown_ids(api, e2bfs):
    mount = e2bfs.mount(ttl=600)

    def is_refused_without_a_request():
        unknown = api.fleet.new_id()
        assert not (mount / "sandboxes" / unknown).exists()
        return unknown not in [request.sandbox_id for request in api.requests("detail")]

    wait_until(is_refused_without_a_request, interval=0)
    wait_until(lambda: mount.read(api.add_sandbox(), "state") == "running\n", timeout=2,
               interval=0.1, ignoring=FileNotFoundError)


def test_other_unknown_names_cost_no_request(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(ttl=600)
    api.reset_requests()

    for name in (".git", "objects", "HEAD", "i" + "a" * 19, "i" + "a" * 21, "i" + "A" * 20,
                 "j" + "a" * 20, "i" + "a" * 19 + "?", "*"):
        for directory in (mount.path, mount / "sandboxes", mount / "sandboxes" / sandbox.id):
            assert not (directory / name).exists()
    assert not api.requests()


def test_an_idle_mount_sends_nothing_and_sleeps(api, e2bfs):
    def wake_ups():
        return int(status_of(mount.pid, "voluntary_ctxt_switches"))

    api.populate(running=150, paused=100)
    mount = e2bfs.mount()
    assert mount.shell("grep -r alice sandboxes").returncode == 0
    outlast_ttl(api, mount)
    api.reset_requests()
    before = wake_ups()

    time.sleep(2.2)  # the time to watch, in which a timer of up to two seconds would fire
    assert not api.requests()
    assert wake_ups() - before <= 1  # the kernel may forget nodes when it likes


def test_any_number_of_readers_share_one_refresh(api, e2bfs):
    fleet = api.populate(running=16)
    mount = e2bfs.mount(ttl=2)
    mount.ids()
    api.add_sandbox()
    outlast_ttl(api, mount, ttl=2)
    api.reset_requests()

    with ThreadPoolExecutor(32) as pool, api.hold() as hold:
        listings = [submit_blocked(mount, pool, mount.ids) for _ in fleet]
        states = [submit_blocked(mount, pool, mount.read, sandbox, "state") for sandbox in fleet]
        hold.wait()
        assert len(api.requests()) == 1

    assert all(listing.result() == api.ids() for listing in listings)
    assert {state.result() for state in states} == {"running\n"}
    assert len(api.requests()) <= 2  # a straggler may have started the next one
