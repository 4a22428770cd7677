"""A follower gets the rest of a rotated log, and then the change."""

import errno
import os

import pytest

from following import Background, tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from rotating import ROTATIONS, rename
from simulator.guest import pattern

MIB = 1 << 20
LOG = "/w/app.log"
OLD, REST = "the first line\n", "the rest\n"
SUCCESSORS = {"shorter": "new\n", "as long as before": "the other line\n",
              "as long as with the rest": "n" * 23 + "\n", "longer": "new\n" * 20}


@pytest.fixture
def log(inside):
    inside.files.write(LOG, OLD)
    return inside.enter() / LOG[1:]


@pytest.fixture
def follower(log):
    """An open file that has been read to its end."""
    with open(log, "rb", buffering=0) as file:
        assert file.read() == OLD.encode()
        yield file


def next_news(file):
    """Reads on until there are bytes, or an errno."""
    def read_on():
        try:
            return file.read().decode()
        except OSError as error:
            return error.errno

    return wait_until(read_on)


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("new", SUCCESSORS.values(), ids=SUCCESSORS)
def test_tail_by_name_loses_no_line_whatever_the_size_of_the_new_log(inside, log, rotate, new):
    with tail(log, "-F") as by_name:
        by_name.wait_for(OLD)
        rotate(inside.files, LOG, REST, new)
        by_name.wait_for(new)
        inside.files.append(LOG, "last\n")

        assert by_name.wait_for("last") == OLD + REST + new + "last\n"


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("follow", ["-f", "-F"])
def test_tail_follows_one_rotation_after_another(inside, log, rotate, follow):
    expected = OLD

    with tail(log, follow) as follower:
        for number in range(3):
            follower.wait_for(expected)
            rest, new = f"the rest of log {number}\n", f"log {number + 1}\n"
            rotate(inside.files, LOG, rest, new)
            expected += rest + new

        assert follower.wait_for(new) == expected


def test_a_tail_that_has_read_nothing_gets_the_rest(inside, log):
    with Background("tail", "-n", "0", "-s", "0.05", "-F", log) as follower:
        wait_until(lambda: len(inside.asked("stat", file=LOG)) > 2)
        rename(inside.files, LOG, REST, "new\n")

        assert follower.wait_for("new") == REST + "new\n"


def test_an_open_file_that_has_read_nothing_gets_all_of_the_old_log(inside, log):
    with open(log, "rb", buffering=0) as file:
        rename(inside.files, LOG, new="new\n")
        wait_until(lambda: log.stat().st_size == 4)

        assert file.read() == OLD.encode()


def test_a_rest_of_any_length_comes_whole(inside):
    node = inside.files.huge(LOG, 100_000)

    with open(inside.enter() / LOG[1:], "rb", buffering=0) as file:
        file.read()
        with inside.files.lock:
            node.size = 5 * MIB
            rename(inside.files, LOG, new="new\n")

        assert next_news(file).encode() == pattern(100_000, 5 * MIB - 100_000)


@pytest.mark.parametrize("to", ["/w/app.log.1", "/w/app-2026-01-01.log", "/w/app.1.log"])
def test_the_change_comes_after_the_rest(inside, follower, to):
    rename(inside.files, LOG, REST, "new\n", to=to)

    assert next_news(follower) == REST
    assert next_news(follower) == errno.ESTALE
    assert os.fstat(follower.fileno()).st_size == 4
    assert os.pread(follower.fileno(), 100, 0) == b"new\n"


@pytest.mark.parametrize("name, content, age", [
    ("/w/other.log", OLD + REST, 0),
    ("/tmp/app.log.1", OLD + REST, 0),
    ("/w/app.log.1", OLD + REST, 10**9),
    ("/w/app.log.1", OLD.upper() + REST, 0),
], ids=["another name", "another directory", "older", "other bytes"])
def test_a_file_that_is_not_the_old_log_is_not_taken_for_it(inside, follower, name, content, age):
    with inside.files.lock:
        inside.files.write(name, content, mtime_ns=inside.files.node(LOG).mtime_ns - age)
        inside.files.write(LOG, "new\n")

    assert next_news(follower) == errno.ESTALE


def test_one_match_among_similar_names_is_found(inside, follower):
    with inside.files.lock:
        for number in range(40):
            inside.files.write(f"/w/app-{number}.log", f"the log of worker {number}\n")
        inside.files.mkdir("/w/app.d"), inside.files.fifo("/w/app.pipe")
        rename(inside.files, LOG, REST)

    assert next_news(follower) == REST
    assert "/w/app.pipe" not in inside.asked("read")


def test_of_two_matches_neither_is_taken(inside, follower):
    with inside.files.lock:
        inside.files.write("/w/app.bak", OLD + "something else\n")
        rename(inside.files, LOG, REST)

    assert next_news(follower) == errno.ESTALE


def test_an_empty_log_is_not_searched_for(inside):
    inside.files.write(LOG)

    with open(inside.enter() / LOG[1:], "rb", buffering=0) as file:
        inside.files.write("/w/app.log.1", "any file begins with nothing\n")
        inside.files.remove(LOG)

        assert next_news(file) == errno.ESTALE
    assert not inside.asked("list")


def test_a_directory_that_cannot_be_listed_does_not_end_a_tail(inside, log):
    inside.files.write("/w/\udcff")

    with tail(log) as follower:
        follower.wait_for(OLD)
        inside.files.rewrite(LOG, "new\n")

        assert follower.wait_for("new") == OLD + "new\n"


def test_the_renamed_log_is_followed_until_there_is_a_new_one(inside, log):
    with tail(log) as follower:
        follower.wait_for(OLD)
        rename(inside.files, LOG, REST, new=None)
        follower.wait_for(REST)
        with inside.files.lock:
            inside.files.append(f"{LOG}.1", "late\n")
            inside.files.write(LOG, "new\n")

        assert follower.wait_for("new") == OLD + REST + "late\nnew\n"


def test_lines_that_go_to_the_renamed_log_while_the_new_one_is_empty_are_not_lost(inside, follower):
    rename(inside.files, LOG, REST)
    with inside.proxy.hold(route="stat", file=LOG, when=lambda _: inside.asked("list")):
        assert next_news(follower) == REST
        inside.files.append(f"{LOG}.1", "late\n")

    assert next_news(follower) == "late\n"


def test_a_log_that_is_rotated_again_before_its_rest_is_read_is_found_again(inside, follower):
    rename(inside.files, LOG, REST, "new\n")
    wait_until(lambda: os.fstat(follower.fileno()).st_size == len(OLD + REST))
    with inside.files.lock:
        inside.files.rename(f"{LOG}.1", f"{LOG}.2")
        rename(inside.files, LOG, new="newer\n")

    assert next_news(follower) == REST


@pytest.mark.parametrize("new", [None, "new\n" * 20], ids=["no new log", "a longer one"])
def test_opening_the_name_again_shows_a_follower_no_change_before_the_rest(inside, new):
    """These are the calls of tail -F, with a rotation at the worst moment."""
    inside.files.write(LOG, OLD)
    inside.files.write("/w/other")
    log = inside.enter(ttl=LONG_TTL) / LOG[1:]

    with open(log, "rb", buffering=0) as file:
        file.read()
        before = os.fstat(file.fileno())
        rename(inside.files, LOG, REST, new)
        inside.mount.shell(f"ls {log.parent}")

        with open(log) as again:
            assert os.fstat(again.fileno()).st_ino == before.st_ino
        assert file.read() == REST.encode()
        os.fstat(file.fileno())
        assert errno_of(log.stat) == errno.ENOENT or log.stat().st_ino != before.st_ino


def test_another_process_with_the_log_open_does_not_make_tail_repeat_lines(inside, log):
    with open(log, "rb", buffering=0) as pager, tail(log, "-F") as follower:
        pager.read(3)
        follower.wait_for(OLD)
        rename(inside.files, LOG, REST, "new\n")
        follower.wait_for("new")
        wait_until(lambda: log.stat().st_ino != os.fstat(pager.fileno()).st_ino)
        polls = len(inside.asked("stat", file=LOG))
        wait_until(lambda: len(inside.asked("stat", file=LOG)) > polls + 5)
        inside.files.append(LOG, "last\n")

        assert follower.wait_for("last") == OLD + REST + "new\nlast\n"


def test_a_reader_in_the_middle_of_a_file_costs_no_search(inside, log):
    with open(log, "rb", buffering=0) as file:
        file.read(3)
        rename(inside.files, LOG, REST, "new\n")

        wait_until(lambda: errno_of(os.pread, file.fileno(), 3, 0) == errno.ESTALE)
    assert not inside.asked("list")
