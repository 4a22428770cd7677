"""The main promises hold on a kernel that has to ask the daemon at every open()."""

import os
import re

import pytest

from commanding import changes, command
from following import messages, tail
from harness import wait_until
from preload import build_library, preloading
from promised import files_in, outlast_ttl, promised_files
from trouble import error_of


def replies_to(opcode, mount):
    """How the daemon answered each request of a kind, by libfuse's lines in the debug log."""
    log = mount.stderr
    replies = dict(re.findall(r"unique: (\d+), (success|error: -\d+)", log))
    requests = re.findall(rf"unique: (\d+), opcode: {opcode} ", log)
    return [replies.get(unique) for unique in requests]


@pytest.fixture(scope="session")
def old_kernel(tmp_path_factory):
    return build_library("old_kernel", tmp_path_factory)


@pytest.fixture
def make_mount(e2bfs, old_kernel):
    """Mounts under old_kernel.c, and fails unless OPEN is then served."""
    def make(**options):
        mount = e2bfs.mount("-d", env=preloading(old_kernel, e2bfs), **options)
        mount.status()
        assert replies_to("OPEN", mount) == ["success"]
        return mount

    return make


def test_every_open_and_close_reaches_the_daemon(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=600)

    for _ in range(5):
        assert mount.read(sandbox, "state") == "running\n"
        assert mount.ids() == [sandbox.id]

    assert replies_to("OPEN", mount) == ["success"] * 6
    assert replies_to("OPENDIR", mount) == ["success"] * 5
    wait_until(lambda: replies_to("RELEASE", mount) == ["success"] * 6)


def test_opening_a_file_again_keeps_it_in_the_page_cache(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(ttl=600)
    mount.read(sandbox, "state")
    reads = len(replies_to("READ", mount))

    assert mount.read(sandbox, "state") == "running\n"
    assert len(replies_to("READ", mount)) == reads > 0


def test_listings_and_files_follow_the_fleet(api, make_mount):
    changed, killed = api.add_sandbox(), api.add_sandbox()
    mount = make_mount()
    assert mount.ids() == api.ids()
    assert files_in(mount / "sandboxes" / changed.id) == promised_files(changed)

    changed.pause()
    killed.kill()
    api.add_sandbox()
    outlast_ttl(api, mount)

    assert files_in(mount / "sandboxes" / changed.id) == promised_files(changed)
    assert error_of(mount.read, killed, "state") == "ENOENT"
    assert mount.ids() == api.ids()
    assert mount.ids("by-state/paused") == [changed.id]


def test_tail_sees_each_log_entry_once(api, make_mount):
    sandbox = api.add_sandbox()
    sandbox.log("first")

    with tail(make_mount() / "sandboxes" / sandbox.id / "logs") as follower:
        follower.wait_for("first")
        sandbox.log("second")
        assert messages(follower.wait_for("second")) == ["first", "second"]


def test_opening_for_writing_gets_erofs(api, make_mount):
    sandbox = api.add_sandbox()
    directory = make_mount() / "sandboxes" / sandbox.id

    for flags in (os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND, os.O_RDONLY | os.O_TRUNC):
        assert error_of(os.open, directory / "state", flags) == "EROFS"
    assert error_of((directory / "new").touch) == "EROFS"
    assert files_in(directory) == promised_files(sandbox)


def test_ctl_takes_commands_and_shows_their_outcome(api, make_mount):
    api.allow_writes = True
    sandbox = api.add_sandbox()
    mount = make_mount(ctl="all")

    assert command(mount, sandbox, "pause") is None
    assert command(mount, sandbox, "extend 1m") == "EHOSTDOWN"
    assert mount.read(sandbox, "ctl").startswith("failed extend")
    assert changes(api) == ["pause", "refreshes"]
