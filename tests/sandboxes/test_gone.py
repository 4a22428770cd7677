"""gone/: the sandboxes that were seen to end, and any other that the service still knows of."""

import os
import time

import pytest

from following import messages
from harness import wait_until
from promised import FILES, files_in, promised_files
from simulator.wire import DAY, SECOND

MOST_GONE = 1000
BURST, IDS_A_SECOND = 20, 5


def end(mount, sandbox, reason="request"):
    """Kills it while the mount looks on. Returns its directory in gone/."""
    wait_until(lambda: sandbox.id in mount.ids())
    sandbox.kill(reason)
    wait_until(lambda: sandbox.id not in mount.ids())
    return mount / "gone" / sandbox.id


def test_ended_sandbox_has_its_files_as_last_seen_and_the_time_of_its_end(api, make_mount):
    sandbox = api.add_sandbox(metadata={"user": "alice"}, started_at=time.time() - 600)
    expected = {**promised_files(sandbox), "state": "gone\n"}
    mount = make_mount()
    assert mount.ids("gone") == []
    before = time.time()

    directory = end(mount, sandbox)

    assert mount.ids("gone") == [sandbox.id]
    assert files_in(directory) == expected
    assert before <= directory.stat().st_mtime <= time.time()
    wait_until(lambda: not (mount / "sandboxes" / sandbox.id).exists())


def test_listing_gone_notices_an_end_by_itself(api, mount):
    sandbox = api.add_sandbox(state="paused")
    wait_until(lambda: mount.ids() == [sandbox.id])

    sandbox.kill()

    wait_until(lambda: mount.ids("gone") == [sandbox.id])


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_log_metrics_and_history_outlast_the_sandbox(api, make_mount, seen):
    sandbox = api.add_sandbox()
    sandbox.log("last-words")
    sandbox.add_metric()
    if seen:
        directory = end(make_mount(), sandbox, "timeout")
    else:
        sandbox.kill("timeout")
        directory = make_mount() / "gone" / sandbox.id

    assert messages((directory / "logs").read_text()) == ["last-words"]
    assert len((directory / "metrics.tsv").read_text().splitlines()) == 2
    assert "\tkilled\ttimeout\t" in (directory / "history.tsv").read_text()
    assert not (directory / "detail.json").exists() and not (directory / "metrics.json").exists()


def test_only_the_newest_1000_are_listed_and_an_older_one_resolves_by_name(api, make_mount):
    first, *others = api.populate(running=MOST_GONE + 1)
    mount = make_mount()
    assert sorted(os.listdir(end(mount, first))) == FILES

    with api.fleet.lock:
        for sandbox in others:
            sandbox.kill()

    wait_until(lambda: mount.ids("gone") == sorted(one.id for one in others), timeout=30)
    wait_until(lambda: mount.ids(f"gone/{first.id}") == ["sandboxID", "state"], ignoring=OSError)


def test_walking_gone_costs_no_request_per_sandbox(api, mount):
    for sandbox in api.populate(running=3, log_entries=2):
        end(mount, sandbox)
    api.reset_requests()

    result = mount.shell("grep -Rx gone gone && find -L gone -size +0 >/dev/null && ls -lR gone")

    assert (result.returncode, result.stderr, result.stdout.count("/state:gone")) == (0, "", 3)
    assert {request.route for request in api.requests()} <= {"list", "list_v1"}


def test_pattern_over_gone_fetches_the_logs_side_by_side(api, make_mount):
    fleet = api.populate(running=40)
    mount = make_mount(ttl=1)
    assert len(mount.ids()) == len(fleet)
    for sandbox in fleet:
        sandbox.log("last-words")
        sandbox.kill()
    wait_until(lambda: len(mount.ids("gone")) == len(fleet))
    api.latency = 0.05
    api.reset_requests()

    assert messages(mount.shell("cat gone/*/logs").stdout) == ["last-words"] * len(fleet)
    assert api.peak_concurrency >= 4


def test_sandbox_that_ended_before_the_mount_resolves_by_name(api, make_mount):
    ended = (time.time_ns() // SECOND) * SECOND - 3 * DAY
    sandbox = api.add_sandbox(state="gone", started_ns=ended - 60 * SECOND, end_ns=ended)
    mount = make_mount()
    directory = mount / "gone" / sandbox.id

    assert files_in(directory) == {"sandboxID": f"{sandbox.id}\n", "state": "gone\n"}
    assert directory.stat().st_mtime_ns == ended
    assert not (directory / "template").exists()
    assert mount.ids("gone") == []
    assert not (mount / "sandboxes" / sandbox.id).exists()


def test_log_alone_shows_that_a_sandbox_has_existed(api, make_mount):
    api.lack("events")
    with_log, without = api.add_sandbox(state="gone"), api.add_sandbox(state="gone")
    with_log.log("only")
    mount = make_mount()

    assert messages((mount / "gone" / with_log.id / "logs").read_text()) == ["only"]
    assert not (mount / "gone" / without.id).exists()


@pytest.mark.parametrize("status", [200, 404])
def test_id_that_the_service_has_no_trace_of_does_not_exist(api, mount, status):
    api.unknown_events_status = status
    now = time.time_ns()
    forgotten = api.add_sandbox(state="gone", started_ns=now - 9 * DAY, end_ns=now - 8 * DAY)

    for name in forgotten.id, api.fleet.new_id():
        with pytest.raises(FileNotFoundError):
            os.stat(mount / "gone" / name)


@pytest.mark.parametrize("options", [{}, {"state": "running"}], ids=["all", "running"])
def test_sandbox_that_exists_is_never_in_gone(api, make_mount, options):
    listed, paused = api.add_sandbox(), api.add_sandbox()
    mount = make_mount(**options)
    assert len(mount.ids()) == 2
    paused.pause()
    wait_until(lambda: mount.ids("by-state/running") == [listed.id])
    unlisted = api.add_sandbox(state="snapshotting")

    for sandbox in listed, paused, unlisted:
        assert not (mount / "gone" / sandbox.id).exists()
    assert mount.ids("gone") == []


def test_sandbox_that_was_wrongly_reported_missing_leaves_gone(api, mount):
    sandbox = api.add_sandbox()
    directory = end(mount, sandbox)
    assert directory.exists()

    sandbox.resume()

    wait_until(lambda: mount.ids() == [sandbox.id], timeout=30)
    assert mount.ids("gone") == []
    wait_until(lambda: not directory.exists())


@pytest.mark.parametrize("route", ["detail", "sandbox_events"])
def test_failure_is_not_taken_for_an_unknown_id(api, make_mount, route):
    sandbox = api.add_sandbox(state="gone")
    directory = make_mount() / "gone" / sandbox.id

    with api.fail(403, route=route), pytest.raises(PermissionError):
        os.stat(directory)

    wait_until(directory.exists, ignoring=PermissionError)


def test_names_of_another_shape_cost_no_request(api, mount):
    mount.ids()

    for name in ".git", "HEAD", "i" + "a" * 19, "I" + "a" * 20, "i" + "%" * 20, "history.tsv":
        assert not (mount / "gone" / name).exists()

    assert not any(request.sandbox_id for request in api.requests())


def test_many_ids_are_asked_for_at_a_bounded_rate_and_none_is_denied(api, make_mount):
    ended = api.populate(ended=BURST + 10)
    mount = make_mount()
    began = time.monotonic()

    assert all((mount / "gone" / sandbox.id).exists() for sandbox in ended)

    assert len(api.requests("detail")) <= BURST + IDS_A_SECOND * (time.monotonic() - began) + 1


@pytest.mark.parametrize("options", [{"metadata": "user=alice"}, {"template": "web"}],
                         ids=["metadata", "template"])
def test_filters_hold_in_gone(api, make_mount, options):
    ours = {"metadata": {"user": "alice"}, "alias": "web", "template_id": "webtemplateid"}
    seen, unseen = api.add_sandbox(**ours), api.add_sandbox(**ours, state="gone")
    others = [api.add_sandbox(metadata={"user": "bob"}), api.add_sandbox()]
    mount = make_mount(**options)
    assert mount.ids() == [seen.id]
    for sandbox in others:
        sandbox.log("a log cannot show that it passes")
        sandbox.kill()

    end(mount, seen)

    assert mount.ids("gone") == [seen.id]
    assert (mount / "gone" / unseen.id / "state").read_text() == "gone\n"
    assert not any((mount / "gone" / sandbox.id).exists() for sandbox in others)


def test_list_live_lists_the_live_files_that_outlast_a_sandbox(api, make_mount):
    seen, unseen = api.add_sandbox(), api.add_sandbox(state="gone")
    mount = make_mount(list_live=True)
    live = ["history.tsv", "logs", "metrics.tsv"]

    assert sorted(os.listdir(end(mount, seen))) == sorted(FILES + live)
    assert mount.ids(f"gone/{unseen.id}") == [*live, "sandboxID", "state"]
