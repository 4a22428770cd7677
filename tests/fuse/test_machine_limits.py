"""The mount suits the machine's page size and limits, and the integers of its programs."""

import mmap
import os
import random
import re
import resource

import pytest

from preload import build_library, preloading

KIB, MIB = 1 << 10, 1 << 20
LARGEST_READ = MIB  # as in vfs/node.h, from which the buffers derive


@pytest.mark.parametrize("page_size", [4 * KIB, 16 * KIB, 64 * KIB])
def test_the_kernel_sends_no_read_larger_than_the_buffers(inside, e2bfs, tmp_path_factory,
                                                          page_size):
    """libfuse tells the kernel how many pages a read may have. This kernel has its own page size,
    so a read is counted in pages, and then measured in those that libfuse believes in."""
    content = random.Random(0).randbytes(6 * MIB)
    inside.files.write("/large", content)
    library = build_library("large_pages", tmp_path_factory)
    fs = inside.enter(debug=True, env={**preloading(library, e2bfs), "PAGE_SIZE": page_size})

    with open(fs / "large", "rb", buffering=0) as file, mmap.mmap(-1, len(content)) as aligned:
        assert file.readinto(aligned) == len(content)
        assert aligned[:] == content

    largest_reply = max(map(int, re.findall(r"outsize: (\d+)", inside.mount.stderr)))
    pages = largest_reply // mmap.PAGESIZE
    assert 0 < pages * page_size <= LARGEST_READ


def test_inode_numbers_are_distinct_and_exact_in_a_double(inside):
    for number in range(50):
        inside.files.write(f"/directory/{number}", "text")
    fs = inside.enter()
    paths = [inside.mount.path, *fs.parent.iterdir(), *fs.glob("directory/*")]
    listed = [entry.inode() for directory in (inside.mount, fs.parent, fs / "directory")
              for entry in os.scandir(directory)]

    numbers = [path.lstat().st_ino for path in paths]

    assert len(set(numbers)) == len(paths) > 50
    assert all(0 < number < 2 ** 53 for number in numbers + listed)
    assert set(numbers[1:]) <= set(listed)


@pytest.mark.parametrize("foreground", [True, False])
def test_the_daemon_raises_its_soft_limit_of_descriptors(e2bfs, foreground):
    mount = e2bfs.mount(foreground=foreground, wrapper=["prlimit", "--nofile=64:1000"])

    assert resource.prlimit(mount.pid, resource.RLIMIT_NOFILE) == (1000, 1000)
