"""The mount agrees with the official CLI, and what it sends keeps to the OpenAPI document."""

import json

import pytest

from peers import cli_list
from simulator import parse_time


@pytest.fixture
def mount_through_prism(e2bfs, prism):
    return lambda **options: e2bfs.mount(api=prism, ttl=30, timeout=40, **options)


def test_the_mount_and_the_cli_report_the_same_fleet(api, e2bfs, tmp_path):
    rows = cli_list(api, tmp_path, "-s", "running,paused")
    mount = e2bfs.mount(ttl=30)

    assert mount.ids() == sorted(rows) and len(rows) > 100
    for sandbox_id, row in rows.items():
        def value(name):
            return mount.read(sandbox_id, name).removesuffix("\n")

        assert value("sandboxID") == row["sandboxId"]
        assert value("templateID") == row["templateId"]
        assert value("alias") == row.get("name", "")
        assert value("template") == (row.get("name") or row["templateId"])
        for name in ("state", "cpuCount", "memoryMB", "envdVersion"):
            assert value(name) == str(row[name])
        for name in ("startedAt", "endAt"):  # the CLI keeps milliseconds
            assert parse_time(value(name)) // 10**6 == parse_time(row[name]) // 10**6
        assert json.loads(value("metadata.json")) == row["metadata"]
        assert json.loads(value("volumeMounts.json")) == row["volumeMounts"]


def test_the_mount_and_the_cli_filter_alike(api, e2bfs, tmp_path):
    rows = cli_list(api, tmp_path, "-s", "paused", "-m", "user=alice")
    assert rows and e2bfs.mount(state="paused", metadata="user=alice").ids() == sorted(rows)


def test_a_sweep_keeps_to_the_document(api, mount_through_prism):
    assert mount_through_prism().ids() == api.ids()
    sent = {name for request in api.requests("list") for name in request.query}
    assert sent >= {"order", "startedAfter", "nextToken"}


def test_the_old_list_route_keeps_to_the_document(api, e2bfs, prism):
    mount = e2bfs.mount("--api=v1", api=prism, timeout=40)
    assert mount.ids() == api.ids("running")
    assert api.requests("list_v1") and not api.requests("list")


def test_filters_keep_to_the_document(api, special, mount_through_prism):
    pairs = [f"{key}={value}" for key, value in special.metadata.items()]
    assert mount_through_prism(metadata=pairs, state="running").ids() == [special.id]
    assert api.requests("list", when=lambda request: "metadata" in request.query)


def test_a_token_keeps_to_the_document(api, mount_through_prism, tmp_path):
    (tmp_path / "token").write_text(api.token)
    mount = mount_through_prism(token_file=tmp_path / "token", team_id=api.team_id,
                                state="running", env={"E2B_API_KEY": None})
    assert mount.ids() == api.ids("running")


def test_live_files_keep_to_the_document(api, special, mount_through_prism):
    mount = mount_through_prism(state="running")

    lines = mount.read(special, "logs").splitlines()
    assert len(lines) == len(special.logs) and "entry 0" in lines[0] and "ERROR" in lines[0]
    latest = json.loads(mount.read(special, "metrics.json"))
    assert (latest["sandboxID"], latest["cpuUsedPct"]) == (special.id, 42.25)
    assert len(mount.read(special, "metrics.tsv").splitlines()) == 1 + len(special.samples)
    detail = mount.read(special, "detail.json")
    assert json.loads(detail)["sandboxID"] == special.id and "secret" not in detail
    assert {request.route for request in api.requests()} >= {"logs", "metrics", "detail"}


def test_gone_and_the_histories_need_only_the_two_exempt_routes(api, special, mount_through_prism):
    ended = api.add_sandbox(state="gone")
    mount = mount_through_prism(state="running")

    assert len((mount / "history.tsv").read_text().splitlines()) == 1 + len(api.events())
    assert "\tcreated\t" in mount.read(special, "history.tsv")
    assert "\tkilled\t" in (mount / "gone" / ended.id / "history.tsv").read_text()
    assert not (mount / "gone" / api.fleet.new_id()).exists()


def test_the_batch_of_metrics_keeps_to_the_document(api, mount_through_prism):
    result = mount_through_prism(state="running").shell("cat sandboxes/*/metrics.json")
    assert result.returncode == 0, result.stderr
    assert api.requests("batch_metrics")
