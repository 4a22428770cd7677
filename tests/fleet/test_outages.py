"""When the API fails: old data for a while, then an errno that names the cause, then recovery."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TTL, wait_until
from trouble import (FINAL, error_of, keep_trying, listing_error, seconds_for, wait_for_error,
                     wait_for_health)

# How the outage starts, the errno that it ends in, and words of its message.
OUTAGES = {
    "refused_key": (lambda api: api.fail(401), "EACCES", "HTTP 401"),
    "banned_team": (lambda api: api.fail(403), "EACCES", "HTTP 403"),
    "no_listener": (lambda api: api.stop_listening(), "ECONNREFUSED", "cannot connect"),
    "silence": (lambda api: api.fail("silence"), "ETIMEDOUT", "timed out"),
    "reset": (lambda api: api.fail("reset"), "ECONNRESET", "reset"),
    "server_error": (lambda api: api.fail(500, headers=FINAL), "EIO", "HTTP 500"),
    "captive_portal": (lambda api: api.fail("html"), "EIO", "HTML"),
}


@pytest.fixture
def sandbox(api):
    return api.add_sandbox(metadata={"user": "alice"})


@pytest.fixture
def failing(api, sandbox, make_mount):
    """A mount that has seen `sandbox`, and whose data has since passed max_stale."""
    mount = make_mount(max_stale=0.4, timeout=1)
    assert mount.read(sandbox, "state") == "running\n"
    api.stop_listening()
    wait_for_health(mount, "failing")
    wait_until(lambda: error_of(mount.read, sandbox, "state"))
    return mount


@pytest.mark.parametrize("max_stale", [None, "inf"])
def test_last_good_data_is_served_and_called_stale(api, sandbox, make_mount, max_stale):
    mount = make_mount(max_stale=max_stale, timeout=1)
    assert mount.ids() == [sandbox.id]
    api.stop_listening()

    status = wait_for_health(mount, "stale")

    assert "cannot connect" in status["lastError"]
    assert status["sandboxes"] == 1
    assert mount.ids() == mount.ids("by-state/running") == [sandbox.id]
    assert mount.read(sandbox, "state") == "running\n"
    assert sandbox.id in (mount / "sandboxes.tsv").read_text()
    assert mount.status()["lastRefresh"] == status["lastRefresh"]


def test_old_data_lasts_until_max_stale_and_no_longer(api, sandbox, make_mount):
    began = time.monotonic()
    mount = make_mount(max_stale=2, timeout=1)
    assert mount.ids() == [sandbox.id]
    api.stop_listening()
    stopped = time.monotonic()

    wait_until(lambda: listing_error(mount))

    assert began + 2 <= time.monotonic() < stopped + 5


def test_data_that_aged_while_idle_is_not_served_past_max_stale(api, sandbox, make_mount):
    mount = make_mount(max_stale=0.4, timeout=1)
    assert mount.read(sandbox, "state") == "running\n"
    api.stop_listening()
    time.sleep(1)

    assert error_of(mount.read, sandbox, "state") == "ECONNREFUSED"
    assert listing_error(mount) == "ECONNREFUSED"


@pytest.mark.parametrize("outage", OUTAGES)
def test_errno_names_the_cause_and_the_mount_recovers(api, sandbox, make_mount, outage):
    start, expected, words = OUTAGES[outage]
    mount = make_mount(max_stale=0.4, timeout=2)
    assert mount.read(sandbox, "state") == "running\n"
    start(api)

    assert words in wait_for_health(mount, "failing")["lastError"]
    assert wait_until(lambda: listing_error(mount)) == expected
    assert wait_until(lambda: error_of(mount.read, sandbox, "state")) == expected

    api.add_sandbox()
    api.heal()
    api.listen()

    assert wait_for_health(mount, "ok")["lastError"] is None
    assert mount.ids() == api.ids()
    assert mount.read(sandbox, "state") == "running\n"


def test_no_directory_passes_for_empty_or_missing_in_an_outage(failing, sandbox):
    directories = ["sandboxes", f"sandboxes/{sandbox.id}", "by-state/running", "by-state/paused",
                   "by-template", "by-template/base", "by-metadata", "by-metadata/user/alice"]

    errors = {name: error_of(os.listdir, failing / name) for name in directories}

    assert errors == dict.fromkeys(directories, "ECONNREFUSED")


def test_no_file_passes_for_empty_or_missing_in_an_outage(api, failing, sandbox):
    unseen = api.add_sandbox()
    files = ["sandboxes.tsv", "sandboxes.jsonl", f"sandboxes/{sandbox.id}/endAt",
             f"sandboxes/{sandbox.id}/logs", f"sandboxes/{sandbox.id}/detail.json",
             f"by-state/running/{sandbox.id}/state", f"by-state/paused/{unseen.id}/state",
             f"sandboxes/{unseen.id}/state"]

    errors = {name: error_of((failing / name).read_bytes) for name in files}

    assert errors == dict.fromkeys(files, "ECONNREFUSED")


def test_tools_report_an_outage_by_their_exit_status(failing):
    for command in ("ls sandboxes", "find sandboxes", "grep -r x sandboxes", "cat sandboxes.tsv"):
        result = failing.shell(command)
        assert result.returncode != 0 and "Connection refused" in result.stderr, command


def test_root_and_known_directories_stay_in_an_outage(failing, sandbox):
    assert "status.json" in os.listdir(failing)
    assert (failing / "README").read_text()
    assert (failing / "sandboxes" / sandbox.id).is_dir()


def test_silent_server_holds_only_the_first_readers(api, sandbox, make_mount):
    mount = make_mount(timeout=3)
    assert mount.ids() == [sandbox.id]
    api.fail("silence")
    time.sleep(2 * TTL)

    with ThreadPoolExecutor(8) as pool:
        first = list(pool.map(lambda _: seconds_for(mount.ids), range(8)))
    later = keep_trying(1.5, seconds_for, mount.ids)

    assert 2 < max(first) < 5.5
    assert max(later) < 1.5
    assert mount.ids() == [sandbox.id]
    api.heal()
    wait_for_health(mount, "ok")


def test_silent_server_holds_only_the_first_files_of_a_glob(api, make_mount):
    api.populate(running=100)
    mount = make_mount(timeout=1, ttl=60)
    mount.ids()
    api.fail("silence")
    began = time.monotonic()

    result = mount.shell("cat sandboxes/*/logs", timeout=50)

    assert result.stderr.count("timed out") == 100
    assert time.monotonic() - began < 12


def test_attempts_back_off_however_hard_the_mount_is_read(api, mount):
    api.fail(500, headers=FINAL)
    wait_for_health(mount, "stale")
    api.reset_requests()

    readings = keep_trying(3, mount.ids)

    assert len(readings) > 20
    assert 1 <= len(api.requests()) <= 5


def test_idle_mount_does_not_retry(api, mount):
    api.fail(500, headers=FINAL)
    wait_for_health(mount, "stale")
    sent = mount.status()["requests"]

    time.sleep(1)

    assert mount.status()["requests"] == sent


def test_first_reader_after_an_unwatched_recovery_gets_fresh_data(api, sandbox, make_mount):
    mount = make_mount(max_stale=0.4, timeout=3)
    assert mount.ids() == [sandbox.id]
    with api.fail(500, headers=FINAL):
        wait_for_error(mount)
    api.add_sandbox()
    api.latency = 0.4  # a new TLS connection to another continent
    time.sleep(1.2)  # past the backoff

    assert mount.ids() == api.ids()


def test_failed_live_file_leaves_the_rest_working(api, sandbox, mount):
    sandbox.log("hello")
    with api.fail(500, route="logs", headers=FINAL):
        assert error_of(mount.read, sandbox, "logs") == "EIO"
        assert mount.ids() == [sandbox.id]
        assert "logs" in mount.status()["lastError"]

    assert "hello" in wait_until(lambda: mount.read(sandbox, "logs"), ignoring=OSError)
    assert mount.status()["lastError"] is None


@pytest.mark.parametrize("foreground", [True, False])
def test_lazy_mount_asks_nothing_until_it_is_read(api, sandbox, make_mount, foreground):
    mount = make_mount(lazy=True, foreground=foreground)

    assert mount.status()["health"] == "loading"
    assert mount.status()["lastRefresh"] is None
    assert not api.requests()
    assert mount.ids() == [sandbox.id]
    assert mount.status()["health"] == "ok"


@pytest.mark.parametrize("outage", ["no_listener", "refused_key", "captive_portal"])
def test_lazy_mount_with_no_data_fails_until_the_api_answers(api, sandbox, make_mount, outage):
    start, expected, words = OUTAGES[outage]
    start(api)
    mount = make_mount(lazy=True, max_stale="inf")

    assert listing_error(mount) == expected
    assert error_of(mount.read, sandbox, "state") == expected
    assert error_of((mount / "sandboxes.tsv").read_text) == expected
    assert mount.status()["health"] == "failing"
    assert words in mount.status()["lastError"]

    api.heal()
    api.listen()

    wait_for_health(mount, "ok")
    assert mount.ids() == [sandbox.id]


def test_mount_of_the_running_recovers_though_they_outgrew_one_page_meanwhile(api, make_mount):
    mount = make_mount(state="running")
    with api.fail(500, headers=FINAL):
        wait_for_error(mount)
        api.populate(running=150)

    assert wait_for_health(mount, "ok")["lastError"] is None
    assert mount.ids() == api.ids()
