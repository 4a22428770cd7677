"""sandboxes.tsv and sandboxes.jsonl: the whole fleet, a line each."""

import json
import re
import time

import pytest

from harness import wait_until
from simulator.wire import MISSING, SECOND

COLUMNS = "sandboxID state template startedAt endAt cpuCount memoryMB diskSizeMB metadata".split()
TABLES = ["sandboxes.tsv", "sandboxes.jsonl"]
HOSTILE = 'tab\t line\n return\r nul\0 escape\x1b[2J del\x7f csi\x9b back\\ quote" é'


def rows(mount):
    header, *lines = (mount / "sandboxes.tsv").read_text().removesuffix("\n").split("\n")
    assert header.split("\t") == COLUMNS
    return [line.split("\t") for line in lines]


def objects(mount):
    return [json.loads(line) for line in (mount / "sandboxes.jsonl").read_bytes().splitlines()]


def in_whole_seconds(ns):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ns // SECOND))


def test_tsv_has_a_row_for_each_sandbox_sorted_by_id(api, make_mount):
    fleet = sorted(api.populate(running=150, paused=120), key=lambda one: one.id)

    assert rows(make_mount()) == [
        [one.id, one.state, one.alias or one.template_id, in_whole_seconds(one.started_ns),
         in_whole_seconds(one.end_ns), str(one.cpu_count), str(one.memory_mb),
         str(one.disk_size_mb), json.dumps(one.metadata, separators=(",", ":"))] for one in fleet]


def test_jsonl_has_each_row_whole_plus_its_template(api, make_mount):
    fleet = api.populate(running=150, paused=120)
    fleet[0].overrides = {"region": {"name": "eu", "zones": [1, 2.5, None]}, "big": 2**63 + 1}
    fleet[1].metadata = ["no", "object"]

    assert objects(make_mount()) == [
        {**one.row(), **one.overrides, "template": one.alias or one.template_id}
        for one in sorted(fleet, key=lambda one: one.id)]


def test_empty_fleet_is_a_header_and_an_empty_file(mount):
    assert rows(mount) == []
    assert (mount / "sandboxes.jsonl").read_bytes() == b""


def test_tsv_times_are_utc_whatever_the_zone_of_the_server_or_the_daemon(api, make_mount):
    api.add_sandbox(overrides={"startedAt": "2026-08-21T01:30:00.999999999+02:00",
                               "endAt": "2026-08-21T10:00:00Z"})

    row, = rows(make_mount(env={"TZ": "XXX-9"}))

    assert row[3:5] == ["2026-08-20T23:30:00Z", "2026-08-21T10:00:00Z"]


def test_empty_cell_is_a_dash(api, make_mount):
    sandbox = api.add_sandbox(overrides={
        "alias": "", "templateID": MISSING, "startedAt": MISSING, "endAt": None, "cpuCount": "",
        "memoryMB": None, "diskSizeMB": MISSING, "state": MISSING})

    assert rows(make_mount()) == [[sandbox.id, "running", *"------", "{}"]]


def test_metadata_that_is_no_object_is_an_empty_one_in_the_tsv(api, make_mount):
    for value in None, [1], "text", 7:
        api.add_sandbox(overrides={"metadata": value})

    assert [row[-1] for row in rows(make_mount())] == ["{}"] * 4


def test_no_text_breaks_a_record_or_reaches_the_terminal(api, make_mount):
    metadata = {HOSTILE: HOSTILE, "long": "x" * 10_000}
    api.add_sandbox(metadata=metadata, alias=HOSTILE,
                    overrides=dict.fromkeys(["state", "endAt", "cpuCount"], HOSTILE))
    mount = make_mount()

    row, = rows(mount)
    whole, = objects(mount)
    assert len(row) == len(COLUMNS)
    assert json.loads(row[-1]) == whole["metadata"] == metadata
    assert whole["template"] == HOSTILE
    for name in TABLES:
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", (mount / name).read_bytes().decode())


@pytest.mark.parametrize("name", TABLES)
def test_table_is_fresh_while_an_open_one_stays_whole(api, make_mount, name):
    first, *_ = api.populate(running=200)
    table = make_mount() / name
    before = table.read_bytes()

    with table.open("rb", buffering=0) as opened_earlier:
        beginning = opened_earlier.read(100)
        first.kill()
        wait_until(lambda: first.id not in table.read_text())

        assert beginning + opened_earlier.readall() == before
    assert table.stat().st_size == len(table.read_bytes()) < len(before)


@pytest.mark.parametrize("name", TABLES)
def test_first_read_of_a_table_waits_for_every_page(api, make_mount, name):
    api.populate(running=250)
    api.fail("delay", seconds=0.3, route="list", page=2)

    result = make_mount(ttl=60).shell(f"grep -c running {name}")

    assert result.stdout == "250\n"


@pytest.mark.parametrize("name", TABLES)
def test_table_keeps_its_time_until_its_content_changes(api, make_mount, name):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=0)
    before = (mount / name).stat()

    time.sleep(0.3)
    mount.ids()
    assert (mount / name).stat().st_mtime_ns == before.st_mtime_ns

    sandbox.pause()
    wait_until(lambda: (mount / name).stat().st_mtime_ns > before.st_mtime_ns)
    assert (mount / name).stat().st_ino == before.st_ino


@pytest.mark.parametrize("name", TABLES)
def test_table_fails_with_the_cause_in_an_outage_and_recovers(api, make_mount, name):
    sandbox = api.add_sandbox()
    mount = make_mount(max_stale=0.5, timeout=2)
    assert sandbox.id in (mount / name).read_text()

    with api.fail(401):
        wait_until(lambda: mount.shell(f"cat {name}").returncode)
        with pytest.raises(PermissionError):
            (mount / name).read_text()

    assert sandbox.id in wait_until((mount / name).read_text, ignoring=PermissionError)
