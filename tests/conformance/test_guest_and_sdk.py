"""The official JS SDK lists and reads the simulator's files as the kernel does real ones."""

import hashlib
import os

import pytest

from guest_trees import FILES, LINKS, SdkError, local_tree, sdk_tree
from simulator import Simulator
from simulator.guest import SandboxProxy, add_demo_files


@pytest.fixture
def proxy():
    with Simulator() as api, SandboxProxy(api) as proxy:
        yield proxy
    assert not api.errors and not proxy.refused_writes


def make_twins(files, root):
    """Makes the same tree in the sandbox and on the disk."""
    for path, content in FILES.items():
        files.write(path, content)
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_bytes(content)
    for path, target in LINKS.items():
        files.symlink(path, target)
        (root / path[1:]).symlink_to(target)
    files.fifo("/w/pipe")
    os.mkfifo(root / "w/pipe")
    (root / "w/a.txt").chmod(0o751)
    for local in root.rglob("*"):
        node = files.node(f"/{local.relative_to(root)}")
        node.mode, node.mtime_ns = local.lstat().st_mode & 0o7777, local.lstat().st_mtime_ns


@pytest.mark.parametrize("gzip, fields", [
    (False, {}), (True, {}), (False, {"envd_version": "0.1.9", "envd_access_token": ""})])
def test_the_sdk_finds_what_the_kernel_finds_in_the_same_tree(proxy, tmp_path, gzip, fields):
    sandbox = proxy.api.add_sandbox(**fields)
    make_twins(proxy.files(sandbox), tmp_path / "root")

    tree = sdk_tree(proxy, sandbox, "/w", tmp_path, gzip)

    assert tree == local_tree(tmp_path / "root", "/w")
    assert tree.keys() > FILES.keys() and tree["/w/chain"].target == "/w/a.txt"


def test_the_sdk_reads_a_file_of_sys_whole_with_gzip(proxy, tmp_path):
    proxy.populate = add_demo_files
    tree = sdk_tree(proxy, proxy.api.add_sandbox(cpu_count=4), "/sys", tmp_path, gzip=True)
    online = tree["/sys/devices/system/cpu/online"]
    assert (online.size, online.sha256) == (4096, hashlib.sha256(b"0-3\n").hexdigest())


def test_the_sdk_tells_a_missing_file_from_a_paused_sandbox(proxy, tmp_path):
    sandbox = proxy.api.add_sandbox()
    with pytest.raises(SdkError, match="^FileNotFoundError"):
        sdk_tree(proxy, sandbox, "/nowhere", tmp_path)
    sandbox.pause()
    with pytest.raises(SdkError, match="^(Timeout|SandboxNot)"):
        sdk_tree(proxy, sandbox, "/tmp", tmp_path)
    assert (sandbox.state, proxy.wakeups) == ("paused", 0)


def test_the_sdks_traffic_wakes_a_sandbox_with_auto_resume(proxy, tmp_path):
    sandbox = proxy.api.add_sandbox(auto_resume=True, state="paused")
    assert list(sdk_tree(proxy, sandbox, "/home", tmp_path)) == ["/home/user"]
    assert (sandbox.state, proxy.wakeups) == ("running", 1)
