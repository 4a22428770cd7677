"""What the files that cost a request have in common, and the walks that never meet them."""

import errno
import os
import re
import stat
import time

import pytest

from following import Background
from harness import wait_until
from promised import FILES

ROUTE_OF = {"logs": "logs", "metrics.json": "batch_metrics", "metrics.tsv": "metrics",
            "detail.json": "detail", "history.tsv": "sandbox_events"}
LISTINGS = ("list", "templates", "snapshots", "volumes")
WALKS = ["grep -r nowhere .", "grep -R nowhere .", "find -L . -type f -size +0", "du -aL .",
         "ls -lRL", "rg -L --no-ignore nowhere .", "tar chf - . | wc -c"]


@pytest.fixture
def sandbox(api):
    """With something in each live file, and nothing that moves."""
    sandbox = api.add_sandbox(started_at=time.time() - 600)
    for number in range(200):
        sandbox.log(f"entry number {number}")
    sandbox.add_metric()
    return sandbox


def test_walking_the_whole_mount_costs_no_request_per_sandbox(api, make_mount):
    api.populate(running=20, paused=10, log_entries=2)
    mount = make_mount(ttl=1)

    for walk in WALKS:
        result = mount.shell(walk)
        assert result.stderr == "" and result.returncode == (1 if "nowhere" in walk else 0), walk
        assert not re.search(r"\b(logs|(metrics|detail|history)\.\w+)\b", result.stdout), walk

    assert {request.route for request in api.requests()} == {*LISTINGS}


def test_live_files_stay_unlisted_after_they_were_read(sandbox, mount):
    listed = mount.ids(f"sandboxes/{sandbox.id}")

    assert all(mount.read(sandbox, name) for name in ROUTE_OF)

    assert mount.ids(f"sandboxes/{sandbox.id}") == listed
    assert not set(listed) & set(ROUTE_OF)


def test_list_live_lists_them_and_plain_ls_stays_free(api, sandbox, make_mount):
    mount = make_mount(list_live=True)

    result = mount.shell("ls sandboxes/*/ && find -L . -name logs >/dev/null")

    assert result.stdout.split() == sorted([*FILES, *ROUTE_OF])
    assert not any(request.sandbox_id for request in api.requests())


def test_list_live_lets_grep_and_cp_find_them(sandbox, make_mount, tmp_path):
    mount = make_mount(list_live=True)

    result = mount.shell(f"grep -rl 'number 7' sandboxes && cp -r sandboxes/* {tmp_path}")

    assert (result.stdout, result.stderr) == (f"sandboxes/{sandbox.id}/logs\n", "")
    for name in ROUTE_OF:
        assert (tmp_path / sandbox.id / name).read_text() == mount.read(sandbox, name) != ""


def test_nothing_that_is_sent_can_wake_a_paused_sandbox(api, make_mount):
    sleeper = api.add_sandbox(state="paused", auto_resume=True, metadata={"user": "alice"},
                              overrides={"domain": f"localhost:{api.port}"})
    api.add_sandbox()
    mount = make_mount(env={"E2B_SANDBOX_URL": api.url})

    result = mount.shell(f"grep -R x . && cat sandboxes/*/{{{','.join(ROUTE_OF)}}}")

    assert (result.returncode, result.stderr) == (0, "")
    # Only connect, resume and traffic to the sandbox itself wake it.
    assert {(request.method, request.route) for request in api.requests()} == {
        ("GET", route) for route in [*LISTINGS, *ROUTE_OF.values()]}
    assert not any(header.startswith(("e2b-sandbox", "x-access-token"))
                   for request in api.requests() for header in request.headers)
    assert mount.read(sleeper, "state") == "paused\n"


def test_live_file_has_its_true_size_from_the_first_look(sandbox, make_mount, tmp_path):
    by_read, by_stat, by_tail, by_cp = (make_mount() for _ in range(4))

    for name in ROUTE_OF:
        path, copy = f"sandboxes/{sandbox.id}/{name}", tmp_path / name
        content = by_read.read(sandbox, name)
        for mount, command, expected in [(by_stat, f"stat -c %s {path}", f"{len(content)}\n"),
                                         (by_tail, f"tail -c 9 {path}", content[-9:]),
                                         (by_cp, f"cp {path} {copy} && cat {copy}", content)]:
            result = mount.shell(command)
            assert (result.stdout, result.stderr) == (expected, ""), command


def test_live_files_are_read_only(sandbox, mount):
    for name in ROUTE_OF:
        path = mount / "sandboxes" / sandbox.id / name
        assert path.stat().st_mode == stat.S_IFREG | 0o444
        with pytest.raises(OSError, match="Read-only file system"):
            path.open("a")


def test_mount_is_idle_again_once_the_live_files_were_read(api, sandbox, mount):
    assert all(mount.read(sandbox, name) for name in ROUTE_OF)
    time.sleep(0.5)
    api.reset_requests()

    time.sleep(1.5)

    assert api.requests() == []


@pytest.mark.parametrize("status", [404, 400])
@pytest.mark.parametrize("feature, names", [("logs", ["logs"]),
                                            ("metrics", ["metrics.json", "metrics.tsv"])])
def test_missing_route_fails_its_files_with_the_cause_and_the_rest_works(
        api, sandbox, make_mount, feature, names, status):
    api.lack(feature)
    api.unknown_route_status = status
    mount = make_mount()

    for name in names * 2:
        with pytest.raises(OSError) as failure:
            mount.read(sandbox, name)
        assert failure.value.errno == errno.EOPNOTSUPP

    cause = f"the server has no {feature} route"
    assert cause in mount.status()["lastError"]
    assert 1 <= mount.stderr.count(cause) <= len(names)
    assert all(mount.read(sandbox, name) for name in {"state", *ROUTE_OF} - set(names))
    assert mount.ids() == [sandbox.id]
    assert mount.status()["health"] == "ok"


def test_pattern_reports_a_missing_route_without_asking_for_each_sandbox(api, make_mount):
    api.populate(running=100)
    api.lack("logs")

    result = make_mount(ttl=600).shell("grep ERROR sandboxes/*/logs")

    assert result.returncode == 2
    assert result.stderr.count("Operation not supported") == 100
    assert len(api.requests("logs")) <= 6 + 16, "those that blame the route, and those in flight"


def test_route_that_appears_later_is_used(api, sandbox, mount):
    api.lack("logs")
    with pytest.raises(OSError, match="not supported"):
        mount.read(sandbox, "logs")

    api.lack()

    assert "entry" in wait_until(lambda: mount.read(sandbox, "logs"), ignoring=OSError)
    assert mount.status()["lastError"] is None


@pytest.mark.parametrize("name", ROUTE_OF)
def test_live_file_that_was_never_fetched_fails_with_the_cause_and_recovers(
        api, sandbox, mount, name):
    mount.ids()

    with api.fail(403, route=ROUTE_OF[name]):
        with pytest.raises(PermissionError):
            mount.read(sandbox, name)
        assert os.path.exists(mount / "sandboxes" / sandbox.id / name)

    assert wait_until(lambda: mount.read(sandbox, name), ignoring=PermissionError)


@pytest.mark.parametrize("name", ["logs", "detail.json"])
def test_live_file_is_served_stale_until_max_stale(api, sandbox, make_mount, name):
    patient, strict = make_mount(), make_mount(max_stale=0.5)
    content = patient.read(sandbox, name)
    assert strict.read(sandbox, name) == content

    api.fail(403, route=ROUTE_OF[name])

    wait_until(lambda: strict.shell(f"cat sandboxes/{sandbox.id}/{name}").returncode)
    with pytest.raises(PermissionError):
        strict.read(sandbox, name)
    assert patient.read(sandbox, name) == content


@pytest.mark.parametrize("name", ROUTE_OF)
def test_silent_route_times_out_and_holds_up_nothing_else(api, sandbox, make_mount, name):
    mount = make_mount(timeout=1)
    mount.ids()
    api.fail("silence", route=ROUTE_OF[name])

    result = mount.shell(f"cd sandboxes/{sandbox.id}; cat {name} 2>&1 & sleep 0.1; cat state; wait")

    assert result.stdout == f"running\ncat: {name}: Connection timed out\n"


def test_failing_logs_of_some_sandboxes_do_not_fail_anothers(api, make_mount):
    *bad, good = api.populate(running=4)
    good.log("fine")
    for sandbox in bad:
        api.fail(500, route="logs", sandbox_id=sandbox.id, headers={"Should-Retry": "false"})
    mount = make_mount(ttl=600)
    for sandbox in bad:
        with pytest.raises(OSError):
            mount.read(sandbox, "logs")
    api.latency = 0.5

    assert "fine" in mount.read(good, "logs")


@pytest.mark.parametrize("silent, reads", [(1, 4), (4, 1)], ids=["one_often", "a_few_once"])
def test_silent_logs_of_some_sandboxes_do_not_fail_anothers(api, make_mount, silent, reads):
    *bad, good = api.populate(running=silent + 1)
    good.log("fine")
    for sandbox in bad:
        api.fail("silence", route="logs", sandbox_id=sandbox.id)
    mount = make_mount(ttl=600, timeout=0.7)

    def has_failed_often(sandbox):
        with pytest.raises(TimeoutError):
            mount.read(sandbox, "logs")
        return len(api.requests("logs", sandbox_id=sandbox.id)) >= reads

    for sandbox in bad:
        wait_until(lambda: has_failed_often(sandbox), timeout=40)
    api.before(lambda request: time.sleep(0.3), sandbox_id=good.id)

    assert "fine" in mount.read(good, "logs")


def test_many_silent_logs_do_not_fail_anothers_while_the_route_works(api, make_mount):
    *bad, witness, good = api.populate(running=10)
    good.log("fine")
    for sandbox in bad:
        api.fail("silence", route="logs", sandbox_id=sandbox.id)
    mount = make_mount(ttl=600, timeout=3)

    with Background("sh", "-c", "".join(f"cat {one.id}/logs & " for one in bad) + "wait",
                    cwd=mount / "sandboxes") as readers:
        wait_until(lambda: {one.id for one in bad} <= {one.sandbox_id for one in api.requests()})
        mount.read(witness, "logs")
        wait_until(lambda: readers.errors.count("timed out") == len(bad))
    api.latency = 0.3

    assert "fine" in mount.read(good, "logs")


def test_pattern_over_a_silent_route_does_not_wait_for_each_sandbox(api, make_mount):
    api.populate(running=100)
    api.fail("silence", route="logs")

    result = make_mount(ttl=600, timeout=1).shell("grep ERROR sandboxes/*/logs")

    assert result.stderr.count("Connection timed out") == 100
    assert len(api.requests("logs")) < 50


def test_last_error_of_one_log_passes_while_others_are_read(api, mount):
    bad, good = api.populate(running=2)
    api.fail(500, route="logs", sandbox_id=bad.id, headers={"Should-Retry": "false"})
    wait_until(lambda: mount.ids() == api.ids())
    with pytest.raises(OSError):
        mount.read(bad, "logs")
    assert "logs route" in mount.status()["lastError"]

    def has_passed():
        mount.read(good, "logs")
        return mount.status()["lastError"] is None

    wait_until(has_passed, timeout=30)
