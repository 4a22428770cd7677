"""How servers that imitate E2B differ from it, and what E2B does with a template's aliases."""

import pytest

from guest_client import (  # noqa: F401 (fixtures)
    files_fixture, proxy_fixture, sandbox_fixture, visitor_fixture)


@pytest.mark.parametrize("compatible", [False, True])
def test_rows_without_state_may_or_may_not_be_filtered_by_it(api, client, compatible):
    api.compatible = compatible
    running, paused = api.add_sandbox(), api.add_sandbox(state="paused", metadata={"a": "b"})
    api.lack("state")
    assert not any("state" in row for row in client.get().json)
    assert client.get(state="running").ids == [running.id]
    assert client.get(state="paused").ids == [paused.id]

    api.lack("state", "state_filter")
    assert sorted(client.get(state="running").ids) == sorted(client.get(state="paused").ids) \
        == api.ids()
    assert client.get(metadata="a=b").ids == [paused.id]


@pytest.mark.parametrize("answer, status, words", [
    ("no_operation", 404, b"validation error: no matching operation was found"),
    ("method_not_allowed", 404, b"validation error: method not allowed"),
    ("route_not_found", 404, b"route GET /v2/templates not found"),
    ("page_not_found", 404, b"404 page not found"), ("empty_404", 404, b""),
    (405, 405, b""), (501, 501, b"Not implemented")])
def test_one_route_can_be_missing_while_its_neighbour_works(api, client, answer, status, words):
    api.lack_route("templates", answer)
    refusal = client.get("/v2/templates")
    assert refusal.status == status and words in refusal.body
    assert client.get("/templates").status == 200
    api.lack_route("templates", None)
    assert client.get("/v2/templates").status == 200


def test_without_the_resume_route_connect_still_resumes(api, client):
    api.allow_writes = True
    api.lack_route("resume", "route_not_found")
    sandbox = api.add_sandbox(state="paused")
    refusal = client.command("resume", sandbox, timeout=60)
    assert refusal.json["message"] == f"route POST /sandboxes/{sandbox.id}/resume not found"
    assert sandbox.state == "paused"
    assert client.command("connect", sandbox, timeout=60).status == 201


def test_a_misspelt_answer_is_an_error(api):
    with pytest.raises(ValueError, match="no answer 404"):
        api.lack_route("logs", 404)


@pytest.mark.parametrize("template_id, in_a_path", [
    ("python3.12", "python3.12"), ("Docker.io/a b:1", "Docker.io%2Fa%20b%3A1")])
def test_a_template_id_can_be_any_text(api, client, template_id, in_a_path):
    template = api.catalog.add_template(id=template_id)
    sandbox, _ = template.add_sandbox(), api.add_sandbox()
    assert [row["templateID"] for row in client.get("/v2/templates").json] == [template_id]
    assert client.get(template=template_id).ids == [sandbox.id]
    for rest in "", "/tags", f"/builds/{template.builds[0].id}/logs":
        assert client.get(f"/templates/{in_a_path}{rest}").status == 200


def test_volume_mounts_can_be_an_object(api, client):
    sandbox = api.add_sandbox(volume_mounts={"/mnt/data": "data"})
    for row in client.get().json[0], client.get(f"/sandboxes/{sandbox.id}").json:
        assert row["volumeMounts"] == {"/mnt/data": "data"}


def test_the_detail_can_lack_the_token_that_envd_wants(api, client, sandbox, visitor):
    api.lack("token")
    assert "envdAccessToken" not in client.get(f"/sandboxes/{sandbox.id}").json
    assert visitor.open("/tmp/a", {"X-Access-Token": None}).status == 401


def test_one_route_can_refuse_a_good_key(api, client):
    api.fail(401, route="templates_v1", message="authorization header is missing")
    assert [client.get("/templates").status, client.get().status] == [401, 200]


@pytest.mark.parametrize("kind, body", [("object", {"items": []}), ("array", [[]]), ("null", None)])
def test_a_reply_can_be_valid_json_of_another_shape(api, client, kind, body):
    api.fail(kind)
    answer = client.get()
    assert (answer.status, answer.json) == (200, body)


def test_any_alias_finds_all_sandboxes_of_a_template(api, client):
    template = api.catalog.add_template("web", "agent")
    ids = sorted(template.add_sandbox().id for _ in range(12))
    api.add_sandbox()

    assert {row["alias"] for row in client.get(template=template.id).json} == {"web", "agent"}
    for name in "web", "agent", "acme/web":
        assert sorted(client.get(template=name).ids) == ids
    assert client.get("/templates/aliases/agent").json["templateID"] == template.id


def test_a_row_can_show_another_alias_after_a_pause(api, client):
    api.catalog.add_template("web", "agent").add_sandbox(alias="web").pause()
    assert client.get().json[0]["alias"] == "agent"


def test_an_alias_that_was_taken_away_finds_nothing(api, client):
    template = api.catalog.add_template("web")
    template.add_sandbox()
    template.aliases = ["site"]
    assert client.get(template="web").ids == []
    assert client.get("/templates/aliases/web").status == 404


def test_a_failed_build_with_another_tag_does_not_show_in_the_list(api, client):
    template = api.catalog.add_template("web")
    build = template.add_build(tag="v2", status="building", created_ns=api.fleet.now() + 10**6)
    build.fail("exit status 1")
    assert client.get("/v2/templates").json[0]["buildStatus"] == "ready"
    newest = client.get(f"/templates/{template.id}").json["builds"][0]
    assert (newest["buildID"], newest["status"]) == (build.id, "error")


def test_a_delete_that_meets_the_rate_limit_deletes_nothing(api, client):
    api.allow_writes = True
    api.limit(kill=0.001)
    first, second = api.add_sandbox(), api.add_sandbox()
    assert [client.command("kill", one).status for one in (first, second)] == [204, 429]
    assert api.ids() == [second.id]
