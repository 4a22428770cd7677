"""Templates and the like: the mount against the official CLI and the OpenAPI document."""

import json
import time

import pytest

from peers import run_cli


@pytest.fixture(scope="module", autouse=True)
def catalog(shared_api):
    """Several pages of each list."""
    catalog = shared_api.catalog
    catalog.add_volume("data")
    for number in range(110):
        catalog.add_template(f"app-{number}", spawn_count=number, public=number % 2 == 0)
        catalog.add_snapshot(*[f"saved-{number}"][:number % 2])
    web = catalog.add_template("web", "site", last_spawned_ns=time.time_ns())
    for _ in range(110):
        web.add_build(tag="v1")
    failed = web.add_build(status="building")
    for number in range(250):
        failed.log(f"line {number}", step="2", at_ns=time.time_ns() - (300 - number) * 10**7)
    failed.fail("exit status 1", "2")
    return catalog


def table(path):
    return [line.split("\t") for line in path.read_text().splitlines()[1:]]


def test_the_mount_and_the_cli_list_the_same_templates(api, e2bfs, tmp_path):
    rows = json.loads(run_cli(api, tmp_path, "template", "list", "-f", "json"))
    mount = e2bfs.mount(ttl=30)

    assert mount.ids("templates") == sorted(row["templateID"] for row in rows) and len(rows) > 100
    for row in rows:
        for path in (mount / "templates" / row["aliases"][0]).iterdir():
            value = row[path.name]
            expected = value if isinstance(value, list) else [] if value is None else \
                [value if isinstance(value, str) else json.dumps(value)]
            assert path.read_text().splitlines() == expected


def test_the_mount_and_the_cli_list_the_same_snapshots(api, e2bfs, tmp_path):
    rows = json.loads(run_cli(api, tmp_path, "sandbox", "snapshot", "list", "-f", "json"))

    assert len(rows) > 100 and table(e2bfs.mount() / "snapshots.tsv") == \
        sorted([row["snapshotId"], ",".join(row["names"]) or "-"] for row in rows)


def test_every_request_and_reply_keeps_to_the_document(api, catalog, e2bfs, prism):
    mount = e2bfs.mount(api=prism, ttl=30, timeout=40, state="running")
    web, = catalog.find(lambda template: "web" in template.aliases)
    failed = mount / "templates/web/builds" / web.builds[-1].id

    assert len(mount.ids("templates")) == len(catalog.listed())
    assert len(mount.ids("templates/web/builds")) == len(web.builds)
    assert [row[0] for row in table(mount / "templates/web/tags.tsv")] == ["default", "v1"]
    assert (failed / "reason").read_text() == "step 2: exit status 1\n"
    assert len((failed / "logs").read_text().splitlines()) == len(web.builds[-1].logs)
    assert len(table(mount / "snapshots.tsv")) == len(catalog.listed(snapshots=True))
    assert [row[0] for row in table(mount / "volumes.tsv")] == ["data"]
    assert max(int(row[1]) for row in table(mount / "metrics.tsv")) >= len(api.ids("running"))


def test_the_older_list_keeps_to_the_document(prism):
    assert prism.get("/templates")[0] == 200


def test_the_alias_route_keeps_to_the_document(prism):
    for name, status in (("web", 200), ("acme%2Fweb", 200), ("base", 403), ("other", 404)):
        assert prism.get(f"/templates/aliases/{name}")[0] == status
