"""Guesses keep up with a tool that walks a tree, and end where and when the tool does."""

import os
import subprocess
import time

import pytest

from harness import wait_until
from inside import LONG_TTL


def write_tree(inside, top, directories, files=2):
    for directory in range(directories):
        for file in range(files):
            inside.files.write(f"{top}/{directory:03}/{file}", f"{top} {directory} {file}\n")


def settled(inside, route=None, below=""):
    """What was asked, after a round trip to the API in which any guess would have gone out."""
    inside.mount.read(inside.sandbox, "logs")
    wait_until(lambda: not inside.proxy.in_flight)
    return [path for path in inside.asked(route) if path.startswith(below)]


@pytest.mark.parametrize("command", ["rsync -rlt w $out", "tar -c w | tar -x -C $out",
                                     "cp -r w $out"])
def test_a_copy_asks_once_for_each_directory_and_file(inside, tmp_path, command):
    for part in "abc":
        write_tree(inside, f"/w/{part}", 12, files=4)

    assert not inside.run(f"out={tmp_path}; {command}", ttl=LONG_TTL).stderr

    assert len([*tmp_path.glob("w/*/*/*")]) == 144
    assert (tmp_path / "w/c/011/3").read_text() == "/w/c 11 3\n"
    assert len(settled(inside, "list", "/w")) == 40 and len(settled(inside, "read")) == 144


@pytest.mark.parametrize("tracked", ["app lib src tests", "app bin docs lib"])
def test_git_status_leaves_an_ignored_directory_almost_alone(inside, e2bfs, tmp_path, tracked):
    (tmp_path / "app").mkdir()
    subprocess.run(f"for part in {tracked}; do for sub in 1 2 3 4 5 6; do "
                   "mkdir -p $part/$sub && touch $part/$sub/a $part/$sub/b; done; done && "
                   "echo node_modules > .gitignore && git init -q --template= && git add . && "
                   "git -c user.name=test -c user.email=test@example.com commit -qm First && "
                   "touch new", shell=True, cwd=tmp_path / "app", env=e2bfs.environment(),
                   check=True)
    inside.files.load("/w", tmp_path / "app")
    write_tree(inside, "/w/node_modules", 200)

    status = inside.run("git -C w -c core.checkStat=minimal status --short", ttl=LONG_TTL)

    assert status.stdout == "?? new\n"
    assert len(settled(inside, "list", "/w/node_modules")) <= 32


@pytest.mark.parametrize("command", [
    "find w -name skipped -prune -o -type f -print",
    "grep -r --exclude-dir=skipped . w",
    "tar -c --exclude=skipped w | tar -xO",
    "rsync -r --exclude=skipped w $out && cat $out/w/*/*/*"])
def test_little_is_fetched_from_a_directory_that_a_tool_leaves_out(inside, tmp_path, command):
    write_tree(inside, "/w/before", 5)
    write_tree(inside, "/w/skipped", 200, files=10)
    write_tree(inside, "/w/then", 40)

    assert len(inside.run(f"out={tmp_path}; {command}", ttl=LONG_TTL).stdout.splitlines()) == 90

    assert len(settled(inside, "list", "/w/skipped")) <= 32
    assert len(settled(inside, "read", "/w/skipped")) <= 100


def test_a_long_walk_has_all_of_the_next_directory_listed_before_it_gets_there(inside):
    write_tree(inside, "/w/a", 30)
    write_tree(inside, "/w/b", 25)
    w = inside.enter(ttl=LONG_TTL) / "w"
    os.listdir(w)

    assert len([*os.walk(w / "a")]) == 31

    wait_until(lambda: len(settled(inside, "list", "/w/b")) == 26)


def test_listings_that_expire_before_their_files_are_read_are_renewed_together(inside):
    """This is rsync's way: it lists far ahead, and comes for the files without a readdir()."""
    write_tree(inside, "/w", 8, files=4)
    inside.files.write("/other/file", "")
    fs = inside.enter(ttl=1)

    def stay_busy_until(condition):
        wait_until(lambda: (fs / "other/file").stat() and condition())

    assert len([*os.walk(fs / "w")]) == 9
    assert all((fs / f"w/000/{file}").read_text() for file in range(4))
    stay_busy_until(lambda: len(inside.asked("read")) == 32 and not inside.proxy.in_flight)
    expired = time.monotonic() + 1.1
    stay_busy_until(lambda: time.monotonic() > expired)
    inside.proxy.reset_requests()

    assert (fs / "w/001/0").read_text() == "/w 1 0\n"

    stay_busy_until(lambda: {f"/w/{number:03}" for number in range(1, 8)}
                    <= {*inside.asked("list")})
    assert not inside.asked("read") and "/w/001/0" not in inside.asked("stat")


def test_guesses_stop_within_ttl_of_the_last_read(inside):
    write_tree(inside, "/w", 300, files=1)
    w = inside.enter(ttl=1) / "w"
    walked = ("/w", "/w/000", "/w/001")

    with inside.proxy.hold(route="list", times=None,
                           when=lambda request: request.file not in walked) as hold:
        os.listdir(w), os.listdir(w / "000"), os.listdir(w / "001")
        hold.wait()
        time.sleep(1)
        wait_until(lambda: stays_the_same(lambda: len(inside.asked())))
        asked = len(inside.asked())

    assert len(settled(inside)) == asked


def stays_the_same(count):
    before = count()
    time.sleep(0.3)
    return count() == before


def test_a_neighbour_whose_detail_comes_after_the_loop_has_ended_is_not_contacted(inside):
    fleet = sorted((inside.api.add_sandbox(metadata={"user": "alice"}) for _ in range(4)),
                   key=lambda sandbox: sandbox.id)
    inside.enter(ttl=2)
    os.listdir(inside.mount / "by-metadata/user/alice")

    with inside.api.hold(route="detail", sandbox_id=fleet[3].id) as detail:
        for sandbox in fleet[:3]:
            os.stat(inside.fs(sandbox) / "home")
        detail.wait()
        time.sleep(2)

    assert settled(inside) == ["/home"] * 3


def test_a_second_file_has_its_large_directory_listed_again_for_the_others(inside):
    write_tree(inside, "/w", 1, files=500)
    directory = inside.enter(ttl=1) / "w/000"
    os.listdir(directory)
    time.sleep(2.1)

    assert (directory / "7").read_text() and (directory / "8").read_text()

    wait_until(lambda: len(inside.asked("read")) > 20)


def test_the_debug_log_says_why_guesses_begin_and_end(inside):
    for part in "abc":
        write_tree(inside, f"/new\nline/{part}", 1)
    write_tree(inside, "/new\nline/skipped", 50)
    top = inside.enter(ttl=LONG_TTL, debug=True) / "new\nline"

    os.listdir(top), os.listdir(top / "a"), os.listdir(top / "b")

    wait_until(lambda: "the reader has not followed them" in inside.mount.stderr)
    assert "/fs/new\\nline is read ahead: the reader lists" in inside.mount.stderr
