"""Each errno that a write to ctl can give, and the outcome that explains it."""

import os

import pytest

from commanding import COMMANDS, add_target, changes, command, ctl_of, opened, send
from trouble import FINAL, error_of, wait_for_health


@pytest.fixture
def make_mount(api, e2bfs):
    api.allow_writes = True
    return lambda **options: e2bfs.mount(**{"ctl": "all", "ttl": 600, **options})


def outcome(mount, sandbox):
    line = mount.read(sandbox, "ctl")
    assert line.count("\n") == 1 and "; " in line, "one line gives the cause, then the remedy"
    return line


def test_einval_for_what_is_not_one_command(api, make_mount):
    sandbox, other = api.add_sandbox(), api.add_sandbox()
    mount = make_mount()

    for text, cause in [("stop", "no such command"), ("extend soon", "duration"),
                        ("resume 0", "duration"), ("kill", "kill ID"),
                        (f"kill {other.id}", "not this sandbox's ID"),
                        ("pause\npause", "several lines"), ("pause" + " " * 300_000, "short line")]:
        assert command(mount, sandbox, text) == "EINVAL"
        assert cause in outcome(mount, sandbox)
    assert changes(api) == []


@pytest.mark.parametrize("allowed", ["extend", "pause", "resume", "kill"])
def test_eperm_for_each_verb_but_the_one_allowed(api, make_mount, allowed):
    targets = [add_target(api, route) for route in COMMANDS]
    mount = make_mount(ctl=allowed)

    for sandbox, text in targets:
        verb = text.split()[0]
        api.reset_requests()
        if verb == allowed:
            assert command(mount, sandbox, text) is None
        else:
            assert command(mount, sandbox, text) == "EPERM"
            assert f"ctl={verb}" in outcome(mount, sandbox) and changes(api) == []


@pytest.mark.parametrize("max_stale, health", [(600, "stale"), (0.3, "failing")])
def test_eagain_for_kill_alone_while_the_listing_is_stale(api, make_mount, max_stale, health):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=0.2, max_stale=max_stale)
    mount.ids()

    with api.fail(500, route="list", headers=FINAL):
        wait_for_health(mount, health)
        assert command(mount, sandbox, f"kill {sandbox.id}") == "EAGAIN"
        assert "stale" in outcome(mount, sandbox) and changes(api) == []
        assert command(mount, sandbox, "extend 1m") is None
    wait_for_health(mount, "ok")
    assert command(mount, sandbox, f"kill {sandbox.id}") is None


def test_ehostdown_names_resume(api, make_mount):
    sandbox = api.add_sandbox(state="paused")
    mount = make_mount()

    assert command(mount, sandbox, "extend 1m") == "EHOSTDOWN"
    assert "resume" in outcome(mount, sandbox)


@pytest.mark.parametrize("text", ["extend 50m", "extend 5h"])
def test_erange_gives_the_expiry_in_force(api, make_mount, text):
    api.longest_run_hours = 1
    sandbox = api.add_sandbox(started_at=api.fleet.now() / 1e9 - 1800)
    sandbox.set_timeout(60)
    mount = make_mount()

    assert command(mount, sandbox, text) == "ERANGE"
    assert sandbox.end_at - sandbox.started_at == pytest.approx(3600)
    assert mount.read(sandbox, "endAt") == sandbox.detail()["endAt"] + "\n"
    assert f"until {sandbox.detail()['endAt'][:19]}Z" in outcome(mount, sandbox)


def test_erange_for_a_resume_beyond_the_plan_leaves_it_paused(api, make_mount):
    sandbox = api.add_sandbox(state="paused")
    mount = make_mount()

    assert command(mount, sandbox, "resume 25h") == "ERANGE"
    assert "is paused" in outcome(mount, sandbox) and sandbox.state == "paused"


def test_enoent_can_be_read_from_the_file_that_is_still_open(api, make_mount):
    sandbox = api.add_sandbox()

    with opened(ctl_of(make_mount(), sandbox), os.O_RDWR) as descriptor:
        sandbox.kill()
        assert send(descriptor, "pause") == "ENOENT"
        assert b"no longer exists" in os.pread(descriptor, 4096, 0)


@pytest.mark.parametrize("route", ["refreshes", "timeout", "pause", "resume"])
def test_ebusy_for_a_conflict_that_has_not_brought_the_result(api, make_mount, route):
    sandbox, text = add_target(api, route)
    mount = make_mount()
    api.fail(409, route=route)

    assert command(mount, sandbox, text) == "EBUSY"
    assert "try again" in outcome(mount, sandbox) and changes(api) == [route]


@pytest.mark.parametrize("text, state, refusal, words", [
    ("pause", "running", "its agent is not responding", "because its agent is not responding"),
    ("resume", "paused", "sandbox_capacity_unavailable", "Failed to place sandbox"),
    ("resume 1h", "paused", "sandbox_no_compatible_node", "Failed to place sandbox")])
def test_ebusy_for_a_certain_refusal_in_the_services_words(api, make_mount, text, state, refusal,
                                                           words):
    sandbox = api.add_sandbox(state=state, refusal=refusal)
    mount = make_mount()

    assert command(mount, sandbox, text) == "EBUSY"
    assert words in outcome(mount, sandbox) and "may have" not in outcome(mount, sandbox)
    assert sandbox.state == state and len(changes(api)) == 1


@pytest.mark.parametrize("text", ["extend 30m", "extend 2h"])
def test_erange_for_a_sandbox_at_the_end_of_its_longest_run(api, make_mount, text):
    api.longest_run_hours = 1
    sandbox = api.add_sandbox(started_at=api.fleet.now() / 1e9 - 3601)
    sandbox.set_timeout(60)
    mount = make_mount()

    assert command(mount, sandbox, text) == "ERANGE"
    assert "Max instance length exceeded" in outcome(mount, sandbox)


def test_a_sandboxs_own_limit_of_pauses_holds_back_no_other(api, make_mount):
    limited, other = api.add_sandbox(pause_retry_after=300), api.add_sandbox()
    mount = make_mount()

    for _ in range(2):
        assert command(mount, limited, "pause") == "EDQUOT"
        assert "reached its pause rate limit" in outcome(mount, limited)
    assert command(mount, other, "pause") is None
    assert command(mount, limited, "extend 1m") is None
    assert [request.sandbox_id for request in api.requests("pause")] == [limited.id, other.id]


def test_edquot_at_the_limit_of_running_sandboxes(api, make_mount):
    api.max_running = 1
    _, sandbox = api.add_sandbox(), api.add_sandbox(state="paused")
    mount = make_mount()

    assert command(mount, sandbox, "resume") == "EDQUOT"
    assert "pause or kill one" in outcome(mount, sandbox) and changes(api) == ["resume"]


def test_edquot_at_the_rate_limit_and_nothing_is_sent_while_that_lasts(api, make_mount):
    sandbox, text = add_target(api, "kill")
    mount = make_mount()
    api.fail(429, route="kill", headers={"Retry-After": "600"})

    for _ in range(2):
        assert command(mount, sandbox, text) == "EDQUOT"
        assert "rate limit" in outcome(mount, sandbox) and changes(api) == ["kill"]


@pytest.mark.parametrize("setting, value, cause", [("key", "e2b_00", "rejected the key"),
                                                   ("blocked", True, "team is blocked")])
def test_eacces_when_the_key_is_refused(api, make_mount, setting, value, cause):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()
    setattr(api, setting, value)

    assert command(mount, sandbox, "pause") == "EACCES"
    assert cause in outcome(mount, sandbox) and "may have" not in outcome(mount, sandbox)
    assert changes(api) == ["pause"]


def test_a_command_that_finds_the_key_rotated_says_to_write_it_again(api, make_mount, tmp_path):
    sandbox, key_file = api.add_sandbox(), tmp_path / "key"
    key_file.write_text(api.key)
    mount = make_mount(key_file=key_file)
    mount.ids()
    api.key = "e2b_" + "ab" * 20
    key_file.write_text(api.key)

    assert command(mount, sandbox, "pause") == "EACCES"
    assert "write the command again" in outcome(mount, sandbox)
    assert command(mount, sandbox, "pause") is None


def test_a_401_for_one_command_alone_is_not_blamed_on_the_key(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    api.fail(401, route="pause")

    assert command(mount, sandbox, "pause") == "EACCES"
    assert "pause route" in outcome(mount, sandbox) and "E2B_API_KEY" not in outcome(mount, sandbox)


@pytest.mark.parametrize("kind, error", [("silence", "ETIMEDOUT"), (500, "EIO"), ("html", "EIO")])
def test_a_result_that_cannot_be_read_back_is_no_success(api, make_mount, kind, error):
    sandbox = api.add_sandbox()
    mount = make_mount(timeout=2)
    mount.ids()
    api.fail(kind, route="detail", headers=FINAL)

    assert command(mount, sandbox, "pause") == error
    assert "may have taken effect" in outcome(mount, sandbox) and changes(api) == ["pause"]


def test_a_long_extension_sends_nothing_without_a_detail(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    mount.ids()
    sandbox.overrides = {"endAt": "soon"}

    assert command(mount, sandbox, "extend 2h") == "EIO"
    assert "may have" not in outcome(mount, sandbox) and changes(api) == []


@pytest.mark.parametrize("route", COMMANDS)
def test_a_sign_in_page_does_not_pass_for_a_success(api, make_mount, route):
    sandbox, text = add_target(api, route)
    mount = make_mount()
    api.fail("html", route=route, takes_effect=False)

    assert command(mount, sandbox, text) == "EIO"
    assert mount.ids() == [sandbox.id]


def test_there_is_no_ctl_for_a_sandbox_that_a_filter_hides(api, make_mount):
    sandbox = api.add_sandbox(metadata={"user": "bob"})

    assert error_of(command, make_mount(metadata="user=alice"), sandbox, "pause") == "ENOENT"
