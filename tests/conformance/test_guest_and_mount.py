"""The official JS SDK lists and reads the same files as the mount."""

import pytest

from guest_trees import FILES, LINKS, local_tree, sdk_tree
from harness import Runner
from simulator import Simulator
from simulator.guest import SandboxProxy, add_demo_files


@pytest.mark.parametrize("fields", [{}, {"envd_version": "0.1.9", "envd_access_token": ""}],
                         ids=["new", "old"])
def test_the_mount_shows_what_the_sdk_finds(tmp_path, fields):
    with (Simulator() as api, SandboxProxy(api, populate=add_demo_files) as proxy,
          Runner(tmp_path, api) as e2bfs):
        sandbox = api.add_sandbox(**fields)
        files = proxy.files(sandbox)
        for path, content in FILES.items():
            files.write(path, content)
        for path, target in LINKS.items():
            files.symlink(path, target)
        files.fifo("/w/pipe")
        mount = e2bfs.mount(files=True, env={"E2B_SANDBOX_URL": proxy.url})

        for top in ("/w", "/app", "/usr", "/home"):
            tree = local_tree(mount / "sandboxes" / sandbox.id / "fs", top)
            assert tree and tree == sdk_tree(proxy, sandbox, top, tmp_path)
    assert not api.errors and not proxy.refused_writes
