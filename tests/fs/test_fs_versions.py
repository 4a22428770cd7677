"""One open file is one version, and a path tells when it has been given to another."""

import errno
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from following import tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

MIB = 1 << 20
SOME_TIME = 10**18


def replace_by_letter(files, letter, size, nanoseconds=0):
    """A download has its mtime in whole seconds, so all of these have the same."""
    files.write("/a", letter * size, mtime_ns=SOME_TIME + nanoseconds)


def letters_read(file, *offsets):
    """The different bytes that reads at those offsets give, until one gives ESTALE."""
    letters = set()
    try:
        for offset in offsets:
            letters |= set(os.pread(file.fileno(), 100, offset).decode())
    except OSError as error:
        assert error.errno == errno.ESTALE
    return letters


def test_a_copy_never_joins_a_file_to_the_longer_one_that_is_renamed_over_it(inside):
    inside.files.huge("/a", 24 * MIB)
    copied = b""

    with open(inside.enter(ttl=LONG_TTL) / "a", "rb", buffering=0) as file:
        copied += file.read(MIB)
        inside.files.huge("/a", 25 * MIB, lambda offset, length: b"n" * length)
        with pytest.raises(OSError) as failure:
            while chunk := file.read(MIB):
                copied += chunk

    assert failure.value.errno == errno.ESTALE and copied == pattern(0, len(copied))


@pytest.mark.parametrize("command", ["cp a $to", "rsync a $to", "tar cf - a | tar xOf - > $to"])
def test_a_file_that_is_replaced_after_its_stat_is_copied_as_one_version(inside, tmp_path, command):
    inside.files.write("/a", "o" * 1000)
    fs = inside.enter(ttl=LONG_TTL)
    (fs / "a").stat()
    inside.files.write("/a", "n" * 30000)

    result = inside.mount.shell(f"cd {fs} && to={tmp_path}/copy && {command}")

    assert result.returncode == 0 and (tmp_path / "copy").read_text() == "n" * 30000


def test_an_open_file_has_the_size_and_time_of_its_bytes(inside):
    inside.files.write("/a", "old", mtime_ns=10**18)
    path = inside.enter(ttl=LONG_TTL) / "a"
    before = path.stat()
    inside.files.write("/a", "newer", mtime_ns=2 * 10**18 + 5)

    with open(path) as file:
        status = os.fstat(file.fileno())
        assert (file.read(), status.st_size, status.st_mtime_ns) == ("newer", 5, 2 * 10**18 + 5)
    assert status.st_ino == before.st_ino


@pytest.mark.parametrize("new", ["first\n", "first\nsecond\n"], ids=["as long", "longer"])
def test_tail_follows_a_name_through_a_rotation_and_loses_no_line(inside, new):
    inside.files.write("/log", "older\n")

    with tail(inside.enter() / "log", "-F") as follower:
        follower.wait_for("older")
        inside.files.write("/log", new)
        follower.wait_for(new)
        inside.files.append("/log", "last\n")

        assert follower.wait_for("last") == f"older\n{new}last\n"


def test_a_path_gets_a_new_number_only_if_it_is_replaced_while_it_is_open(inside):
    inside.files.write("/a", "1")
    path = inside.enter() / "a"
    first = path.stat().st_ino

    def number_at(size):
        return wait_until(lambda: (status := path.stat()).st_size == size and status.st_ino)

    inside.files.write("/a", "22")
    assert number_at(2) == first
    with open(path) as file:
        inside.files.append("/a", "2")
        assert number_at(3) == first
        inside.files.write("/a", "4444")
        second = number_at(4)
        assert second != first and os.fstat(file.fileno()).st_ino == first
    assert path.stat().st_ino == second


def test_a_shortened_file_is_taken_up_only_by_a_read_at_offset_0(inside):
    # A kernel that reads through its cache asks for whole pages, so the old offset is past one.
    inside.files.write("/a", "old" * 3000)

    with open(inside.enter() / "a", "rb") as file:
        inside.files.rewrite("/a", "new text")
        wait_until(lambda: os.fstat(file.fileno()).st_size == 8)

        assert errno_of(os.pread, file.fileno(), 100, 8192) == errno.ESTALE
        assert os.pread(file.fileno(), 100, 0) == b"new text"
        assert os.pread(file.fileno(), 100, 4) == b"text"


def test_an_open_database_does_not_go_on_giving_the_old_rows(inside, tmp_path):
    def add_row():
        with closing(sqlite3.connect(tmp_path / "db")) as database, database:
            database.execute("create table if not exists t (a)")
            database.execute("insert into t values (1)")
        return (tmp_path / "db").read_bytes()

    def count():
        try:
            return reader.execute("select count(*) from t").fetchone()[0]
        except sqlite3.Error as error:
            return error

    inside.files.write("/db", add_row())
    with closing(sqlite3.connect(inside.enter() / "db")) as reader:
        assert count() == 1
        inside.files.overwrite("/db", add_row(), 0)

        wait_until(lambda: count() != 1)


def test_a_log_that_is_appended_to_all_the_time_reads_without_an_error(inside):
    def write():
        while not done.wait(0.005):
            inside.files.append("/log", "line\n")

    inside.files.write("/log", "line\n" * 200_000)
    inside.proxy.latency = 0.02
    log, done = inside.enter() / "log", threading.Event()
    writer = threading.Thread(target=write)
    writer.start()
    try:
        texts = [subprocess.check_output(["cat", log]) for _ in range(6)]
    finally:
        done.set()
        writer.join()

    assert all(text == b"line\n" * max(len(text) // 5, 200_000) for text in texts)


@pytest.mark.parametrize("script", [
    "os.write(1, os.read(0, 99999))",
    "os.sendfile(1, 0, 0, 99999)",
    "os.splice(0, 1, 99999)",
    "os.write(1, mmap.mmap(0, 0, prot=mmap.PROT_READ))"])
def test_a_kernels_file_reads_whole_by_any_system_call_after_a_listing(inside, script):
    inside.files.virtual("/proc/meminfo", "m" * 9000, seekable=False)
    proc = inside.enter(ttl=LONG_TTL) / "proc"
    os.listdir(proc)

    with open(proc / "meminfo") as file:
        text = subprocess.check_output([sys.executable, "-c", f"import mmap, os; {script}"],
                                       stdin=file)
    assert text == b"m" * 9000


def test_tar_stores_a_kernels_file_whole_after_a_listing(inside):
    inside.files.virtual("/proc/uptime", "1.00\n")

    assert inside.run("tar cf - proc | tar xOf - proc/uptime").stdout == "1.00\n"


def test_tail_follows_a_log_that_is_emptied_and_written_again(inside):
    inside.files.write("/log", "older\n")

    with tail(inside.enter() / "log") as follower:
        follower.wait_for("older")
        inside.files.truncate("/log")
        wait_until(lambda: "truncated" in follower.errors)
        inside.files.append("/log", "a longer line\n")

        assert follower.wait_for("longer") == "older\na longer line\n"


@pytest.mark.parametrize("same_bytes", [True, False], ids=["touched", "rewritten"])
def test_a_file_with_a_new_mtime_reads_on_only_if_it_grows_from_the_same_bytes(inside, same_bytes):
    def is_stale():
        try:
            return not os.pread(file.fileno(), 100, 0)
        except OSError as error:
            return error.errno == errno.ESTALE

    inside.files.write("/log", "older\n")
    path = inside.enter() / "log"

    with open(path, "rb", buffering=0) as file:
        assert file.read() == b"older\n"
        inside.files.overwrite("/log", b"older\n" if same_bytes else b"other\n", 0)
        wait_until(is_stale)
        inside.files.append("/log", "next\n")
        wait_until(lambda: path.stat().st_size == 11)

        if same_bytes:
            wait_until(lambda: os.fstat(file.fileno()).st_size == 11)
            assert file.read() == b"next\n"
        else:
            assert errno_of(file.read) == errno.ESTALE


def test_an_open_that_waits_for_its_first_bytes_takes_no_block_of_a_newer_version(inside):
    replace_by_letter(inside.files, "o", 2 * MIB)
    path = inside.enter(ttl=1) / "a"

    with open(path, "rb") as other, ThreadPoolExecutor() as pool:
        # After ttl the first bytes have to be fetched again, and the other reader is up to date.
        wait_until(lambda: os.fstat(other.fileno()) and len(inside.asked("stat")) > 1)
        with inside.proxy.hold(route="read") as hold:
            opening = pool.submit(open, path, "rb")
            hold.wait()
            replace_by_letter(inside.files, "n", 2 * MIB, 1)
            assert not letters_read(other, MIB)  # but it leaves the new block in the cache

        with opening.result() as file:
            assert "n" not in letters_read(file, 0, MIB)


def test_first_bytes_are_not_joined_to_a_later_version_that_happens_to_fit_them(inside):
    replace_by_letter(inside.files, "o", MIB)
    path = inside.enter(ttl=LONG_TTL) / "a"
    path.stat()
    replace_by_letter(inside.files, "p", 2 * MIB, 1)
    inside.proxy.before(lambda _: replace_by_letter(inside.files, "q", 2 * MIB, 2), route="stat")

    with open(path, "rb") as file:
        assert letters_read(file, 0, MIB) == {"q"}


def test_a_stream_is_not_joined_to_another_version_with_the_same_bytes_where_they_meet(inside):
    def version(letter):
        return letter + "-" * MIB + letter * 8 * MIB

    inside.files.write("/a", version("o"), mtime_ns=SOME_TIME)

    with open(inside.enter(ttl=LONG_TTL) / "a", "rb", buffering=0) as file:
        assert file.read(1) == b"o"
        inside.files.write("/a", version("p"), mtime_ns=SOME_TIME + 1)

        with pytest.raises(OSError) as failure:
            while chunk := file.read(MIB):
                assert b"p" not in chunk
    assert failure.value.errno == errno.ESTALE


def test_an_empty_file_does_not_grow_to_the_size_of_one_version_with_the_bytes_of_another(inside):
    inside.files.write("/a")

    with open(inside.enter() / "a", "rb", buffering=0) as file:
        inside.proxy.before(lambda _: inside.files.write("/a", "a longer one"), route="read",
                            times=1)
        inside.files.write("/a", "short")

        assert wait_until(lambda: file.read(100)) == b"a longer one"


def test_a_reader_that_seeks_does_not_take_up_a_shorter_file(inside):
    inside.files.write("/a", "o" * 20_000)
    path = inside.enter() / "a"

    with open(path, "rb") as file:
        assert letters_read(file, 19_900, 8192) == {"o"}
        inside.files.write("/a", "n" * 10_000)
        wait_until(lambda: path.stat().st_size == 10_000)

        assert errno_of(os.pread, file.fileno(), 100, 0) == errno.ESTALE
        assert os.fstat(file.fileno()).st_size == 20_000


def test_a_longer_file_with_another_beginning_is_not_the_same_one_grown(inside):
    inside.files.write("/db", "header 1" + "-" * 100_000)
    path = inside.enter() / "db"

    with open(path, "rb", buffering=0) as file:
        file.read()
        inside.files.write("/db", "header 2" + "-" * 100_000 + "more")
        wait_until(lambda: path.stat().st_size == 100_012)

        wait_until(lambda: errno_of(file.read) == errno.ESTALE)


def test_the_debug_log_says_once_and_on_one_line_why_a_file_is_stale(inside):
    inside.sandbox.envd_access_token = token = "0123456789abcdef" * 2
    name = f"two\nlines {token}"
    inside.files.write(f"/{name}", "old")
    fs = inside.enter(debug=True)

    with open(fs / name, "rb", buffering=0) as file:
        file.read(1)
        inside.files.remove(f"/{name}")
        for _ in range(2):
            wait_until(lambda: errno_of(os.pread, file.fileno(), 1, 0) == errno.ESTALE)

    [line] = [line for line in inside.mount.stderr.splitlines() if "* is stale" in line]
    assert f"{inside.sandbox.id}/fs/two\\nlines ***" in line
    assert line.endswith("is stale: it has been removed or renamed")
