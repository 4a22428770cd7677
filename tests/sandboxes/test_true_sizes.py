"""Every file has its true size, so tools that trust stat() get all of it and no more."""

import mmap
import os

import pytest

from promised import files_in, outlast_ttl, promised_files


@pytest.fixture
def fleet(api):
    """With empty files, characters of several bytes, and a file that takes several reads."""
    return [
        api.add_sandbox(alias=None, state="paused"),
        api.add_sandbox(metadata={"user": "zoë 😀"}, volume_mounts=[{"name": "a", "path": "/a"}]),
        api.add_sandbox(metadata={f"key{n}": f"value {n} é" * 20 for n in range(2000)}),
    ]


def promised_bytes(fleet):
    return {f"sandboxes/{sandbox.id}/{name}": text.encode()
            for sandbox in fleet for name, text in promised_files(sandbox).items()}


def output_of(mount, script):
    result = mount.shell(f"set -o pipefail; {script}")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("copy", [
    "cp -r sandboxes {to}",
    "cp -a sandboxes {to}",
    "tar -cf - sandboxes | tar --warning=no-timestamp -xf - -C {to}",
    "tar --sparse -cf - sandboxes | tar --warning=no-timestamp -xf - -C {to}",
    "rsync -a sandboxes {to}",
])
def test_a_copy_is_exact(fleet, mount, tmp_path, copy):
    target = tmp_path / "copy"
    target.mkdir()
    output_of(mount, copy.format(to=target))

    assert sorted(os.listdir(target / "sandboxes")) == mount.ids()
    for sandbox in fleet:
        assert files_in(target / "sandboxes" / sandbox.id) == promised_files(sandbox)


def test_rsync_copies_again_just_what_changed(api, fleet, mount, tmp_path):
    rsync = f"rsync -a --modify-window=-1 --out-format=%n sandboxes/ {tmp_path}/copy"
    output_of(mount, rsync)
    fleet[1].cpu_count = 4
    outlast_ttl(api, mount)

    copied = [name for name in output_of(mount, rsync).split() if not name.endswith("/")]
    assert copied == [f"{fleet[1].id}/cpuCount"]


@pytest.mark.parametrize("measure", ["wc -c", "stat -c '%s %n'", "du -b"])
def test_sizes_agree_with_the_contents(fleet, mount, measure):
    lines = output_of(mount, f"{measure} sandboxes/*/*").splitlines()
    sizes = {path: int(size) for size, path in map(str.split, lines) if path != "total"}
    assert sizes == {path: len(data) for path, data in promised_bytes(fleet).items()}


@pytest.mark.parametrize("reader, part", [
    ("cat", lambda data: data),
    ("tail -q -c 3", lambda data: data[-3:]),
    ("tail -q -n 2", lambda data: b"".join(data.splitlines(keepends=True)[-2:])),
    ("rg --mmap -j1 -I -N ''", lambda data: data),
    ("rg --no-mmap -j1 -I -N ''", lambda data: data),
], ids=["cat", "tail -c", "tail -n", "rg with mmap", "rg"])
def test_readers_get_the_same_bytes(fleet, mount, reader, part):
    files = promised_bytes(fleet)
    assert output_of(mount, f"{reader} {' '.join(files)}").encode() == \
        b"".join(map(part, files.values()))


def test_rg_searches_the_tree(fleet, mount):
    assert output_of(mount, "rg -l zoë sandboxes") == f"sandboxes/{fleet[1].id}/metadata.json\n"


@pytest.mark.parametrize("sharing", [mmap.MAP_SHARED, mmap.MAP_PRIVATE], ids=["shared", "private"])
def test_mmap_gives_the_whole_file(fleet, mount, sharing):
    for path, data in promised_bytes(fleet).items():
        if data:
            with (mount / path).open("rb") as file, \
                    mmap.mmap(file.fileno(), 0, sharing, mmap.PROT_READ) as mapped:
                assert mapped[:] == data


def test_a_read_may_start_anywhere(fleet, mount):
    path, data = max(promised_bytes(fleet).items(), key=lambda item: len(item[1]))

    with (mount / path).open("rb", buffering=0) as file:
        assert file.seek(0, os.SEEK_END) == len(data)
        for offset in (len(data) + 5000, len(data), len(data) - 1, 131071, 4095, 1):
            assert os.pread(file.fileno(), 5000, offset) == data[offset:offset + 5000]


def test_the_size_follows_a_value_that_grows_and_shrinks(api, e2bfs):
    sandbox = api.add_sandbox()
    mount = e2bfs.mount()
    path = mount / "sandboxes" / sandbox.id / "alias"

    for alias in ("base", "x" * 9000, "y", "", "base"):
        sandbox.alias = alias
        outlast_ttl(api, mount)
        expected = promised_files(sandbox)["alias"]
        assert (path.stat().st_size, path.read_text()) == (len(expected), expected)
