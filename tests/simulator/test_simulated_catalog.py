"""The traps of the template routes, which neither the OpenAPI document nor the CLI can check."""

from simulator import demo, demo_catalog
from simulator.wire import DAY, SECOND


def test_an_alias_resolves_only_for_the_teams_own_templates(api, client):
    web = api.catalog.add_template("web")

    for name in ("web", "WEB", "acme%2Fweb", "web:default", web.id):
        assert client.get(f"/templates/aliases/{name}").json["templateID"] == web.id
    for name, status in (("base", 403), ("other", 404), ("web:v9", 404), ("rival%2Fweb", 400),
                         ("a%20b", 400)):
        assert client.get(f"/templates/aliases/{name}").status == status, name


def test_a_templates_detail_takes_only_an_id_of_the_teams_own(api, client):
    api.catalog.add_template("web")
    assert client.get("/templates/web").status == 404
    assert client.get(f"/templates/{api.add_sandbox().template_id}").status == 403


def test_an_unknown_build_is_a_bad_request(api, client):
    web = api.catalog.add_template("web")
    assert client.get(f"/templates/{web.id}/builds/{api.catalog.new_uuid()}/logs").status == 400


def test_a_build_log_pages_by_time_and_not_by_offset(api, client):
    web = api.catalog.add_template("web")
    build, start = web.builds[0], api.fleet.now() - DAY
    for number in range(150):
        build.log(str(number), at_ns=start + number * SECOND)
    path = f"/templates/{web.id}/builds/{build.id}"

    assert client.get(f"{path}/status", logsOffset=100).json["logEntries"] == []
    assert client.get(f"{path}/logs", cursor=0).json["logs"] == []
    assert client.get(f"{path}/logs", limit=101).status == 400
    rest = client.get(f"{path}/logs", cursor=(start + 99 * SECOND) // 10**6).json["logs"]
    assert [entry["message"] for entry in rest] == [str(number) for number in range(99, 150)]


def test_the_teams_figures_are_each_buckets_peak_and_only_for_its_own_id(api, client):
    bucket = (api.fleet.now() - DAY) // SECOND // 900 * 900
    for start, end in ((10, 100), (50, 950), (200, 300)):
        api.add_sandbox(state="gone", started_at=bucket + start, end_at=bucket + end)

    rows = client.get(f"/teams/{api.team_id}/metrics").json
    assert [(row["timestampUnix"], row["concurrentSandboxes"]) for row in rows] == \
        [(bucket, 2), (bucket + 900, 1)]
    assert client.get(f"/teams/{api.catalog.new_uuid()}/metrics").status == 403


def test_the_demo_always_has_an_unused_a_failed_and_a_running_build(api, client):
    demo.start(api.fleet)
    demo_catalog.start(api.catalog)
    for _ in range(700):
        demo_catalog.step(api.catalog)

    rows = {"".join(row["aliases"]): row for row in client.get("/v2/templates").json}
    assert (rows["scraper-test"]["spawnCount"], rows["web"]["buildStatus"]) == (0, "error")
    assert (rows["agent"]["buildCount"], rows["agent"]["buildStatus"]) == (3, "building")
    assert all(sandbox.template_id in api.catalog.templates for sandbox in api.sandboxes())
