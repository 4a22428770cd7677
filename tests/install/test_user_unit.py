"""The packaged unit, under a real systemd user manager."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import mount_table, wait_until
from machine import USERS, home

POINT = f"{home('alice')}/e2b"
RUNTIME = f"/run/user/{USERS['alice']}"
SESSION = {"XDG_RUNTIME_DIR": RUNTIME, "E2B_API_URL": None, "E2B_API_KEY": None}


@pytest.fixture
def cgroup():
    """A new child of our own cgroup, delegated to the user as logind would."""
    hierarchy = next((entry.path for entry in mount_table() if entry.type == "cgroup2"), None)
    assert hierarchy, "these tests need cgroup2 mounted, as on a booted system"
    ours = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    path = Path(tempfile.mkdtemp(prefix="e2bfs-test-", dir=hierarchy / ours))
    for name in (".", "cgroup.procs", "cgroup.subtree_control"):
        os.chown(path / name, USERS["alice"], USERS["alice"])
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), 30)
    for directory, _, _ in os.walk(path, topdown=False):
        os.rmdir(directory)


@pytest.fixture
def machine(cgroup, packaged_machine, api):
    """With the unit enabled, and no other to start at login."""
    packaged_machine.sh(f"""
        mkdir -p /run/systemd/system
        install -d -o alice -m 700 {RUNTIME}
        rm -rf /etc/systemd/user/* /usr/lib/systemd/user/*.wants /usr/lib/systemd/user-*generators
        """)
    packaged_machine.write(".config/e2bfs.env", f"E2B_API_URL={api.url}\n", "alice")
    packaged_machine.write(".e2b/config.json", f'{{"teamApiKey": "{api.key}"}}', "alice")
    packaged_machine.sh("SYSTEMD_OFFLINE=1 systemctl --user enable e2bfs", "alice", SESSION)
    return packaged_machine


def systemctl(machine, arguments):
    return machine.sh(f"systemctl --user {arguments}", "alice", SESSION).strip()


@contextmanager
def logged_in(machine, cgroup):
    # The manager sees that cgroup as the root, and no other.
    enter = ["sh", "-ec", f'echo $$ >{cgroup}/cgroup.procs; exec unshare --cgroup "$@"', "sh",
             "sh", "-ec", 'mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec "$@"', "sh"]
    manager = subprocess.Popen(machine.command(
        "exec /usr/lib/systemd/systemd --user --log-target=console", "alice", SESSION, enter))
    try:
        wait_until(lambda: systemctl(machine, "is-active default.target") == "active", 30,
                   ignoring=AssertionError)
        yield
    finally:
        machine.attempt("systemctl --user exit", "alice", SESSION)
        manager.wait(30)


def test_unit_mounts_at_login_and_unmounts_at_logout(machine, api, cgroup):
    with logged_in(machine, cgroup):
        systemctl(machine, "is-active e2bfs")
        assert api.requests() == []
        assert machine.ids(POINT, "alice") == api.ids()

    assert not machine.mounts(POINT) and not machine.daemons()


def test_unit_starts_while_the_api_is_down(machine, api, cgroup):
    api.stop_listening()

    with logged_in(machine, cgroup):
        systemctl(machine, "is-active e2bfs")
        api.listen()
        assert machine.ids(POINT, "alice") == api.ids()


def test_stop_unmounts_cleanly_though_the_mount_is_in_use(machine, cgroup):
    with logged_in(machine, cgroup):
        machine.sh("cd e2b/sandboxes; sleep 600 >&- 2>&- &", "alice")

        systemctl(machine, "stop e2bfs")

        assert not machine.mounts(POINT)
        assert systemctl(machine, "show --value -p Result e2bfs") == "success"


@pytest.mark.parametrize("options", ["", "--auto-unmount"])
def test_unit_mounts_again_after_a_crash(machine, api, cgroup, options):
    machine.sh(f"echo E2BFS_OPTIONS={options} >>.config/e2bfs.env", "alice")

    with logged_in(machine, cgroup):
        machine.crash(POINT, "alice")

        listed = wait_until(lambda: machine.ids(POINT, "alice"), 20)

        assert listed == api.ids()
        assert len(machine.mounts(POINT)) == 1


def test_unit_takes_the_key_and_options_from_its_file(machine, api, cgroup):
    machine.sh("rm -r .e2b", "alice")
    machine.write(".config/e2bfs.env", f"E2B_API_URL={api.url}\nE2B_API_KEY={api.key}\n"
                  "E2BFS_OPTIONS=--state=paused --ttl=5\n", "alice")

    with logged_in(machine, cgroup):
        assert machine.ids(POINT, "alice") == api.ids("paused")


def test_unit_leaves_a_mount_made_by_hand_alone(machine, api, cgroup):
    machine.sh("mkdir e2b; e2bfs e2b", "alice")

    with logged_in(machine, cgroup):
        assert systemctl(machine, "show --value -p ActiveState e2bfs") == "failed"

    assert machine.ids(POINT, "alice") == api.ids()
