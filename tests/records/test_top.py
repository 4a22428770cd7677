"""top.tsv: every running sandbox with its latest sample, busiest first."""

import errno
import json
import time

import pytest

from harness import wait_until
from simulator.wire import SECOND, format_time
from tables import TOP_COLUMNS, read_table

SAMPLE = {"cpuUsedPct": 3.25, "cpuCount": 2, "memUsed": 98566144, "memTotal": 506462208,
          "diskUsed": 1610612736, "diskTotal": 10995116277760}
NO_SAMPLE = dict.fromkeys([*SAMPLE, "timestamp"], "-")


def top(mount):
    return read_table(mount / "top.tsv", TOP_COLUMNS)


def ids(mount):
    return [line["sandboxID"] for line in top(mount)]


def add_busy(api, load, **fields):
    sandbox = api.add_sandbox(started_at=time.time() - 600, **fields)
    sandbox.add_metric(at=time.time() - 5, cpuUsedPct=load)
    return sandbox


def test_line_has_the_latest_sample_or_dashes(api, make_mount):
    second = int(time.time()) - 5
    sampled = api.add_sandbox(started_at=second - 600, metadata={"user": "alice"})
    sampled.add_metric(at=second - 5, cpuUsedPct=99)
    sampled.add_metric(at=second, **SAMPLE)
    new = api.add_sandbox(alias=None)
    mount = make_mount()

    assert top(mount) == [
        {"sandboxID": sampled.id, "template": "base", "timestamp": format_time(second * SECOND),
         "metadata": '{"user":"alice"}', **{name: str(value) for name, value in SAMPLE.items()}},
        {"sandboxID": new.id, "template": new.template_id, "metadata": "{}", **NO_SAMPLE}]


def test_busiest_come_first_and_those_without_a_sample_last(api, make_mount):
    for name, load in ("ib", 9.5), ("ic", 100), ("id", 0), ("if", 9.5), ("ig", 20):
        add_busy(api, load, id=name)
    for name in "ie", "ia":
        api.add_sandbox(id=name)
    add_busy(api, 100).pause()
    mount = make_mount()

    assert ids(mount) == ["ic", "ig", "ib", "if", "id", "ia", "ie"]


def test_sample_of_an_earlier_run_is_not_shown_even_if_it_was_just_fetched(api, make_mount):
    sandbox = add_busy(api, 99)
    mount = make_mount()
    assert top(mount)[0]["cpuUsedPct"] == "99"

    sandbox.pause()
    sandbox.resume()
    wait_until(lambda: mount.read(sandbox, "startedAt") == format_time(sandbox.started_ns) + "\n")

    assert NO_SAMPLE.items() <= top(mount)[0].items()
    assert mount.read(sandbox, "metrics.json") == "{}\n"


@pytest.mark.parametrize("limited", [False, True])
def test_it_costs_one_request_for_each_hundred(api, make_mount, limited):
    api.populate(running=1100, paused=30)
    mount = make_mount(ttl=600)
    if limited:
        api.limit(batch_metrics=10)

    lines = top(mount)

    assert sorted(line["sandboxID"] for line in lines) == api.ids("running")
    loads = [float(line["cpuUsedPct"]) for line in lines]
    assert loads == sorted(loads, reverse=True)
    assert [request.status for request in api.requests("batch_metrics")] == [200] * 11


def test_it_shares_its_samples_with_metrics_json_for_five_seconds(api, make_mount):
    sandbox = add_busy(api, 1)
    mount = make_mount(ttl=600)
    began = time.monotonic()
    assert top(mount)[0]["cpuUsedPct"] == "1"

    sandbox.add_metric(cpuUsedPct=2)

    wait_until(lambda: json.loads(mount.read(sandbox, "metrics.json")) and
               top(mount)[0]["cpuUsedPct"] == "2", timeout=15, interval=0.1)
    assert len(api.requests("batch_metrics")) <= 1 + (time.monotonic() - began) / 4


def test_it_does_not_wait_for_the_paused(api, make_mount):
    api.populate(running=120, paused=150)

    with api.hold(route="list", times=None, when=lambda one: one.query.get("state") == "paused"):
        assert sorted(ids(make_mount(timeout=50))) == api.ids("running")


def test_sandboxes_that_end_or_begin_under_it_cost_no_other_line(api, make_mount):
    api.populate(running=303)
    mount = make_mount()
    before = mount.ids()

    def churn(request):
        api.churn(1)
        time.sleep(0.3)
        mount.ids()

    api.before(churn, route="batch_metrics")

    assert sorted(ids(mount)) == before


def test_one_batch_that_fails_fails_the_table(api, make_mount):
    api.populate(running=250)
    last = api.ids()[-1]
    mount = make_mount()

    with api.fail("html", route="batch_metrics", when=lambda one: last in one.query["sandbox_ids"]):
        with pytest.raises(OSError, match="Input/output error"):
            top(mount)
        assert mount.status()["lastError"]

    assert sorted(wait_until(lambda: ids(mount), ignoring=OSError)) == api.ids()


def test_one_id_that_the_server_refuses_does_not_fail_the_table(api, make_mount):
    busy = add_busy(api, 5)
    api.add_sandbox(id="iNot_Valid")
    mount = make_mount()

    assert [(line["sandboxID"], line["cpuUsedPct"]) for line in top(mount)] == [
        (busy.id, "5"), ("iNot_Valid", "-")]


def test_server_without_the_route_says_so(api, make_mount):
    api.add_sandbox()
    api.lack_route("batch_metrics", "no_operation")
    mount = make_mount()

    assert (mount / "top.tsv").exists()
    with pytest.raises(OSError) as failure:
        top(mount)
    assert failure.value.errno == errno.EOPNOTSUPP


def test_text_from_the_api_stays_in_its_cell(api, make_mount):
    odd = "a\nb\t\r\0\x1b[2J\x9b"
    sandbox = api.add_sandbox(alias=odd, metadata={odd: odd})
    sample = {"cpuUsedPct": odd, "memUsed": {odd: [odd]}, "timestamp": odd}
    api.fail("raw", route="batch_metrics",
             body=json.dumps({"sandboxes": {sandbox.id: sample}}).encode())
    mount = make_mount()

    line, = top(mount)

    assert all(cell.isprintable() for cell in line.values())
    assert line["cpuUsedPct"] == line["template"] and json.loads(line["metadata"]) == {odd: odd}


@pytest.mark.parametrize("option", [{"metadata": "user=alice"}, {"template": "web"}], ids=str)
def test_filters_hold(api, make_mount, option):
    ours = add_busy(api, 1, metadata={"user": "alice"}, alias="web", template_id="webtemplateid")
    add_busy(api, 2, metadata={"user": "bob"})

    assert ids(make_mount(**option)) == [ours.id]


@pytest.mark.parametrize("name", ["runs.tsv", "top.tsv"])
def test_both_tables_are_never_listed_and_a_mount_of_the_paused_lacks_them(api, make_mount, name):
    listing = make_mount(list_live=True)

    assert name not in listing.ids(".") and (listing / name).read_text().count("\n") == 1
    assert not (make_mount(state="paused") / name).exists()
