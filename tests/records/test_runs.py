"""runs.tsv: a line for each run, put together from the history and the listing."""

import errno
import json
import time

import pytest

from harness import wait_until
from promised import outlast_ttl
from simulator import week
from simulator.history import build_id
from simulator.wire import DAY, HOUR, MILLISECOND, SECOND, format_time
from tables import RUNS_COLUMNS, read_table


def runs(mount):
    return read_table(mount / "runs.tsv", RUNS_COLUMNS)


def cells(mount, *columns):
    return [tuple(run[column] for column in columns) for run in runs(mount)]


def strip(api, kind, *members):
    api.fleet.history.rewrite(
        lambda event: event._replace(lacks=members) if event.kind == kind else event)


@pytest.fixture
def start():
    """A whole second, an hour ago."""
    return time.time_ns() // SECOND * SECOND - HOUR


def test_each_run_is_a_line_with_the_build_that_its_sandbox_came_from(api, make_mount, start):
    sandbox = api.add_sandbox(state="paused", metadata={"user": "alice"}, cpu_count=4,
                              started_ns=start, end_ns=start + 300_400 * MILLISECOND)
    sandbox.update(started_ns=start + 400 * SECOND)
    sandbox.record("resumed", at_ns=sandbox.started_ns)
    sandbox.record("killed", at_ns=start + 410 * SECOND, kill_reason="timeout")
    sandbox.resume()
    lasting = {"sandboxID": sandbox.id, "template": "base", "templateID": sandbox.template_id,
               "buildID": build_id(sandbox.template_id), "cpuCount": "4", "memoryMB": "512",
               "metadata": '{"user":"alice"}'}
    mount = make_mount()

    paused, killed, running = runs(mount)

    assert paused == {**lasting, "start": format_time(start), "outcome": "paused", "reason": "-",
                      "end": format_time(start + 300 * SECOND), "runSeconds": "300.400"}
    assert killed == {**lasting, "start": format_time(start + 400 * SECOND), "outcome": "killed",
                      "end": format_time(start + 410 * SECOND), "reason": "timeout",
                      "runSeconds": "10.000"}
    assert running == {**lasting, "start": format_time(sandbox.started_ns // SECOND * SECOND),
                       "end": "-", "outcome": "running", "reason": "-",
                       "runSeconds": running["runSeconds"]}


@pytest.mark.parametrize("skew", [0, -7200])
def test_run_under_way_counts_until_now_by_the_clock_of_the_server(api, make_mount, skew):
    api.clock_skew = skew
    sandbox = api.add_sandbox(started_ns=api.fleet.now() - HOUR)
    mount = make_mount(ttl=600)

    def seconds():
        return float(runs(mount)[0]["runSeconds"])

    first = seconds()

    # The Date header gives that clock to within a second.
    assert 3599 <= first <= (api.fleet.now() - sandbox.started_ns) / SECOND + 1
    wait_until(lambda: seconds() > first + 0.1)


def test_lines_are_sorted_by_their_start_as_shown_and_then_by_id(api, make_mount, start):
    for name, millis, state in [("id", 1000, "gone"), ("icc", 100, "running"), ("ic", 500, "gone"),
                                ("ib", 900, "paused"), ("ia", 2000, "running")]:
        api.add_sandbox(id=name, state=state, started_ns=start + millis * MILLISECOND)
    mount = make_mount()

    assert [run["sandboxID"] for run in runs(mount)] == ["ib", "ic", "icc", "id", "ia"]


@pytest.mark.parametrize("members", [["execution"], ["eventData"], ["started_at"],
                                     ["execution_time"]], ids="+".join)
def test_what_an_ending_event_lacks_comes_from_the_rest(api, make_mount, start, members):
    sandbox = api.add_sandbox(state="paused", metadata={"user": "alice"}, started_ns=start,
                              end_ns=start + 2500 * MILLISECOND)
    sandbox.record("updated", at_ns=start + SECOND)
    strip(api, "paused", *members, "sandboxTemplateId")
    mount = make_mount()

    assert cells(mount, "start", "runSeconds", "cpuCount", "templateID", "metadata") == [
        (format_time(start), "2.500", "2", sandbox.template_id, '{"user":"alice"}')]


def test_run_whose_creation_has_expired_has_no_build_and_needs_its_ending(api, make_mount, start):
    began = start - 8 * DAY
    told = api.add_sandbox(state="gone", started_ns=began, end_ns=start)
    untold = api.add_sandbox(state="paused", started_ns=began, end_ns=start)
    under_way = api.add_sandbox(started_ns=began + SECOND)
    strip(api, "paused", "execution")
    mount = make_mount()

    *ended, running = cells(mount, "sandboxID", "buildID", "start", "runSeconds")

    assert ended == [(untold.id, "-", "-", "-"), (told.id, "-", format_time(began), "691200.000")]
    assert running[:3] == (under_way.id, "-", format_time(began + SECOND))


def test_time_that_an_event_lacks_is_not_guessed(api, make_mount, start):
    api.add_sandbox(state="gone", started_ns=start, end_ns=start + SECOND)
    strip(api, "killed", "timestamp", "execution")
    mount = make_mount()

    assert cells(mount, "start", "end", "runSeconds") == [(format_time(start), "-", "-")]


def test_run_that_has_ended_is_there_once_while_the_listing_still_shows_it(api, make_mount):
    killed, resumed = api.add_sandbox(), api.add_sandbox()
    mount = make_mount(ttl=600)
    assert len(mount.ids()) == 2
    killed.kill()
    resumed.pause()
    resumed.resume()

    assert sorted(cells(mount, "sandboxID", "outcome")) == sorted(
        [(killed.id, "killed"), (resumed.id, "paused")])


@pytest.mark.parametrize("members", [[], ["execution"], ["sandboxExecutionId"]], ids="+".join)
def test_run_that_a_server_ends_twice_is_there_once(api, make_mount, members):
    sandbox = api.add_sandbox()
    sandbox.pause()
    sandbox.record("killed", kill_reason="request")
    sandbox.kill()
    strip(api, "killed", *members)
    mount = make_mount()

    assert cells(mount, "outcome") == [("paused",)]


def test_all_lines_of_a_template_have_the_alias_that_a_listed_sandbox_tells(api, make_mount):
    for state, alias in ("gone", "web"), ("running", None), ("paused", "web"), ("running", "www"):
        api.add_sandbox(state=state, alias=alias, template_id="first")
    api.add_sandbox(state="gone", alias="old", template_id="second")
    mount = make_mount()

    assert sorted(cells(mount, "templateID", "template")) == [
        *[("first", "web")] * 4, ("second", "second")]


def test_text_from_the_api_stays_in_its_cell_and_the_key_is_masked(api, make_mount):
    odd = "a\nb\t\r\0\x1b[2J\x9b"
    fields = {"metadata": {odd: odd, "key": api.key}, "alias": odd + "!", "template_id": odd}
    api.add_sandbox(**fields).kill(odd)
    api.add_sandbox(**fields, overrides={"cpuCount": odd, "memoryMB": [odd, odd]})
    api.fleet.history.rewrite(lambda event: event._replace(build=odd))
    mount = make_mount()

    lines = runs(mount)

    assert len(lines) == 2 and api.key not in str(lines)
    for run in lines:
        assert all(cell.isprintable() for cell in run.values())
        assert run["template"] == run["templateID"] + "!" == run["buildID"] + "!"
        assert json.loads(run["metadata"])[odd] == odd


@pytest.mark.parametrize("option", [{"metadata": "user=alice"}, {"template": "web"}], ids=str)
def test_filters_hold(api, make_mount, option):
    ours = [api.add_sandbox(state=state, metadata={"user": "alice"}, alias="web",
                            template_id="webtemplateid") for state in ("running", "paused", "gone")]
    for state in "running", "paused", "gone":
        api.add_sandbox(state=state, metadata={"user": "bob"})

    assert sorted(cells(make_mount(**option), "sandboxID")) == sorted((one.id,) for one in ours)


def test_mount_of_the_running_has_the_ended_runs_too(api, make_mount):
    for state in "running", "paused", "gone":
        api.add_sandbox(state=state)

    assert sorted(cells(make_mount(state="running"), "outcome")) == [
        ("killed",), ("paused",), ("running",)]


def test_since_leaves_out_the_runs_that_ended_before_it(api, make_mount, start):
    api.add_sandbox(state="gone", started_ns=start - 2 * DAY, end_ns=start - DAY)
    kept = api.add_sandbox(state="gone", started_ns=start - 2 * DAY, end_ns=start)

    assert cells(make_mount(since="2h"), "sandboxID", "runSeconds") == [(kept.id, "172800.000")]


@pytest.mark.parametrize("order", [1, -1], ids=["history_first", "runs_first"])
def test_it_shares_its_fetch_with_the_history(api, make_mount, order):
    week.add_event_backlog(api.fleet, 1000)
    mount = make_mount(ttl=600)
    first, second = ["history.tsv", "runs.tsv"][::order]
    mount.ids()
    (mount / first).read_text()
    api.reset_requests()

    lines = (mount / second).read_text().count("\n")

    assert lines == {"runs.tsv": 501, "history.tsv": 1001}[second]
    assert not api.requests()


def test_it_shares_its_limit_with_the_history(api, make_mount):
    week.add_event_backlog(api.fleet, 1_000_001)
    mount = make_mount()

    with pytest.raises(OSError) as failure:
        runs(mount)

    assert failure.value.errno == errno.EFBIG and "since" in mount.status()["lastError"]


@pytest.mark.parametrize("route", ["events", "list"])
def test_it_is_an_error_unless_both_the_history_and_the_listing_are_there(api, make_mount, route):
    api.add_sandbox().kill()
    api.add_sandbox()

    with api.fail("html", route=route):
        mount = make_mount(lazy=True)
        with pytest.raises(OSError, match="Input/output error"):
            runs(mount)

    assert len(wait_until(lambda: runs(mount), ignoring=OSError)) == 2


def test_runs_under_way_are_those_at_the_end_of_a_long_wait_for_the_history(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    outlast_ttl(api, mount)

    def resume_meanwhile(request):
        time.sleep(1.5)
        sandbox.pause()
        sandbox.resume()

    api.before(resume_meanwhile, route="events", times=1)

    assert cells(mount, "outcome") == [("paused",), ("running",)]


def test_server_without_events_says_so(api, make_mount):
    api.add_sandbox()
    api.lack("events")
    mount = make_mount()

    assert (mount / "runs.tsv").exists()
    with pytest.raises(OSError) as failure:
        runs(mount)
    assert failure.value.errno == errno.EOPNOTSUPP


def test_open_table_keeps_its_version(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()

    with open(mount / "runs.tsv") as opened_earlier:
        sandbox.kill()
        wait_until(lambda: cells(mount, "outcome") == [("killed",)])
        runs(mount)

        assert opened_earlier.read().splitlines()[1].split("\t")[6] == "running"


def test_mtime_moves_only_with_the_content(api, make_mount):
    api.add_sandbox().kill()
    mount = make_mount()
    before = (mount / "runs.tsv").stat().st_mtime_ns
    assert (mount / "runs.tsv").stat().st_mtime_ns == before

    api.add_sandbox().kill()

    wait_until(lambda: (mount / "runs.tsv").stat().st_mtime_ns > before)
