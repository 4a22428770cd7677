"""Who may mount, and who may read."""

import pytest

from harness import wait_until
from machine import USERS, home

POINT = f"{home('alice')}/e2b"


@pytest.fixture(autouse=True)
def mount_point(machine):
    machine.sh("mkdir e2b", "alice")


def readers(machine):
    """Tries the owner first, so that the others meet whatever the kernel then has cached."""
    sandbox = f"{POINT}/sandboxes/{machine.api.ids()[0]}"
    allowed = set()
    for user in ("alice", "bob", "root"):
        results = [machine.attempt(command, user) for command in (
            f"ls {POINT}", f"ls {sandbox}", f"cat {sandbox}/state", f"cat {POINT}/status.json")]
        if any(result.returncode == 0 for result in results):
            allowed.add(user)
        if not all(result.returncode == 0 for result in results):
            assert all("Permission denied" in result.stderr for result in results), (user, results)
    return allowed


def test_plain_user_mounts_reads_and_unmounts(machine, api):
    running = api.ids("running")[0]

    machine.sh("e2bfs e2b", "alice")

    assert machine.ids(POINT, "alice") == api.ids()
    assert machine.sh(f"cat e2b/sandboxes/{running}/state", "alice") == "running\n"
    assert set(machine.sh("find e2b -printf '%u:%g\n'", "alice").split()) == {"alice:alice"}
    assert f"user_id={USERS['alice']}" in machine.mounts(POINT)[0][2]
    machine.sh("fusermount3 -u e2b", "alice")
    assert not machine.mounts(POINT)
    wait_until(lambda: not machine.daemons())


def test_sigterm_unmounts_for_a_plain_user(machine):
    machine.sh("e2bfs e2b", "alice")

    machine.sh(f"kill {machine.status(POINT, 'alice')['pid']}", "alice")

    wait_until(lambda: not machine.daemons())
    assert not machine.mounts(POINT)


@pytest.mark.parametrize("option, expected", [
    ("", {"alice"}),
    ("-o allow_root", {"alice", "root"}),
    ("-o allow_other", {"alice", "bob", "root"}),
])
def test_others_are_kept_out_unless_allowed(machine, option, expected):
    machine.write("/etc/fuse.conf", "user_allow_other\n")

    machine.sh(f"e2bfs --ttl=60 {option} e2b", "alice")

    assert readers(machine) == expected


@pytest.mark.parametrize("option", ["allow_other", "allow_root"])
def test_sharing_without_the_administrators_leave_names_the_setting(machine, option):
    result = machine.attempt(f"e2bfs -o {option} e2b", "alice")

    assert result.returncode == 1
    assert "user_allow_other" in result.stderr and "/etc/fuse.conf" in result.stderr
    assert not machine.mounts(POINT)


@pytest.mark.parametrize("user", ["alice", "root"])
def test_auto_unmount_leaves_no_mount_after_a_crash(machine, api, user):
    machine.sh(f"e2bfs -o auto_unmount {POINT}", user)
    assert machine.ids(POINT, user) == api.ids()

    machine.crash(POINT, user)

    wait_until(lambda: not machine.mounts(POINT))


def test_auto_unmount_spares_the_mount_that_follows_a_crash_at_once(machine, api):
    machine.sh("e2bfs -o auto_unmount e2b", "alice")
    pid = machine.status(POINT, "alice")["pid"]

    machine.sh(f"kill -9 {pid}; while kill -0 {pid}; do :; done; e2bfs second e2b", "alice")

    wait_until(lambda: machine.attempt("pgrep -x unmount-e2bfs").returncode == 1)
    assert [source for source, _, _ in machine.mounts(POINT)] == ["second"]
    assert machine.ids(POINT, "alice") == api.ids()


@pytest.mark.parametrize("trouble, named", [
    ("chmod 600 /run/fuse", "/dev/fuse"),
    ("rm /usr/bin/fusermount3", "fusermount3"),
    (f"chown root {POINT}", POINT),
])
def test_plain_user_is_told_what_prevents_a_mount(machine, trouble, named):
    machine.sh(trouble)

    result = machine.attempt(f"e2bfs {POINT}", "alice")

    assert result.returncode == 1
    assert named in result.stderr
    assert not machine.mounts(POINT)


def test_only_the_owner_may_enter_a_sandbox(machine, api, sandbox_proxy):
    sandbox = f"{POINT}/sandboxes/{api.ids('running')[0]}"
    machine.write("/etc/fuse.conf", "user_allow_other\n")

    machine.sh(f"e2bfs -o files,allow_other,uid={USERS['bob']} "
               f"--sandbox-url={sandbox_proxy.url} e2b", "alice")

    machine.sh(f"ls {sandbox}/fs", "bob")
    assert machine.sh(f"cat {sandbox}/state", "alice") == "running\n"
    assert "Permission denied" in machine.attempt(f"ls {sandbox}/fs", "alice").stderr
