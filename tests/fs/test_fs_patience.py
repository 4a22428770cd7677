"""A failure that passes is outlasted, and one that lasts is an error within timeout."""

import errno
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from following import Background, tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

MIB = 1 << 20
# Five tries, which a 500 gets, are over sooner than this.
LONGER_THAN_A_FEW_TRIES = 4


def write_tree(files, count):
    tree = {f"d{number % 3}/f{number}": pattern(number, 100 + number) for number in range(count)}
    for name, data in tree.items():
        files.write(f"/w/{name}", data)
    return tree


def tree_at(top):
    return {str(path.relative_to(top)): path.read_bytes()
            for path in top.rglob("*") if path.is_file()}


def rest_of(file):
    return b"".join(iter(lambda: file.read(MIB), b""))


@pytest.mark.parametrize("auto_resume", [False, True])
def test_a_copy_goes_on_through_a_snapshot(inside, tmp_path, auto_resume):
    inside.sandbox.auto_resume = auto_resume
    tree = write_tree(inside.files, 30)
    inside.files.huge("/w/large", 3 * MIB)
    fs = inside.enter(timeout=30, allow_wake=auto_resume)

    with inside.proxy.hold(route="read", skip=5, times=None) as hold, \
            Background("cp", "-r", fs / "w", tmp_path / "copy") as copy:
        hold.wait()
        inside.sandbox.begin_snapshot()
        hold.release()
        time.sleep(LONGER_THAN_A_FEW_TRIES)
        inside.sandbox.end_snapshot()

        assert (copy.process.wait(30), copy.errors) == (0, "")
    assert tree_at(tmp_path / "copy") == {**tree, "large": pattern(0, 3 * MIB)}


def test_a_tail_goes_on_through_a_snapshot(inside):
    inside.files.write("/log", "before\n")

    with tail(inside.enter(timeout=30) / "log") as follower:
        follower.wait_for("before")
        inside.sandbox.begin_snapshot()
        inside.files.append("/log", "during\n")
        time.sleep(LONGER_THAN_A_FEW_TRIES)
        inside.sandbox.end_snapshot()

        assert follower.wait_for("during") == "before\nduring\n"


@pytest.mark.parametrize("auto_resume", [False, True])
def test_a_snapshot_that_lasts_is_an_error_that_names_it(inside, auto_resume):
    inside.sandbox.auto_resume = auto_resume
    fs = inside.enter(timeout=2, allow_wake=auto_resume)
    os.listdir(fs)
    inside.sandbox.begin_snapshot()

    assert errno_of(os.listdir, fs / "tmp") == errno.EIO
    assert "snapshot" in inside.mount.status()["lastError"]


def test_once_a_sandbox_is_known_to_be_down_each_reader_tries_once(inside):
    fs = inside.enter(timeout=1, ttl=LONG_TTL)
    for number in range(5):
        inside.files.write(f"/{number}", "a")
    os.listdir(fs)

    with inside.proxy.fail(503):
        for number in range(3):
            assert errno_of((fs / str(number)).read_text) == errno.EIO
        inside.proxy.reset_requests()

        assert errno_of((fs / "4").read_text) == errno.EIO
        assert inside.asked("read").count("/4") <= 2, "the reader's try, and one guess at most"


@pytest.mark.parametrize("kind", [503, 504, 429, "port_not_open", "reset"])
def test_a_failure_is_tried_again_until_timeout_however_often(inside, kind):
    inside.files.write("/a", "a")
    path = inside.enter(timeout=30) / "a"
    failures = 2 if kind == 429 else 7  # a 429 also closes the lane, for longer each time

    with inside.proxy.fail(kind, route="read", times=failures) as fault:
        assert path.read_text() == "a"
    assert fault.hits == failures


def test_a_listing_whose_subdirectories_keep_vanishing_gets_many_tries(inside):
    inside.files.write("/w/a")
    w = inside.enter() / "w"

    with inside.proxy.fail("vanished", route="list", times=20) as fault:
        assert os.listdir(w) == ["a"]
    assert fault.hits == 20


def test_a_sandbox_that_cannot_be_woken_stays_readable_while_the_api_fails(inside):
    inside.files.write("/a", "a")
    fs = inside.enter(timeout=30)
    os.listdir(fs)

    with inside.api.fail(503):
        time.sleep(0.5)  # the detail is older than ttl now
        inside.proxy.fail("port_not_open", route="read", times=1)

        assert (fs / "a").read_text() == "a"


def test_an_old_detail_serves_only_up_to_max_stale(inside):
    fs = inside.enter(timeout=1, max_stale=0.5)
    os.listdir(fs)

    with inside.api.fail(503, route="detail"):
        time.sleep(1)
        inside.proxy.reset_requests()

        assert errno_of(os.listdir, fs / "tmp") == errno.EIO
        assert not inside.asked()


def test_a_sandbox_that_could_be_woken_is_not_read_on_an_old_detail(inside):
    inside.sandbox.auto_resume = True
    fs = inside.enter(timeout=1, allow_wake=True)
    os.listdir(fs)

    with inside.api.fail(503, route="detail"):
        time.sleep(0.5)
        inside.proxy.reset_requests()

        assert errno_of(os.listdir, fs / "tmp") == errno.EIO
        assert not inside.asked()


@pytest.mark.parametrize("kind", [503, "vanished", "connection_limit"])
def test_each_retry_to_a_sandbox_that_could_be_woken_needs_a_later_detail(inside, kind):
    inside.sandbox.auto_resume = True
    fs = inside.enter(allow_wake=True, ttl=LONG_TTL, timeout=30)
    (fs / "tmp").stat()

    with inside.api.hold(route="detail") as detail, ThreadPoolExecutor() as pool:
        inside.proxy.fail(kind, route="list", times=1)
        listing = pool.submit(errno_of, os.listdir, fs / "tmp")
        detail.wait()
        time.sleep(0.5)  # past the pause before a retry
        assert inside.asked("list") == ["/tmp"]
        detail.release()

        assert listing.result() == 0


def test_nothing_is_tried_again_while_a_command_pauses_the_sandbox(inside):
    inside.files.write("/a", "a")
    fs = inside.enter(ctl="pause", ttl=LONG_TTL, timeout=2)
    inside.api.allow_writes = True
    inside.proxy.fail(503, route="read")

    with inside.api.hold(route="pause") as pause, ThreadPoolExecutor() as pool:
        reading = pool.submit(errno_of, (fs / "a").read_text)
        wait_until(lambda: inside.asked("read"))
        pool.submit((fs.parent / "ctl").write_text, "pause\n")
        pause.wait()
        time.sleep(0.2)  # for a try that had already left
        inside.proxy.reset_requests()
        time.sleep(0.6)
        assert not inside.asked()
        pause.release()

        assert reading.result() == errno.EHOSTDOWN


@pytest.mark.parametrize("idle, stopped", [(0, 3), (3, 1.5)])
def test_neither_a_stop_nor_an_idle_reader_uses_up_the_timeout(inside, idle, stopped):
    inside.files.huge("/a", 30 * MIB)

    with open(inside.enter(timeout=2) / "a", "rb") as file:
        start = file.read(2 * MIB)
        time.sleep(idle)
        inside.mount.signal(signal.SIGSTOP)
        time.sleep(stopped)
        inside.mount.signal(signal.SIGCONT)

        assert start + rest_of(file) == pattern(0, 30 * MIB)


def test_a_snapshot_that_comes_and_goes_while_the_reader_is_idle_costs_it_nothing(inside):
    inside.files.huge("/a", 30 * MIB)

    with open(inside.enter(timeout=2) / "a", "rb") as file:
        start = file.read(MIB)
        inside.sandbox.take_snapshot(3).join()

        assert start + rest_of(file) == pattern(0, 30 * MIB)


@pytest.mark.parametrize("limit, others", [(4, 0), (1, 0), (4, 3)])
def test_a_limit_of_connections_slows_a_copy_and_fails_no_file(inside, tmp_path, limit, others):
    tree = write_tree(inside.files, 60)
    inside.proxy.latency = 0.01
    inside.proxy.connection_limit = limit
    inside.proxy.guest(inside.sandbox).other_connections = others

    result = inside.run(f"cp -r w {tmp_path}/copy", ttl=2)

    assert (result.returncode, result.stderr) == (0, "")
    assert tree_at(tmp_path / "copy") == tree
    assert inside.proxy.connection_refusals


def test_the_mount_leaves_half_of_a_limit_of_connections_to_others(inside):
    write_tree(inside.files, 60)
    inside.proxy.latency = 0.02
    inside.proxy.connection_limit = 8
    fs = inside.enter(ttl=LONG_TTL)
    with inside.proxy.fail(429, times=1, body=b'{"code":429,"connectionLimit":8}'):
        os.listdir(fs)
    inside.proxy.reset_requests()

    assert len(tree_at(fs / "w")) == 60
    assert 1 < inside.proxy.peak_connections <= 4


def test_a_paused_transfer_yields_its_connection_and_goes_on_later(inside):
    inside.files.huge("/a", 30 * MIB)
    inside.files.write("/b", "b")
    inside.proxy.connection_limit = 1
    fs = inside.enter(ttl=LONG_TTL, timeout=3)

    with open(fs / "a", "rb") as file:
        start = file.read(MIB)
        assert (fs / "b").read_text() == "b"
        assert start + rest_of(file) == pattern(0, 30 * MIB)


def test_a_sandbox_whose_connections_are_all_taken_fails_after_timeout(inside):
    inside.proxy.connection_limit = 4
    inside.proxy.guest(inside.sandbox).other_connections = 4

    assert errno_of(os.listdir, inside.enter(timeout=1)) == errno.EAGAIN
    assert "too many connections" in inside.mount.status()["lastError"]


def test_a_refusal_in_mid_file_does_not_pass_for_the_end_of_the_file(inside):
    inside.files.huge("/a", 30 * MIB)

    with open(inside.enter(timeout=1) / "a", "rb") as file:
        file.read(10)
        inside.proxy.address_limit.requests = 0
        inside.proxy.drop_connections()

        assert errno_of(file.read) == errno.EBUSY


def test_guesses_that_wait_are_dropped_once_their_reader_has_left(inside):
    write_tree(inside.files, 150)
    fs = inside.enter(ttl=2)
    with inside.proxy.fail(429, times=1, body=b'{"code":429,"connectionLimit":2}'):
        os.listdir(fs)
    inside.proxy.latency = 0.2

    for name in sorted(os.listdir(fs / "w/d0"))[:3]:
        (fs / "w/d0" / name).read_bytes()
    time.sleep(2)
    sent = len(inside.asked())
    time.sleep(1)

    assert len(inside.asked()) == sent


def test_a_server_that_gives_no_token_is_named_as_the_cause(inside):
    inside.sandbox.envd_access_token = "0123456789abcdef"
    inside.api.lack("token")

    assert errno_of(os.listdir, inside.enter()) == errno.EACCES
    assert "gave no token" in inside.mount.status()["lastError"]


def test_a_reader_is_patient_when_its_old_data_expires_in_an_outage(inside):
    inside.files.write("/a", "a")
    fs = inside.enter(timeout=50, max_stale=5)
    os.listdir(fs)

    with inside.api.fail(503), ThreadPoolExecutor() as pool:
        end = time.monotonic() + 8

        def keep_reading():
            while time.monotonic() < end:
                assert (fs / "a").read_text() == "a"

        reading = pool.submit(keep_reading)
        time.sleep(7)
        inside.api.heal()
        reading.result()


@pytest.mark.parametrize("cause", ["a stop", "a reset"])
def test_a_request_that_was_lost_unanswered_also_needs_a_later_detail(inside, cause):
    inside.sandbox.auto_resume = True
    inside.files.huge("/a", 5000)
    fs = inside.enter(allow_wake=True, ttl=LONG_TTL, timeout=30)
    (fs / "a").stat()

    with inside.proxy.hold(route="read") as hold, ThreadPoolExecutor() as pool, \
            inside.api.hold(route="detail") as detail:
        reading = pool.submit(errno_of, (fs / "a").read_bytes)
        hold.wait()
        if cause == "a stop":
            inside.mount.signal(signal.SIGSTOP)
            time.sleep(1.5)
            inside.mount.signal(signal.SIGCONT)
        else:
            inside.proxy.drop_connections()
        detail.wait()
        time.sleep(0.3)  # past the pause before a retry
        assert inside.asked("read") == ["/a"]
        detail.release()

        assert reading.result() == 0
