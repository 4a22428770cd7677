"""A pattern over many logs fetches them side by side; reading one fetches no other."""

import time
from collections import Counter

import pytest

from following import read_after_refresh
from harness import TTL, wait_until

MOST_IN_FLIGHT = 16


@pytest.fixture
def fleet(api):
    """Sorted by ID, with one error in each log."""
    sandboxes = sorted(api.populate(running=80, paused=40), key=lambda one: one.id)
    for sandbox in sandboxes:
        sandbox.log(f"trouble in {sandbox.id}", "error")
    return sandboxes


def fetched(api, route="logs"):
    return Counter(request.sandbox_id for request in api.requests(route))


def test_reading_one_log_again_and_again_fetches_no_other(api, fleet, mount):
    sandbox = fleet[50]
    mount.ids()

    for directory in "sandboxes", f"by-state/{sandbox.state}":
        assert "trouble" in read_after_refresh(api, "logs", mount / directory / sandbox.id / "logs")

    assert set(fetched(api)) == {sandbox.id}


def test_reading_two_neighbours_in_turn_fetches_no_other(api, fleet, make_mount):
    mount = make_mount(ttl=600)

    for sandbox in fleet[50:52] * 3:
        assert sandbox.id in mount.read(sandbox, "logs")

    assert fetched(api) == {sandbox.id: 1 for sandbox in fleet[50:52]}


def test_reading_the_live_files_of_one_sandbox_asks_for_no_other_log(api, fleet, make_mount):
    mount = make_mount(ttl=600)

    for name in "logs", "detail.json", "metrics.tsv", "metrics.json", "logs":
        assert mount.read(fleet[50], name)

    assert {request.sandbox_id for request in api.requests()} == {None, fleet[50].id}


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_pattern_fetches_each_log_once_and_several_at_a_time(api, fleet, make_mount, shell):
    mount = make_mount(ttl=600)
    mount.ids()
    api.latency = 0.05
    api.reset_requests()

    result = mount.shell("grep -h ERROR sandboxes/*/logs", shell)

    assert [line.split()[4] for line in result.stdout.splitlines()] == api.ids()
    assert fetched(api) == dict.fromkeys(api.ids(), 1)
    assert 4 <= api.peak_concurrency <= MOST_IN_FLIGHT


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_pattern_in_a_view_reads_ahead_within_that_view(api, fleet, make_mount, shell):
    alices = [sandbox.id for sandbox in fleet if sandbox.metadata["user"] == "alice"]
    mount = make_mount(ttl=600)
    mount.ids()
    api.latency = 0.05
    api.reset_requests()

    result = mount.shell("grep -h ERROR by-metadata/user/alice/*/logs", shell)

    assert [line.split()[4] for line in result.stdout.splitlines()] == alices
    assert fetched(api) == dict.fromkeys(alices, 1)
    assert 4 <= api.peak_concurrency <= MOST_IN_FLIGHT


def test_read_ahead_goes_by_the_names_that_the_reader_was_given(api, fleet, make_mount):
    mount = make_mount(ttl=1)
    names = mount.ids()
    with api.fleet.lock:
        for sandbox in fleet[10::10]:
            sandbox.kill()
        api.populate(running=30)
    wait_until(lambda: (mount / "sandboxes.tsv").read_text().count("\n") == 1 + len(api.ids()))

    mount.shell("cat " + " ".join(f"sandboxes/{name}/logs" for name in names))

    assert set(fetched(api)) == set(names) & set(api.ids())


def test_read_ahead_stops_when_the_reader_does(api, fleet, make_mount):
    mount = make_mount(ttl=600)
    mount.ids()

    for sandbox in fleet[:5]:
        mount.read(sandbox, "logs")
    api.latency = 0.5
    mount.read(fleet[-1], "detail.json")

    assert len(fetched(api)) <= 5 + 2 * MOST_IN_FLIGHT


def test_reader_that_is_slower_than_ttl_gets_no_read_ahead(api, fleet, mount):
    mount.ids()

    for sandbox in fleet[:6]:
        mount.read(sandbox, "logs")
        time.sleep(2 * TTL)

    assert fetched(api) == {sandbox.id: 1 for sandbox in fleet[:6]}


def test_log_that_cannot_be_fetched_is_reported_and_the_others_are_searched(api, fleet, make_mount):
    broken = fleet[30]
    api.fail(400, route="logs", sandbox_id=broken.id)

    result = make_mount(ttl=600).shell("grep -c ERROR sandboxes/*/logs")

    assert result.returncode == 2
    assert result.stderr == f"grep: sandboxes/{broken.id}/logs: Input/output error\n"
    assert result.stdout.count(":1\n") == len(fleet) - 1
