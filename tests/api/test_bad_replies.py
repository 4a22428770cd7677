"""Replies that are errors, or are not what they claim to be."""

import time

import pytest

from harness import wait_until
from trouble import (FINAL, error_of, keep_trying, listing_error, refusal, seconds_for,
                     wait_for_error, wait_for_health)

# The arguments of the fault, and the words that tell it from the others.
SPOILT = {
    "html": ({"kind": "html"}, "HTML"),
    "cut_off": ({"kind": "cut_off"}, "cut-off JSON"),
    "hang_up": ({"kind": "hang_up", "headers": FINAL}, "cut off"),
    "trailing_junk": ({"kind": "trailing_junk"}, "trailing junk"),
    "second_document": ({"kind": "raw", "body": b"[]\n[]"}, "trailing junk"),
    "junk_after_nul": ({"kind": "raw", "body": b"[]\0junk"}, "trailing junk"),
    "object": ({"kind": "object"}, "an object"),
    "null": ({"kind": "raw", "body": b"null"}, "not an array"),
    "empty": ({"kind": "raw", "body": b""}, "empty"),
    "plain_text": ({"kind": "raw", "body": b"OK"}, "not valid JSON"),
    "redirect": ({"kind": "redirect"}, "redirect"),
    "no_content": ({"kind": 204, "body": b""}, "HTTP 204"),
    "error_with_an_array": ({"kind": 400, "body": b"[]"}, "HTTP 400"),
    "not_found": ({"kind": 404, "body": b"<html>Not Found</html>"}, "HTTP 404"),
}


def is_a_later_page(request):
    return "startedAfter" in request.query or "nextToken" in request.query


def gaps(requests):
    return [later.started - earlier.started for earlier, later in zip(requests, requests[1:])]


@pytest.mark.parametrize("kind", SPOILT)
def test_spoilt_reply_is_named_and_the_last_good_listing_stays(api, mount, kind):
    fault, words = SPOILT[kind]
    api.populate(running=3, paused=2)
    wait_until(lambda: mount.ids() == api.ids())
    good = api.ids()

    with api.fail(**fault):
        api.add_sandbox()
        assert words in wait_for_health(mount, "stale")["lastError"]
        assert mount.ids() == good

    wait_until(lambda: mount.ids() == api.ids())


@pytest.mark.parametrize("kind", ["html", "object", "redirect", "not_found"])
def test_server_that_is_not_the_api_is_refused_at_mount(api, e2bfs, kind):
    fault, words = SPOILT[kind]
    api.fail(**fault)

    assert words in refusal(e2bfs)


def test_one_stray_404_does_not_lose_the_paused_sandboxes(api, make_mount):
    api.populate(running=2, paused=2)
    mount = make_mount(ttl=0)
    assert mount.ids() == api.ids()

    api.fail(404, route="list", times=1, body=b"<html>Not Found</html>")

    assert all(ids == api.ids() for ids in keep_trying(0.6, mount.ids))


def test_a_token_that_always_leads_back_to_the_top_gives_no_short_list(api, make_mount):
    api.populate(running=3, paused=250)
    api.lack("order")
    api.fail("repeating_token")
    mount = make_mount(lazy=True)

    assert listing_error(mount) == "EIO"
    assert "repeat" in mount.status()["lastError"]


def test_redirect_is_not_followed(api, make_api, mount):
    elsewhere = make_api()
    api.fail("redirect", location=elsewhere.url + "/v2/sandboxes")

    wait_for_error(mount, "redirect")

    assert not elsewhere.requests()


@pytest.mark.parametrize("tokens", [1, 3])
def test_next_tokens_that_go_round_end_the_refresh(api, make_mount, tokens):
    api.lack("order", "startedAfter")
    mount = make_mount(lazy=True)
    for number in reversed(range(tokens + 1)):
        api.fail("raw", body=b'[{"sandboxID":"i%d"}]' % number,
                 headers={"X-Next-Token": f"t{number % tokens + 1}"},
                 when=lambda request, n=number: request.query.get("nextToken", "t0") == f"t{n}")

    assert listing_error(mount) == "EIO"
    assert "repeat" in mount.status()["lastError"]
    assert len(api.requests()) < 30


@pytest.mark.parametrize("kind", [500, "cut_off", "html"])
def test_failed_second_page_never_shortens_the_list(api, make_mount, kind):
    api.populate(running=150, paused=300)
    mount = make_mount()
    assert mount.ids() == api.ids()

    api.fail(kind, when=is_a_later_page, headers=FINAL)

    assert all(ids == api.ids() for ids in keep_trying(0.8, mount.ids))
    assert wait_for_health(mount, "stale")["sandboxes"] == 450


def test_first_page_alone_is_never_shown(api, make_mount):
    api.populate(running=150, paused=300)

    with api.fail(500, when=is_a_later_page, headers=FINAL):
        mount = make_mount()
        assert listing_error(mount) == "EIO"
        assert error_of(mount.ids, "by-state/paused") == "EIO"
        assert mount.ids("by-state/running") == api.ids("running")
        assert error_of((mount / "sandboxes.tsv").read_text) == "EIO"

    assert wait_until(mount.ids, ignoring=OSError) == api.ids()


@pytest.mark.parametrize("kind", [408, 500, 502, 503, 504, "reset", "hang_up"])
def test_passing_failure_is_retried_and_the_reader_never_knows(api, make_mount, kind):
    sandbox = api.add_sandbox()
    mount = make_mount(lazy=True)
    fault = api.fail(kind, times=2)

    assert mount.ids() == [sandbox.id]
    assert fault.hits == 2
    assert mount.status()["lastError"] is None


def test_retries_of_a_500_wait_longer_each_time_and_then_stop(api, make_mount):
    mount = make_mount(lazy=True)
    api.fail(500)

    assert listing_error(mount) == "EIO"

    waits = gaps(api.requests())
    assert len(waits) == 5
    assert all(wait >= 0.05 * 2**number for number, wait in enumerate(waits))


def test_retries_are_jittered(api, make_mount):
    mount = make_mount(lazy=True)
    sandboxes = [api.add_sandbox() for _ in range(40)][::4]
    mount.ids()
    for sandbox in sandboxes:
        api.fail(503, route="detail", sandbox_id=sandbox.id, times=3)

    result = mount.shell("".join(f"cat sandboxes/{sandbox.id}/detail.json & "
                                 for sandbox in sandboxes) + "wait")

    assert not result.stderr
    third = [gaps(api.requests("detail", sandbox_id=sandbox.id))[2] for sandbox in sandboxes]
    assert max(third) - min(third) > 0.03


def test_retries_end_within_timeout_and_keep_the_cause(api, make_mount):
    mount = make_mount(lazy=True, timeout=1)
    api.fail(502)

    assert seconds_for(listing_error, mount) < 3
    assert 1 < len(api.requests()) <= 33, "the pauses grow to a 16th of timeout, less jitter"
    assert "HTTP 502" in mount.status()["lastError"]


def test_server_may_forbid_a_retry(api, make_mount):
    mount = make_mount(lazy=True)
    api.fail(503, headers=FINAL)

    assert listing_error(mount) == "EIO"
    assert len(api.requests()) == 1


def test_nothing_is_sent_before_retry_after_and_cached_data_is_served(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=0)
    assert mount.ids() == [sandbox.id]
    api.reset_requests()
    api.fail(429, times=1, headers={"Retry-After": "3"})

    assert seconds_for(mount.ids) < 2, "a reader with cached data must not wait out the limit"
    assert mount.read(sandbox, "state") == "running\n"
    api.add_sandbox()
    wait_until(lambda: mount.ids() == api.ids())

    assert gaps(api.requests())[0] >= 3


def test_long_retry_after_holds_no_reader(api, make_mount):
    mount = make_mount(lazy=True, timeout=20)
    api.fail(429, headers={"Retry-After": "600"})
    began = time.monotonic()

    assert set(keep_trying(0.8, listing_error, mount)) == {"EIO"}

    assert time.monotonic() - began < 5
    assert "rate limit" in mount.status()["lastError"]
    assert len(api.requests()) == 1


@pytest.mark.parametrize("remaining, polls", [(90, True), (1, False)])
def test_background_work_yields_to_a_low_rate_limit(api, make_mount, remaining, polls):
    api.fail("headers", headers={"RateLimit-Limit": "100", "RateLimit-Reset": "60",
                                 "RateLimit-Remaining": str(remaining)})
    mount = make_mount(poll=0.1)

    if polls:
        wait_until(lambda: len(api.requests()) > 3)
    else:
        time.sleep(1)
        assert len(api.requests()) == 1

    sandbox = api.add_sandbox()
    wait_until(lambda: mount.ids() == [sandbox.id])


@pytest.mark.parametrize("body", [b'{"code":404,"message":"Sandb', b'{"code":404} junk'])
def test_a_garbled_404_is_neither_a_missing_route_nor_a_missing_sandbox(api, make_mount, body):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail(404, route="detail", body=body)

    assert error_of(mount.read, sandbox, "detail.json") == "EIO"
    assert "detail route" in mount.status()["lastError"]
