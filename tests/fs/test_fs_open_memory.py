"""Open files share one memory budget, and what is taken from one is fetched again unnoticed."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

MIB = 1 << 20
FIRST_BYTES = 128 << 10
# The rings of this many streams would take more than the buffers' part of the budget.
TOO_MANY_STREAMS = 90


@pytest.fixture
def hold_open():
    """Opens a file until the test ends."""
    with ExitStack() as stack:
        yield lambda path: stack.enter_context(open(path, "rb", buffering=0))


def read_into_stream(file):
    assert file.read(FIRST_BYTES + 100) == pattern(0, FIRST_BYTES + 100)


def assert_reads_on_to(size, file):
    offset = file.tell()
    assert file.read() == pattern(offset, size - offset)


def push_out_all_pieces(inside, hold_open):
    """Each open file counts in full, even if it shares its bytes with the others."""
    inside.files.huge("/filler", 512 << 10)
    for _ in range(300):
        hold_open(inside.fs(inside.sandbox) / "filler")


def test_a_file_that_is_left_alone_gives_up_its_connection_and_reads_on_later(inside, hold_open):
    inside.files.huge("/a", 40 * MIB)
    file = hold_open(inside.enter(ttl=LONG_TTL) / "a")
    read_into_stream(file)
    assert inside.proxy.in_flight == 1

    wait_until(lambda: not inside.proxy.in_flight, timeout=15)

    assert_reads_on_to(40 * MIB, file)


def test_more_files_than_the_budget_has_streams_for_are_each_read_whole(inside, hold_open):
    other = inside.api.add_sandbox()
    for sandbox in inside.sandbox, other:
        inside.proxy.files(sandbox).huge("/a", 600_000)
    inside.enter(ttl=LONG_TTL)
    files = [hold_open(inside.fs(sandbox) / "a")
             for sandbox in [inside.sandbox, other] * (TOO_MANY_STREAMS // 2)]

    for file in files:
        read_into_stream(file)

    for file in files:
        assert_reads_on_to(600_000, file)


def test_a_sandbox_whose_transfers_stall_leaves_another_its_stream(inside, hold_open):
    other = inside.api.add_sandbox()
    inside.proxy.files(other).huge("/a", 4 * MIB)
    inside.files.huge("/a", 600_000)
    fs = inside.enter(ttl=LONG_TTL, timeout=60)
    files = [hold_open(fs / "a") for _ in range(TOO_MANY_STREAMS)]

    with ThreadPoolExecutor(len(files)) as pool:
        with inside.proxy.hold(route="read", sandbox_id=inside.sandbox.id, times=None):
            stalled = [pool.submit(read_into_stream, file) for file in files]
            # The first reader for whom there is no stream asks for a block.
            wait_until(lambda: any(request.headers["range"] == "bytes=0-262143"
                                   for request in inside.proxy.requests("read")))

            assert (inside.fs(other) / "a").read_bytes() == pattern(0, 4 * MIB)
            assert len(inside.asked("read", sandbox_id=other.id)) == 2
        for reading in stalled:
            reading.result()


@pytest.mark.parametrize("ignores_range", [False, True], ids=["envd", "a server without ranges"])
def test_a_file_whose_bytes_were_taken_away_fetches_them_again(inside, hold_open, ignores_range):
    size = 2 * MIB if ignores_range else 1000
    inside.proxy.guest(inside.sandbox).ignores_range = ignores_range
    inside.files.huge("/a", size)
    file = hold_open(inside.enter(ttl=LONG_TTL) / "a")
    assert file.read(100) == pattern(0, 100)

    push_out_all_pieces(inside, hold_open)

    assert_reads_on_to(size, file)
    assert len(inside.asked("read", file="/a")) == 2


def test_a_file_in_proc_keeps_its_bytes_whatever_else_is_opened(inside, hold_open):
    node = inside.files.virtual("/proc/uptime", "1.00\n")
    file = hold_open(inside.enter(ttl=LONG_TTL) / "proc/uptime")
    node.on_access, node.data = None, bytearray(b"2.00\n")

    push_out_all_pieces(inside, hold_open)

    assert file.read() == b"1.00\n"


def test_past_the_budget_a_file_in_proc_cannot_be_opened_but_an_ordinary_one_can(inside, hold_open):
    inside.files.virtual("/proc/large", "x" * 7 * MIB)
    inside.files.write("/a", "ordinary")
    fs = inside.enter(ttl=LONG_TTL)
    files = [hold_open(fs / "proc/large") for _ in range(13)]

    assert errno_of(hold_open, fs / "proc/large") == errno.ENOMEM
    assert "96 MiB; close some" in inside.mount.status()["lastError"]
    assert (fs / "a").read_text() == "ordinary"

    files.pop().close()
    wait_until(lambda: not errno_of(hold_open, fs / "proc/large"))
    assert files[0].read() == b"x" * 7 * MIB


def test_scattered_reads_in_more_files_than_a_sandbox_caches_fetch_none_twice(inside, hold_open):
    size, count = 4_000_000, 12
    for number in range(count):
        inside.files.huge(f"/w/{number}", size)
    inside.files.mkdir("/proc")
    w = inside.enter(ttl=LONG_TTL) / "w"
    files = [hold_open(w / str(number)) for number in range(count)]

    for offset in range(size - 5000, 0, -size // 8):
        for file in files:
            assert os.pread(file.fileno(), 4096, offset) == pattern(offset, 4096)
        # The cache spares its latest items whatever their size, so these must be others.
        for name in range(40):
            errno_of(os.stat, w.parent / f"proc/{offset}-{name}")
        assert inside.proxy.bytes_sent("read") < 1.2 * count * size


def test_one_read_of_many_megabytes_returns_them_all(inside, hold_open):
    inside.files.huge("/a", 20 * MIB)
    file = hold_open(inside.enter() / "a")

    assert os.pread(file.fileno(), 17 * MIB, 0) == pattern(0, 17 * MIB)
