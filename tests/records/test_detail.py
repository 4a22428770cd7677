"""detail.json: the detail reply, through an allowlist."""

import json
import os

import pytest

from harness import wait_until
from simulator.sandbox import network_with_secrets


def detail(mount, sandbox):
    return json.loads(mount.read(sandbox, "detail.json"))


@pytest.mark.parametrize("state", ["running", "paused"])
def test_detail_is_the_reply_without_its_token(api, make_mount, state):
    sandbox = api.add_sandbox(
        state=state, metadata={"user": "alice"}, on_timeout="pause", auto_resume=True,
        volume_mounts=[{"name": "data", "path": "/data"}],
        overrides={"domain": "cluster.example", "allowInternetAccess": False, "pauseMode": "full"})
    expected = sandbox.detail()
    del expected["envdAccessToken"]

    assert detail(make_mount(), sandbox) == expected


def test_network_keeps_its_shape_without_its_credentials(api, make_mount):
    sandbox = api.add_sandbox(network=network_with_secrets())
    expected = network_with_secrets(header="[redacted]")
    del expected["egressProxy"]["username"]

    assert detail(make_mount(), sandbox)["network"] == expected


def test_proxy_tls_and_an_unresponsive_envd_are_shown(api, make_mount):
    sandbox = api.add_sandbox(state="paused", envd_unresponsive_at_pause=True,
                              network=network_with_secrets(proxy_tls=True))

    shown = detail(make_mount(), sandbox)

    assert shown["envdUnresponsiveAtPause"] is True
    assert shown["network"]["egressProxy"]["tls"] == sandbox.network["egressProxy"]["tls"]


def test_no_secret_passes_in_a_field_or_a_shape_that_is_new(api, make_mount):
    mount = make_mount(debug=True)
    mount.ids()
    sandbox = api.add_sandbox(envd_access_token="SECRET")
    api.fail("raw", route="detail", body=json.dumps({
        **sandbox.detail(),
        "trafficAccessToken": "SECRET",
        "envVars": {"KEY": "SECRET"},
        "domain": {"token": "SECRET"},
        "lifecycle": {"onTimeout": "kill", "webhook": "SECRET"},
        "volumeMounts": [{"name": "data", "token": "SECRET"}, "SECRET"],
        "network": {
            "token": "SECRET",
            "egressProxy": {"address": "SECRET:SECRET@proxy.example:1080", "password": "SECRET"},
            "rules": {"a.example": [{"transform": {"headers": {"A": ["SECRET"], "B": "SECRET"},
                                                   "query": {"key": "SECRET"}}}],
                      "b.example": [{"transform": {"headers": "SECRET"}}, "SECRET"]},
        },
    }).encode())

    assert detail(mount, sandbox)["lifecycle"] == {"onTimeout": "kill"}
    search = mount.shell("grep -r SECRET . sandboxes/*/detail.json")
    assert (search.returncode, search.stdout) == (1, "")
    assert "SECRET" not in mount.stderr


def test_detail_is_fresh_to_ttl(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount()
    assert detail(mount, sandbox)["lifecycle"]["onTimeout"] == "kill"

    sandbox.on_timeout = "pause"

    wait_until(lambda: detail(mount, sandbox)["lifecycle"]["onTimeout"] == "pause")


def test_detail_is_fetched_once_within_ttl(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=600)
    mount.ids()

    assert detail(mount, sandbox) == detail(mount, sandbox)
    assert len(api.requests("detail")) == 1


def test_detail_tells_a_snapshot_from_a_pause(api, make_mount):
    sandbox = api.add_sandbox(state="snapshotting", snapshot=(10**18, 10**18))
    mount = make_mount()

    assert mount.ids() == [sandbox.id]
    assert detail(mount, sandbox)["state"] == "running"


def test_detail_of_a_sandbox_that_has_just_died_does_not_exist(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=600)
    assert os.listdir(mount / "sandboxes" / sandbox.id)

    sandbox.kill()

    with pytest.raises(FileNotFoundError):
        detail(mount, sandbox)
    assert mount.status()["lastError"] is None
