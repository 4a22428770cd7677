"""By the simulator's log, a command is sent once and is not cancelled, whatever goes wrong."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blocked import wait_until_blocked
from commanding import COMMANDS, add_target, changes, command, ctl_of, opened, send, writer
from harness import is_mounted, wait_until
from preload import build_library


@pytest.fixture
def make_mount(api, e2bfs):
    """The listing is read first, so that there is an old connection to be tempted by."""
    def make(**options):
        mount = e2bfs.mount(**{"ctl": "all", "ttl": 600, **options})
        mount.ids()
        return mount

    api.allow_writes = True
    return make


def test_a_reply_slower_than_the_timeout_is_awaited_and_delays_no_reader(api, make_mount):
    targets = [add_target(api, route) for route in COMMANDS]
    reader = api.add_sandbox()
    mount = make_mount(timeout=1)

    with ThreadPoolExecutor(len(targets)) as pool, \
            api.hold(times=None, when=lambda request: request.method != "GET"):
        written = [pool.submit(command, mount, *target) for target in targets]
        wait_until(lambda: len(changes(api)) == len(targets))
        assert mount.read(targets[0][0], "ctl").startswith("pending extend")
        assert reader.id in mount.read(reader, "detail.json")
        # This lasts as long as the timeout, by the daemon's own clock.
        with api.fail("silence", route="logs"), pytest.raises(TimeoutError):
            mount.read(reader, "logs")
    assert [future.result() for future in written] == [None] * len(targets)
    assert sorted(changes(api)) == sorted(COMMANDS)


def test_a_command_that_is_never_answered_times_out_and_is_not_repeated(
        api, e2bfs, make_mount, tmp_path, tmp_path_factory):
    sandbox = api.add_sandbox()
    mount = make_mount(env={
        "LD_PRELOAD": build_library("fast_clock", tmp_path_factory),
        "FAST_CLOCK": tmp_path / "fast",
        "ASAN_OPTIONS": e2bfs.environment()["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
    api.fail("silence", route="pause")

    with ThreadPoolExecutor() as pool:
        written = pool.submit(command, mount, sandbox, "pause")
        wait_until(lambda: changes(api))
        (tmp_path / "fast").touch()
    assert written.result() == "ETIMEDOUT"
    outcome = mount.read(sandbox, "ctl")
    assert "may have taken effect" in outcome and "timeout=80" in outcome
    assert changes(api) == ["pause"]


@pytest.mark.parametrize("kind", ["reset", "redirect", 408, 500, 502, 503, 504])
def test_a_broken_connection_or_a_failing_server_gets_no_second_request(api, make_mount, kind):
    targets = [add_target(api, route) for route in COMMANDS]
    mount = make_mount()
    api.fail(kind, when=lambda request: request.method != "GET", headers={"Should-Retry": "true"})

    for sandbox, text in targets:
        assert command(mount, sandbox, text) == "EIO"
        assert "may have taken effect" in mount.read(sandbox, "ctl")
    assert mount.unmount() == 0
    assert changes(api) == list(COMMANDS)


@pytest.mark.parametrize("route", ["pause", "timeout"])
def test_a_command_that_finds_no_connection_until_timeout_is_known_to_have_had_no_effect(
        api, make_mount, route):
    sandbox, text = add_target(api, route)
    mount = make_mount(timeout=2)
    api.stop_listening(keep_connections=True)

    assert command(mount, sandbox, text) == "ECONNREFUSED"
    outcome = mount.read(sandbox, "ctl")
    assert outcome.startswith("failed ") and ": cannot connect to the API" in outcome
    assert "may have" not in outcome and changes(api) == []


def test_a_command_whose_connection_was_refused_is_sent_later_and_once(api, make_mount):
    targets = [add_target(api, route) for route in COMMANDS]
    mount = make_mount()
    api.stop_listening()

    with ThreadPoolExecutor(len(targets)) as pool:
        written = [pool.submit(command, mount, *target) for target in targets]
        for sandbox, _ in targets:
            wait_until(lambda: mount.read(sandbox, "ctl").startswith("pending"))
        time.sleep(0.5)
        api.listen()
    assert [future.result() for future in written] == [None] * len(targets)
    assert sorted(changes(api)) == sorted(COMMANDS)


def test_a_refused_command_that_then_arrives_and_is_cut_off_is_not_sent_again(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail("reset", route="pause")
    outage = api.refuse_connections(0.5)

    assert command(mount, sandbox, "pause") == "EIO"
    outage.join()
    assert "may have taken effect" in mount.read(sandbox, "ctl")
    assert mount.unmount() == 0 and changes(api) == ["pause"]


def test_a_refused_command_is_not_sent_after_its_writer_has_left(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.stop_listening()

    with writer(mount, sandbox, "pause"):
        wait_until(lambda: mount.read(sandbox, "ctl").startswith("pending"))
    wait_until(lambda: mount.read(sandbox, "ctl").startswith(("withdrawn", "failed")))
    api.listen()

    assert mount.unmount() == 0 and changes(api) == []


def test_a_command_does_not_go_out_on_a_connection_that_may_be_dead(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    dead = {request.connection for request in api.requests()}
    api.fail("reset", when=lambda request: request.connection in dead)

    assert command(mount, sandbox, "pause") is None
    assert changes(api) == ["pause"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_frees_the_writer_and_the_command_goes_on(api, make_mount, number):
    sandbox = api.add_sandbox()
    mount = make_mount()

    with api.hold(stale=False, route="pause") as held, writer(mount, sandbox, "pause") as process:
        held.wait()
        process.send_signal(number)
        assert process.wait(10) == -number
    wait_until(lambda: mount.read(sandbox, "ctl").startswith("ok pause"))
    wait_until(lambda: mount.read(sandbox, "state") == "paused\n")
    assert changes(api) == ["pause"]


def test_a_writer_that_repeats_an_interrupted_write_gets_the_first_result(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    script = ("import os, signal, sys\n"
              "signal.signal(signal.SIGHUP, lambda *_: print(flush=True))\n"
              "os.write(os.open(sys.argv[1], os.O_WRONLY), b'pause')")

    with subprocess.Popen([sys.executable, "-c", script, ctl_of(mount, sandbox)],
                          stdout=subprocess.PIPE) as process, api.hold(route="pause") as held:
        held.wait()
        process.send_signal(signal.SIGHUP)
        assert process.stdout.readline()
        wait_until_blocked(mount, process.pid)
    assert process.returncode == 0 and changes(api) == ["pause"]


def test_a_command_that_has_not_left_yet_ends_with_its_writer(api, make_mount):
    checked, queued = api.add_sandbox(), api.add_sandbox()
    mount = make_mount()
    api.fail(429, route="pause", times=1, headers={"Retry-After": "60"})
    assert command(mount, queued, "pause") == "EDQUOT"

    with api.hold(route="detail"):
        for sandbox, text in [(checked, "extend 2h"), (queued, "pause")]:
            with writer(mount, sandbox, text):
                wait_until(lambda: mount.read(sandbox, "ctl").startswith("pending"))
            assert mount.read(sandbox, "ctl").startswith("withdrawn")
    assert mount.unmount() == 0
    assert changes(api) == ["pause"]


@pytest.mark.parametrize("ending", ["unmount", "SIGTERM"])
def test_the_end_of_the_mount_lets_the_request_finish(api, make_mount, ending):
    sandbox = api.add_sandbox()
    mount = make_mount()

    with api.hold(stale=False, route="pause") as held:
        with writer(mount, sandbox, "pause") as process:
            held.wait()
            if ending == "SIGTERM":
                mount.signal(signal.SIGTERM)
                assert process.wait(10) == 1
        if ending == "unmount":
            subprocess.run(["fusermount3", "-u", mount], check=True)
        wait_until(lambda: not is_mounted(mount.path))
        mount.signal(signal.SIGTERM)
    assert mount.wait() == 0
    assert "ok pause" in mount.stderr and changes(api) == ["pause"]


def test_a_buffered_writer_that_repeats_a_failed_write_at_close_sends_nothing(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail(500, route="pause", times=1)

    file = ctl_of(mount, sandbox).open("w")
    file.write("pause\n")
    for attempt in (file.flush, file.close):
        with pytest.raises(OSError, match="Input/output error"):
            attempt()
    assert changes(api) == ["pause"]
    assert command(mount, sandbox, "pause") is None


def test_one_open_file_takes_other_bytes_after_an_error_and_the_same_after_a_success(
        api, make_mount):
    sandbox = api.add_sandbox(state="paused")

    with opened(ctl_of(make_mount(), sandbox)) as descriptor:
        errors = [send(descriptor, text) for text in ("extend 1m", "resume", *["extend 1m"] * 2)]
    assert errors == ["EHOSTDOWN", None, None, None]
    assert changes(api) == ["refreshes", "resume", "refreshes", "refreshes"]
