"""What each command does to a sandbox in each state, and what the mount shows afterwards."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blocked import submit_blocked
from commanding import changes, command, ctl_of, opened, seconds_left, send
from harness import wait_until
from promised import files_in, promised_files
from simulator.missing import ANSWERS
from trouble import error_of


@pytest.fixture
def make_mount(api, e2bfs):
    """With so long a ttl, only a command can change what the mount shows."""
    api.allow_writes = True
    return lambda **options: e2bfs.mount(**{"ctl": "all", "ttl": 600, **options})


@pytest.mark.parametrize("text, before, error, after, sent", [
    ("extend 30m", "running", None, "running", ["refreshes"]),
    ("extend 30m", "paused", "EHOSTDOWN", "paused", ["refreshes"]),
    ("extend 30m", "pausing", "EBUSY", "pausing", ["refreshes"]),
    ("extend 30m", "snapshotting", "EBUSY", "snapshotting", ["refreshes"]),
    ("extend 30m", "killing", "ENOENT", "killing", ["refreshes"]),
    ("extend 30m", "gone", "ENOENT", "gone", ["refreshes"]),
    ("extend 2h", "running", None, "running", ["timeout"]),
    ("extend 2h", "paused", "EHOSTDOWN", "paused", []),
    ("extend 2h", "pausing", "EHOSTDOWN", "pausing", []),
    ("extend 2h", "snapshotting", "EBUSY", "snapshotting", ["timeout"]),
    ("extend 2h", "killing", "ENOENT", "killing", []),
    ("extend 2h", "gone", "ENOENT", "gone", []),
    ("pause", "running", None, "paused", ["pause"]),
    ("pause", "paused", None, "paused", ["pause"]),
    ("pause", "killing", "ENOENT", "killing", ["pause"]),
    ("pause", "gone", "ENOENT", "gone", ["pause"]),
    ("resume", "running", None, "running", ["resume"]),
    ("resume", "paused", None, "running", ["resume"]),
    ("resume", "killing", "ENOENT", "killing", ["resume"]),
    ("resume", "gone", "ENOENT", "gone", ["resume"]),
    ("kill {id}", "running", None, "gone", ["kill"]),
    ("kill {id}", "paused", None, "gone", ["kill"]),
    ("kill {id}", "killing", None, "gone", ["kill"]),
    ("kill {id}", "gone", "ENOENT", "gone", ["kill"]),
    ("kill {id} if-paused", "running", "EBUSY", "running", []),
    ("kill {id} if-paused", "snapshotting", "EBUSY", "snapshotting", []),
    ("kill {id} if-paused", "paused", None, "gone", ["kill"]),
    ("kill {id} if-paused", "gone", "ENOENT", "gone", []),
])
def test_the_state_at_the_service_decides_and_not_the_listed_one(
        api, make_mount, text, before, error, after, sent):
    sandbox = api.add_sandbox()
    sandbox.set_timeout(60)
    mount = make_mount()
    assert mount.read(sandbox, "state") == "running\n"
    sandbox.state = before

    assert command(mount, sandbox, text.format(id=sandbox.id)) == error
    assert (sandbox.state, changes(api)) == (after, sent)
    assert mount.ids() == ([sandbox.id] if sandbox.detail() else [])


@pytest.mark.parametrize("before, settled", [("pausing", "paused"), ("snapshotting", "running")])
@pytest.mark.parametrize("verb, after", [("pause", "paused"), ("resume", "running"),
                                         ("kill", "gone")])
def test_a_command_waits_for_a_change_of_state_to_end(api, make_mount, before, settled, verb,
                                                      after):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()
    sandbox.state = before

    with ThreadPoolExecutor() as pool:
        text = f"kill {sandbox.id}" if verb == "kill" else verb
        written = submit_blocked(mount, pool, command, mount, sandbox, text)
        wait_until(lambda: changes(api))
        sandbox.state = settled
        assert written.result() is None
    assert (sandbox.state, changes(api)) == (after, [verb])


@pytest.mark.parametrize("skew", [0, 7200, -7200])
@pytest.mark.parametrize("left, text, expected", [
    (60, "extend 1h", 3600), (3000, "extend 20s", 3000),
    (60, "extend 3601", 3601), (10_000, "extend 2h", 10_000), (7000, "extend 2h", 7200)])
def test_extend_lengthens_and_never_shortens_whatever_our_clock_says(
        api, make_mount, skew, left, text, expected):
    api.clock_skew = skew
    sandbox = api.add_sandbox()
    sandbox.set_timeout(left)

    assert command(make_mount(), sandbox, text) is None
    assert expected - 50 < seconds_left(api, sandbox) <= expected


def test_a_long_extension_does_not_trust_the_expiry_in_the_cache(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.read(sandbox, "detail.json")
    sandbox.set_timeout(20_000)

    assert command(mount, sandbox, "extend 2h") is None
    assert changes(api) == []


def test_a_long_extension_that_is_held_back_does_not_undo_a_later_one(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail(429, route="timeout", times=1, headers={"Retry-After": "3"})
    assert command(mount, sandbox, "extend 2h") == "EDQUOT"

    with ThreadPoolExecutor() as pool:
        with api.hold(route="detail", times=1) as held:
            written = pool.submit(command, mount, sandbox, "extend 2h")
            held.wait()
            sandbox.set_timeout(20_000)
        assert written.result() is None
    assert changes(api) == ["timeout"] and seconds_left(api, sandbox) > 19_000


def test_a_long_extension_is_not_sent_on_a_detail_that_came_late(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()

    with ThreadPoolExecutor() as pool, api.hold(route="detail", times=1) as held:
        written = pool.submit(command, mount, sandbox, "extend 2h")
        held.wait()
        sandbox.set_timeout(20_000)
        time.sleep(1.1)
        held.release()
    assert written.result() is None
    assert changes(api) == [] and seconds_left(api, sandbox) > 19_000


def test_a_long_extension_that_waits_through_a_suspend_reads_the_detail_again(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail(429, route="timeout", times=1, headers={"Retry-After": "3"})
    assert command(mount, sandbox, "extend 2h") == "EDQUOT"
    api.reset_requests()

    with ThreadPoolExecutor() as pool:
        written = pool.submit(command, mount, sandbox, "extend 2h")
        wait_until(lambda: len(api.requests("detail")) == 1)
        time.sleep(0.1)
        mount.signal(signal.SIGSTOP)
        sandbox.set_timeout(20_000)
        time.sleep(3.5)
        mount.signal(signal.SIGCONT)
    assert written.result() is None and seconds_left(api, sandbox) > 19_000


def test_of_two_extensions_at_once_the_shorter_cannot_undo_the_longer(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()

    with ThreadPoolExecutor() as pool, api.hold(stale=False, route="timeout") as held:
        shorter = pool.submit(command, mount, sandbox, "extend 2h")
        held.wait()
        longer = submit_blocked(mount, pool, command, mount, sandbox, "extend 3h")
        assert len(api.requests("detail")) == 1
    assert (shorter.result(), longer.result()) == (None, None)
    assert seconds_left(api, sandbox) > 10_000


@pytest.mark.parametrize("text, seconds", [("resume", 300), ("resume 1.5h", 5400)])
def test_resume_starts_a_run_and_keeps_the_lifecycle(api, make_mount, text, seconds):
    sandbox = api.add_sandbox(state="paused", on_timeout="pause", auto_resume=True)

    assert command(make_mount(), sandbox, text) is None
    assert api.requests("resume")[0].json == {"timeout": seconds}
    assert sandbox.detail()["lifecycle"] == {"autoResume": True, "onTimeout": "pause"}


@pytest.mark.parametrize("text, error, seconds", [
    ("resume", None, 59), ("resume 30", None, 59), ("resume 30m", None, 1800),
    ("resume 2h", None, 7200), ("resume 100h", "ERANGE", 24 * 3600)])
def test_resume_makes_a_running_sandbox_live_at_least_as_long_as_it_says(api, make_mount, text,
                                                                         error, seconds):
    sandbox = api.add_sandbox(started_at=api.fleet.now() / 1e9)
    sandbox.set_timeout(59)

    assert command(make_mount(ctl="resume"), sandbox, text) == error
    assert seconds - 25 < seconds_left(api, sandbox) <= seconds


def print_unbuffered(mount, sandbox, *words):
    """Python then writes each word, each space and the newline on its own."""
    with ctl_of(mount, sandbox).open("w") as ctl:
        subprocess.run([sys.executable, "-u", "-c", f"print(*{words})"], stdout=ctl, check=True)


def test_white_space_succeeds_and_changes_nothing(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()

    print_unbuffered(mount, sandbox, "pause")

    assert command(mount, sandbox, " \t\r") is None
    assert mount.read(sandbox, "ctl").startswith("ok pause") and changes(api) == ["pause"]


def test_a_duration_continues_only_a_bare_resume_on_the_same_open_file(api, make_mount):
    sandbox = api.add_sandbox(state="paused")
    mount = make_mount()

    print_unbuffered(mount, sandbox, "resume", "2h")

    assert mount.read(sandbox, "ctl").startswith("ok resume 7200s")
    assert command(mount, sandbox, "3h") == "EINVAL"
    with opened(ctl_of(mount, sandbox)) as descriptor:
        assert [send(descriptor, text) for text in ("resume 1m", "3h")] == [None, "EINVAL"]
    assert 7100 < seconds_left(api, sandbox) <= 7200


@pytest.mark.parametrize("answer", [
    pytest.param(lambda api: api.lack("refreshes"), id="in the API's words"),
    pytest.param(lambda api: api.fail(404, route="refreshes", body=b"404 page not found"),
                 id="in plain text"),
    pytest.param(lambda api: api.fail(404, route="refreshes"), id="in other JSON"),
    pytest.param(lambda api: api.fail(405, route="refreshes"), id="405")])
def test_extend_needs_no_refresh_route_and_still_never_shortens(api, make_mount, answer):
    sandbox = api.add_sandbox()
    sandbox.set_timeout(60)
    answer(api)
    mount = make_mount()

    assert [command(mount, sandbox, text) for text in ("extend 30m", "extend 1m")] == [None, None]
    assert 1700 < seconds_left(api, sandbox) <= 1800 and changes(api).count("timeout") == 1


@pytest.mark.parametrize("answer", ANSWERS)
def test_resume_goes_through_connect_where_its_own_route_is_missing(api, make_mount, answer):
    sandbox = api.add_sandbox(state="paused")
    api.lack_route("resume", answer)

    assert command(make_mount(), sandbox, "resume 20m") is None
    assert sandbox.state == "running" and 1150 < seconds_left(api, sandbox) <= 1200
    assert changes(api) == ["resume", "connect"]


def test_without_its_own_route_a_bare_resume_still_leaves_a_running_sandbox_as_it_is(api,
                                                                                     make_mount):
    sandbox = api.add_sandbox()
    sandbox.set_timeout(59)
    api.lack_route("resume", "route_not_found")
    mount = make_mount()

    assert command(mount, sandbox, "resume") is None
    assert seconds_left(api, sandbox) <= 59
    assert command(mount, sandbox, "resume 30m") is None
    assert seconds_left(api, sandbox) > 1700 and not api.requests("connect")


def test_resume_tries_both_versions_of_connect_before_it_gives_up(api, make_mount):
    first, second = api.populate(paused=2)
    api.lack_route("resume", 405)
    api.lack_route("connect", "no_operation")
    mount = make_mount()
    assert command(mount, first, "resume") is None
    assert first.state == "running"

    api.lack_route("connect_v2", 501)

    assert command(mount, second, "resume") == "EOPNOTSUPP"
    assert "may have" not in mount.read(second, "ctl")


def test_32_pauses_go_at_once_and_leave_room_for_readers(api, make_mount):
    *sandboxes, reader = api.populate(running=33)
    mount = make_mount()
    mount.ids()

    with ThreadPoolExecutor(32) as pool, api.hold(stale=False, route="pause", times=None):
        written = [pool.submit(command, mount, sandbox, "pause") for sandbox in sandboxes]
        wait_until(lambda: len(changes(api)) == 32)
        assert reader.id in mount.read(reader, "detail.json")
    assert [future.result() for future in written] == [None] * 32


def test_one_sandbox_in_doubt_stops_no_command_for_another(api, make_mount):
    doubtful, other = api.add_sandbox(), api.add_sandbox()
    mount = make_mount(ttl=0.2)
    mount.ids()
    doubtful.detail_error = 500
    doubtful.kill()
    wait_until(lambda: mount.ids() and api.requests("detail"))

    assert command(mount, other, f"kill {other.id}") is None
    assert other.state == "gone"


def shown(mount, sandbox):
    """The state and the expiry by each path, which the kernel then has cached as well."""
    directory = mount / "by-metadata/user/alice" / sandbox.id
    rows = [json.loads((directory / "detail.json").read_text()),
            json.loads((mount / "sandboxes.jsonl").read_text())]
    files = {name: (directory / name).read_text().strip() for name in os.listdir(directory)}
    linked = [state for state in ("running", "paused")
              if os.path.lexists(mount / "by-state" / state / sandbox.id)]
    listed = [state for state in ("running", "paused") if mount.ids(f"by-state/{state}")]
    in_table = (mount / "sandboxes.tsv").read_text().splitlines()[1].split("\t")[1]
    return ({row["state"] for row in [*rows, files]} | {*linked, *listed, in_table},
            {row["endAt"] for row in [*rows, files]})


@pytest.mark.parametrize("ttl", [600, 0.2])
def test_after_a_success_every_path_shows_the_result_even_if_the_list_lags(api, make_mount, ttl):
    sandbox = api.add_sandbox(metadata={"user": "alice"})
    mount = make_mount(ttl=ttl)
    shown(mount, sandbox)

    for text in ("extend 2h", "pause", "resume", "extend 30m"):
        with api.list_as_of(api.mark(), times=None):
            assert command(mount, sandbox, text) is None
            assert shown(mount, sandbox) == ({sandbox.state}, {sandbox.detail()["endAt"]}), text

    api.list_as_of(api.mark(), times=None)
    assert command(mount, sandbox, f"kill {sandbox.id}") is None
    for path in (f"sandboxes/{sandbox.id}", f"by-state/running/{sandbox.id}",
                 "by-metadata/user/alice"):
        assert error_of(os.lstat, mount / path) == "ENOENT", path
    assert mount.ids() == []
    kinds = [line.split("\t")[1] for line in (mount / "events").read_text().splitlines()]
    assert [kind for kind in kinds if kind != "gap"] == ["endAt", "paused", "resumed", "endAt",
                                                         "gone"]


def test_a_detail_that_was_asked_for_before_the_command_is_not_shown_after_it(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()

    with ThreadPoolExecutor() as pool, api.hold(route="detail") as held:
        pool.submit(mount.read, sandbox, "detail.json")
        held.wait()
        assert command(mount, sandbox, "pause") is None
    assert json.loads(mount.read(sandbox, "detail.json"))["state"] == "paused"


def test_a_pause_takes_the_sandbox_out_of_a_mount_of_running_ones(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(state="running")

    assert command(mount, sandbox, "pause") is None
    assert mount.ids() == []


def test_ctl_is_listed_private_and_empty_beside_the_usual_files(api, make_mount):
    sandbox = api.add_sandbox()
    path = ctl_of(make_mount(), sandbox)

    assert files_in(path.parent) == {**promised_files(sandbox), "ctl": ""}
    assert path.stat().st_mode == stat.S_IFREG | 0o600
    assert {request.route for request in api.requests()} == {"list"}


def test_reading_gives_the_last_outcome_of_that_sandbox(api, make_mount):
    sandbox, other = api.add_sandbox(), api.add_sandbox()
    mount = make_mount()

    with opened(ctl_of(mount, sandbox), os.O_RDWR) as descriptor:
        for text, outcome in [("pause", b"ok pause: the sandbox is paused\n"),
                              ("extend 1m", b"failed extend 60s: the sandbox is paused; write")]:
            send(descriptor, text)
            assert os.pread(descriptor, 4096, 0).startswith(outcome)
            assert ctl_of(mount, sandbox).read_bytes().startswith(outcome)
    assert mount.read(other, "ctl") == ""


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_shell_may_truncate_or_append_and_hears_of_an_error(api, make_mount, shell):
    sandbox = api.add_sandbox()
    script = (f"cd sandboxes/{sandbox.id} && echo pause > ctl && ! echo extend 1m > ctl && "
              "printf ' resume 1m\\r\\n' >> ctl && printf pause > ctl")

    assert make_mount().shell(script, shell).returncode == 0
    assert changes(api) == ["pause", "refreshes", "resume", "pause"]


@pytest.mark.parametrize("text", [b"resume 10m", b"resume 10m\n"])
def test_a_command_that_crosses_the_end_of_a_page_is_read_whole(api, make_mount, text):
    sandbox = api.add_sandbox(state="paused")

    with opened(ctl_of(make_mount(), sandbox)) as descriptor:
        offset = os.sysconf("SC_PAGESIZE") - len("resume 1")
        assert os.pwrite(descriptor, text, offset) == len(text)
    assert [request.json for request in api.requests("resume")] == [{"timeout": 600}]


def test_each_command_is_logged_with_its_caller_and_no_token(api, make_mount):
    sandbox = api.add_sandbox(state="paused", envd_access_token="token-in-the-reply")
    mount = make_mount(debug=True)

    script = f"cd sandboxes/{sandbox.id}; echo $$; echo resume > ctl; echo no > ctl"
    pid = mount.shell(script).stdout
    caller = f"ctl of {sandbox.id}, uid {os.getuid()}, pid {pid.strip()}"
    assert re.findall(rf"{caller}: (.*?):", mount.stderr) == [
        "pending resume 300s", "ok resume 300s", "refused"]
    assert "token-in-the-reply" not in mount.stderr


def test_both_histories_and_gone_show_the_result(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()

    def last_events(directory):
        paths = (mount / "history.tsv", mount / directory / sandbox.id / "history.tsv")
        return {path.read_text().splitlines()[-1].split("\t")[2] for path in paths}

    assert last_events("sandboxes") == {"created"} and mount.ids("gone") == []
    assert command(mount, sandbox, "extend 2h") is None
    assert last_events("sandboxes") == {"updated"}
    assert command(mount, sandbox, f"kill {sandbox.id}") is None
    assert last_events("gone") == {"killed"} and mount.ids("gone") == [sandbox.id]
    assert "ctl" not in os.listdir(mount / "gone" / sandbox.id)
