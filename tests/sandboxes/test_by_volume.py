"""by-volume/: who mounts which volume."""

import json
import os

from harness import wait_until


def mounts(*names):
    return [{"name": name, "path": f"/mnt/{number}"} for number, name in enumerate(names)]


def test_a_sandbox_is_once_under_each_volume_that_it_mounts(api, make_mount):
    both = api.add_sandbox(volume_mounts=mounts("data", "cache", "data"))
    paused = api.add_sandbox(volume_mounts=mounts("data"), state="paused")
    api.add_sandbox()
    mount = make_mount()

    assert mount.ids("by-volume") == ["cache", "data"]
    assert mount.ids("by-volume/data") == sorted([both.id, paused.id])
    assert os.readlink(mount / "by-volume/cache" / both.id) == f"../../sandboxes/{both.id}"
    assert not api.requests("volumes")

    both.kill()
    wait_until(lambda: mount.ids("by-volume") == ["data"])
    assert mount.ids("by-volume/data") == [paused.id]


def test_odd_mounts_give_a_safe_name_or_none(api, make_mount):
    api.add_sandbox(volume_mounts=[*mounts("../x"), {"path": "/mnt"}, "text"])
    api.add_sandbox(volume_mounts=None)
    api.add_sandbox(overrides={"volumeMounts": 7})

    assert make_mount().ids("by-volume") == ["..%2Fx"]


def test_mounts_may_be_an_object_that_maps_paths_to_names(api, make_mount):
    by_path = {"/mnt/data": "data", "/mnt/again": "data", "/mnt/cache": "cache", "/odd": 7}
    listed = api.add_sandbox(volume_mounts=by_path)
    mount = make_mount(ttl=600)
    assert mount.ids("by-volume") == ["cache", "data"]
    assert mount.ids("by-volume/data") == [listed.id]

    found_by_id = api.add_sandbox(volume_mounts=by_path)

    assert json.loads(mount.read(found_by_id, "volumeMounts.json")) == by_path
    assert json.loads(mount.read(found_by_id, "detail.json"))["volumeMounts"] == by_path
    assert mount.ids("by-volume/cache") == sorted([listed.id, found_by_id.id])
