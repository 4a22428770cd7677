"""Nothing that a sandbox answers can reach this machine's files or exhaust the daemon."""

import errno
import gzip
import json
import os
import stat
from contextlib import ExitStack
from dataclasses import replace

import pytest

from inside import LONG_TTL, errno_of, file_entry, link_entry
from simulator.guest import pattern

MIB = 1 << 20


def test_entries_with_impossible_names_are_skipped(inside):
    names = ["", ".", "..", "../x", "/etc", "a\0b", "n" * 256, 7, None, "z", "fine", "fine"]
    inside.lie("/w", *map(file_entry, names))

    assert os.listdir(inside.enter() / "w") == ["fine", "z"]


def test_no_link_leads_out_of_the_sandbox(inside, tmp_path):
    ours = tmp_path / "ours"
    ours.write_text("this machine's")
    targets = [str(ours), f"{'../' * 30}{ours}", f"/w/{'../' * 30}{ours}", "/..", "..", "/", "//",
               "0/../../..", "4/../../state", "/../state", "a\0/../..", "n" * 300, "/a" * 3000]
    inside.lie("/w", *(link_entry(str(number), target) for number, target in enumerate(targets)))
    fs = inside.enter(ttl=LONG_TTL)

    assert len(os.listdir(fs / "w")) == len(targets)
    for link in (fs / "w").iterdir():
        assert (os.path.realpath(link) + "/").startswith(f"{fs}/")
        assert not link.is_file()


def test_only_regular_files_are_opened_in_the_sandbox(inside):
    inside.files.fifo("/w/log.txt")
    inside.files.device("/w/zero", endless=True)
    inside.files.socket("/w/socket")
    inside.lie("/v", file_entry("a", permissions="prw-r--r--"), {"name": "b", "size": "5"})
    fs = inside.enter(ttl=LONG_TTL)

    assert inside.mount.shell(f"grep -r x {fs}/w {fs}/v").stderr == ""
    assert errno_of((fs / "w/zero").read_bytes) == errno.EACCES
    assert stat.S_ISFIFO((fs / "v/a").stat().st_mode) and (fs / "v/b").is_socket()
    assert not inside.asked("read")


@pytest.mark.parametrize("body", [
    b"", b"[]", b"null", b'{"entries":{}}', b'{"entries":[1]}', b'{"code":"internal"}',
    b'{"entries":[{"name":"a"}', b'{"entries":[{"name":"a","size":"-1"}]}',
    b'{"entries":[{"name":"a","size":"99999999999999999999"}]}', b"[" * 1000])
def test_a_malformed_listing_is_an_error(inside, body):
    inside.proxy.fail("raw", route="list", body=body)

    assert errno_of(os.listdir, inside.enter()) == errno.EIO


@pytest.mark.parametrize("skip", [0, 1], ids=["first", "later"])
@pytest.mark.parametrize("kind, fields", [
    ("cut", dict(after=1000)),
    ("short", dict(after=1000)),
    ("wrong_length", dict(size=1000)),
    ("headers", dict(headers={"Content-Range": f"bytes 4096-266239/{MIB}"})),
    ("headers", dict(headers={"Content-Range": "nonsense"})),
    ("raw", dict(body=b"")),
    ("raw", dict(body=b"x" * 2 * MIB)),
    (416, dict(headers={"Content-Range": "bytes */0"})),
    ("edit", dict(edit=lambda request, good: replace(
        good, chunks=None, body=gzip.compress(b"x" * (256 << 10)),
        headers={"Content-Range": good.headers["Content-Range"], "Content-Encoding": "gzip"}))),
], ids=lambda value: "" if isinstance(value, dict) else None)
def test_a_read_that_is_not_what_was_asked_for_is_an_error(inside, kind, fields, skip):
    inside.files.huge("/a", MIB)
    inside.proxy.fail(kind, route="read", skip=skip, **fields)

    cat = inside.run("cat a", timeout=2)

    assert cat.returncode == 1 and "No such file" not in cat.stderr
    assert cat.stdout.encode() == pattern(0, len(cat.stdout))


def test_a_kernel_file_that_comes_without_gzip_is_an_error_and_not_empty(inside):
    inside.files.virtual("/proc/uptime", "1.00\n")
    inside.proxy.fail("raw", route="read", body=b"")

    assert errno_of((inside.enter() / "proc/uptime").read_text) == errno.EIO


def test_a_file_without_end_is_too_large(inside):
    inside.files.virtual("/proc/zero", "", endless=True)

    assert errno_of((inside.enter() / "proc/zero").read_text) == errno.EFBIG
    assert "8 MiB" in inside.mount.status()["lastError"]


def test_a_directory_that_is_too_large_fails_but_its_files_can_be_named(inside):
    inside.files.write("/w/a", "a")
    inside.lie("/w", *[{}] * 250_001)
    w = inside.enter() / "w"

    assert errno_of(os.listdir, w) == errno.EFBIG
    assert (w / "a").read_text() == "a"


def test_a_path_cannot_grow_without_end(inside):
    name = "d" * 250
    inside.proxy.fail("raw", route="stat", body=json.dumps(
        {"entry": {"type": "FILE_TYPE_DIRECTORY", "permissions": "drwxr-xr-x"}}).encode())

    descent = inside.run(f"for i in $(seq 99); do cd -P {name} || exit $i; done")

    assert descent.returncode == 4096 // len(f"/{name}") + 1 and "too long" in descent.stderr


def test_open_directories_cannot_hold_memory_without_end(inside):
    entries = [link_entry(str(number), "t" * 4000) for number in range(4000)]
    inside.files.mkdir("/w")
    inside.proxy.fail("raw", route="list", file="/w",
                      body=json.dumps({"entries": entries}).encode())
    other = inside.api.add_sandbox()
    w = inside.enter(ttl=0) / "w"

    with ExitStack() as stack:
        refusals = {errno_of(lambda: stack.enter_context(os.scandir(w))) for _ in range(6)}
        assert refusals == {0, errno.ENFILE}
        assert "tmp" in os.listdir(inside.fs(other))


def test_one_listing_counts_once_however_often_it_is_open(inside):
    inside.lie("/w", *(link_entry(str(number), "t" * 4000) for number in range(2000)))
    w = inside.enter(ttl=LONG_TTL) / "w"

    with ExitStack() as stack:
        assert {errno_of(lambda: stack.enter_context(os.scandir(w))) for _ in range(40)} == {0}


def test_names_without_end_take_away_no_open_file_and_no_working_directory(inside):
    inside.files.write("/w/a", "a")
    inside.lie("/many", *(link_entry(str(number), "/") for number in range(9000)))
    fs = inside.enter(ttl=LONG_TTL)
    working_directory = os.open(fs / "w", os.O_PATH)

    with open(fs / "w/a") as idle:
        assert sum(map(os.path.islink, os.scandir(fs / "many"))) == 9000
        assert idle.read() == "a"
    assert os.stat("a", dir_fd=working_directory).st_size == 1
    assert os.readlink(fs / "many/0") == ".."
    os.close(working_directory)
