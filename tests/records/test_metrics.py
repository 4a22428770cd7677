"""metrics.json, the latest sample, and metrics.tsv, the history."""

import json
import time

import pytest

from harness import wait_until

COLUMNS = "timestamp cpuCount cpuUsedPct memUsed memTotal memCache diskUsed diskTotal".split()
SAMPLE = {"cpuCount": 2, "cpuUsedPct": 3.25, "memUsed": 98566144, "memTotal": 506462208,
          "memCache": 0, "diskUsed": 1610612736, "diskTotal": 10995116277760}


def sampling_time(periods_ago):
    return (int(time.time()) // 5 - periods_ago) * 5


def spelled(second):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def latest(mount, sandbox):
    return json.loads(mount.read(sandbox, "metrics.json"))


def history(mount, sandbox):
    header, *rows = [line.split("\t") for line in mount.read(sandbox, "metrics.tsv").splitlines()]
    assert header == COLUMNS
    return rows


@pytest.fixture
def sandbox(api):
    return api.add_sandbox(started_at=time.time() - 600)


def test_metrics_json_is_the_latest_sample_with_its_sandbox_id(sandbox, mount):
    second = sampling_time(1)
    sandbox.add_metric(at=second - 5, cpuUsedPct=99)
    sandbox.add_metric(at=second, **SAMPLE)

    assert latest(mount, sandbox) == {**SAMPLE, "sandboxID": sandbox.id, "timestampUnix": second,
                                      "timestamp": spelled(second)}


def test_metrics_tsv_is_the_history_oldest_first(sandbox, mount):
    seconds = [sampling_time(50) + 5 * step for step in range(40)]
    for second in seconds:
        sandbox.add_metric(at=second, **SAMPLE)

    assert history(mount, sandbox) == [[spelled(second), *map(str, SAMPLE.values())]
                                       for second in seconds]


def test_sandbox_without_samples_has_an_empty_object_and_a_header(sandbox, mount):
    assert mount.read(sandbox, "metrics.json") == "{}\n"
    assert history(mount, sandbox) == []


def test_paused_sandbox_has_a_history_but_no_latest_sample(api, sandbox, make_mount):
    sandbox.add_metric(at=sampling_time(1))
    sandbox.pause()
    mount = make_mount()

    assert latest(mount, sandbox) == {}
    assert not api.requests("batch_metrics")
    assert len(history(mount, sandbox)) == 1


def test_latest_sample_goes_as_soon_as_the_sandbox_is_seen_paused(sandbox, mount):
    sandbox.add_metric(at=sampling_time(1))
    assert latest(mount, sandbox)

    sandbox.pause()
    wait_until(lambda: mount.read(sandbox, "state") == "paused\n")

    assert latest(mount, sandbox) == {}


def test_sample_from_before_a_resume_does_not_pass_for_the_latest(sandbox, make_mount):
    sandbox.add_metric(at=sampling_time(60), cpuUsedPct=99)
    sandbox.pause()
    sandbox.resume()

    assert latest(make_mount(), sandbox) == {}


def test_metrics_are_fresh_to_the_sampling_period_whatever_the_ttl(api, sandbox, make_mount):
    sandbox.add_metric(at=sampling_time(3), cpuUsedPct=1)
    mounts = [make_mount(ttl=0), make_mount(ttl=600)]
    began = time.monotonic()
    for mount in mounts:
        assert latest(mount, sandbox)["cpuUsedPct"] == len(history(mount, sandbox)) == 1

    sandbox.add_metric(at=sampling_time(1), cpuUsedPct=2)

    wait_until(lambda: all([latest(mount, sandbox)["cpuUsedPct"] == len(history(mount, sandbox))
                            == 2 for mount in mounts]), timeout=15, interval=0.1)
    for route in "batch_metrics", "metrics":
        assert len(api.requests(route)) <= len(mounts) * ((time.monotonic() - began) / 2.5 + 2)


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_latest_samples_come_a_hundred_to_a_request(api, make_mount, shell):
    api.populate(running=350, paused=50)
    mount = make_mount(ttl=600)
    began = time.monotonic()

    result = mount.shell("jq -r .sandboxID by-state/running/*/metrics.json", shell)

    assert result.stdout.split() == api.ids("running")
    batches = api.requests("batch_metrics")
    assert len(batches) <= 6 * (1 + (time.monotonic() - began) // 2.5)
    assert {request.status for request in batches} == {200}
    assert {name for request in batches
            for name in request.query["sandbox_ids"].split(",")} == set(api.ids("running"))
    assert not api.requests("metrics")


def test_one_id_that_the_server_refuses_does_not_spoil_a_batch(api, make_mount):
    good = api.populate(running=5)
    api.add_sandbox(id="iNot_Valid")
    mount = make_mount()

    assert [latest(mount, one)["sandboxID"] for one in good] == [one.id for one in good]


def test_odd_samples_keep_the_table_in_shape(api, sandbox, mount):
    api.fail("raw", route="metrics", body=b'[{"timestampUnix":1787306405,"cpuCount":"a\\tb\\n"},'
                                          b'{"timestamp":"2026-08-21T12:00:10+02:00","memUsed":7}]')

    assert history(mount, sandbox) == [["2026-08-21T10:00:05Z", "a\\tb\\n", *"------"],
                                       ["2026-08-21T10:00:10Z", "-", "-", "7", *"----"]]
