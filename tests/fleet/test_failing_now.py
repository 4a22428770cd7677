"""health, and the refusal of a kill, go by what is failing now."""

import time

import pytest

from commanding import command
from harness import wait_until
from trouble import FINAL, wait_for_health


@pytest.fixture
def fleet(api):
    """More than one page, so that the running and the paused are refreshed apart."""
    api.allow_writes = True
    return api.populate(running=50, paused=51)


def asks_for_the_paused(request):
    return request.query.get("state") == "paused"


def kill(mount, sandbox):
    return command(mount, sandbox, f"kill {sandbox.id}")


def test_a_lazy_mount_is_healthy_without_the_paused(api, fleet, make_mount):
    mount = make_mount(lazy=True, ctl="kill")

    assert kill(mount, fleet[0]) is None
    assert mount.ids("by-state/running") == api.ids("running")

    status = mount.status()
    assert status["health"] == "ok" and status["lastRefresh"]
    assert not api.requests(when=asks_for_the_paused)


def test_a_mount_is_loading_while_the_paused_are_first_read(api, fleet, make_mount):
    with api.hold(when=asks_for_the_paused) as hold:
        mount = make_mount(timeout=50)
        hold.wait()
        status = mount.status()

    assert (status["health"], status["lastRefresh"]) == ("loading", None)


@pytest.mark.parametrize("victim", [0, -1], ids=["running", "paused"])
def test_a_kill_works_as_soon_as_an_outage_has_ended(api, fleet, make_mount, victim):
    mount = make_mount(ctl="kill")
    mount.ids()
    with api.fail(500, headers=FINAL):
        wait_for_health(mount, "stale")
        wait_until(lambda: kill(mount, fleet[victim]) == "EAGAIN"  # this also lengthens the backoff
                   and len(api.requests(when=lambda request: request.status == 500)) > 10)

    assert kill(mount, fleet[victim]) is None
    status = mount.status()
    assert (status["health"], status["lastError"]) == ("ok", None)


def test_while_only_the_paused_fail_only_they_cannot_be_killed(api, fleet, make_mount):
    mount = make_mount(ctl="kill")
    mount.ids()
    api.fail(500, headers=FINAL, when=asks_for_the_paused)
    wait_for_health(mount, "stale")

    assert kill(mount, fleet[0]) is None
    assert kill(mount, fleet[-1]) == "EAGAIN"
    assert fleet[-1].state == "paused" and mount.status()["health"] == "stale"


def test_the_paused_are_stale_only_while_somebody_asks_for_them(api, fleet, make_mount):
    mount = make_mount()
    mount.ids()
    api.fail(500, headers=FINAL, when=asks_for_the_paused)
    wait_for_health(mount, "stale")

    for _ in range(5):
        time.sleep(0.15)
        assert mount.ids() and mount.status()["health"] == "stale"
    wait_until(lambda: mount.ids("by-state/running") and mount.status()["health"] == "ok")
    assert mount.status()["lastError"] is None

    assert mount.ids() and mount.status()["health"] == "stale"
