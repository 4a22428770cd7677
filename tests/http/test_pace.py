"""An operator's limit has a rate of its own, which RateLimit-Limit does not give."""


def test_limit_that_refills_slowly_is_not_run_dry(api, make_mount):
    api.populate(paused=4000)
    api.limit_with_burst("list", rate=5, burst=30)

    assert make_mount(ttl=60).ids() == api.ids()
    assert {request.status for request in api.requests("list")} == {200}
