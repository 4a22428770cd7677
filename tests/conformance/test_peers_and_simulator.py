"""The simulator satisfies the official CLI and the OpenAPI document."""

import json
import time
from urllib.parse import quote

import pytest

from peers import cli_list, run_cli
from simulator import MISSING, parse_time


def test_the_cli_lists_every_sandbox_with_its_values(api, tmp_path):
    rows = cli_list(api, tmp_path, "-s", "running,paused")

    assert sorted(rows) == api.ids() and len(api.requests("list")) > 1
    for sandbox in api.sandboxes():
        row = rows[sandbox.id]
        assert (row["state"], row["templateId"], row["memoryMB"], row["metadata"]) == \
            (sandbox.state, sandbox.template_id, sandbox.memory_mb, sandbox.metadata or {})
        assert parse_time(row["startedAt"]) // 10**6 == sandbox.started_ns // 10**6


def test_the_clis_metadata_filter_is_understood(api, special, tmp_path):
    sandbox = api.add_sandbox(metadata={"odd key": "a b+c&d 50% <é>"})
    assert list(cli_list(api, tmp_path, "-m", "odd key=a b+c&d 50% <é>")) == [sandbox.id]


def test_the_cli_reads_logs_metrics_and_detail(api, special, tmp_path):
    def output(command):
        return run_cli(api, tmp_path, "sandbox", command, special.id, "--format", "json")

    assert "entry 999" in output("logs")
    assert "42.25" in output("metrics")
    assert json.loads(output("info"))["metadata"] == special.metadata


def test_every_route_keeps_to_the_document(api, special, prism):
    paused, now = api.sandboxes("paused")[0], int(time.time())
    token = quote(prism.get("/v2/sandboxes?order=asc")[1]["X-Next-Token"])
    for target in (
            "/v2/sandboxes?state=running,paused&limit=100",
            f"/v2/sandboxes?order=asc&nextToken={token}&startedAfter=2020-01-01T00%3A00%3A00.5Z",
            "/v2/sandboxes?metadata=user%3Dalice&template=base",
            "/sandboxes?metadata=user%3Dalice",
            f"/sandboxes/{special.id}",
            f"/sandboxes/{paused.id}",
            f"/v2/sandboxes/{special.id}/logs?direction=forward&cursor={now - 900}000&limit=1000",
            f"/sandboxes/{special.id}/logs?start={now - 900}000",
            f"/sandboxes/{special.id}/metrics?start={now - 900}&end={now}",
            f"/sandboxes/metrics?sandbox_ids={special.id},{paused.id}"):
        assert prism.get(target)[0] == 200, target


def test_errors_and_the_second_way_to_sign_in_keep_to_the_document(api, prism):
    bearer = {"Authorization": f"Bearer {api.token}", "X-Team-ID": api.team_id}
    assert prism.get("/v2/sandboxes", bearer)[0] == 200
    assert prism.get("/v2/sandboxes", {"X-API-Key": "e2b_00"})[0] == 401
    assert prism.get("/v2/sandboxes?nextToken=x")[0] == 400
    assert prism.get("/sandboxes/iunknown")[0] == 404


@pytest.mark.parametrize("target", [
    "/v2/sandboxes?limit=101", "/v2/sandboxes?state=dead", "/v2/sandboxes?startedAfter=noon",
    "/v2/sandboxes/ia/logs?direction=up", "/v3/sandboxes"])
def test_a_bad_request_fails_the_check(prism, target):
    prism.get(target)
    with pytest.raises(AssertionError, match="Prism objects"):
        prism.check()


def test_a_bad_reply_fails_the_check(api, prism):
    sandbox = api.add_sandbox(overrides={"templateID": MISSING})
    prism.get("/v2/sandboxes")
    sandbox.kill()
    with pytest.raises(AssertionError, match="Prism objects"):
        prism.check()
