"""The listing stays true through a sandbox's snapshot, and through a stop of the daemon."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import changes, loaded_and_old
from trouble import keep_trying


@pytest.mark.parametrize("others", [0, 150], ids=["one page", "pages"])
def test_sandboxes_stay_running_throughout_a_snapshot(api, e2bfs, others):
    api.populate(paused=others)
    unlisted, listed_as_paused = api.add_sandbox(), api.add_sandbox(snapshot=(10**18, 10**18))
    mount = loaded_and_old(e2bfs, api)
    running = api.ids("running")

    for sandbox in unlisted, listed_as_paused:
        sandbox.begin_snapshot()
    seen = keep_trying(2, lambda: (mount.ids("by-state/running"), len(mount.ids()),
                                   mount.read(unlisted, "state"),
                                   mount.read(listed_as_paused, "state")))

    assert seen == [(running, others + 2, "running\n", "running\n")] * len(seen)
    assert len(api.requests("detail")) >= 4 and changes(mount) == []


def test_so_does_one_whose_details_are_slower_than_a_refresh(api, e2bfs):
    """The list would be believed after half of max_stale without an answer."""
    sandbox = api.add_sandbox()
    mount = loaded_and_old(e2bfs, api, ttl=0, max_stale=7)
    api.fail("delay", route="detail", seconds=1.3)

    sandbox.begin_snapshot()

    assert all(names == [sandbox.id] for names in keep_trying(5.5, mount.ids))


def test_pages_from_before_a_stop_count_as_that_old(api, e2bfs):
    api.populate(running=150)
    on_first_page = api.sandboxes()[0]
    api.lack("order")  # so that the pages follow each other
    mount = loaded_and_old(e2bfs, api, timeout=50, state="running")
    api.fail(400, route="list_v1")

    with ThreadPoolExecutor() as pool, \
            api.hold(when=lambda request: "nextToken" in request.query, times=None) as second_page:
        mount.signal(signal.SIGUSR1)
        second_page.wait()
        mount.signal(signal.SIGSTOP)
        try:
            on_first_page.kill()
            time.sleep(1.5)
        finally:
            mount.signal(signal.SIGCONT)
        listed = pool.submit(mount.ids)
        wait_until(lambda: len(second_page.requests) > 1)
        time.sleep(2)  # the second page takes longer than the stop did

    assert listed.result() == api.ids()
