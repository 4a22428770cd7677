"""Modes, owners, times and inode numbers, and that nothing can be written."""

import errno
import os
import stat
import time

import pytest

from harness import mount_table
from promised import FILES, files_in, outlast_ttl, promised_files

DAY = 24 * 3600


def mtimes(directory):
    return {name: (directory / name).stat().st_mtime_ns for name in FILES}


def test_files_are_0444_and_directories_0555_and_all_are_ours(api, e2bfs):
    api.populate(running=2, paused=2)
    mount = e2bfs.mount()

    found = mount.shell(r"find . ! -type l -printf '%y %m %U %G\n'").stdout.splitlines()
    owner = f"{os.getuid()} {os.getgid()}"
    assert set(found) == {f"f 444 {owner}", f"d 555 {owner}"}
    assert len(found) > 4 * len(FILES)


def test_times_begin_at_started_at_and_end_at_has_its_own(api, e2bfs):
    fleet = api.populate(running=3, paused=3)
    mount = e2bfs.mount()

    for sandbox in fleet:
        state, started, end = sandbox.listed()
        directory = mount / "sandboxes" / sandbox.id
        assert directory.stat().st_mtime_ns == started
        assert mtimes(directory) == {**dict.fromkeys(FILES, started), "endAt": end}
        assert (end > time.time_ns()) == (state == "running")


def test_ls_t_puts_the_newest_first_and_a_resumed_one_counts_as_new(api, e2bfs):
    api.populate(running=10, paused=10)
    mount = e2bfs.mount()
    assert mount.shell("ls -t sandboxes").stdout.split() == [one.id for one in api.sandboxes()]

    api.sandboxes("paused")[-1].resume()
    outlast_ttl(api, mount)
    assert mount.shell("ls -t sandboxes").stdout.split() == [one.id for one in api.sandboxes()]


def test_find_picks_those_paused_for_a_week(api, e2bfs):
    now = time.time()
    old = api.add_sandbox(state="paused", started_at=now - 30 * DAY, end_at=now - 8 * DAY)
    api.add_sandbox(state="paused", started_at=now - 30 * DAY, end_at=now - 6 * DAY)
    api.add_sandbox()

    found = e2bfs.mount().shell("find sandboxes -name endAt -mtime +6").stdout
    assert found == f"sandboxes/{old.id}/endAt\n"


def test_a_files_time_moves_only_when_its_content_does(api, e2bfs):
    sandbox = api.add_sandbox(started_at=time.time() - 600)
    mount = e2bfs.mount()
    directory = mount / "sandboxes" / sandbox.id

    for change, changing in ((lambda: None, set()),
                             (lambda: sandbox.set_timeout(7200), {"endAt"}),
                             (sandbox.pause, {"endAt", "state"}),
                             (sandbox.resume, {"endAt", "state", "startedAt"})):
        before = mtimes(directory)
        change()
        outlast_ttl(api, mount)
        after = mtimes(directory)

        assert {name for name in FILES if after[name] != before[name]} == changing
        assert all(after[name] > before[name] for name in changing - {"endAt"})
        assert (directory.stat().st_mtime_ns, after["endAt"]) == sandbox.listed()[1:]


def test_each_file_keeps_an_inode_number_of_its_own(api, e2bfs):
    fleet = api.populate(running=20)
    mount = e2bfs.mount()

    def inodes():
        lines = mount.shell("find . -print0 | xargs -0 stat -c '%n %i'").stdout.splitlines()
        return dict(map(str.split, lines))

    before = inodes()
    # Links with the same target are one file.
    files = {(os.readlink(mount / path) if (mount / path).is_symlink() else path, inode)
             for path, inode in before.items()}
    assert len(dict(files)) == len(set(before.values())) == len(files) > len(fleet) * len(FILES)
    for sandbox in fleet:
        sandbox.update(cpu_count=64, end_at=time.time() + 99)
    outlast_ttl(api, mount)
    assert inodes() == before


def test_readdir_and_stat_agree_on_types_and_inode_numbers(api, e2bfs):
    api.add_sandbox(metadata={"user": "alice"})
    mount = e2bfs.mount()

    for directory, _, _ in os.walk(mount.path):
        for entry in list(os.scandir(directory)):
            status = os.lstat(entry.path)
            assert entry.inode() == status.st_ino
            assert entry.is_dir(follow_symlinks=False) == stat.S_ISDIR(status.st_mode)
            assert entry.is_symlink() == stat.S_ISLNK(status.st_mode)


@pytest.mark.parametrize("arguments", [(), ("-o", "rw")], ids=["by default", "after -o rw"])
def test_every_write_gets_erofs(api, e2bfs, arguments):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount(*arguments)
    directory = mount / "sandboxes" / sandbox.id
    state, new = directory / "state", directory / "new"
    writes = {
        "overwrite": lambda: state.open("w"),
        "append": lambda: state.open("a"),
        "update": lambda: state.open("r+"),
        "create": new.touch,
        "truncate": lambda: os.truncate(state, 0),
        "unlink": state.unlink,
        "rename": lambda: state.rename(new),
        "link": lambda: os.link(state, new),
        "symlink": lambda: new.symlink_to("state"),
        "mkfifo": lambda: os.mkfifo(new),
        "mkdir": (mount / "new").mkdir,
        "rmdir": directory.rmdir,
        "chmod": lambda: state.chmod(0o644),
        "chown": lambda: os.chown(state, os.getuid(), os.getgid()),
        "utime": lambda: os.utime(state),
        "setxattr": lambda: os.setxattr(state, "user.a", b"b"),
    }

    for name, write in writes.items():
        with pytest.raises(OSError) as failure:
            write()
        assert failure.value.errno == errno.EROFS, name
    assert not os.access(state, os.W_OK)
    assert "ro" in next(entry for entry in mount_table() if entry.path == mount.path).options
    assert files_in(directory) == promised_files(sandbox)
