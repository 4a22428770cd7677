"""A tree of files as the official SDK sees it, and as the kernel does, in one comparable form."""

from __future__ import annotations

import hashlib
import json
import os
import random
import stat
import subprocess
from pathlib import Path
from typing import NamedTuple

from peers import _tool
from simulator import parse_time

_SCRIPT = Path(__file__).parent / "tools/read-tree.mjs"

FILES = {
    "/w/a.txt": b"hello\n", "/w/empty": b"", "/w/sub/deep/z": b"z",
    "/w/random": random.Random(0).randbytes(3_000_001),
    **{f"/w/names/{name}": name.encode()
       for name in ("a b", "a+b", "%20", "a\nb", '"\\<&?#', "é😀")},
}
LINKS = {"/w/to-file": "a.txt", "/w/sub/up": "..", "/w/chain": "sub/up/to-file", "/w/broken": "no"}


class SdkError(Exception):
    pass


class Item(NamedTuple):
    kind: str  # file, dir or link
    mtime_ms: int
    mode: int | None = None  # with the bits that e2bfs always gives the owner; None for a link
    size: int | None = None  # of a file
    sha256: str | None = None  # of a file
    target: str | None = None  # of a link, resolved, as a path inside the sandbox


def _item(kind, mtime_ns, mode, size, sha256, target):
    more = {"file": {"mode": mode & 0o777 | 0o400, "size": size, "sha256": sha256},
            "dir": {"mode": mode & 0o777 | 0o500},
            "link": {"target": target}}
    return Item(kind, mtime_ns // 10**6, **more[kind])


def sdk_tree(proxy, sandbox, top, home, gzip=False):
    """Items by their path in the sandbox. The SDK passes over broken links and special files."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "CONFORMANCE_TOOLS": _tool(""),
           "E2B_API_URL": proxy.api.url, "E2B_API_KEY": proxy.api.key, "E2B_SANDBOX_URL": proxy.url}
    result = subprocess.run(["node", _SCRIPT, sandbox.id, top, *["gzip"] * gzip], env=env, cwd=home,
                            text=True, timeout=50, stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    output = json.loads(result.stdout)
    if "error" in output:
        raise SdkError(output["error"])
    return {entry["path"]: _item("link" if entry.get("symlinkTarget") else entry["type"],
                                 parse_time(entry["modifiedTime"]), entry["mode"], entry["size"],
                                 entry.get("sha256"), entry.get("symlinkTarget"))
            for entry in output["found"]}


def local_tree(root, top):
    """The same for a directory that stands for a sandbox's root, such as its fs/ in a mount."""
    root, tree = Path(root).resolve(), {}
    for path in (root / top.lstrip("/")).iterdir():
        if not (path.is_file() or path.is_dir()):
            continue
        status, inside = path.lstat(), "/" + str(path.relative_to(root))
        kind = {stat.S_IFREG: "file", stat.S_IFDIR: "dir",
                stat.S_IFLNK: "link"}[stat.S_IFMT(status.st_mode)]
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest() if kind == "file" else None
        tree[inside] = _item(kind, status.st_mtime_ns, status.st_mode, status.st_size, sha256,
                             str("/" / path.resolve().relative_to(root)))
        if kind == "dir":
            tree |= local_tree(root, inside)
    return tree
