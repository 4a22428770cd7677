"""A line in fstab, through the real mount(8) and mount.fuse3."""

import pytest

from harness import wait_until
from machine import USERS

POINT = "/run/e2b"
AT_BOOT = {"HOME": None, "E2B_API_URL": None, "E2B_API_KEY": None, "LC_ALL": None}


@pytest.fixture
def fstab(machine, api):
    machine.write("/etc/e2b.env", f"E2B_API_KEY={api.key}\nE2B_API_URL={api.url}\n")
    machine.sh(f"mkdir {POINT}")

    def write(options):
        machine.write("/etc/fstab",
                      f"team {POINT} fuse.e2bfs key_file=/etc/e2b.env,{options} 0 0\n")

    return write


@pytest.mark.parametrize("options", [
    "defaults",
    "_netdev,nofail",
    "ro,noauto,noatime,nosuid,nodev,noexec,x-systemd.automount,x-gvfs-show,comment=fleet",
])
def test_line_mounts_and_unmounts_with_no_home(machine, api, fstab, options):
    fstab(options)

    listed = machine.sh(f"mount {POINT} && ls {POINT}/sandboxes", env=AT_BOOT)

    assert sorted(listed.split()) == api.ids()
    [(source, kind, _)] = machine.mounts(POINT)
    assert (source, kind) == ("team", "fuse.e2bfs")
    machine.sh(f"umount {POINT}", env=AT_BOOT)
    assert not machine.mounts(POINT)
    wait_until(lambda: not machine.daemons())


def test_rw_dev_and_suid_are_dropped(machine, fstab):
    fstab("rw,dev,suid")

    machine.sh(f"mount {POINT}", env=AT_BOOT)

    [(_, _, flags)] = machine.mounts(POINT)
    assert {"ro", "nodev", "nosuid"} <= set(flags)


def test_mount_all_twice_mounts_once(machine, fstab):
    fstab("_netdev,nofail")

    machine.sh("mount -a; mount -a", env=AT_BOOT)

    assert len(machine.mounts(POINT)) == len(machine.daemons()) == 1


def test_lazy_line_mounts_while_the_api_is_down_and_recovers(machine, api, fstab):
    fstab("lazy,_netdev,nofail,timeout=1")
    api.stop_listening()

    machine.sh("mount -a", env=AT_BOOT)

    assert "Connection refused" in machine.attempt(f"ls {POINT}/sandboxes").stderr
    api.listen()
    assert wait_until(lambda: machine.ids(POINT), 20) == api.ids()


def test_line_without_lazy_fails_and_says_why_while_the_api_is_down(machine, api, fstab):
    fstab("_netdev,timeout=1")
    api.stop_listening()

    result = machine.attempt(f"mount {POINT}", env=AT_BOOT)

    assert result.returncode != 0
    assert str(api.port) in result.stderr
    assert not machine.mounts(POINT)


def test_filter_keeps_its_space_and_comma_on_the_way_through_mount(machine, api, fstab):
    wanted = api.add_sandbox(metadata={"team": "a b,c"})
    fstab(r"metadata=team=a\040b\,c")

    machine.sh(f"mount {POINT}", env=AT_BOOT)

    assert machine.ids(POINT) == [wanted.id]


def test_allow_other_shares_a_mount_but_not_its_key(machine, api, fstab):
    fstab("allow_other")
    machine.sh(f"chmod 600 /etc/e2b.env; mount {POINT}", env=AT_BOOT)

    assert machine.ids(POINT, "bob") == api.ids()
    assert api.key not in machine.sh(f"grep -r '' {POINT} /proc/mounts; ps axeww", "bob",
                                     env=AT_BOOT)


@pytest.mark.parametrize("option, mounter", [("user", "alice"), ("setuid=alice", "root")])
def test_line_can_mount_for_a_plain_user(machine, api, fstab, option, mounter):
    fstab(f"noauto,{option}")
    machine.sh(f"chown alice {POINT}")

    machine.sh(f"mount {POINT}", mounter, env=AT_BOOT)

    assert machine.ids(POINT, "alice") == api.ids()
    assert f"user_id={USERS['alice']}" in machine.mounts(POINT)[0][2]
    machine.sh(f"fusermount3 -u {POINT}", "alice")


def test_user_may_follow_metadata_although_mount_adds_the_name(machine, api, fstab):
    mine = api.add_sandbox(metadata={"owner": "me"})
    fstab("noauto,metadata=owner=me,user")
    machine.sh(f"chown alice {POINT}")

    machine.sh(f"mount {POINT}", "alice", env=AT_BOOT)

    assert machine.ids(POINT, "alice") == [mine.id]
    machine.sh(f"fusermount3 -u {POINT}", "alice")


def test_writes_get_erofs_even_after_a_remount_as_read_write(machine, api, fstab):
    fstab("defaults")
    directory = f"{POINT}/sandboxes/{api.ids('running')[0]}"
    # Through the newer mount API, the kernel refuses the remount itself.
    machine.sh(f"mount {POINT} && LIBMOUNT_FORCE_MOUNT2=always mount -i -o remount,rw {POINT}")
    [(_, _, flags)] = machine.mounts(POINT)
    assert "rw" in flags

    for write in ["mkdir new", "mkfifo new", "touch new", "rm state", "mv state new",
                  "ln state new", "ln -s state new", "chmod 644 state", "echo x | tee state",
                  "echo x | tee -a state"]:
        assert "Read-only file system" in machine.sh(f"cd {directory}; ({write}) 2>&1 || true")
        assert machine.sh(f"cat {directory}/state") == "running\n", write
