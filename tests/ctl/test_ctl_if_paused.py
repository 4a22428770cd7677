"""`kill ID if-paused` spares a sandbox that someone has resumed, whenever that has happened."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from commanding import changes, command
from harness import wait_until
from trouble import FINAL


@pytest.fixture
def mount(api, e2bfs, sandbox):
    api.allow_writes = True
    mount = e2bfs.mount(ctl="kill", ttl=600)
    assert mount.ids("by-state/paused") == [sandbox.id]
    return mount


@pytest.fixture
def sandbox(api):
    return api.add_sandbox(state="paused")


def kill_if_paused(mount, sandbox):
    return command(mount, sandbox, f"kill {sandbox.id} if-paused")


def resume(sandbox):
    sandbox.resume()


def resume_and_pause(sandbox):
    sandbox.resume()
    sandbox.pause()


USES = pytest.mark.parametrize("use", [resume, resume_and_pause])


def check_spared(api, mount, sandbox, deletions=0):
    assert mount.read(sandbox, "ctl").startswith("refused kill if-paused: the sandbox ")
    assert sandbox.state != "gone" and changes(api) == ["kill"] * deletions


def test_one_detail_comes_before_the_deletion(api, mount, sandbox):
    api.reset_requests()

    assert kill_if_paused(mount, sandbox) is None
    assert [request.route for request in api.requests()] == ["detail", "kill"]


@USES
def test_one_that_was_used_since_its_detail_was_read_is_spared_once(api, mount, sandbox, use):
    assert '"paused"' in mount.read(sandbox, "detail.json")
    use(sandbox)

    assert kill_if_paused(mount, sandbox) == "EBUSY"
    check_spared(api, mount, sandbox)
    if sandbox.state == "running":
        sandbox.pause()
    assert kill_if_paused(mount, sandbox) is None


@USES
def test_a_deletion_that_the_rate_limit_holds_needs_a_new_detail(api, mount, sandbox, use):
    api.fail(429, route="kill", times=1, headers={"Retry-After": "3"})
    assert kill_if_paused(mount, sandbox) == "EDQUOT"
    api.after(lambda request: use(sandbox), route="detail")

    assert kill_if_paused(mount, sandbox) == "EBUSY"
    check_spared(api, mount, sandbox, deletions=1)


@USES
def test_a_deletion_whose_connection_was_refused_needs_a_new_detail(api, mount, sandbox, use):
    api.stop_listening(keep_connections=True)

    with ThreadPoolExecutor() as pool:
        written = pool.submit(kill_if_paused, mount, sandbox)
        wait_until(lambda: len(api.requests("detail")) > 1)
        use(sandbox)
        assert written.result() == "EBUSY"
    api.listen()
    check_spared(api, mount, sandbox)


def test_a_detail_that_came_late_is_asked_for_again(api, mount, sandbox):
    with ThreadPoolExecutor() as pool, api.hold(route="detail") as held:
        written = pool.submit(kill_if_paused, mount, sandbox)
        held.wait()
        sandbox.resume()
        time.sleep(1.1)
        held.release()

    assert written.result() == "EBUSY"
    check_spared(api, mount, sandbox)


def test_nothing_is_deleted_without_a_detail(api, mount, sandbox):
    api.fail(500, route="detail", headers=FINAL)

    assert kill_if_paused(mount, sandbox) == "EIO"
    assert "may have" not in mount.read(sandbox, "ctl") and changes(api) == []
