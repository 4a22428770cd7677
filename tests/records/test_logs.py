"""logs: every entry once, despite a cursor in milliseconds."""

import json
import random
import time

import pytest

from following import Background, messages, read_after_refresh
from harness import wait_until
from simulator.wire import DAY, MILLISECOND, SECOND, format_time

PAGE = 1000


@pytest.fixture(params=[False, True], ids=["end_excluded", "end_included"])
def either_end_rule(request, api):
    api.log_end_inclusive = request.param


@pytest.fixture
def sandbox(api):
    return api.add_sandbox()


@pytest.fixture
def log(sandbox, mount):
    return mount / "sandboxes" / sandbox.id / "logs"


def seconds_ago(seconds):
    """On a whole second, in nanoseconds."""
    return (time.time_ns() // SECOND - seconds) * SECOND


def write(api, sandbox, name, times):
    """Adds an entry for each time, all at once. Returns their messages."""
    written = [f"{name}-{number}" for number in range(len(times))]
    with api.fleet.lock:
        for message, at_ns in zip(written, times):
            sandbox.log(message, at_ns=at_ns)
    return written


def crowded_times(start, count):
    """Ascending, about eight to a millisecond, with many on its very edges."""
    chance = random.Random(count)
    return sorted(start + chance.randrange(count // 8) * MILLISECOND
                  + chance.choice([0, 0, 1, MILLISECOND - 1, chance.randrange(MILLISECOND)])
                  for _ in range(count))


def settled(api, log, last):
    """The messages, once `last` is among them and the daemon has had the chance to repeat some."""
    wait_until(lambda: last in messages(log.read_text()), timeout=20, interval=0.05)
    return messages(read_after_refresh(api, "logs", log))


def assert_same_in_time_order(shown, written, times):
    """Entries of one instant have no order of their own."""
    assert sorted(shown) == sorted(written)
    time_of = dict(zip(written, times))
    assert [time_of[message] for message in shown] == times


def test_entry_is_a_line_of_time_level_message_and_fields(api, sandbox, log):
    api.collector_fields = False
    start = seconds_ago(60)
    sandbox.log("Process started", "info", {"pid": "412", "command": 'echo "a b"'},
                at_ns=start + 250_731_442)
    sandbox.log("File not found", "error", at_ns=start + 500 * MILLISECOND)
    sandbox.log("unparsable", "warn", None, at_ns=start + 999_999_999)
    second = format_time(start).removesuffix("Z")

    assert log.read_text() == (
        f'{second}.250Z INFO Process started command="echo \\"a b\\"" pid=412\n'
        f"{second}.500Z ERROR File not found\n"
        f"{second}.999Z WARN unparsable\n")


def test_constant_fields_of_the_collector_come_last(api, sandbox, log):
    api.collector_fields = True
    sandbox.log("started", fields={"command": "ls", "zone": "a"})

    assert [field.partition("=")[0] for field in log.read_text().split()[3:]] == [
        "command", "zone", "buildID", "category", "envID", "sandboxID", "service", "teamID"]


def test_no_text_breaks_an_entry_or_reaches_the_terminal(api, sandbox, log):
    hostile = "a\nb\r\0\x1b[2J\x7f\x9bz"
    sandbox.log(hostile, fields={hostile: hostile, "plain": "\x1b"})
    sandbox.log(f"command --key {api.key}")

    first, second, end = log.read_bytes().decode().split("\n")

    assert first.isprintable()
    assert first.count(r"a\nb\r\u0000\u001b[2J\u007f\u009bz") == 3
    assert api.key not in second and end == ""


def test_odd_entries_do_not_cost_the_others(api, sandbox, log):
    good = b'{"timestamp":"%s","level":"info","message":"good"}' % format_time(
        seconds_ago(5)).encode()
    api.fail("raw", route="logs", body=b'{"logs":[7,null,{},{"timestamp":"soon","fields":[1]},'
                                       b'%s,{"timestamp":3,"level":4,"message":5}]}' % good)

    text = read_after_refresh(api, "logs", log)

    assert text.count(" INFO good\n") == 1
    assert read_after_refresh(api, "logs", log) == text


def test_empty_log_grows_from_nothing(api, sandbox, log):
    assert log.read_text() == ""

    sandbox.log("first")

    assert settled(api, log, "first") == ["first"]


def test_log_of_a_paused_sandbox_reaches_back_a_week(api, make_mount):
    sandbox = api.add_sandbox(state="paused", started_at=time.time() - 60)
    written = write(api, sandbox, "earlier-run", [seconds_ago(60) - day * DAY for day in (6, 3, 0)])

    assert messages(make_mount().read(sandbox, "logs")) == written


@pytest.mark.usefixtures("either_end_rule")
@pytest.mark.parametrize("count", [PAGE, 2 * PAGE + 500])
def test_first_read_has_every_entry_once_oldest_first(api, sandbox, log, count):
    times = crowded_times(seconds_ago(60), count)
    written = write(api, sandbox, "entry", times)

    first_read = log.read_text()

    assert_same_in_time_order(messages(first_read), written, times)
    assert read_after_refresh(api, "logs", log) == first_read


def test_first_entry_of_a_long_log_is_found(api, sandbox, mount, log):
    start = seconds_ago(60)
    sandbox.log("OOM", at_ns=start - SECOND)
    written = write(api, sandbox, "entry", [start + n * 137_000 for n in range(12_000)])

    assert mount.shell(f"grep -c OOM {log}").stdout == "1\n"
    sandbox.log("later")
    assert settled(api, log, "later") == ["OOM", *written, "later"]


def test_log_grows_by_several_pages_without_repeats_or_losses(api, sandbox, log):
    sandbox.log("first", at_ns=seconds_ago(90))
    assert messages(log.read_text()) == ["first"]

    times = crowded_times(seconds_ago(60), 3 * PAGE + 500)
    written = write(api, sandbox, "entry", times)

    first, *rest = settled(api, log, written[-1])
    assert first == "first"
    assert_same_in_time_order(rest, written, times)


def test_reader_of_a_log_that_outruns_its_pages_is_not_kept_waiting(api, sandbox, log):
    start = seconds_ago(60)
    written = write(api, sandbox, "entry", [start + n * MILLISECOND for n in range(PAGE + 500)])

    def write_a_page(request):
        start = time.time_ns()
        time.sleep(0.2)
        write(api, sandbox, "more", [start + n * 150_000 for n in range(PAGE)])

    with api.before(write_a_page, route="logs"), Background("head", "-n", "1500", log) as reader:
        assert messages(reader.wait_for(written[-1])) == written

    sandbox.log("last")
    assert settled(api, log, "last") == [entry.message for entry in sandbox.logs]


@pytest.mark.usefixtures("either_end_rule")
def test_entries_that_join_the_last_millisecond_are_not_lost(api, sandbox, log):
    start = seconds_ago(1)
    written = []

    for offset in 500, 500, 0, MILLISECOND - 1, MILLISECOND:
        written += write(api, sandbox, f"step{len(written)}", [start + offset])
        wait_until(lambda: written[-1] in log.read_text())

    assert settled(api, log, written[-1]) == written


def test_entries_that_print_alike_are_not_taken_for_repeats(api, sandbox, log):
    start = seconds_ago(1)
    sandbox.log("same", at_ns=start + 1)
    assert messages(log.read_text()) == ["same"]

    sandbox.log("same", at_ns=start + 2)
    sandbox.log("last", at_ns=start + 3)

    assert settled(api, log, "last") == ["same", "same", "last"]


def test_entry_that_arrives_late_is_appended(api, sandbox, log):
    sandbox.log("punctual")
    before = read_after_refresh(api, "logs", log)

    sandbox.log("late", at_ns=sandbox.logs[0].at_ns - 3 * SECOND)

    assert settled(api, log, "late") == ["punctual", "late"]
    assert log.read_text().startswith(before)


def test_entry_dated_in_the_future_does_not_hide_those_that_follow(api, sandbox, log):
    sandbox.log("first")
    assert messages(log.read_text()) == ["first"]
    sandbox.log("wrong-clock", at=time.time() + 3600)
    read_after_refresh(api, "logs", log)

    sandbox.log("punctual")

    assert [name for name in settled(api, log, "punctual") if name != "wrong-clock"] == [
        "first", "punctual"]


@pytest.mark.usefixtures("either_end_rule")
@pytest.mark.parametrize("while_following", [False, True], ids=["first_read", "following"])
@pytest.mark.parametrize("count", [PAGE, 2 * PAGE - 1, 2 * PAGE + 500])
def test_crowded_millisecond_is_whole_up_to_two_pages_and_else_has_a_gap(
        api, sandbox, log, count, while_following):
    burst_at = seconds_ago(30)
    before = write(api, sandbox, "before", [burst_at - 20 * SECOND, burst_at - 1])
    if while_following:
        assert messages(log.read_text()) == before
    with api.fleet.lock:
        burst = write(api, sandbox, "burst", [burst_at + 1 + n * 100 for n in range(count)])
        after = write(api, sandbox, "after", [burst_at + MILLISECOND + 1, burst_at + SECOND])

    shown = settled(api, log, after[-1])

    # The API has no way to ask for the middle of such a millisecond.
    assert shown == before + (burst if count < 2 * PAGE
                              else burst[:PAGE] + burst[-PAGE:] + ["e2bfs:"]) + after
    assert len(api.requests("logs")) < 60


def test_empty_reply_from_a_failing_log_store_is_reported_and_loses_nothing(
        api, sandbox, mount, log):
    sandbox.log("first", at_ns=seconds_ago(120))
    assert messages(log.read_text()) == ["first"]

    with api.fail("raw", route="logs", body=b'{"logs":[]}'):
        sandbox.log("second", at_ns=seconds_ago(100))
        assert messages(read_after_refresh(api, "logs", log)) == ["first"]
        assert "empty page" in mount.status()["lastError"]

    assert settled(api, log, "second") == ["first", "second"]


def test_history_appears_after_a_first_reply_that_was_wrongly_empty(api, sandbox, log):
    written = write(api, sandbox, "entry", [seconds_ago(3600), seconds_ago(600)])

    with api.fail("raw", route="logs", body=b'{"logs":[]}'):
        assert log.read_text() == ""

    assert settled(api, log, written[-1]) == written


@pytest.mark.parametrize("body, cause", [(b'{"logs":[]}', "empty page"), (b"<html>", "HTML")])
def test_bad_page_in_the_middle_of_a_log_is_an_error_and_then_the_log_is_whole(
        api, sandbox, log, mount, body, cause):
    start = seconds_ago(60)
    written = write(api, sandbox, "entry", [start + n * MILLISECOND for n in range(2500)])

    with api.fail("raw", route="logs", body=body, when=lambda request: "cursor" in request.query):
        with pytest.raises(OSError, match="Input/output error"):
            log.read_text()
        assert cause in mount.status()["lastError"]

    assert messages(wait_until(log.read_text, ignoring=OSError)) == written


@pytest.mark.parametrize("order", [1, -1], ids=["cursor", "direction"])
def test_server_that_ignores_a_parameter_gives_an_error_and_not_a_short_log(
        api, sandbox, mount, log, order):
    start = seconds_ago(60)
    write(api, sandbox, "entry", [start + n * MILLISECOND for n in range(PAGE + 5)])
    page = [entry.wire() for entry in sandbox.logs[::order][:PAGE]]
    api.fail("raw", route="logs", body=json.dumps({"logs": page}).encode())

    with pytest.raises(OSError, match="Input/output error"):
        log.read_text()

    assert "ignores the cursor or the direction" in mount.status()["lastError"]


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_long_log_stays_in_order_and_cheap_whatever_the_clock_of_the_server(api, make_mount, skew):
    api.fleet.clock_skew = skew
    sandbox = api.add_sandbox()
    start = seconds_ago(60 - skew)
    written = write(api, sandbox, "entry", [start + n * MILLISECOND for n in range(3000)])
    log = make_mount() / "sandboxes" / sandbox.id / "logs"
    assert messages(log.read_text()) == written
    api.reset_requests()

    sandbox.log("later")

    assert settled(api, log, "later") == written + ["later"]
    assert min(int(request.query["cursor"]) for request in api.requests("logs")) > (
        start // MILLISECOND + 3000 - PAGE)


def test_log_is_fetched_once_within_ttl(api, sandbox, make_mount):
    sandbox.log("only")
    mount = make_mount(ttl=600)

    result = mount.shell(f"for n in 1 2 3 4 5 6; do cat sandboxes/{sandbox.id}/logs & done; wait")

    assert messages(result.stdout) == ["only"] * 6
    assert len(api.requests("logs")) == 1
