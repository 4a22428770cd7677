"""fs/ does not get in a command's way, and shows its result.

The proxy's fixture fails any test in which our traffic wakes a sandbox.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from blocked import submit_blocked
from commanding import command
from harness import wait_until
from trouble import error_of


@pytest.fixture
def enter(inside):
    inside.api.allow_writes = True
    inside.files.write("/note", "before")
    return lambda **options: inside.enter(ctl="all", ttl=600, **options)


def test_files_that_were_cached_show_a_pause_a_resume_and_a_kill_at_once(inside, enter):
    note = enter() / "note"
    assert note.read_text() == "before"

    assert command(inside.mount, inside.sandbox, "pause") is None
    assert error_of(note.read_text) == error_of(os.listdir, note.parent) == "EHOSTDOWN"
    inside.files.write("/note", "after")
    assert command(inside.mount, inside.sandbox, "resume") is None
    assert note.read_text() == "after"
    assert command(inside.mount, inside.sandbox, f"kill {inside.sandbox.id}") is None
    assert error_of(note.read_text) == "ENOENT"


@pytest.mark.parametrize("verb, errors", [("pause", {"EHOSTDOWN"}), ("kill", {"ESTALE", "ENOENT"})])
def test_our_traffic_stops_before_the_command_and_stays_stopped(inside, enter, sandbox_proxy, verb,
                                                                errors):
    sandbox = inside.sandbox
    sandbox.auto_resume = True
    fs = enter(allow_wake=True)
    text = f"kill {sandbox.id}" if verb == "kill" else verb

    with ThreadPoolExecutor() as pool, sandbox_proxy.hold(route="read") as reading, \
            inside.api.hold(stale=False, route=verb) as held:
        readers = [pool.submit(error_of, (fs / "note").read_text)]
        reading.wait()
        written = pool.submit(command, inside.mount, sandbox, text)
        held.wait()
        wait_until(lambda: not sandbox_proxy.in_flight)
        sandbox_proxy.reset_requests()
        readers.append(submit_blocked(inside.mount, pool, error_of, os.listdir, fs / "tmp"))
    assert written.result() is None and sandbox.state != "running"
    assert {reader.result() for reader in readers} <= errors
    assert not sandbox_proxy.requests()


def test_files_can_be_read_again_after_a_pause_that_failed(inside, enter):
    fs = enter()
    inside.api.fail(503, route="pause")

    assert command(inside.mount, inside.sandbox, "pause") == "EIO"
    assert (fs / "note").read_text() == "before"


@pytest.mark.parametrize("path", ["large", "proc/large"])
def test_an_extension_does_not_disturb_an_open_file(inside, enter, path):
    content = os.urandom(4 << 20)
    (inside.files.write if path == "large" else inside.files.virtual)(f"/{path}", content)

    with (enter() / path).open("rb", buffering=0) as file:
        start = file.read(100)
        assert command(inside.mount, inside.sandbox, "extend 2h") is None
        assert start + file.read() == content


def test_a_sandboxs_own_files_stay_read_only(inside, enter):
    note = enter() / "note"

    for change in (lambda: note.write_text("x"), note.unlink, note.with_name("new").mkdir):
        assert error_of(change) in ("EROFS", "EACCES")
    assert note.read_text() == "before"
