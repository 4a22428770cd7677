"""What the list leaves in doubt is settled by ID, each sandbox by itself."""

import os
import signal
import time

import pytest

from commanding import command
from harness import wait_until
from promised import changes, listed_states, loaded_and_old, shown_states
from trouble import FINAL, error_of

FLEETS = pytest.mark.parametrize("others", [0, 250, 1400], ids=["one page", "pages", "large"])
LONG_AGO = (10**18, 10**18)  # the times of a snapshot that no refresh of the newest reaches


def without(sandbox, names):
    return [name for name in names if name != sandbox.id]


@FLEETS
@pytest.mark.parametrize("trouble", [500, "silence"])
def test_a_failing_detail_holds_up_no_other_change(api, e2bfs, others, trouble):
    doubted, *rest = api.populate(running=7, paused=others)[:7]
    mount = loaded_and_old(e2bfs, api, ttl=0, timeout=50)
    api.fail(trouble, route="detail", sandbox_id=doubted.id)
    doubted.kill()

    for killed, paused in zip(rest[:3], rest[3:]):
        killed.kill()
        paused.pause()
        api.add_sandbox()
        assert mount.ids() == sorted([*api.ids(), doubted.id])
        assert shown_states(mount) == {**listed_states(api), doubted.id: "running"}
    assert mount.status()["health"] == "ok"
    assert doubted.id not in mount.ids("gone")


def test_ctl_kills_others_while_one_sandbox_is_in_doubt(api, e2bfs):
    doubted, other = api.populate(running=2)
    api.allow_writes = True
    mount = e2bfs.mount(ctl="kill")
    doubted.detail_error = 500
    doubted.kill()
    wait_until(lambda: mount.ids() and doubted.id in (mount.status()["lastError"] or ""))

    assert command(mount, other, f"kill {other.id}") is None
    assert mount.ids("gone") == [other.id]


@pytest.mark.parametrize("ending, event", [("kill", "gone"), ("expire", "paused")])
def test_a_lasting_doubt_hides_the_sandbox_but_does_not_call_it_gone(api, e2bfs, ending, event):
    api.populate(paused=1400)
    sandbox = api.add_sandbox(snapshot=LONG_AGO)
    mount = loaded_and_old(e2bfs, api, max_stale=1)

    with api.fail(500, route="detail", headers=FINAL):
        getattr(sandbox, ending)()
        wait_until(lambda: sandbox.id not in mount.ids())
        assert changes(mount) == [] and error_of(mount.read, sandbox, "state") == "EIO"

    assert wait_until(lambda: changes(mount)) == [(event, sandbox.id)]
    assert mount.ids() == api.ids()
    assert mount.status()["lastError"] is None


def test_a_doubt_ends_when_the_list_shows_the_sandbox_again(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = loaded_and_old(e2bfs, api, ttl=0)
    api.fail(500, route="detail", headers=FINAL)
    sandbox.state = "snapshotting"
    assert mount.ids() == [sandbox.id] and mount.status()["lastError"]

    sandbox.state = "running"

    assert mount.ids() == [sandbox.id] and mount.status()["lastError"] is None


@FLEETS
@pytest.mark.parametrize("skew", [0, 3600])
def test_one_that_expires_into_its_snapshot_leaves_at_once_and_returns_as_paused(api, e2bfs, others,
                                                                                 skew):
    api.clock_skew = skew
    api.populate(paused=others)
    sandbox = api.add_sandbox(snapshot=LONG_AGO)
    sandbox.set_timeout(0)
    mount = loaded_and_old(e2bfs, api, ttl=0)

    sandbox.begin_expiry()
    api.before(lambda request: sandbox.expire(), route="detail",
               when=lambda request: request.started > api.requests("detail")[0].started + 1)
    assert mount.ids() == without(sandbox, api.ids())
    assert mount.ids("gone") == [] and not (mount / "gone" / sandbox.id).exists()

    wait_until(lambda: mount.status()["sandboxes"] == others + 1)  # which starts no refresh
    assert shown_states(mount) == listed_states(api)
    assert changes(mount) == [("paused", sandbox.id)]


def test_one_that_expires_for_good_is_gone_once_the_404_has_lasted_two_seconds(api, e2bfs):
    sandbox = api.add_sandbox(end_at=time.time())
    mount = loaded_and_old(e2bfs, api, ttl=0)
    sandbox.expire()

    with api.hold(route="detail", skip=1) as second:
        assert mount.ids() == mount.ids("gone") == []
        assert second.wait().started - api.requests("detail")[0].started >= 2
        assert mount.ids() == changes(mount) == []

    assert wait_until(lambda: changes(mount)) == [("gone", sandbox.id)]
    assert mount.ids("gone") == [sandbox.id]


@pytest.mark.parametrize("state", ["paused", "running"], ids=["seen paused", "seen to restart"])
def test_a_known_snapshot_counts_though_the_timeout_was_cut_unseen(api, e2bfs, state):
    api.populate(paused=1400)
    sandbox = api.add_sandbox(state=state)
    mount = loaded_and_old(e2bfs, api, ttl=0)
    if state == "running":
        sandbox.pause()
    sandbox.resume()
    assert mount.ids("by-state/running") == [sandbox.id]

    sandbox.begin_expiry()
    api.after(lambda request: sandbox.expire(), route="detail")

    wait_until(lambda: mount.ids("by-state/running") == [] and len(changes(mount)) >= 2)
    assert changes(mount) == [("resumed", sandbox.id), ("paused", sandbox.id)]


def test_an_expiry_is_settled_ahead_of_a_mass_ending(api, e2bfs):
    api.populate(paused=1400)
    expiring = api.add_sandbox(snapshot=LONG_AGO, state="paused")
    killed = [api.add_sandbox() for _ in range(1000)]
    mount = loaded_and_old(e2bfs, api, ttl=0)
    expiring.resume()
    assert expiring.id in mount.ids("by-state/running")

    for sandbox in killed:
        sandbox.kill()
    expiring.begin_expiry()
    api.latency = 0.1
    assert mount.ids("by-state/running") == []
    expiring.expire()

    wait_until(lambda: mount.status()["sandboxes"] == 1401, timeout=30)
    assert len(api.requests("detail")) < len(killed) / 2


def test_amid_a_mass_ending_nobody_is_called_gone_who_is_not(api, e2bfs):
    api.populate(paused=1400)
    snapshotting, veteran, *killed = [api.add_sandbox() for _ in range(100)]
    for sandbox in snapshotting, veteran:
        sandbox.set_timeout(60)  # so that they are not in the sample
    mount = loaded_and_old(e2bfs, api, ttl=0)

    for sandbox in killed:
        sandbox.kill()
    snapshotting.state = "snapshotting"
    veteran.snapshot = LONG_AGO
    veteran.expire()

    wait_until(lambda: len(changes(mount)) == len(killed) + 1)
    assert sorted(changes(mount)) == sorted([("paused", veteran.id),
                                             *(("gone", one.id) for one in killed)])
    wait_until(lambda: mount.ids() == sorted([*api.ids(), snapshotting.id]))


def test_after_a_mass_ending_readers_wait_only_for_a_sample(api, e2bfs):
    fleet = api.populate(running=200)
    mount = loaded_and_old(e2bfs, api, ttl=0, timeout=50)
    for sandbox in fleet:
        sandbox.kill()

    with api.hold(route="detail", skip=30, times=None) as rest:
        assert mount.ids() == []
        assert len(mount.ids("gone")) == 30 and len(rest.requests) <= 8
    wait_until(lambda: len(mount.ids("gone")) == len(fleet))
    assert len(api.requests("detail")) == len(fleet)


@pytest.mark.parametrize("ask", [
    lambda mount, sandbox: error_of(mount.read, sandbox, "detail.json"),
    lambda mount, sandbox: command(mount, sandbox, "resume"),
], ids=["detail.json", "ctl"])
def test_a_404_teaches_the_listing_whoever_has_asked(api, e2bfs, ask):
    deleted = api.populate(paused=1400)[0]
    api.allow_writes = True
    mount = e2bfs.mount(ttl=600, ctl="resume")
    assert mount.ids() == api.ids()
    deleted.kill()

    assert ask(mount, deleted) == "ENOENT"

    assert mount.ids() == api.ids() and mount.ids("gone") == [deleted.id]
    assert (mount / "gone" / deleted.id / "state").read_text() == "gone\n"


def test_a_404_keeps_a_sandbox_out_of_a_first_listing_that_had_read_it(api, e2bfs):
    api.lack("order")
    api.populate(paused=350)
    deleted = api.sandboxes()[0]

    with api.hold(page=3) as hold:
        mount = e2bfs.mount(ttl=600, timeout=50)
        hold.wait()
        deleted.kill()
        assert not os.path.exists(mount / "sandboxes" / deleted.id)

    assert mount.ids() == api.ids()


def test_a_sweep_settles_a_deleted_sandbox_whose_detail_fails(api, e2bfs):
    deleted = api.populate(paused=1400)[0]
    mount = loaded_and_old(e2bfs, api, ttl=600)
    deleted.detail_error = 500
    deleted.kill()

    mount.signal(signal.SIGUSR1)

    wait_until(lambda: mount.ids() == api.ids(), interval=0.1)


def test_the_debug_log_says_why_each_sandbox_left(api, e2bfs):
    killed, pausing, expiring = api.populate(running=3)
    expiring.set_timeout(0)
    mount = e2bfs.mount(ttl=0, state="running", debug=True)
    mount.ids()

    killed.kill()
    pausing.pause()
    expiring.expire()

    assert mount.ids() == []
    assert f"{killed.id} is gone: the detail route does not find it" in mount.stderr
    assert f"{pausing.id} has left the mount, but may exist: its detail does" in mount.stderr
    assert f"{expiring.id} is out of sight until a check tells more: it was not" in mount.stderr


def test_a_sample_whose_checks_fail_does_not_vouch_for_an_empty_list(api, e2bfs):
    api.populate(running=95)
    mount = e2bfs.mount("--api=v2", ttl=0)
    listed = mount.ids()

    with api.fail("raw", route="list", body=b"[]"), api.fail(503, route="detail"):
        assert mount.ids() == listed
