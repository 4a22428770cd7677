"""Mounting where a mount already is: ours or not, dead or alive."""

import pytest

from harness import wait_until

POINT = "/run/shared/e2b"


@pytest.fixture(autouse=True)
def mount_point(machine):
    machine.sh(f"mkdir -p -m 777 {POINT}")


def assert_refused(machine, user, option=""):
    before = machine.mounts(POINT), machine.daemons()

    result = machine.attempt(f"e2bfs {option} second {POINT}", user)

    assert result.returncode == 1
    assert POINT in result.stderr
    assert machine.mounts(POINT) == before[0]
    wait_until(lambda: machine.daemons() == before[1])


@pytest.mark.parametrize("user", ["alice", "root"])
@pytest.mark.parametrize("path", [POINT, POINT + "/", "../../shared/e2b", "link"])
def test_mounting_again_clears_our_own_dead_mount(machine, api, user, path):
    machine.sh(f"ln -s {POINT} link; e2bfs first {POINT}", user)
    machine.crash(POINT, user)
    assert "not connected" in machine.attempt(f"ls {POINT}/sandboxes", user).stderr

    machine.sh(f"e2bfs second {path}", user)

    assert [source for source, _, _ in machine.mounts(POINT)] == ["second"]
    assert machine.ids(POINT, user) == api.ids()


def test_dead_mount_is_cleared_though_a_shell_sits_in_it(machine, api):
    machine.sh(f"e2bfs {POINT}; cd {POINT}/sandboxes; sleep 600 >&- 2>&- &", "alice")
    machine.crash(POINT, "alice")

    machine.sh(f"e2bfs {POINT}", "alice")

    assert len(machine.mounts(POINT)) == 1
    assert machine.ids(POINT, "alice") == api.ids()


@pytest.mark.parametrize("owner, other", [("alice", "bob"), ("alice", "root"), ("root", "alice")])
@pytest.mark.parametrize("option", ["", "-o allow_other"])
def test_another_users_dead_mount_is_left_alone(machine, owner, other, option):
    machine.write("/etc/fuse.conf", "user_allow_other\n")
    machine.sh(f"e2bfs {option} first {POINT}", owner)
    machine.crash(POINT, owner)

    assert_refused(machine, other)


def test_another_file_systems_dead_mount_is_left_alone(machine):
    # The descriptor closes with mount(8), as if the daemon had died.
    machine.sh(f"mount -i -t fuse.other -o fd=3,rootmode=40000,user_id=0,group_id=0 e2bfs {POINT} "
               "3<>/dev/fuse")

    assert_refused(machine, "root")


@pytest.mark.parametrize("owner, other", [("alice", "alice"), ("root", "root"), ("alice", "root")])
def test_second_mount_on_a_live_one_is_refused(machine, api, owner, other):
    machine.sh(f"e2bfs first {POINT}", owner)

    assert_refused(machine, other)

    assert machine.ids(POINT, owner) == api.ids()


def test_live_mount_whose_api_is_down_does_not_pass_for_dead(machine, api):
    machine.sh(f"e2bfs --lazy --timeout=0.5 first {POINT}", "alice")
    api.stop_listening()
    assert machine.attempt(f"ls {POINT}/sandboxes", "alice").returncode != 0

    assert_refused(machine, "alice", "--lazy")
