"""An operator's limit has a rate of its own, which RateLimit-Limit does not give."""


def test_a_third_of_a_bucket_that_refills_slowly_is_left_to_others(api, make_mount):
    api.populate(paused=4000)
    api.limit_with_burst("list", rate=5, burst=30)

    assert make_mount(ttl=60).ids() == api.ids()
    assert min(int(request.reply_headers["RateLimit-Remaining"])
               for request in api.requests("list") if request.status) > 10
