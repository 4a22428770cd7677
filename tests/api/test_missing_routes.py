"""Servers that imitate the API: routes that they lack, keep closed, or answer in another shape."""

import os

import pytest

from trouble import error_of, wait_for_error

NO_ROUTE = {
    "405": {"kind": 405},
    "501": {"kind": 501, "body": b"Not Implemented"},
    "other_method": {"kind": 404, "message": "validation error: method not allowed"},
    "fastify": {"kind": 404, "message": "Route GET:/templates/a/builds/b/logs not found"},
    "echo": {"kind": 404, "message": "Not Found"},
    "fastapi": {"kind": 404, "body": b'{"detail":"Not Found"}'},
    "go": {"kind": 404, "body": b"404 page not found\n"},
    "express": {"kind": 404, "body": b"<pre>Cannot GET /templates/a/builds/b/logs</pre>"},
    "no_body": {"kind": 404, "body": b""},
}


@pytest.fixture
def build_log(api, mount):
    web = api.catalog.add_template()
    return mount / "templates" / web.id / "builds" / web.builds[0].id / "logs"


@pytest.mark.parametrize("answer", NO_ROUTE)
def test_a_missing_route_is_named_and_never_retried(api, mount, build_log, answer):
    api.fail(route="build_logs", headers={"Should-Retry": "true"}, **NO_ROUTE[answer])

    assert error_of(build_log.read_text) == "EOPNOTSUPP"
    assert "the server has no build logs route" in mount.status()["lastError"]
    assert len(api.requests("build_logs")) == 1


@pytest.mark.parametrize("body", [b'{"message":"Template my-route not found"}',
                                  b'{"error":"no such build"}'])
def test_a_404_about_the_thing_is_no_missing_route(api, build_log, body):
    api.fail(404, route="build_logs", body=body)

    assert error_of(build_log.read_text) == "ENOENT"


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("route, path", [("templates", "templates.tsv"),
                                         ("detail", "sandboxes/{id}/detail.json"),
                                         ("logs", "sandboxes/{id}/logs")])
def test_one_closed_route_is_not_blamed_on_a_good_key(api, mount, status, route, path):
    sandbox = api.add_sandbox()
    api.fail(status, route=route, message="no access token")

    assert error_of((mount / path.format(id=sandbox.id)).read_text) == "EACCES"

    message = mount.status()["lastError"]
    assert f"the {route} r" in message and f"HTTP {status}: no access token" in message
    assert "E2B_API_KEY" not in message and "dashboard" not in message


def test_once_the_listing_is_refused_every_route_blames_the_key(api, mount):
    api.key = "e2b_00"
    wait_for_error(mount, "rejected the key")

    assert error_of(os.listdir, mount / "templates") == "EACCES"
    assert "templates route" not in mount.stderr


@pytest.mark.parametrize("body, words", [
    (b'[{"message":"a"}]', 'an array with no usable "logs"'),
    (b'{"entries":[]}', 'an object with no usable "logs"'), (b"7", "a single value")])
def test_json_of_another_shape_is_described_and_not_blamed_on_the_network(api, mount, build_log,
                                                                          body, words):
    api.fail("raw", route="build_logs", body=body)

    assert error_of(build_log.read_text) == "EIO"

    message = mount.status()["lastError"]
    assert "build logs route" in message and words in message and "network" not in message
