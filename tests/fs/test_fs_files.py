"""fs/ shows a sandbox's files as they are."""

import errno
import os
import random
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack

import pytest

from following import tail
from harness import wait_until
from inside import LONG_TTL, errno_of
from simulator.guest import pattern

MIB = 1 << 20


def test_without_the_option_fs_is_not_supported(inside):
    assert errno_of(os.stat, inside.enter(files=None)) == errno.EOPNOTSUPP
    assert not inside.asked()


def test_walking_the_mount_never_finds_fs_and_asks_no_sandbox(inside):
    inside.api.populate(running=20, paused=5)
    fs = inside.enter()

    assert inside.mount.shell("grep -R . . | wc -l && find -L . | wc -l").stderr == ""
    assert "fs" not in os.listdir(fs.parent)
    assert not inside.asked() and not inside.api.requests("detail")
    assert "tmp" in os.listdir(fs)


def test_names_types_sizes_times_and_modes_are_the_sandboxs(inside):
    files = inside.files
    files.write("/w/a b+%20\n\"é😀", "hello\n", mode=0o4750, mtime_ns=1_700_000_000_123_456_789)
    files.write("/w/locked", "x", mode=0)
    files.mkdir("/w/dir", mode=0o1070)
    files.fifo("/w/fifo"), files.socket("/w/socket")
    files.device("/w/char"), files.device("/w/block", block=True)
    w = inside.enter() / "w"

    assert {name: stat.filemode(os.lstat(w / name).st_mode) for name in os.listdir(w)} == {
        "a b+%20\n\"é😀": "-rwsr-x---", "locked": "-r--------", "dir": "dr-xrwx--T",
        "fifo": "prw-r--r--", "socket": "srw-r--r--", "char": "crw-r--r--", "block": "brw-r--r--"}
    odd = w / "a b+%20\n\"é😀"
    assert (odd.stat().st_size, odd.stat().st_mtime_ns) == (6, 1_700_000_000_123_456_789)
    assert odd.read_text() == "hello\n"
    assert os.listdir(w / "dir") == []
    assert errno_of(os.stat, w / "missing") == errno.ENOENT


def test_what_looks_like_a_key_is_not_masked(inside):
    inside.files.write(f"/{inside.api.key}", inside.api.key)
    fs = inside.enter()

    assert inside.api.key in os.listdir(fs)
    assert (fs / inside.api.key).read_text() == inside.api.key


@pytest.mark.parametrize("size", [0, 1, 4096, 256 << 10, (256 << 10) + 1, 21 * MIB + 7])
def test_a_file_reads_whole(inside, size):
    inside.files.huge("/file", size)

    assert (inside.enter() / "file").read_bytes() == pattern(0, size)


def test_reads_in_any_order_and_through_mmap_give_the_right_bytes(inside):
    size = (5 << 30) + 123
    inside.files.huge("/big", size)
    chance = random.Random(1)

    with open(inside.enter() / "big", "rb") as file:
        for offset in [size - 10, *(chance.randrange(size - 2 * MIB) for _ in range(12))]:
            length = min(chance.choice([1, 5000, 2 * MIB]), size - offset)
            assert os.pread(file.fileno(), length, offset) == pattern(offset, length)
        # A page fault would hold the interpreter's lock, which the simulator needs.
        script = "import mmap, os; os.write(1, mmap.mmap(0, 0, prot=mmap.PROT_READ)[-99:])"
        mapped = subprocess.check_output([sys.executable, "-c", script], stdin=file)
        assert mapped == pattern(size - 99, 99)


def test_changes_show_within_ttl_even_with_the_same_size_and_time(inside):
    inside.files.write("/w/a", "old", mtime_ns=10**18)
    w = inside.enter() / "w"
    assert (w / "a").read_text() == "old" and os.listdir(w) == ["a"]

    inside.files.write("/w/a", "new", mtime_ns=10**18)
    inside.files.write("/w/b")
    wait_until(lambda: (w / "a").read_text() == "new" and os.listdir(w) == ["a", "b"])
    inside.files.write("/w", "a file now")
    wait_until(lambda: w.read_text() == "a file now",
               ignoring=(IsADirectoryError, NotADirectoryError))


@pytest.mark.parametrize("new", ["", "short", "longer than it was" * 30000], ids=len)
def test_a_file_that_is_rewritten_after_its_stat_reads_as_the_new_one(inside, new):
    inside.files.write("/a", "the old content")
    path = inside.enter(ttl=LONG_TTL) / "a"
    path.stat()

    inside.files.write("/a", new)

    assert inside.mount.shell(f"cat {path}").stdout == new


def test_several_tails_follow_a_file_through_growth_and_truncation(inside):
    inside.files.write("/tmp/log", "first\n")
    log = inside.enter() / "tmp/log"
    lines = [f"{number} {'x' * 3000}\n" for number in range(8)]

    with ExitStack() as stack:
        tails = [stack.enter_context(tail(log, how)) for how in ("-f", "-f", "-F")]
        for line in lines:
            inside.files.append("/tmp/log", line)
            tails[0].wait_for(line)
        for follower in tails:
            assert follower.wait_for(lines[-1]) == "first\n" + "".join(lines)
        with inside.files.lock:
            inside.files.truncate("/tmp/log")
            inside.files.append("/tmp/log", "anew\n")
        for follower in tails:
            assert follower.wait_for("anew").endswith(lines[-1] + "anew\n")


def test_cat_comes_to_the_end_of_a_file_that_grows_faster_than_a_round_trip(inside):
    def grow(node):
        node.size, node.mtime_ns = node.size + 64, node.mtime_ns + 1

    inside.files.huge("/log", 64, on_access=grow)
    inside.proxy.latency = 0.25

    text = (inside.enter() / "log").read_bytes()

    assert text and text == pattern(0, len(text))


def test_files_in_proc_and_sys_read_whole_with_any_tool(inside, tmp_path):
    inside.files.virtual("/proc/meminfo", "m" * 9000, seekable=False)
    inside.files.virtual("/sys/online", "0-1\n", size=4096)
    fs = inside.enter()

    assert (fs / "proc/meminfo").read_text() == "m" * 9000
    assert (fs / "sys/online").stat().st_size == 4
    assert shutil.copyfile(fs / "sys/online", tmp_path / "sent").read_text() == "0-1\n"
    assert inside.mount.shell(f"grep -rh '' {fs}/sys").stdout == "0-1\n"


def test_listing_proc_reads_no_file(inside):
    inside.files.virtual("/proc/uptime", "1.00\n")
    fs = inside.enter(ttl=LONG_TTL)

    assert "uptime" in inside.mount.shell(f"ls -l {fs}/proc").stdout
    assert not inside.asked("read")
    assert (fs / "proc/uptime").read_text() == "1.00\n"


@pytest.mark.parametrize("path", ["proc/kmsg", "proc/kcore", "sys/kernel/tracing/trace_pipe"])
def test_a_file_that_reading_would_change_is_never_opened(inside, path):
    inside.files.virtual("/" + path, "secret")
    inside.files.symlink("/alias", "/" + path)
    fs = inside.enter()

    assert errno_of((fs / path).read_text) == errno_of((fs / "alias").read_text) == errno.EPERM
    assert not inside.asked("read")


def test_links_lead_where_they_do_in_the_sandbox(inside):
    inside.files.write("/etc/passwd", "the sandbox's\n")
    inside.files.write("/w/a", "a")
    for name, target in dict(absolute="/etc/passwd", near="a", up="../../../..", here=".",
                             broken="/nowhere").items():
        inside.files.symlink(f"/w/{name}", target)
    w = inside.enter() / "w"

    assert {name: os.readlink(w / name) for name in os.listdir(w) if name != "a"} == dict(
        absolute="../etc/passwd", near="a", up="..", here=".", broken=".e2bfs-broken-link")
    assert (w / "absolute").read_text() == (w / "up/etc/passwd").read_text() == "the sandbox's\n"
    assert (w / "absolute").lstat().st_size == len("../etc/passwd")


def test_an_old_envd_can_be_read(inside):
    inside.sandbox.envd_version = "0.1.0"
    guest = inside.proxy.guest(inside.sandbox)
    guest.old_shape = guest.ignores_range = True
    inside.files.huge("/w/a", MIB)
    w = inside.enter() / "w"

    assert os.listdir(w) == ["a"]
    assert (w / "a").read_bytes() == pattern(0, MIB)


def test_a_server_that_ignores_ranges_can_be_read_up_to_the_limit(inside):
    inside.proxy.guest(inside.sandbox).ignores_range = True
    inside.files.huge("/a", MIB + 5)
    inside.files.huge("/b", 9 * MIB)
    fs = inside.enter()

    assert (fs / "a").read_bytes() == pattern(0, MIB + 5)
    assert errno_of((fs / "b").read_bytes) == errno.EFBIG


@pytest.mark.parametrize("ctl", [None, "extend"])
def test_nothing_can_be_changed_or_executed(inside, ctl):
    inside.files.write("/tmp/run", "#!/bin/sh\necho ran\n", mode=0o755)
    tmp = inside.enter(ctl=ctl) / "tmp"

    assert stat.filemode(tmp.parent.stat().st_mode) == "dr-x------"
    assert errno_of(subprocess.run, [tmp / "run"]) == errno.EACCES
    for change in ((tmp / "run").unlink, (tmp / "new").touch, (tmp / "dir").mkdir,
                   lambda: (tmp / "run").write_text("x"), lambda: (tmp / "run").chmod(0)):
        assert errno_of(change) == errno.EROFS
    assert (tmp / "run").read_text() == "#!/bin/sh\necho ran\n"


def test_a_broken_link_is_missing_when_it_is_followed(inside):
    inside.files.symlink("/w/broken", "/nowhere")
    w = inside.enter() / "w"

    assert errno_of(os.stat, w / "broken") == errno.ENOENT
    assert [(entry.is_symlink(), entry.is_file()) for entry in os.scandir(w)] == [(True, False)]


def test_a_directory_of_many_thousands_is_listed(inside):
    names = inside.files.crowd("/w", 43_000)

    assert os.listdir(inside.enter(ttl=LONG_TTL) / "w") == sorted(names)


def test_df_makes_up_no_figure_for_a_sandboxs_disk(inside):
    figures = os.statvfs(inside.enter() / "tmp")

    assert (figures.f_blocks, figures.f_bfree, figures.f_files) == (0, 0, 0)
