"""history.tsv: the service's own record, whole and without repeats though its offsets shift."""

import errno
import json
import time

import pytest

from following import read_after_refresh, tail
from harness import wait_until
from simulator import week
from simulator.wire import DAY, HOUR, MILLISECOND, SECOND, format_time

HEADER = "time sandboxID event reason runSeconds cpuCount memoryMB endAt templateID metadata"


def rows(text):
    header, *lines = text.splitlines()
    assert header.split("\t") == HEADER.split()
    return [line.split("\t") for line in lines]


def shown(text):
    return [(row[1], row[2]) for row in rows(text)]


def team_history(mount):
    return shown((mount / "history.tsv").read_text())


def recorded(api, sandbox_id=None):
    return [(event["sandboxId"], event["type"].rpartition(".")[2])
            for event in api.events(sandbox_id)]


def come_and_go(api, count):
    with api.fleet.lock:
        for _ in range(count):
            api.add_sandbox().kill()


def test_event_is_a_line_of_ten_cells(api, mount):
    start = (time.time_ns() // SECOND - 600) * SECOND
    ended = api.add_sandbox(state="gone", kill_reason="timeout", metadata={"job": "a\tb"},
                            started_ns=start, end_ns=start + 300_400 * MILLISECOND, cpu_count=4)
    extended = api.add_sandbox(started_ns=start + 400 * SECOND)
    extended.record("updated", at_ns=start + 401 * SECOND + 5, network_egress={"auth": "secret"},
                    set_timeout=format_time(start + HOUR + 5))
    template, job = ended.template_id, r'{"job":"a\tb"}'

    def at(seconds):
        return format_time(start + seconds * SECOND)

    assert rows((mount / "history.tsv").read_text()) == [
        [at(0), ended.id, "created", "-", "-", "-", "-", "-", template, job],
        [at(300), ended.id, "killed", "timeout", "300.400", "4", "512", "-", template, job],
        [at(400), extended.id, "created", "-", "-", "-", "-", "-", template, "{}"],
        [at(401), extended.id, "updated", "-", "-", "-", "-", at(3600), template, "{}"]]


def test_no_text_breaks_a_line_and_the_key_is_masked(api, mount):
    hostile = "a\nb\t\r\0\x1b[2J\x9b"
    api.add_sandbox(metadata={hostile: hostile, "key": api.key}).kill(hostile)

    text = (mount / "history.tsv").read_bytes().decode()

    created, killed = rows(text)
    assert len(killed) == 10 and all(cell.isprintable() for cell in killed)
    assert json.loads(killed[-1])[hostile] == hostile
    assert api.key not in text


def test_history_of_a_sandbox_has_its_own_events_and_grows(api, mount):
    sandbox, _ = api.add_sandbox(), api.add_sandbox()
    assert shown(mount.read(sandbox, "history.tsv")) == [(sandbox.id, "created")]

    with tail(mount / "sandboxes" / sandbox.id / "history.tsv") as follower:
        follower.wait_for("created")
        for change in sandbox.pause, sandbox.resume, sandbox.kill:
            change()

        assert shown(follower.wait_for("killed")) == recorded(api, sandbox.id)


@pytest.mark.parametrize("status", [200, 404])
def test_sandbox_without_events_has_only_the_header(api, make_mount, status):
    api.unknown_events_status = status
    now = time.time_ns()
    sandbox = api.add_sandbox(state="paused", started_ns=now - 9 * DAY, end_ns=now - 8 * DAY)
    mount = make_mount()

    assert rows(mount.read(sandbox, "history.tsv")) == team_history(mount) == []


def test_long_history_is_whole_and_then_costs_one_request(api, mount):
    week.add_event_backlog(api.fleet, 10_800)
    api.latency = 0.02

    assert team_history(mount) == recorded(api)
    assert len(api.requests("events")) <= 140 and 4 <= api.peak_concurrency <= 16

    come_and_go(api, 10)
    api.reset_requests()
    assert wait_until(lambda: team_history(mount)[10_800:]) == recorded(api)[-20:]
    assert {request.query["offset"] for request in api.requests("events")} == {"0"}


@pytest.mark.parametrize("pairs", [2, 20])
def test_history_is_whole_and_without_repeats_while_events_pour_in(api, mount, pairs):
    api.populate(ended=1000)

    # The events come with the requests. If they never stopped, each read would make more work for
    # the next one than it had itself.
    with api.before(lambda request: come_and_go(api, pairs), route="events", times=100):
        first_read = team_history(mount)
        read_after_refresh(api, "events", mount / "history.tsv")

    assert len(first_read) > 2000 and first_read == recorded(api)[:len(first_read)]
    wait_until(lambda: team_history(mount) == recorded(api), interval=0.1)


def test_event_that_arrives_late_is_appended(api, mount):
    sandbox = api.add_sandbox()
    before = read_after_refresh(api, "events", mount / "history.tsv")

    sandbox.record("checkpointed", at_ns=sandbox.started_ns - 2 * SECOND)

    wait_until(lambda: team_history(mount) == [*shown(before), (sandbox.id, "checkpointed")])


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_history_grows_whatever_the_clock_of_the_server(api, make_mount, skew):
    api.fleet.clock_skew = skew
    come_and_go(api, 150)
    mount = make_mount()
    assert team_history(mount) == recorded(api)

    come_and_go(api, 150)

    wait_until(lambda: team_history(mount) == recorded(api))


@pytest.mark.parametrize("fault", [{"kind": "raw", "body": b"[]"}, {"kind": "html"}],
                         ids=["empty", "broken"])
def test_first_read_that_loses_a_page_fails_and_is_whole_later(api, mount, fault):
    api.populate(ended=300)

    with api.fail(**fault, route="events", when=lambda request: request.query["offset"] != "0"):
        with pytest.raises(OSError, match="Input/output error"):
            team_history(mount)
        assert mount.status()["lastError"]

    assert wait_until(lambda: team_history(mount), ignoring=OSError) == recorded(api)


def test_server_that_ignores_the_offset_gives_an_error_and_not_a_short_history(api, mount):
    api.populate(ended=300)
    api.fail("raw", route="events", body=json.dumps(api.events()[:-101:-1]).encode())

    with pytest.raises(OSError, match="Input/output error"):
        team_history(mount)

    assert "do not join up" in mount.status()["lastError"]
    assert len(api.requests("events")) < 150


@pytest.mark.parametrize("lacking", ["route", "store", "other_vendor"])
def test_server_without_events_says_so_and_the_rest_works(api, make_mount, lacking):
    sandbox = api.add_sandbox()
    api.lack(*["events"] * (lacking == "route"))
    api.events_store = lacking != "store"
    api.compatible = lacking == "other_vendor"
    mount = make_mount()

    for path in mount / "history.tsv", mount / "sandboxes" / sandbox.id / "history.tsv":
        assert path.exists()
        with pytest.raises(OSError) as failure:
            path.read_text()
        assert failure.value.errno == errno.EOPNOTSUPP

    assert "the server has no events route" in mount.status()["lastError"]
    assert mount.ids() == [sandbox.id]


def test_team_history_is_not_listed_even_with_list_live(api, make_mount):
    mount = make_mount(list_live=True)

    assert team_history(mount) == []
    assert "history.tsv" not in mount.ids(".")


def test_metadata_filter_hides_what_cannot_be_shown_to_pass(api, make_mount):
    ours = api.add_sandbox(metadata={"user": "alice"})
    ours.record("checkpointed", sandbox_metadata=None)
    ended = api.add_sandbox(metadata={"user": "alice", "job": "7"}, state="gone")
    for metadata in {"user": "bob"}, {"User": "alice"}, None:
        api.add_sandbox(metadata=metadata).kill()

    assert team_history(make_mount(metadata="user=alice")) == [
        event for event in recorded(api) if event[0] in (ours.id, ended.id)]


def test_one_event_shows_that_all_of_its_sandbox_pass(api, make_mount):
    ours = api.add_sandbox(metadata={"user": "alice"})
    come_and_go(api, 100)
    ours.metadata = None
    ours.kill()

    assert team_history(make_mount(metadata="user=alice")) == recorded(api, ours.id)


def test_filter_applies_to_the_whole_history(api, make_mount):
    week.add_event_backlog(api.fleet, 10_400)

    assert team_history(make_mount(metadata="job=0")) == [
        (week.backlog_id(0), "created"), (week.backlog_id(0), "killed")]


@pytest.mark.parametrize("name", ["Web", "acme/web"])
def test_alias_without_a_living_sandbox_has_its_history(api, make_mount, name):
    api.catalog.add_template("web", id="webtemplateid")
    ours = api.add_sandbox(alias="web", template_id="webtemplateid", state="gone")
    api.add_sandbox(alias="base").kill()
    mount = make_mount(template=name)

    assert team_history(mount) == recorded(api, ours.id)
    assert (mount / "gone" / ours.id).is_dir()


def test_history_fails_while_the_alias_route_does(api, make_mount):
    api.fail("html", route="alias")

    with pytest.raises(OSError, match="Input/output error"):
        team_history(make_mount(template="web", lazy=True))


@pytest.mark.parametrize("alias, lacking", [("base", ()), ("web", ("alias",))])
def test_alias_that_the_route_cannot_resolve_goes_by_the_listing(api, make_mount, alias, lacking):
    api.lack(*lacking)
    api.add_sandbox(alias=alias)

    assert team_history(make_mount(template=alias)) == recorded(api)


@pytest.mark.parametrize("template", ["web", "webtemplateid"])
def test_template_filter_matches_an_alias_by_the_ids_seen_under_it(api, make_mount, template):
    ours = [api.add_sandbox(alias="web", template_id="webtemplateid", state=state).id
            for state in ("running", "gone")]
    api.add_sandbox(alias="base").kill()
    api.add_sandbox(alias="web", template_id="neverseen", state="gone")

    assert team_history(make_mount(template=template)) == [
        event for event in recorded(api) if event[0] in ours]


def test_events_of_a_template_id_appear_once_it_is_seen_under_the_alias(api, make_mount):
    mount = make_mount(template="web")
    api.add_sandbox(alias="web", template_id="rebuilt", state="gone")
    ours = recorded(api)
    come_and_go(api, 150)
    assert team_history(mount) == []

    living = api.add_sandbox(alias="web", template_id="rebuilt")

    wait_until(lambda: sorted(team_history(mount)) == sorted(ours + recorded(api, living.id)))


def test_state_filter_hides_no_event(api, make_mount):
    api.populate(running=2, ended=2)
    api.add_sandbox().pause()

    assert team_history(make_mount(state="running")) == recorded(api)
