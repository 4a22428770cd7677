"""A key file that is a named pipe, whose writer comes when it pleases."""

import os
import signal
import subprocess
import threading
import time

import pytest

from harness import BINARY
from trouble import error_of, listing_error, refusal
from waiting import wait_until

NEW_KEY = "e2b_" + "f" * 40


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "key")
    return tmp_path / "key"


def open_for_reader(pipe):
    """Returns the writing end, once someone has opened the pipe to read it."""
    ends = []
    wait_until(lambda: not error_of(
        lambda: ends.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))), timeout=30)
    return open(ends[0], "w")


def write(pipe, *parts, pause=0):
    with open_for_reader(pipe) as end:
        for part in parts:
            time.sleep(pause)
            print(part, end="", file=end, flush=True)


def write_meanwhile(pipe, *parts, pause=0):
    threading.Thread(target=write, args=(pipe, *parts), kwargs={"pause": pause}).start()


def test_mounting_waits_for_a_late_and_slow_writer(api, make_mount, pipe):
    sandbox = api.add_sandbox()
    write_meanwhile(pipe, "E2B_API_KEY=" + api.key[:9], api.key[9:] + "\n", pause=0.5)

    assert make_mount(key_file=pipe, env={"E2B_API_KEY": None}).ids() == [sandbox.id]


def test_key_from_a_writer_that_never_finishes_is_not_used(api, e2bfs, pipe):
    with open(os.open(pipe, os.O_RDWR), "w") as end:
        print(f"E2B_API_KEY={api.key}", file=end, flush=True)

        assert "raise timeout" in refusal(e2bfs, f"--key-file={pipe}", "--timeout=0.2")
    assert not api.requests()


def test_command_that_writes_the_key_may_take_longer_than_the_timeout(api, e2bfs):
    wrapper = ["bash", "-c", f'exec "$@" --key-file=<(sleep 1; echo {api.key})', "bash"]

    assert e2bfs.run("--print-config", "--timeout=0.1", wrapper=wrapper).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_wait_for_the_writer_can_be_interrupted(e2bfs, pipe, number):
    command = ["env", "--default-signal", BINARY, f"--key-file={pipe}", "--timeout=1h",
               e2bfs.mount_point()]

    with subprocess.Popen(command, env=e2bfs.environment()) as process, open_for_reader(pipe):
        process.send_signal(number)

        assert process.wait(timeout=30) == -number


def test_mount_answers_while_it_waits_for_a_new_key_and_then_uses_it(api, make_mount, pipe):
    sandbox = api.add_sandbox()
    write_meanwhile(pipe, api.key)
    mount = make_mount(key_file=pipe, timeout="1h", ttl=0, max_stale=0, foreground=False)
    api.key = NEW_KEY

    assert listing_error(mount) == "EACCES"
    with open_for_reader(pipe) as end:
        assert "401" in mount.status()["lastError"]
        end.write(NEW_KEY)

    wait_until(lambda: not listing_error(mount), timeout=30)
    assert mount.ids() == [sandbox.id]


def test_new_key_for_another_server_is_not_used(api, make_mount, pipe):
    write_meanwhile(pipe, api.key)
    mount = make_mount(key_file=pipe, timeout="1h", ttl=0, max_stale=0)
    api.key = NEW_KEY

    assert listing_error(mount) == "EACCES"
    write(pipe, f"E2B_API_KEY={NEW_KEY}\nE2B_DOMAIN=other.localhost\n")

    wait_until(lambda: listing_error(mount) and "another server" in mount.status()["lastError"],
               timeout=30)
    assert NEW_KEY not in {request.headers["x-api-key"] for request in api.requests()}


def test_unmounting_does_not_wait_for_the_writer(api, make_mount, pipe):
    write_meanwhile(pipe, api.key)
    mount = make_mount(key_file=pipe, timeout="1h", ttl=0, max_stale=0)
    api.key = NEW_KEY

    assert listing_error(mount) == "EACCES"
    with open_for_reader(pipe):
        mount.unmount()

        assert mount.wait() == 0
