"""status.json while all is well."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from promised import outlast_ttl
from simulator import parse_time


def test_status_describes_the_daemon(api, e2bfs):
    api.populate(running=3, paused=4)
    began = time.time()
    mount = e2bfs.mount(ttl=600, foreground=False)
    mount.ids()

    status = mount.status()
    expected = {"health": "ok", "apiUrl": api.url, "keySource": "E2B_API_KEY", "pid": mount.pid,
                "sandboxes": 7, "skipped": 0, "lastError": None, "requests": 1,
                "sweepPeriod": None, "sweeping": False, "loaded": None}
    assert {name: status[name] for name in expected} == expected
    assert "filters" in status
    assert int(began) <= parse_time(status["lastRefresh"]) / 1e9 <= time.time()


def test_status_keeps_up_at_once(api, mount):
    before = mount.status()
    api.populate(running=120)
    time.sleep(1)  # lastRefresh may be in whole seconds
    mount.ids()
    outlast_ttl(api, mount)

    status = mount.status()
    assert (status["sandboxes"], status["requests"]) == (120, len(api.requests()))
    assert parse_time(status["lastRefresh"]) > parse_time(before["lastRefresh"])


def test_reading_status_makes_no_request(api, mount):
    outlast_ttl(api, mount)
    api.reset_requests()

    result = mount.shell("ls -l status.json && cp status.json ~ && jq -r .health < ~/status.json")
    assert result.stdout.endswith("\nok\n"), result.stderr
    outlast_ttl(api, mount)
    assert not api.requests()


def test_status_says_loading_until_the_first_listing_is_whole(api, e2bfs):
    api.populate(running=150)
    with api.hold(skip=1, times=None) as hold:
        mount = e2bfs.mount(ttl=600)
        hold.wait()
        assert mount.status()["health"] == "loading"

    wait_until(lambda: mount.status()["health"] == "ok")
    assert mount.status()["sandboxes"] == 150


def test_status_is_readable_while_readers_wait(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(timeout=50)
    outlast_ttl(api, mount)

    with ThreadPoolExecutor() as pool, api.hold(times=None) as hold:
        readers = [pool.submit(mount.ids), pool.submit(mount.read, sandbox, "state")]
        hold.wait()
        assert pool.submit(mount.status).result(10)["pid"] == mount.pid
        assert not any(reader.done() for reader in readers)


@pytest.mark.parametrize("options, files, verbs", [
    ({}, False, []),
    ({"files": True, "ctl": "kill:extend"}, True, ["extend", "kill"]),
    ({"ctl": "all"}, False, ["extend", "pause", "resume", "kill"])])
def test_status_says_whether_files_are_offered_and_which_verbs(make_mount, options, files, verbs):
    status = make_mount(**options).status()

    assert status["files"] is files and status["ctl"] == verbs
