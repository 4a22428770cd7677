"""A daemon that was stopped, as by a suspend, knows that time has passed."""

import signal
import time

import pytest

from following import Background, messages
from harness import wait_until
from promised import loaded_and_old
from trouble import listing_error


@pytest.mark.parametrize("dead_connections", [False, True], ids=["same network", "new network"])
@pytest.mark.parametrize("paused, replies_before", [(0, 0), (400, 3)], ids=["one page", "pages"])
def test_the_first_listing_after_a_stop_in_mid_refresh_is_fresh(api, e2bfs, paused, replies_before,
                                                                dead_connections):
    killed = api.populate(running=5, paused=paused)[0]
    mount = loaded_and_old(e2bfs, api, max_stale=1, timeout=2)
    with api.hold(skip=replies_before, times=None) as hold:
        mount.signal(signal.SIGUSR1)
        hold.wait()
        wait_until(lambda: sum(bool(one.ended) for one in api.requests()) == replies_before)
        mount.status()  # by its answer, the daemon has taken in those replies
        mount.signal(signal.SIGSTOP)
    try:
        killed.kill()
        api.add_sandbox().pause()
        api.add_sandbox()
        if dead_connections:
            api.silence_open_connections()
        time.sleep(3.5)  # longer than max_stale, timeout and what makes a gap
    finally:
        mount.signal(signal.SIGCONT)

    assert listing_error(mount) is None
    assert mount.ids() == api.ids()
    wait_until(lambda: "\tgap\t" in (mount / "events").read_text())


def test_a_log_whose_first_page_came_before_a_stop_is_not_taken_for_fresh(api, e2bfs):
    sandbox = api.add_sandbox()
    for number in range(1500):
        sandbox.log(f"entry-{number}", at_ns=time.time_ns() - (1500 - number) * 10**7)
    mount = e2bfs.mount(ttl=2)
    log = mount / "sandboxes" / sandbox.id / "logs"

    with api.hold(route="logs", skip=1) as second_page, Background("cat", log):
        second_page.wait()
        mount.signal(signal.SIGSTOP)
        try:
            sandbox.log("meanwhile")
            time.sleep(3)  # longer than ttl
        finally:
            mount.signal(signal.SIGCONT)

        assert messages(log.read_text())[-1] == "meanwhile"


def test_a_slow_reply_is_awaited_though_new_connections_are_refused(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(timeout=4, ttl=60)
    mount.ids()
    sent = mount.status()["requests"]
    api.stop_listening(keep_connections=True)
    api.fail("delay", seconds=2.5, times=1)

    assert sandbox.id in mount.read(sandbox, "detail.json")
    assert mount.status()["requests"] == sent + 2, "a hedge was tried"


def test_a_408_on_an_idle_connection_is_retried(api, e2bfs):
    mount = loaded_and_old(e2bfs, api, max_stale=0)
    sandbox = api.add_sandbox()
    fault = api.time_out_open_connections()

    assert mount.ids() == [sandbox.id]
    assert fault.hits == 1
