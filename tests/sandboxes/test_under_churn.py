"""What programs count on while the fleet changes beneath them."""

import ctypes
import json
import os
import platform
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import TTL, wait_until
from trouble import error_of, keep_trying, wait_for_health

_libc = ctypes.CDLL(None, use_errno=True)
_DIRENT = struct.Struct("QqHB")

# Not libc's getcwd(), which may fall back on walking "..".
ASK_FOR_CWD = """
import ctypes, sys
for _ in sys.stdin:
    path = ctypes.create_string_buffer(4096)
    ctypes.CDLL(None).syscall(int(sys.argv[1]), path, 4096)
    print(path.value.decode(), flush=True)
"""
SYS_GETCWD = {"x86_64": 79, "aarch64": 17, "riscv64": 17, "loongarch64": 17}


@contextmanager
def opened(directory):
    fd = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def entries(fd, size=32768):
    """Yields each name with the position after it, reading `size` bytes at a time."""
    data = ctypes.create_string_buffer(size)
    while filled := _libc.getdents64(fd, data, size):
        assert filled > 0, os.strerror(ctypes.get_errno())
        chunk, at = data.raw, 0
        while at < filled:
            _, position, length, _ = _DIRENT.unpack_from(chunk, at)
            name = chunk[at + _DIRENT.size:at + length].partition(b"\0")[0].decode()
            if name not in (".", ".."):
                yield name, position
            at += length


def names(fd):
    return [name for name, _ in entries(fd)]


def churn_and_refresh(api, mount):
    api.churn(10)
    api.sandboxes()[-1].kill()
    api.add_sandbox()
    wait_until(lambda: mount.ids() == api.ids())


def test_each_read_is_one_version_while_values_flip_under_16_readers(api, make_mount):
    versions = [{"v": "a"}, {"v": "b" * 9000}, {"v": "c" * 200_000}, {"v": "d" * 9000}]
    sandbox = api.add_sandbox(metadata=versions[0])
    mount = make_mount(ttl=0)
    seen, finished = set(), False

    def read():
        while not finished:
            seen.add(versions.index(json.loads(mount.read(sandbox, "metadata.json"))))
            time.sleep(0.001)

    with ThreadPoolExecutor(16) as pool:
        readers = [pool.submit(read) for _ in range(16)]
        try:
            for turn in range(1, 17):
                sandbox.metadata = versions[turn % len(versions)]
                seen.clear()
                mount.ids()
                wait_until(lambda: turn % len(versions) in seen or any(r.done() for r in readers))
        finally:
            finished = True
    assert [reader.exception() for reader in readers] == [None] * 16


@pytest.mark.parametrize("directory, state", [("sandboxes", None), ("by-state/running", "running")])
def test_rewound_directory_lists_the_fleet_as_it_is_now(api, mount, directory, state):
    api.populate(running=150, paused=50)
    wait_until(lambda: mount.ids() == api.ids())

    with opened(mount / directory) as fd:
        for _ in range(3):
            assert sorted(names(fd)) == api.ids(state)
            api.churn(10)
            time.sleep(2 * TTL)
            os.lseek(fd, 0, os.SEEK_SET)


def test_rewound_directory_fails_in_an_outage_and_is_not_empty(api, make_mount):
    sandbox = api.add_sandbox()
    mount = make_mount(max_stale=0.4, timeout=1)

    with opened(mount / "sandboxes") as fd:
        assert os.listdir(fd) == [sandbox.id]  # which rewinds when it is done
        api.stop_listening()
        wait_for_health(mount, "failing")

        assert wait_until(lambda: error_of(os.listdir, fd)) == "ECONNREFUSED"


def test_seekdir_returns_to_the_same_names_under_churn(api, make_mount):
    api.populate(running=300)
    mount = make_mount()

    with opened(mount / "sandboxes") as fd:
        first = list(entries(fd))
        for index in (250, 0, 120):
            churn_and_refresh(api, mount)
            os.lseek(fd, first[index][1], os.SEEK_SET)

            assert list(entries(fd)) == first[index + 1:]


def test_tiny_buffer_lists_each_sandbox_once_under_churn(api, make_mount):
    api.populate(running=200)
    mount = make_mount()
    before, listed = api.ids(), []
    assert mount.ids() == before

    with opened(mount / "sandboxes") as fd:
        for name, _ in entries(fd, size=48):
            listed.append(name)
            if len(listed) % 50 == 1:
                churn_and_refresh(api, mount)

    assert sorted(listed) == before


@pytest.mark.parametrize("place", ["sandboxes/{}", "by-metadata/user/alice"])
def test_working_directory_survives_refreshes_pauses_and_outages(api, make_mount, place):
    sandbox = api.add_sandbox(metadata={"user": "alice"})
    mount = make_mount(max_stale=0.4, timeout=1)
    directory = mount / place.format(sandbox.id)
    command = [sys.executable, "-c", ASK_FOR_CWD, str(SYS_GETCWD.get(platform.machine(), 183))]

    with subprocess.Popen(command, cwd=directory, text=True, bufsize=1, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as sitter:
        def cwd_after_a_walk():
            # The kernel drops a directory when someone else looks its name up and fails.
            error_of(os.listdir, directory.parent)
            error_of(os.listdir, directory)
            print(file=sitter.stdin)
            return sitter.stdout.readline().strip()

        for change in (api.add_sandbox, sandbox.pause, sandbox.resume):
            change()
            assert set(keep_trying(2 * TTL, cwd_after_a_walk)) == {str(directory)}
        api.stop_listening()
        wait_for_health(mount, "failing")
        assert set(keep_trying(2 * TTL, cwd_after_a_walk)) == {str(directory)}
        api.listen()
        wait_for_health(mount, "ok")
        assert cwd_after_a_walk() == str(directory)


def test_mount_is_ready_and_its_output_closed_when_the_command_returns(api, e2bfs):
    api.populate(running=250)
    api.latency = 0.05
    script = 'for _ in 1 2 3; do said=$("$@" 2>&1) && ls "$2/sandboxes"; fusermount3 -u "$2"; done'

    result = e2bfs.run(e2bfs.mount_point(), wrapper=["sh", "-c", script, "sh"])

    assert (result.stdout.split(), result.stderr) == (api.ids() * 3, "")
