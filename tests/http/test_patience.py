"""A failure of the API is tried again until timeout, unless the reader can have older data."""

import time

import pytest

from harness import TTL
from trouble import error_of

RETRIED = [502, 503, 504, "reset"]


@pytest.mark.parametrize("kind", RETRIED)
def test_a_reader_with_nothing_to_fall_back_on_outlasts_many_failures(api, make_mount, kind):
    sandbox = api.add_sandbox()
    sandbox.log("hello")
    mount = make_mount(timeout=30)

    with api.fail(kind, route="logs", times=7) as fault:
        assert "hello" in mount.read(sandbox, "logs")
    assert fault.hits == 7


def test_a_listing_that_is_past_max_stale_outlasts_many_failures(api, make_mount):
    mount = make_mount(timeout=30, max_stale=0)
    mount.ids()
    sandbox = api.add_sandbox()
    time.sleep(2 * TTL)

    with api.fail(503, times=7):
        assert mount.ids() == [sandbox.id]


def test_a_500_gets_only_a_few_tries(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(timeout=30)

    with api.fail(500, route="logs") as fault:
        assert error_of(lambda: (mount / "sandboxes" / sandbox.id / "logs").open().read()) == "EIO"
    assert 6 <= fault.hits <= 8


@pytest.mark.parametrize("route, name", [("logs", "logs"), ("detail", "detail.json")])
def test_a_reader_that_can_have_older_data_gets_it_after_a_few_tries(api, make_mount, route, name):
    sandbox = api.add_sandbox()
    sandbox.log("hello")
    mount = make_mount(timeout=50)
    before = mount.read(sandbox, name)
    time.sleep(2 * TTL)

    with api.fail(503, route=route) as fault:
        assert mount.read(sandbox, name) == before
    assert 6 <= fault.hits <= 8


def test_a_retry_after_that_keeps_coming_ends_in_an_error(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(timeout=3)

    with api.fail(429, route="logs", headers={"Retry-After": "1"}):
        assert error_of(mount.read, sandbox, "logs") == "EIO"
    assert "429" in mount.status()["lastError"]


@pytest.mark.timeout(120)
def test_a_large_job_is_slowed_to_the_budget_and_holds_up_no_listing(api, make_mount):
    sandboxes = api.populate(running=90)
    mount = make_mount(ttl=0, timeout=2)
    read_all = "cat sandboxes/*/logs"

    while "budget" not in mount.stderr:
        assert mount.shell(f"for i in 1 2 3 4; do {read_all} & done; wait").stderr == ""
    began, sent = time.monotonic(), len(api.requests())
    assert mount.shell(f"{read_all}; sleep {TTL}; {read_all}").stderr == ""

    assert sent > 2500, "a job of half the budget is not slowed"
    assert len(api.requests()) - sent < 110 + (time.monotonic() - began) * 2500 / 30
    assert api.address_limit.peak <= 5000
    assert mount.stderr.count("budget") == 1
    assert len(mount.ids()) == len(sandboxes)


def test_readers_behind_a_silent_route_are_not_kept_waiting_by_answers_on_another(api, make_mount):
    api.populate(running=90)
    mount = make_mount(timeout=2, poll=0.2)
    mount.ids()

    with api.fail("silence", route="detail") as fault:
        result = mount.shell("for s in sandboxes/*; do cat $s/detail.json & done; wait")

    assert result.stderr.count("timed out") == 90
    assert fault.hits < 90, "most of them failed with the first, and were never sent"
