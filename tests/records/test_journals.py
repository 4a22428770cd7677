"""What logs and histories share: since, the limits, and a load that takes many pages."""

import errno
import signal
import time

import pytest

from following import Background, messages
from harness import wait_until
from simulator import week
from simulator.wire import DAY, HOUR

LIMIT = 1_000_000


class Journal:
    """A log or the team's history, of `count` lines that take at least three rounds of requests."""

    def __init__(self, api, name):
        self._api, self._sandbox = api, api.add_sandbox()
        if name == "logs":
            week.add_log_backlog(self._sandbox, api.fleet.now(), 3500)
            self.path, self.route, self.count = f"sandboxes/{self._sandbox.id}/logs", "logs", 3500
        else:
            week.add_event_backlog(api.fleet, 1000)
            self.path, self.route, self.count = "history.tsv", "events", 1001

    def is_late_page(self, request):
        if self.route == "logs":
            return int(request.query.get("cursor", 0)) >= self._sandbox.logs[1900].at_ns // 10**6
        return 450 <= int(request.query["offset"]) < LIMIT

    def first_pages_asked_for(self):
        return sum("cursor" not in request.query and request.query.get("offset", "90") == "90"
                   for request in self._api.requests(self.route))

    def lines(self, mount):
        return (mount / self.path).read_text().count("\n") - (self.route == "events")


@pytest.fixture(params=["logs", "history"])
def journal(request, api):
    return Journal(api, request.param)


def test_ctrl_c_ends_the_wait_but_keeps_the_pages_and_loaded_counts_them(api, mount, journal):
    held = api.hold(route=journal.route, when=journal.is_late_page)

    with Background("cat", mount / journal.path) as reader:
        held.wait()
        assert mount.status()["loaded"] == {"logs": 1999, "events": 460}[journal.route]
        reader.process.send_signal(signal.SIGINT)
        assert reader.process.wait(10) == -signal.SIGINT and reader.output == ""
    held.release()

    assert journal.lines(mount) == journal.count
    assert journal.first_pages_asked_for() == 1
    assert mount.status()["loaded"] is None


def test_load_that_fails_goes_on_from_there_and_takes_in_what_is_new(api, mount, journal):
    with api.fail("html", route=journal.route, when=journal.is_late_page):
        with pytest.raises(OSError, match="Input/output error"):
            journal.lines(mount)
    sandbox, = api.sandboxes()
    sandbox.log("new")
    sandbox.record("checkpointed")

    assert wait_until(lambda: journal.lines(mount), ignoring=OSError) == journal.count + 1
    assert journal.first_pages_asked_for() == 1


def test_reader_waits_for_longer_than_timeout_while_pages_keep_arriving(api, make_mount):
    sandbox = api.add_sandbox()
    week.add_log_backlog(sandbox, api.fleet.now(), 8000)
    mount = make_mount(timeout=2)
    api.before(lambda request: time.sleep(0.3), route="logs")

    assert mount.read(sandbox, "logs").count("\n") == 8000


def test_history_past_the_limit_is_refused_after_a_few_requests_whatever_the_filter(
        api, make_mount):
    week.add_event_backlog(api.fleet, LIMIT + 1)
    mount = make_mount(metadata="user=nobody")

    with pytest.raises(OSError) as failure:
        (mount / "history.tsv").read_text()

    assert failure.value.errno == errno.EFBIG
    assert "since" in mount.status()["lastError"]
    assert len(api.requests("events")) <= 7


def test_history_at_the_limit_is_not_refused(api, mount):
    week.add_event_backlog(api.fleet, LIMIT)

    with Background("cat", mount / "history.tsv"):
        wait_until(lambda: (mount.status()["loaded"] or 0) > 1000)

    assert mount.status()["lastError"] is None


def test_since_brings_a_history_under_the_limit(api, make_mount):
    week.add_event_backlog(api.fleet, LIMIT + 1)

    lines = (make_mount(since="70m") / "history.tsv").read_text().splitlines()[1:]

    # The backlog ends an hour ago, and has an event every 0.6 s.
    assert 950 <= len(lines) <= 1010
    assert [line.split("\t")[1] for line in lines] == [
        week.backlog_id(index) for index in range(LIMIT + 1 - len(lines), LIMIT + 1)]


@pytest.mark.parametrize("since, first", [("2h", 2), ("2d", 1), ("30d", 0), ("all", 0)])
def test_files_begin_that_long_before_they_are_first_read(api, make_mount, since, first):
    sandbox = api.add_sandbox(started_ns=time.time_ns() - 8 * DAY)
    for number, age in enumerate([3 * DAY, DAY, HOUR]):
        sandbox.log(f"step{number}", at_ns=time.time_ns() - age)
        sandbox.record(f"step{number}", at_ns=time.time_ns() - age)
    mount = make_mount(since=since)
    expected = [f"step{number}" for number in range(first, 3)]

    assert messages(mount.read(sandbox, "logs")) == expected
    for history in mount.read(sandbox, "history.tsv"), (mount / "history.tsv").read_text():
        assert [line.split("\t")[2] for line in history.splitlines()[1:]] == expected


def test_sandbox_that_ended_before_since_is_still_in_gone(api, make_mount):
    now = time.time_ns()
    sandbox = api.add_sandbox(state="gone", started_ns=now - 2 * DAY, end_ns=now - DAY)

    assert (make_mount(since="1h") / "gone" / sandbox.id / "state").read_text() == "gone\n"


def test_long_log_that_is_only_guessed_at_is_not_read_to_its_end(api, make_mount):
    *short, long = sorted(api.populate(running=5), key=lambda one: one.id)
    week.add_log_backlog(long, api.fleet.now(), 14_500)
    mount = make_mount(ttl=600)

    for one in short[:-1]:
        mount.read(one, "logs")
    # A guess goes on only while logs are being read.
    wait_until(lambda: mount.read(short[0], "logs") == "" and not api.in_flight
               and api.requests("logs", sandbox_id=long.id) and not mount.status()["loaded"])

    assert len(api.requests("logs", sandbox_id=long.id)) <= 10
    assert mount.read(long, "logs").count("\n") == 14_500
