"""A sandbox that pauses, resumes, dies or stalls gives an error, and delays no other reader."""

import errno
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blocked import submit_blocked, wait_until_blocked
from following import Background, tail
from harness import TTL, wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

MIB = 1 << 20
SIZE = 40 * MIB


@pytest.fixture
def half_read(inside):
    """An open file, of which the first bytes have been read."""
    inside.files.huge("/a", SIZE, mtime_ns=10**18)
    with open(inside.enter() / "a", "rb") as file:
        assert file.read(100) == pattern(0, 100)
        yield file


def test_a_read_fails_in_a_pause_and_goes_on_after_the_resume(inside, half_read):
    inside.sandbox.pause()
    assert errno_of(half_read.read) == errno.EHOSTDOWN

    inside.sandbox.resume()
    wait_until(lambda: not errno_of(os.fstat, half_read.fileno()))

    half_read.seek(100)
    assert half_read.read() == pattern(100, SIZE - 100)


def test_a_read_fails_when_the_sandbox_dies(inside, half_read):
    inside.sandbox.kill()

    assert errno_of(half_read.read) == errno.ESTALE
    wait_until(lambda: errno_of(os.stat, inside.fs(inside.sandbox)) == errno.ENOENT)


@pytest.mark.parametrize("change", [
    lambda files: files.huge("/a", SIZE, lambda offset, length: b"n" * length),
    lambda files: files.huge("/a", SIZE // 2),
    lambda files: files.write("/a"),
    lambda files: files.remove("/a"),
    lambda files: (files.remove("/a"), files.mkdir("/a")),
], ids=["rewritten", "shorter", "emptied", "removed", "a directory"])
def test_a_file_that_changes_in_mid_read_is_neither_mixed_nor_short(inside, half_read, change):
    change(inside.files)

    def read_on():
        while half_read.read(MIB):
            pass

    assert errno_of(read_on) == errno.ESTALE


def test_a_file_that_becomes_a_fifo_while_it_is_open_is_not_opened_again(inside, half_read):
    inside.files.fifo("/a")
    wait_until(inside.fs(inside.sandbox).joinpath("a").is_fifo)
    time.sleep(TTL)  # an open file is looked at again only after a ttl of its own
    inside.proxy.reset_requests()

    assert errno_of(os.pread, half_read.fileno(), 1, SIZE - 1) == errno.ESTALE
    assert not inside.asked("read")


def test_a_file_that_grows_in_mid_read_is_read_on(inside, half_read):
    inside.files.huge("/a", SIZE + 5)

    assert half_read.read()[:SIZE - 100] == pattern(100, SIZE - 100)


@pytest.mark.parametrize("new, rest", [("old and more", b" and more"),
                                       ("another file", errno.ESTALE)])
def test_reading_on_at_the_end_gives_an_append_but_no_part_of_another_file(inside, new, rest):
    inside.files.write("/a", "old")
    path = inside.enter() / "a"

    with open(path, "rb", buffering=0) as file:
        assert file.read(100) == b"old"
        inside.files.write("/a", new)

        def read_on():
            try:
                return file.read(100)
            except OSError as error:
                return error.errno

        assert wait_until(read_on) == rest


def test_a_file_that_keeps_being_replaced_always_reads_as_one_version(inside):
    def replace(node):
        version = len(inside.asked())
        node.data = bytearray(b"%d," % version * (1 + version * 7 % 50) + b"end")
        node.size, node.mtime_ns = len(node.data), version + 1

    inside.files.write("/a", on_access=replace)
    path = inside.enter() / "a"

    while len(inside.asked("read")) < 15:
        began = time.monotonic()
        with open(path) as file:
            try:
                *numbers, end = file.read().split(",")
            except OSError as error:
                # On a busy machine ttl can pass after the open, and the file is then stale.
                assert error.errno == errno.ESTALE and time.monotonic() - began > TTL
                continue
        assert (set(numbers), len(numbers), end) == (
            {numbers[0]}, 1 + int(numbers[0]) * 7 % 50, "end")


def test_threads_that_share_an_open_file_each_get_their_bytes(inside, half_read):
    offsets = range(0, SIZE, SIZE // 16)

    with ThreadPoolExecutor(8) as pool:
        parts = pool.map(lambda offset: os.pread(half_read.fileno(), MIB, offset), offsets)

        assert list(parts) == [pattern(offset, MIB) for offset in offsets]


def test_a_new_run_has_a_new_cache(inside):
    inside.files.write("/a", "old", mtime_ns=10**18)
    inside.files.write("/b", "b")
    fs = inside.enter(ttl=LONG_TTL)
    assert (fs / "a").read_text() == "old"

    inside.sandbox.pause()
    inside.files.write("/a", "new", mtime_ns=10**18)
    inside.sandbox.resume()
    inside.proxy.fail("port_not_open", times=1)

    assert ((fs / "b").read_text(), (fs / "a").read_text()) == ("b", "new")


def test_a_working_directory_lasts_through_a_pause(inside):
    fs = inside.enter()
    with subprocess.Popen(["bash", "-c", "read; /bin/pwd; ls .."], cwd=fs / "home/user", text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        inside.sandbox.pause()
        wait_until(lambda: errno_of(os.listdir, fs / "home/user") == errno.EHOSTDOWN)
        inside.sandbox.resume()
        wait_until(lambda: not errno_of(os.listdir, fs / "home/user"))

        assert shell.communicate("\n")[0] == f"{fs}/home/user\nuser\n"


@pytest.mark.parametrize("route", ["stat", "list", "read"])
@pytest.mark.parametrize("kind", ["reset", "port_not_open", "not_found", "vanished", 429, 503])
def test_a_passing_failure_is_retried(inside, route, kind):
    inside.files.write("/w/a", "content")
    w = inside.enter() / "w"

    with inside.proxy.fail(kind, route=route, times=2) as fault:
        assert os.listdir(w) == ["a"] and (w / "a").read_text() == "content"
    assert fault.hits == 2


@pytest.mark.parametrize("route", ["stat", "list", "read"])
@pytest.mark.parametrize("kind, code", [
    ("silence", errno.ETIMEDOUT), ("not_found", errno.EIO),
    ("html", errno.EIO), ("redirect", errno.EIO), (404, errno.EIO), (500, errno.EIO),
    (401, errno.EACCES), ("huge", errno.EFBIG)])
def test_a_failure_is_never_empty_short_or_missing(inside, route, kind, code):
    inside.files.huge("/w/a", 100_000)
    w = inside.enter(timeout=1) / "w"

    def read():
        assert os.listdir(w) == ["a"] and (w / "a").read_bytes() == pattern(0, 100_000)

    with inside.proxy.fail(kind, route=route):
        assert errno_of(read) in (code, errno.ETIMEDOUT)
        assert inside.sandbox.id in inside.mount.status()["lastError"]
    wait_until(lambda: not errno_of(read))


def test_a_name_that_is_not_utf8_fails_the_listing_but_not_its_neighbours(inside):
    inside.files.write("/w/\udcff")
    inside.files.write("/w/a", "a")
    w = inside.enter() / "w"

    assert errno_of(os.listdir, w) == errno_of(os.stat, w / "\udcff") == errno.EILSEQ
    assert (w / "a").read_text() == "a"


def test_a_stalled_sandbox_delays_no_other_reader(inside):
    other = inside.api.add_sandbox()
    inside.proxy.files(other).huge("/a", MIB)
    for number in range(40):
        inside.files.huge(f"/{number}", MIB)
    fs = inside.enter(timeout=60, ttl=LONG_TTL)
    os.listdir(fs)

    with ThreadPoolExecutor(40) as pool:
        with inside.proxy.stall(10, route="read", sandbox_id=inside.sandbox.id, times=None):
            stalled = [submit_blocked(inside.mount, pool, (fs / str(number)).read_bytes)
                       for number in range(40)]

            assert (inside.fs(other) / "a").read_bytes() == pattern(0, MIB)
            assert inside.mount.read(inside.sandbox, "state") == "running\n"
            assert not any(reading.done() for reading in stalled)
        assert all(reading.result() == pattern(0, MIB) for reading in stalled)


@pytest.mark.parametrize("route", ["stat", "read"])
def test_ctrl_c_frees_a_reader_of_a_stalled_sandbox(inside, route):
    inside.files.huge("/a", MIB)
    fs = inside.enter(timeout=60)

    with inside.proxy.hold(route=route, times=None) as hold, Background("cat", fs / "a") as cat:
        hold.wait()
        wait_until_blocked(inside.mount, cat.process.pid)
        cat.process.send_signal(signal.SIGINT)

        assert cat.process.wait(10) == -signal.SIGINT
        assert inside.mount.unmount() == 0


def test_a_copy_and_a_tail_go_on_after_connections_were_refused(inside):
    inside.files.huge("/a", SIZE)
    inside.files.write("/log", "before\n")
    fs = inside.enter()

    with tail(fs / "log") as follower, open(fs / "a", "rb") as file:
        follower.wait_for("before")
        start = file.read(MIB)
        inside.proxy.refuse_connections(0.5)
        inside.proxy.drop_connections()
        inside.files.append("/log", "after\n")

        assert start + file.read() == pattern(0, SIZE)
        assert follower.wait_for("after") == "before\nafter\n"


def test_a_stream_that_keeps_breaking_goes_on_where_it_was(inside):
    inside.files.huge("/a", 2 * MIB)
    inside.proxy.fail("cut", route="read", skip=1, after=300_000)

    assert (inside.enter() / "a").read_bytes() == pattern(0, 2 * MIB)


def test_a_transfer_that_keeps_moving_outlasts_timeout(inside):
    inside.files.huge("/a", MIB)
    inside.proxy.link.rate = 600_000

    assert (inside.enter(timeout=1) / "a").read_bytes() == pattern(0, MIB)


@pytest.mark.parametrize("kind", ["not_initialized", "changing_state", "connection_limit"])
def test_a_refusal_that_passes_is_waited_out(inside, kind):
    with inside.proxy.fail(kind, times=2) as fault:
        assert "tmp" in os.listdir(inside.enter())
    assert fault.hits == 2


@pytest.mark.parametrize("kind, code, advice", [
    ("directory_gone", errno.ENOENT, None), ("old_link_loop", errno.ELOOP, "symbolic links"),
    ("resume_denied", errno.EACCES, "standing"), ("bad_host", errno.EIO, "know the host"),
    ("changing_state", errno.EBUSY, "changing state"), ("team_limit", errno.EAGAIN, "too many")])
def test_a_refusal_that_lasts_gives_its_true_cause(inside, kind, code, advice):
    inside.proxy.fail(kind, route="list")

    assert errno_of(os.listdir, inside.enter(timeout=1)) == code
    assert advice in inside.mount.status()["lastError"] if advice else not inside.mount.stderr


def test_a_file_that_vanishes_as_it_is_opened_is_missing(inside):
    inside.files.write("/a", "a")
    path = inside.enter(ttl=LONG_TTL) / "a"
    path.stat()
    inside.files.remove("/a")
    inside.proxy.fail("file_gone", route="read")

    assert errno_of(path.read_text) == errno.ENOENT


def test_a_missing_file_is_known_by_its_code_and_not_by_the_wording(inside):
    inside.proxy.guest(inside.sandbox).not_found_message = "absent"

    assert errno_of(os.stat, inside.enter() / "missing") == errno.ENOENT


def test_a_listing_that_fails_for_good_takes_no_retries_from_another(inside):
    inside.files.mkdir("/bad", unreadable=True)
    inside.files.write("/w/a")
    fs = inside.enter(timeout=1)
    for _ in range(4):
        assert errno_of(os.listdir, fs / "bad") == errno.EIO

    with inside.proxy.fail("vanished", route="list", file="/w", times=1):
        assert os.listdir(fs / "w") == ["a"]
