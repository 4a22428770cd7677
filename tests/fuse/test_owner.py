"""Who owns the files, and their extended attributes, as archivers see them."""

import os

import pytest


def everything_in(mount):
    return [mount.path, *mount.path.rglob("*")]


@pytest.mark.parametrize("uid, gid", [(None, None), (1234, None), (None, 5678), (1234, 5678)])
def test_every_file_belongs_to_uid_and_gid_or_else_to_whoever_mounts(api, make_mount, uid, gid):
    sandbox = api.add_sandbox(metadata={"a": "b"})
    mount = make_mount(uid=uid, gid=gid)
    paths = [*everything_in(mount), mount / "sandboxes" / sandbox.id / "logs"]

    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in paths} == \
        {(uid or os.getuid(), gid or os.getgid())}


def test_every_file_has_an_empty_list_of_extended_attributes(api, mount):
    api.add_sandbox(metadata={"a": "b"})

    assert not any(os.listxattr(path, follow_symlinks=False) for path in everything_in(mount))
    result = mount.shell("tar --xattrs -cf ~/fleet.tar sandboxes by-metadata")
    assert (result.returncode, result.stderr) == (0, "")
