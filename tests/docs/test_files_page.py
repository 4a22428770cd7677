"""Runs the commands of docs/files.md, and checks what each does."""

import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from following import Background
from harness import ROOT
from rotating import ROTATIONS

SEARCH, FOLLOW, RESCUE, GIT_IN_PLACE, GIT_CLONED, GIT_WITHOUT_LINKS, SQLITE = re.findall(
    r"^```sh\n(.*?)^```$", (ROOT / "docs/files.md").read_text(), re.M | re.S)
CHANGES = [" M main.py", "?? new.py"]


@pytest.fixture
def run(inside, tmp_path):
    """Runs a block with `id` set; returns the lines of its output and of its errors."""
    def run_block(block, status=0):
        result = inside.mount.shell(f"export TMPDIR={tmp_path}; id={inside.sandbox.id}\n{block}",
                                    "dash")
        assert result.returncode == status, result.stderr
        return result.stdout.splitlines(), result.stderr.splitlines()

    return run_block


@pytest.fixture
def app(e2bfs, tmp_path):
    """A checkout on the disk with CHANGES, and a link whose text envd cannot give."""
    app = tmp_path / "app"
    app.mkdir()
    (app / "main.py").write_text("old\n")
    (app / "same.py").write_text("same\n")
    (app / "a link").symlink_to("./same.py")
    subprocess.run("git init -q --template= && git add . && "
                   "git -c user.name=test -c user.email=test@example.com commit -qm First",
                   shell=True, cwd=app, env=e2bfs.environment(), check=True)
    (app / "main.py").write_text("changed\n")
    (app / "new.py").write_text("new\n")
    return app


@pytest.fixture
def database(inside, tmp_path):
    """Adds a row, which stays in the WAL, and shows the files in the sandbox."""
    def add_row():
        connection.execute("insert into jobs values (1)")
        inside.files.load("/app", tmp_path / "db")

    (tmp_path / "db").mkdir()
    with closing(sqlite3.connect(tmp_path / "db/state.db", isolation_level=None)) as connection:
        connection.executescript("create table jobs (id); pragma journal_mode=wal")
        yield add_row


def test_the_loop_reports_each_sandbox_that_it_cannot_enter(inside, run):
    paused, wakeable = (inside.api.add_sandbox(**fields)
                        for fields in ({"state": "paused"}, {"auto_resume": True}))
    inside.files.write("/tmp/agent.log", "Traceback\n")
    inside.enter()

    found, errors = run(SEARCH + "true")

    assert found == [f"sandboxes/{inside.sandbox.id}/fs/tmp/agent.log"]
    assert {line.split("/")[1]: line.rpartition(": ")[2] for line in errors} == {
        paused.id: "Host is down", wakeable.id: "Operation not permitted"}


def follow(inside):
    """Starts the block that follows a log."""
    inside.files.write("/tmp/agent.log", "first\n")
    inside.enter()
    return Background("dash", "-c", f"id={inside.sandbox.id}\n{FOLLOW}", cwd=inside.mount.path)


def test_either_tail_follows_a_log_that_grows(each_tail, inside):
    with follow(inside) as follower:
        follower.wait_for("first")
        inside.files.append("/tmp/agent.log", "second\n")

        assert follower.wait_for("second") == "first\nsecond\n"


@pytest.mark.parametrize("each_tail", ["GNU"], indirect=True)
@pytest.mark.parametrize("rotate", ROTATIONS)
def test_gnus_tail_loses_no_line_at_a_rotation(each_tail, inside, rotate):
    with follow(inside) as follower:
        follower.wait_for("first")
        rotate(inside.files, "/tmp/agent.log", rest="second\n", new="third\n")

        assert follower.wait_for("third") == "first\nsecond\nthird\n"


def test_a_rescue_gains_time_and_copies_nothing_unsafe(inside, e2bfs, run):
    inside.api.allow_writes = True
    inside.sandbox.set_timeout(60)
    inside.files.write("/home/user/out/tool", "text", mode=0o4755)
    inside.files.symlink("/home/user/out/latest", "tool")
    inside.files.symlink("/home/user/out/outside", "/tmp")
    inside.files.device("/home/user/out/disk", block=True)
    inside.enter(ctl="extend")

    run(RESCUE)

    copy = e2bfs.home / "out"
    assert inside.sandbox.end_at - time.time() > 1700
    assert sorted(os.listdir(copy)) == ["latest", "tool"]
    assert (copy / "latest").read_text() == "text"
    assert (copy / "tool").stat().st_mode & 0o4100 == 0o100


def test_git_shows_the_changes_and_links_can_be_left_out(inside, run, app):
    inside.files.load("/app", app)
    inside.enter()

    assert run(GIT_IN_PLACE) == ([' M "a link"', *CHANGES], [])
    assert run(GIT_WITHOUT_LINKS) == (CHANGES, [])


def test_only_git_in_place_obeys_the_sandboxs_config(inside, e2bfs, run, app):
    with (app / ".git/config").open("a") as config:
        config.write('[filter "spy"]\nclean = "touch ~/obeyed; cat"\n')
    (app / ".git/info").mkdir(exist_ok=True)
    (app / ".git/info/attributes").write_text("* filter=spy\n")
    os.utime(app / "same.py", (1, 1))  # git filters a file to see whether it has changed
    inside.files.load("/app", app)
    inside.enter()

    assert run(GIT_CLONED) == ([' M "a link"', *CHANGES], [])
    assert not (e2bfs.home / "obeyed").exists()
    run(GIT_IN_PLACE)
    assert (e2bfs.home / "obeyed").exists()


def test_a_copied_database_has_the_rows_of_its_wal(inside, run, database):
    for _ in range(3):
        database()
    inside.enter()

    assert run(SQLITE) == (["3"], [])


def test_a_database_that_is_written_during_the_copy_is_refused(inside, run, database, tmp_path):
    database()
    before = inside.files.read("/app/state.db-wal")
    database()
    wal = inside.files.node("/app/state.db-wal")
    inside.files.write("/app/state.db-wal", before, mtime_ns=wal.mtime_ns - 10**10)

    def commit_once_it_is_copied(request):
        copies = list(tmp_path.glob("tmp.*/state.db-wal"))
        if copies and copies[0].read_bytes() == before:
            inside.files.write("/app/state.db-wal", bytes(wal.data), mtime_ns=wal.mtime_ns)

    inside.proxy.before(commit_once_it_is_copied)
    inside.enter()

    assert run(SQLITE, status=1)[0] == ["state.db-wal: FAILED"]
