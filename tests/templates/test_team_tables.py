"""snapshots.tsv, volumes.tsv and the team's metrics.tsv."""

import json
import time

import pytest

from simulator import format_time
from trouble import FINAL, error_of

METRICS_HEADER = "timestamp\tconcurrentSandboxes\tsandboxStartRate\n"


def test_every_snapshot_has_a_line(api, mount):
    api.catalog.add_template("web")
    api.catalog.add_snapshot("before-upgrade", "good")
    unnamed = [api.catalog.add_snapshot().id for _ in range(120)]

    header, *lines = (mount / "snapshots.tsv").read_text().splitlines()
    assert header == "snapshotID\tnames"
    assert lines == sorted(["acme/before-upgrade:default\tacme/before-upgrade,acme/good",
                            *(f"{id}:default\t-" for id in unnamed)])


def test_volumes_are_sorted_by_name_and_no_token_is_asked_for(api, mount):
    volumes = [api.catalog.add_volume(f"data-{letter}") for letter in "abcdefgh"]

    assert (mount / "volumes.tsv").read_text() == "name\tvolumeID\n" + "".join(
        f"{volume['name']}\t{volume['volumeID']}\n" for volume in volumes)
    assert mount.shell("grep -r data .").returncode == 0
    assert not api.requests(when=lambda request: request.path.startswith("/volumes/"))


@pytest.mark.parametrize("route", ["snapshots", "volumes"])
def test_a_table_that_cannot_be_fetched_is_an_error(api, mount, route):
    api.fail(500, route=route, headers=FINAL)

    assert error_of((mount / f"{route}.tsv").read_text) == "EIO"


def test_metrics_have_the_last_week_and_find_the_team_in_the_newest_event(api, mount):
    bucket = int(time.time() - 6 * 86400) // 900 * 900
    for _ in range(9):
        api.add_sandbox(state="gone", started_at=bucket + 10, end_at=bucket + 1000)

    assert (mount / "metrics.tsv").read_text() == (
        f"{METRICS_HEADER}{format_time(bucket * 10**9)}\t9\t0.01\n"
        f"{format_time((bucket + 900) * 10**9)}\t9\t0\n")


def test_team_id_names_the_team_in_any_letter_case(api, make_mount):
    mount = make_mount(team_id=api.team_id.upper())

    assert (mount / "metrics.tsv").read_text() == METRICS_HEADER
    assert not api.requests("events")


def test_the_clis_login_names_the_team(api, e2bfs):
    (e2bfs.home / ".e2b").mkdir()
    (e2bfs.home / ".e2b/config.json").write_text(
        json.dumps({"teamApiKey": api.key, "teamId": api.team_id, "teamName": "Acme"}))
    mount = e2bfs.mount(env={"E2B_API_KEY": None})

    assert (mount / "metrics.tsv").read_text() == METRICS_HEADER


@pytest.mark.parametrize("lacking", [(), ("events",)], ids=["no event", "no route"])
def test_metrics_of_an_unknown_team_fail_and_name_the_option(api, mount, lacking):
    api.lack(*lacking)

    assert error_of((mount / "metrics.tsv").read_text) == "ENODATA"
    assert "team_id" in mount.status()["lastError"] and not api.requests("team_metrics")


def test_another_teams_id_fails_only_the_metrics(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(team_id=api.catalog.new_uuid())

    assert error_of((mount / "metrics.tsv").read_text) == "EACCES"
    assert "team_id" in mount.status()["lastError"]
    assert mount.ids() == [sandbox.id] and mount.status()["health"] == "ok"
