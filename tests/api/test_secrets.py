"""Planted secrets reach no file of the mount, no output, no process list and no mount table."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from simulator.sandbox import network_with_secrets
from trouble import FINAL, error_of, wait_for_error

MARK = "5ec2e7"
KEY = "e2b_" + MARK * 6 + "0000"
TOKEN = f"eyJhbGciOiJub25lIn0.{MARK * 4}.{MARK * 4}"
LIVE_FILES = ["logs", "metrics.json", "metrics.tsv", "detail.json"]


@pytest.fixture(params=["variable", "key_file", "token_file"])
def signing_in(request, api, tmp_path):
    """The arguments for a mount with a marked key or token, and that secret."""
    api.key, api.token = KEY, TOKEN
    secret = TOKEN if request.param == "token_file" else KEY
    (tmp_path / "secret").write_text(secret)
    return {"variable": {},
            "key_file": {"key_file": "secret"},
            "token_file": {"token_file": "secret", "team_id": api.team_id}}[request.param], secret


def plant(api, **fields):
    network = network_with_secrets(header=f"Bearer header-{MARK}", proxy_user=f"user-{MARK}")
    sandbox = api.add_sandbox(envd_access_token=f"envd-{MARK}", network=network, **fields)
    sandbox.add_metric()
    return sandbox


def everything_in(mount):
    """Each name, link and file, the unlisted ones too."""
    found = []
    for directory, directories, files in os.walk(mount, onerror=found.append):
        if Path(directory).parent == mount / "sandboxes":
            files += LIVE_FILES
        for path in (Path(directory, name) for name in directories + files):
            found.append(path)
            if path.is_symlink():
                found.append(os.readlink(path))
            elif path.name not in directories:
                found.append(path.read_text())
    return "\n".join(map(str, found))


def everything_about(mount):
    processes = subprocess.run(["ps", "eww", "-o", "args", "-p", str(mount.pid),
                                "--ppid", str(mount.pid)], capture_output=True, text=True).stdout
    assert "E2B_API_URL=" in processes, "ps must show the environment"
    tables = [Path("/proc/self", name).read_text() for name in ("mounts", "mountinfo")]
    return "\n".join([mount.stderr, processes, *tables])


def test_secrets_reach_nothing_by_any_route(api, make_mount, signing_in):
    options, _ = signing_in
    listed, confirmed = plant(api), plant(api)
    mount = make_mount("-d", **options)
    assert mount.read(listed, "state") == "running\n"

    # Replies by ID hold the secrets, and these two get into the listing through one.
    confirmed.state = "snapshotting"
    unlisted = plant(api, state="snapshotting")
    assert mount.read(unlisted, "state") == "running\n"
    wait_until(lambda: mount.ids() and api.requests("detail", sandbox_id=confirmed.id))
    contents = everything_in(mount)

    assert "[redacted]" in contents and unlisted.id in contents
    assert MARK not in contents
    assert MARK not in everything_about(mount)
    assert all(MARK not in request.target for request in api.requests())


def test_secret_that_the_server_echoes_goes_no_further(api, make_mount, signing_in):
    options, secret = signing_in
    sandbox = plant(api, metadata={"E2B_API_KEY": secret, secret: "as a name"})
    sandbox.log(f"started with {secret}", fields={"command": f"env KEY={secret}"})
    mount = make_mount("-d", **options)
    assert MARK not in everything_in(mount)

    with api.fail(403, message="x" * 100 + secret):
        assert MARK not in wait_for_error(mount, "403")
    assert MARK not in everything_about(mount)


def test_secrets_in_a_listing_or_in_fields_we_do_not_know_are_left_out(api, make_mount):
    api.add_sandbox(overrides={"envdAccessToken": MARK, "trafficAccessToken": MARK,
                               "network": network_with_secrets(MARK, MARK)})
    sandbox = api.add_sandbox()
    api.fail("raw", route="detail", sandbox_id=sandbox.id,
             body=b'{"sandboxID":"%s","newToken":"5ec2e7","lifecycle":{"hook":"5ec2e7"},'
                  b'"network":{"egressProxy":{"address":"me:5ec2e7@proxy"}}}' % sandbox.id.encode())

    assert MARK not in everything_in(make_mount())


@pytest.mark.parametrize("kind", ["cut_off", "trailing_junk", "object", "hang_up"])
def test_spoilt_reply_by_id_is_not_quoted(api, make_mount, kind):
    sandbox = plant(api)
    mount = make_mount("-d")
    api.fail(kind, route="detail", headers=FINAL)

    assert error_of(mount.read, sandbox, "detail.json") == "EIO"
    assert MARK not in mount.stderr + (mount / "status.json").read_text()


def test_key_is_not_in_the_environment_of_the_daemon_or_its_helper(api, make_mount):
    api.key = KEY

    assert MARK not in everything_about(make_mount(foreground=False, auto_unmount=True))
