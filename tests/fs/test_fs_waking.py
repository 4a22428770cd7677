"""Reading fs/ never wakes a sandbox, and its token goes to that sandbox alone.

The sandbox_proxy fixture fails any test in which traffic has woken one.
"""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from following import tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from proxy import Proxy
from simulator import MISSING

TOKEN = "0123456789abcdef" * 4


@pytest.mark.parametrize("allow_wake", [False, True])
@pytest.mark.parametrize("auto_resume", [False, True])
def test_a_paused_sandbox_is_down_and_is_not_contacted(inside, auto_resume, allow_wake):
    inside.sandbox.auto_resume = auto_resume
    inside.sandbox.pause()
    fs = inside.enter(allow_wake=allow_wake)

    assert errno_of(os.listdir, fs) == errno_of((fs / "tmp/a").read_text) == errno.EHOSTDOWN
    assert not inside.asked() and not inside.api.requests("detail")


def test_the_detail_decides_and_not_the_listing(inside):
    inside.sandbox.auto_resume = True
    fs = inside.enter(allow_wake=True, ttl=LONG_TTL)
    inside.mount.ids()
    inside.sandbox.pause()

    assert errno_of(os.listdir, fs) == errno.EHOSTDOWN
    assert inside.mount.read(inside.sandbox, "state") == "paused\n"
    assert not inside.asked()


@pytest.mark.parametrize("field, value", [
    ("lifecycle", {"autoResume": True}), ("lifecycle", {"autoResume": "false"}), ("lifecycle", {}),
    ("lifecycle", MISSING), ("state", MISSING)])
def test_a_sandbox_that_could_be_woken_needs_allow_wake(inside, field, value):
    inside.sandbox.overrides = {field: value}

    assert errno_of(os.listdir, inside.enter()) == errno.EPERM
    assert "allow_wake" in inside.mount.stderr
    assert "allow_wake" in inside.mount.status()["lastError"]
    assert not inside.asked()
    assert "tmp" in os.listdir(inside.enter(allow_wake=True))


def test_a_sandbox_that_could_be_woken_is_left_alone_near_its_expiry(inside):
    inside.sandbox.update(auto_resume=True, end_at=time.time() + 8)
    fs = inside.enter(allow_wake=True)

    assert errno_of(os.listdir, fs) == errno.EHOSTDOWN
    assert not inside.asked()
    inside.sandbox.set_timeout(600)
    wait_until(lambda: os.listdir(fs), ignoring=OSError)


@pytest.mark.parametrize("after", [None, 100], ids=["before the reply", "in the reply"])
def test_a_request_that_a_pause_cuts_off_is_not_sent_again(inside, after):
    inside.sandbox.auto_resume = True
    inside.files.huge("/a", 5000)
    fs = inside.enter(allow_wake=True, ttl=LONG_TTL, timeout=60)
    with inside.proxy.hold(route="read", after=after) as hold, ThreadPoolExecutor() as pool:
        reading = pool.submit(errno_of, (fs / "a").read_bytes)
        hold.wait()
        inside.sandbox.pause()

        assert reading.result() == errno.EHOSTDOWN
    assert inside.asked("read") == ["/a"]


def test_an_open_file_does_not_wake_a_sandbox_that_has_paused_since(inside):
    inside.sandbox.auto_resume = True
    inside.files.huge("/a", 50 << 20)

    with open(inside.enter(allow_wake=True) / "a", "rb", buffering=0) as file:
        file.read(1)
        inside.sandbox.pause()
        wait_until(lambda: inside.mount.read(inside.sandbox, "state") == "paused\n")

        assert errno_of(os.pread, file.fileno(), 1, 40 << 20) == errno.EHOSTDOWN


def test_nothing_is_sent_while_the_api_cannot_vouch_for_the_sandbox(inside):
    fs = inside.enter()
    os.listdir(fs)

    with inside.api.fail(403, route="detail"):
        wait_until(lambda: errno_of(os.listdir, fs) == errno.EACCES)
        inside.proxy.reset_requests()
        assert errno_of(os.listdir, fs / "tmp") == errno.EACCES
        assert not inside.asked()
    wait_until(lambda: os.listdir(fs), ignoring=OSError)


def test_reading_does_not_extend_a_sandbox(inside):
    inside.files.write("/tmp/log", "line\n")
    ends = inside.sandbox.end_ns

    with tail(inside.enter() / "tmp/log") as follower:
        follower.wait_for("line")
        wait_until(lambda: len(inside.api.requests("detail")) > 3)

    assert inside.sandbox.end_ns == ends and not inside.api.writes()


def test_the_token_goes_to_the_sandbox_and_to_no_file_or_log(inside):
    inside.sandbox.envd_access_token = TOKEN
    inside.files.write("/tmp/a", "a")
    fs = inside.enter(debug=True)
    assert (fs / "tmp/a").read_text() == "a"

    with inside.proxy.fail(500, message=f"the token is {TOKEN}"):
        assert errno_of(os.listdir, fs / "home") == errno.EIO
    shown = inside.mount.shell("cat status.json sandboxes/*/detail.json; grep -R '' .").stdout

    assert "envd failed" in shown and "lifecycle" in shown
    assert TOKEN not in shown + inside.mount.stderr
    assert {request.headers["x-access-token"] for request in inside.proxy.requests()} == {TOKEN}
    assert not any(TOKEN in str(request.headers) for request in inside.api.requests())


def test_a_token_cannot_add_a_header(inside):
    inside.sandbox.envd_access_token = "a\r\nX-Evil: 1"

    assert errno_of(os.listdir, inside.enter()) == errno.EIO
    assert not inside.asked()


def test_without_a_host_for_the_sandbox_the_error_names_sandbox_url(inside):
    fs = inside.enter(sandbox_url=None, env={"E2B_DOMAIN": None})

    assert errno_of(os.listdir, fs) == errno.EDESTADDRREQ
    assert "sandbox_url" in inside.mount.status()["lastError"]


@pytest.mark.parametrize("told, domain", [(None, "ours.invalid"), ("own.invalid", "own.invalid")])
def test_the_host_is_below_the_details_domain_or_else_ours(inside, told, domain):
    inside.sandbox.domain = told
    with Proxy(inside.api) as tunnel:
        tunnel.status = 403
        fs = inside.enter(sandbox_url=None,
                          env={"E2B_DOMAIN": "ours.invalid", "https_proxy": tunnel.url})

        assert errno_of(os.listdir, fs) == errno.EIO
    assert tunnel.heads[0].startswith(f"CONNECT 49983-{inside.sandbox.id}.{domain}:443 ")
