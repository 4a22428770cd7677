"""Each limited route has a token bucket of its own, and says how full it is."""

import pytest

from simulator.quota import Bucket

SLOW = 0.001  # a bucket of one request, which no test outlasts


def test_a_bucket_holds_one_second_and_refills_at_its_rate():
    bucket = Bucket(10, now=0)

    def passed(now):
        return sum(bucket.take(now)[0] for _ in range(30))

    assert [passed(0), passed(0.05), passed(0.55), passed(100)] == [10, 0, 5, 10]


def test_the_headers_tell_what_is_left_and_how_long_to_wait():
    bucket = Bucket(2, now=0)
    answers = [bucket.take(0)[1] for _ in range(3)]

    assert answers[0] == {"RateLimit-Limit": "2", "RateLimit-Remaining": "1",
                          "RateLimit-Reset": "1"}
    assert [one["RateLimit-Remaining"] for one in answers] == ["1", "0", "0"]
    assert [one.get("Retry-After") for one in answers] == [None, None, "1"]


def test_an_empty_bucket_refuses_its_own_route_alone(api, client):
    api.limit(list=SLOW, list_v1=SLOW)
    assert client.get().status == 200

    refused = client.get()
    assert (refused.status, refused.json["message"]) == (429, "Rate limit exceeded")
    assert 900 < int(refused.headers["Retry-After"]) <= 1000
    assert api.requests()[-1].reply_headers["Retry-After"] == refused.headers["Retry-After"]
    assert client.get("/sandboxes").status == 200
    api.limit(list=None)
    assert client.get().status == 200


def test_another_client_can_use_up_the_quota(api, client):
    api.limit(logs=SLOW)
    api.use_quota("logs", 1)
    assert client.get("/v2/sandboxes/ia/logs").status == 429


def test_production_limits_listing_batches_and_kills_but_not_the_detail(api, client):
    api.limit_as_in_production()
    api.allow_writes = True
    answers = [client.get(), client.get("/sandboxes"), client.get("/sandboxes/metrics"),
               client.command("kill", "ia"), client.get("/sandboxes/ia")]
    assert [one.headers["RateLimit-Limit"] for one in answers] == ["10", "10", "10", "20", None]


def test_a_fault_keeps_the_headers(api, client):
    api.limit(list=5)
    api.fail(503)
    assert client.get().headers["RateLimit-Remaining"] == "4"


@pytest.mark.parametrize("rates", [{"lsit": 1}, {"list": 0}])
def test_a_limit_that_means_nothing_is_refused(api, rates):
    with pytest.raises(ValueError):
        api.limit(**rates)
