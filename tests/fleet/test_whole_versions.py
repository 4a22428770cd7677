"""Freshness rule 6: whole versions, and sandboxes that do not flicker."""

import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import files_in, listed_states, outlast_ttl, promised_files, shown_states

# Few doubts are settled by ID and many by a second look; a large fleet is refreshed in part.
FLEETS = pytest.mark.parametrize("others", [0, 250, 1400], ids=["one page", "pages", "large"])
DOUBTS = pytest.mark.parametrize("count", [2, 90], ids=["few", "many"])


@pytest.mark.parametrize("ctl", [None, "all"], ids=["no open call", "real open"])
def test_an_open_file_keeps_its_version_when_the_sandbox_changes_or_ends(api, e2bfs, ctl):
    sandbox = api.add_sandbox(metadata={"text": "a" * 600_000})
    mount = e2bfs.mount(ctl=ctl)
    path = mount / "sandboxes" / sandbox.id / "metadata.json"
    old = promised_files(sandbox)["metadata.json"].encode()

    with path.open("rb", buffering=0) as file, \
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        start = file.read(10)
        sandbox.metadata = {"text": "b" * 300_000}
        wait_until(lambda: b"b" in path.read_bytes())
        middle = file.read(200_000)
        sandbox.kill()
        wait_until(lambda: not path.exists())

        assert start + middle + file.read() == old
        assert mapped[:] == old


def test_an_open_directory_lists_each_sandbox_once_whatever_happens_meanwhile(api, e2bfs):
    api.populate(running=1000)
    mount = e2bfs.mount(ttl=0)
    before, names = api.ids(), []

    for entry in os.scandir(mount / "sandboxes"):
        names.append(entry.name)
        if len(names) % 250 == 1:
            api.churn(10)
            assert mount.ids() == api.ids()
    assert sorted(names) == before


def test_a_listing_under_way_is_not_shown_in_part(api, e2bfs):
    api.populate(running=350)

    with ThreadPoolExecutor() as pool, api.hold(skip=1, times=None) as hold:
        mount = e2bfs.mount()
        listing = pool.submit(mount.ids)
        hold.wait()
        with pytest.raises(TimeoutError):
            listing.result(0.5)
    assert listing.result() == api.ids()


def test_a_first_listing_that_fails_halfway_is_an_error_and_not_a_short_list(api, e2bfs):
    api.populate(paused=350)

    with api.fail("cut_off", page=2):
        mount = e2bfs.mount()
        with pytest.raises(OSError, match="Input/output error"):
            mount.ids()
    assert wait_until(mount.ids, ignoring=OSError) == api.ids()


@FLEETS
@DOUBTS
@pytest.mark.parametrize("paused_before", [False, True], ids=["unlisted", "listed as paused"])
def test_a_sandbox_in_mid_snapshot_stays_and_stays_running(api, e2bfs, others, count,
                                                           paused_before):
    fleet = api.populate(running=count, paused=others)[:count]
    if paused_before:
        for sandbox in fleet:
            sandbox.pause()
            sandbox.resume()
    mount = e2bfs.mount(ttl=0)
    ids, states, files = mount.ids(), listed_states(api), promised_files(fleet[0])

    for state in ("snapshotting", "snapshotting", "running"):
        for sandbox in fleet:
            sandbox.state = state
        assert mount.ids() == ids
        assert shown_states(mount) == states
        assert files_in(mount / "sandboxes" / fleet[0].id) == files


def test_a_sandbox_in_mid_snapshot_stays_though_many_others_end_at_that_moment(api, e2bfs):
    fleet = api.populate(running=60)
    mount = e2bfs.mount(ttl=0)
    mount.ids()

    survivors = fleet[::20]
    for sandbox in fleet:
        sandbox.state = "snapshotting" if sandbox in survivors else "gone"
    assert set(mount.ids()) >= {sandbox.id for sandbox in survivors}
    wait_until(lambda: mount.ids() == sorted(sandbox.id for sandbox in survivors), timeout=20)


@FLEETS
@DOUBTS
def test_real_pauses_and_kills_show_at_the_next_refresh(api, e2bfs, others, count):
    fleet = api.populate(running=2 * count, paused=others)
    mount = e2bfs.mount(ttl=0)
    mount.ids()

    for sandbox in fleet[:count]:
        sandbox.pause()
    for sandbox in fleet[count:2 * count]:
        sandbox.kill()
    assert mount.ids() == api.ids()
    assert mount.ids("by-state/paused") == api.ids("paused")


@FLEETS
def test_a_pause_keeps_the_fields_that_the_reply_by_id_leaves_out(api, e2bfs, others):
    api.populate(paused=others)
    sandbox = api.add_sandbox(volume_mounts=[{"name": "data", "path": "/data"}], envd_version="")
    mount = e2bfs.mount()
    mount.ids()

    sandbox.pause()
    outlast_ttl(api, mount)
    assert mount.read(sandbox, "volumeMounts.json") == promised_files(sandbox)["volumeMounts.json"]
    assert mount.read(sandbox, "state") == "paused\n"


@FLEETS
def test_a_sandbox_that_expires_back_to_its_snapshot_shows_as_paused(api, e2bfs, others):
    sandbox = api.populate(paused=others + 1)[0]
    sandbox.resume()
    mount = e2bfs.mount()
    mount.ids()
    assert mount.read(sandbox, "state") == "running\n"

    sandbox.expire()
    outlast_ttl(api, mount)
    assert files_in(mount / "sandboxes" / sandbox.id) == promised_files(sandbox)


def test_a_sandbox_stays_when_its_absence_cannot_be_confirmed(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(ttl=0)
    mount.ids()

    sandbox.state = "snapshotting"
    with api.fail("html", route="detail"):
        assert mount.ids() == [sandbox.id]


def test_an_older_listing_does_not_remove_a_sandbox_found_by_id(api, e2bfs):
    mount = e2bfs.mount(ttl=0, timeout=50)
    outlast_ttl(api, mount)

    with ThreadPoolExecutor() as pool, api.hold(route="list") as hold:
        listing = pool.submit(mount.ids)
        hold.wait()
        sandbox = api.add_sandbox()
        state = pool.submit(mount.read, sandbox, "state")
        wait_until(lambda: any(request.ended for request in api.requests("detail")))
    assert state.result() == "running\n" and listing.result() in ([], [sandbox.id])
    assert mount.status()["sandboxes"] == 1


def test_an_older_reply_by_id_does_not_undo_a_newer_listing(api, e2bfs):
    mount = e2bfs.mount(ttl=0, timeout=50)
    mount.ids()
    sandbox = api.add_sandbox()

    with ThreadPoolExecutor() as pool, api.hold(route="detail") as hold:
        pool.submit(mount.read, sandbox, "state")
        hold.wait()
        sandbox.pause()
        assert mount.ids("by-state/paused") == [sandbox.id]
    wait_until(lambda: not api.in_flight)
    assert mount.read(sandbox, "state") == "paused\n"


def test_a_sandbox_that_expires_into_its_snapshot_stays_though_many_expire_with_it(api, e2bfs):
    api.populate(running=0, paused=1500)
    veteran = api.sandboxes("paused")[-1]
    mount = e2bfs.mount(ttl=0)
    mount.ids()
    veteran.resume()
    expiring = [veteran, *(api.add_sandbox() for _ in range(200))]
    for sandbox in expiring:
        sandbox.end_at = time.time() - 5
    mount.ids()

    for sandbox in expiring:
        sandbox.expire()

    assert veteran.id in api.ids()
    assert mount.ids() == api.ids()
