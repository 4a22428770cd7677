"""Keys and tokens that are refused, rotated or renewed."""

import json

import pytest

from harness import wait_until
from trouble import keep_trying, listing_error, refusal, wait_for_error, wait_for_health

NEW_KEY = "e2b_" + "abcdef0123" * 4
NO_VARIABLE = {"E2B_API_KEY": None}


@pytest.fixture
def key_file(api, tmp_path):
    path = tmp_path / "key"
    path.write_text(api.key + "\n")
    return path


@pytest.fixture
def token_file(api, tmp_path):
    path = tmp_path / "token"
    path.write_text(api.token + "\n")
    return path


def log_in(e2bfs, key):
    path = e2bfs.home / ".e2b/config.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"version": 2, "projectApiKey": key}))
    return path


def test_refused_key_is_blamed_on_where_it_came_from(api, e2bfs, key_file):
    login = log_in(e2bfs, api.key)
    old = {"E2B_API_KEY": api.key}
    api.key = NEW_KEY

    variable = refusal(e2bfs, env=old)
    file = refusal(e2bfs, f"--key-file={key_file}", env=old)
    saved = refusal(e2bfs, env=NO_VARIABLE)

    assert "401" in variable and "E2B_API_KEY" in variable
    assert "401" in file and str(key_file) in file and "E2B_API_KEY" not in file
    assert "401" in saved and str(login) in saved and "e2b auth login" in saved


def test_banned_team_gets_other_advice_than_a_bad_key(api, e2bfs):
    unknown = refusal(e2bfs, env={"E2B_API_KEY": NEW_KEY})
    api.banned = True
    banned = refusal(e2bfs)

    assert "403" in banned and "team is banned" in banned and "E2B_API_KEY" in banned
    assert banned.rpartition("; ")[2] != unknown.rpartition("; ")[2]


def test_firewalls_403_is_not_blamed_on_the_team(api, e2bfs):
    api.fail(403, body=b"<html>Blocked by policy</html>")

    message = refusal(e2bfs)

    assert "firewall" in message and "billing" not in message


@pytest.mark.parametrize("status", [401, 403])
def test_key_rotated_in_time_fails_no_reader(api, make_mount, key_file, status):
    mount = make_mount(key_file=key_file, ttl=0, max_stale=0)
    assert mount.ids() == []

    key_file.write_text(f"E2B_API_KEY={NEW_KEY}\n")
    api.key = NEW_KEY
    api.fail(status, when=lambda request: request.headers["x-api-key"] != NEW_KEY)
    sandbox = api.add_sandbox()

    assert mount.ids() == [sandbox.id]
    assert mount.status()["lastError"] is None
    assert mount.stderr.count("picked up") == 1


def test_key_replaced_late_ends_the_outage(api, make_mount, key_file, tmp_path):
    mount = make_mount(key_file="key", max_stale=0.4, foreground=False)
    api.key = NEW_KEY
    assert str(key_file) in wait_for_health(mount, "failing")["lastError"]
    assert wait_until(lambda: listing_error(mount)) == "EACCES"

    (tmp_path / "draft").write_text(NEW_KEY)
    (tmp_path / "draft").rename(key_file)

    assert wait_for_health(mount, "ok")["lastError"] is None


def test_new_login_is_picked_up(api, e2bfs):
    log_in(e2bfs, api.key)
    mount = e2bfs.mount(env=NO_VARIABLE)
    api.key = NEW_KEY
    wait_for_error(mount, "e2b auth login")

    log_in(e2bfs, NEW_KEY)

    wait_for_health(mount, "ok")


def test_symlink_to_a_key_may_be_pointed_elsewhere(api, make_mount, key_file, tmp_path):
    link = tmp_path / "current"
    link.symlink_to(key_file)
    mount = make_mount(key_file=link)

    (tmp_path / "next").write_text(NEW_KEY)
    link.unlink()
    link.symlink_to("next")
    api.key = NEW_KEY
    sandbox = api.add_sandbox()

    wait_until(lambda: mount.ids() == [sandbox.id])


@pytest.mark.parametrize("spoil, words", [
    pytest.param(lambda path: path.unlink(), "cannot be read", id="deleted"),
    pytest.param(lambda path: path.write_text(""), "has no key", id="emptied"),
])
def test_old_key_outlives_a_spoilt_file_and_a_passing_401(api, make_mount, key_file, spoil, words):
    mount = make_mount(key_file=key_file)
    spoil(key_file)

    with api.fail(401):
        assert str(key_file) in wait_for_error(mount, words)

    wait_for_health(mount, "ok")


def test_key_saved_for_another_server_is_sent_to_neither(api, make_api, make_mount, key_file):
    other = make_api()
    key_file.write_text(f"E2B_API_KEY={api.key}\nE2B_API_URL={api.url}\n")
    mount = make_mount(key_file=key_file)

    key_file.write_text(f"E2B_API_KEY={NEW_KEY}\nE2B_API_URL={other.url}\n")
    api.fail(401)

    wait_for_error(mount, "another server")
    assert {request.headers["x-api-key"] for request in api.requests()} == {api.key}
    assert not other.requests()


def test_another_teams_key_shows_that_team_alone(api, make_mount, key_file):
    old_team = api.populate(running=50, paused=1300)
    mount = make_mount(key_file=key_file)
    assert len(mount.ids()) == 1350

    with api.fleet.lock:
        for sandbox in old_team:
            sandbox.kill()
        api.populate(running=3, paused=3)
        key_file.write_text(NEW_KEY)
        api.key = NEW_KEY

    wait_until(lambda: mount.ids() == api.ids(), timeout=5)


def test_refused_key_is_not_tried_in_a_tight_loop(api, make_mount, key_file):
    mount = make_mount(key_file=key_file)
    api.key = NEW_KEY
    wait_for_error(mount, "401")
    api.reset_requests()

    keep_trying(1, mount.ids)

    assert len(api.requests()) <= 4


def test_token_signs_in_with_its_team_and_without_a_key(api, make_mount, token_file):
    sandbox = api.add_sandbox()
    mount = make_mount(token_file=token_file, team_id=api.team_id)

    assert mount.ids() == [sandbox.id]
    assert sandbox.id in mount.read(sandbox, "detail.json")
    assert str(token_file) in mount.status()["keySource"]
    for request in api.requests():
        assert request.headers["authorization"] == f"Bearer {api.token}"
        assert request.headers["x-team-id"] == api.team_id
        assert "x-api-key" not in request.headers


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_token_may_be_saved_on_windows(api, make_mount, token_file, encoding):
    api.token += "=="
    token_file.write_text(f"{api.token}\r\n", encoding)

    assert make_mount(token_file=token_file, team_id=api.team_id).ids() == []


def test_expired_token_says_so_at_mount(api, e2bfs, token_file):
    api.token += "renewed"

    message = refusal(e2bfs, "-o", f"token_file={token_file},team_id={api.team_id}")

    assert "expired" in message and str(token_file) in message


def test_token_for_another_team_points_at_team_id(e2bfs, token_file):
    assert "team_id" in refusal(e2bfs, "-o", f"token_file={token_file},team_id=another")


def test_renewed_token_is_picked_up(api, make_mount, token_file):
    mount = make_mount(token_file=token_file, team_id=api.team_id, max_stale=0.4)
    api.token += "renewed"
    assert "expired" in wait_for_health(mount, "failing")["lastError"]
    assert wait_until(lambda: listing_error(mount)) == "EACCES"

    token_file.write_text(api.token)

    wait_for_health(mount, "ok")


@pytest.mark.parametrize("options", [
    "token_file=token", "token_file=token,team_id=team,key_file=token"])
def test_token_needs_a_team_and_no_key_file(api, e2bfs, token_file, options):
    assert "token_file" in refusal(e2bfs, "-o", options, status=2)
    assert not api.requests()
