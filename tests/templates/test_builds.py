"""A template's builds: their fields, why they failed, and their logs."""

import os
import re
import stat
import time

import pytest

from following import messages, tail
from harness import wait_until
from promised import files_in
from simulator import parse_time
from trouble import FINAL, error_of

CREATED = parse_time("2026-08-01T09:00:00.5Z")


@pytest.fixture
def web(api):
    return api.catalog.add_template("web", built=False)


@pytest.fixture
def builds(web, mount):
    return mount / "templates/web/builds"


def test_a_build_has_a_file_for_each_field(web, builds):
    ready = web.add_build(created_ns=CREATED, finished_ns=CREATED + 60 * 10**9)
    waiting = web.add_build(status="waiting")

    assert files_in(builds / ready.id) == {
        "buildID": f"{ready.id}\n", "cpuCount": "2\n", "createdAt": "2026-08-01T09:00:00.5Z\n",
        "diskSizeMB": "10240\n", "envdVersion": "0.6.13\n", "memoryMB": "512\n",
        "finishedAt": "2026-08-01T09:01:00.5Z\n", "status": "ready\n"}
    assert [name for name, text in sorted(files_in(builds / waiting.id).items()) if not text] == \
        ["diskSizeMB", "envdVersion", "finishedAt"]


def test_every_page_of_builds_is_listed_and_ls_t_puts_the_newest_first(web, mount):
    ids = [web.add_build(created_ns=CREATED + number * 10**9).id for number in range(230)]

    assert mount.shell("ls -t templates/web/builds").stdout.split() == ids[::-1]


def test_a_build_that_has_just_begun_is_found(web, builds):
    web.add_build()
    assert len(os.listdir(builds)) == 1
    new = web.add_build(status="building")

    wait_until((builds / new.id).exists, 4)


def test_an_unknown_build_does_not_exist(api, web, builds):
    other = api.catalog.add_template().builds[0]

    for name in (other.id, "latest"):
        assert error_of(os.stat, builds / name / "logs") == "ENOENT"
    assert not api.requests("build_logs")


@pytest.mark.parametrize("step, message, text", [
    ("2", "exit status 1", "step 2: exit status 1\n"),
    (None, "the build was cancelled", "the build was cancelled\n"),
    ("finalize", "a\nb\x1b[2J", "step finalize: a\\nb\\u001b[2J\n")])
def test_reason_is_the_failed_step_and_its_message(web, builds, step, message, text):
    ready, failed = web.add_build(), web.add_build(status="building")
    failed.fail(message, step)

    assert (builds / failed.id / "reason").read_text() == text
    assert (builds / ready.id / "reason").read_text() == ""


def test_a_running_builds_status_is_fresh_to_ttl_and_its_reason_comes_with_it(web, builds):
    build = web.add_build(status="building")
    directory = builds / build.id
    assert ((directory / "status").read_text(), (directory / "reason").read_text()) == \
        ("building\n", "")

    build.fail("exit status 1", "2")

    wait_until(lambda: (directory / "status").read_text() == "error\n", 4)
    assert (directory / "reason").read_text() == "step 2: exit status 1\n"


def test_times_begin_at_the_creation_and_move_only_with_the_content(web, builds):
    build = web.add_build(status="building", created_ns=CREATED)
    status = builds / build.id / "status"
    paths = (status.parent, status.with_name("cpuCount"), status)
    assert [path.stat().st_mtime_ns for path in paths] == [CREATED] * 3

    with status.open() as opened_earlier:
        build.finish()
        wait_until(lambda: status.read_text() == "ready\n")
        assert opened_earlier.read() == "building\n"
    assert [path.stat().st_mtime_ns > CREATED for path in paths] == [False, False, True]


def test_a_build_that_is_gone_is_gone_for_a_shell_that_stands_in_it(web, builds):
    directory = os.open(builds / web.add_build(status="building").id, os.O_RDONLY)
    try:
        web.builds.clear()
        wait_until(lambda: error_of(lambda: os.stat("status", dir_fd=directory)) == "ENOENT")
        assert error_of(lambda: os.open(".", os.O_RDONLY, dir_fd=directory)) == "ENOENT"
    finally:
        os.close(directory)


def test_only_the_owner_can_read_what_may_hold_secrets(web, builds):
    directory = builds / web.add_build().id

    assert [stat.S_IMODE((directory / name).stat().st_mode)
            for name in ("logs", "reason", "status")] == [0o400, 0o400, 0o444]


def test_a_log_has_the_format_of_a_sandboxs(web, builds):
    build = web.add_build()
    build.log("RUN make", step="2")
    build.log("two\nlines", "warn")

    time_of_day = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    assert re.fullmatch(rf"{time_of_day} INFO RUN make step=2\n{time_of_day} WARN two\\nlines\n",
                        (builds / build.id / "logs").read_text())


def test_a_long_log_is_whole(api, web, builds):
    build, start = web.add_build(), time.time_ns() - 3600 * 10**9
    for number in range(950):  # seven in each millisecond, so that pages end within one
        build.log(f"line-{number}", at_ns=start + number * 10**6 // 7)

    assert messages((builds / build.id / "logs").read_text()) == \
        [f"line-{number}" for number in range(950)]
    assert not api.requests(when=lambda request: "logsOffset" in request.query)


def test_a_log_says_where_lines_are_out_of_the_services_reach(web, builds):
    build, moment = web.add_build(), time.time_ns() - 10**9
    for number in range(450):
        build.log(f"line-{number}", at_ns=moment)

    text = (builds / build.id / "logs").read_text()
    assert (text.count(" INFO line-"), text.count(" ERROR e2bfs: gap: ")) == (200, 1)


def test_a_log_is_followed_from_before_its_build_begins_until_after_it_ends(web, builds):
    build = web.add_build(status="waiting")
    with tail(builds / build.id / "logs") as follower:
        build.status = "building"
        build.log("first")
        follower.wait_for("first")
        build.finish()
        wait_until(lambda: (builds / build.id / "status").read_text() == "ready\n")
        build.log("late")

        assert messages(follower.wait_for("late")) == ["first", "late"]


@pytest.mark.parametrize("route, name", [("build_status", "reason"), ("build_logs", "logs")])
@pytest.mark.parametrize("error", ["EIO", "EOPNOTSUPP"])
def test_a_live_file_that_cannot_be_fetched_fails_when_read(api, web, builds, mount, route, name,
                                                            error):
    build = web.add_build(status="building")
    build.fail("exit status 1")
    if error == "EIO":
        api.fail(500, route=route, headers=FINAL)
    else:
        api.lack(route)

    assert (builds / build.id / name).stat().st_size > 0
    assert error_of((builds / build.id / name).read_text) == error
    mount.ids()
    assert mount.status()["health"] == "ok"


def test_builds_that_cannot_be_fetched_are_an_error_and_not_an_empty_directory(api, web, builds):
    web.add_build()
    with api.fail(500, route="template", headers=FINAL):
        assert error_of(os.listdir, builds) == "EIO"
    api.lack("template")
    wait_until(lambda: error_of(os.listdir, builds) == "EOPNOTSUPP")
