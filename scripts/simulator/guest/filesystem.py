"""The files of one sandbox, in memory."""

from __future__ import annotations

import errno
import os
import posixpath
import stat
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

from .pattern import pattern

_NAME_MAX = 255
_PATH_MAX = 4096
_MAX_LINKS = 40
_BLOCK = 4096

Content = Union[str, bytes]


@dataclass(eq=False)
class Node:
    """A file of any type. Assigning to a field takes effect at once and changes nothing else."""

    kind: int  # stat.S_IFREG and the like
    mode: int = 0o644  # with the setuid, setgid and sticky bits
    mtime_ns: int = 0
    owner: str = "user"
    group: str = "user"
    xattrs: Mapping[str, str] = field(default_factory=dict)
    size: int = 0  # what Stat says, and what a read without gzip announces

    data: bytearray = field(default_factory=bytearray, repr=False)
    compute: Callable[[int, int], bytes] | None = None  # gives (offset, length) in place of data
    target: str = ""  # a link's text
    children: dict[str, "Node"] = field(default_factory=dict, repr=False)
    entry_bytes: int = 0  # what a directory's entries have taken on the disk; `size` follows it

    unreadable: bool = False  # a directory that fails its own listing and its parent's
    seekable: bool = True  # if not, a read without gzip gets a 500
    blocks: bool = False  # a read waits until this is cleared, even after its client has left
    endless: bool = False  # a gzipped read gives zeros for ever
    on_access: Callable[["Node"], object] | None = None  # runs whenever it is looked up

    def read(self, offset: int, length: int) -> bytes:
        if self.endless:
            return bytes(length)
        if self.compute:
            return self.compute(offset, max(0, min(length, self.size - offset)))
        return bytes(self.data[offset:offset + length])


class FileSystem:
    """Paths are absolute. A byte that is not UTF-8 is spelled as os.fsdecode() spells it.

    A method that makes a file also makes its parents, replaces what was there, takes the fields
    of Node as keywords, and returns the Node. Failures raise OSError as the kernel would.
    Every method is safe from any thread; hold `lock` to make several changes look like one.
    """

    def __init__(self, clock: Callable[[], int] = time.time_ns) -> None:
        self.lock = threading.RLock()
        self.clock = clock
        self._root = Node(stat.S_IFDIR, 0o755, clock(), "root", "root", size=_BLOCK)

    # Making and changing

    def write(self, path: str, content: Content = b"", **fields: Any) -> Node:
        """A regular file. It is a new one, as after a rename: a read in flight keeps the old."""
        data = bytearray(_bytes(content))
        return self._make(path, stat.S_IFREG, {"data": data, "size": len(data), **fields})

    def append(self, path: str, content: Content) -> None:
        with self.lock:
            node = self._stored(path)
            node.data += _bytes(content)
            node.size, node.mtime_ns = len(node.data), self.clock()

    def truncate(self, path: str, size: int = 0) -> None:
        """In place: a read in flight comes up short."""
        with self.lock:
            node = self._stored(path)
            node.data = node.data[:size].ljust(size, b"\0")
            node.size, node.mtime_ns = size, self.clock()

    def overwrite(self, path: str, content: Content, offset: int = 0) -> None:
        """In place, like pwrite(): a read in flight gets the new bytes that lie ahead of it."""
        with self.lock:
            node, new = self._stored(path), _bytes(content)
            data = node.data.ljust(offset, b"\0")
            data[offset:offset + len(new)] = new
            node.data, node.size, node.mtime_ns = data, len(data), self.clock()

    def rewrite(self, path: str, content: Content) -> None:
        """In place, like a shell's `>`."""
        with self.lock:
            self.truncate(path)
            self.append(path, content)

    def rename(self, source: str, destination: str) -> None:
        """Keeps the mtime. A read in flight of either file goes on with the file that it has."""
        with self.lock:
            node = self.node(source)
            self.remove(source)
            self._link(destination, node)

    def crowd(self, path: str, count: int, content: Content = b"") -> list[str]:
        """A directory of many files, made quickly: all are one Node. Returns their names."""
        names = [f"file{number:06}" for number in range(count)]
        with self.lock:
            node, directory = self.write(f"{path}/{names[0]}", content), self._directory(path)
            for name in names:
                _enter(directory, name, node)
        return names

    def load(self, path: str, source: Path) -> None:
        """Copies a file, link or tree from this machine's disk, with its modes, mtimes and sizes.
        Later changes on the disk show only after another load()."""
        status = source.lstat()
        fields = {"mode": stat.S_IMODE(status.st_mode), "mtime_ns": status.st_mtime_ns}
        with self.lock:
            if stat.S_ISLNK(status.st_mode):
                self.symlink(path, os.readlink(source), **fields)
            elif stat.S_ISREG(status.st_mode):
                self.write(path, source.read_bytes(), **fields)
            else:
                self.mkdir(path).children.clear()
                for child in source.iterdir():
                    self.load(posixpath.join(path, child.name), child)
                self.mkdir(path, size=status.st_size, **fields)

    def huge(self, path: str, size: int, compute: Callable[[int, int], bytes] = pattern,
             **fields: Any) -> Node:
        """A regular file whose bytes are compute(offset, length). Assign `size` to resize it."""
        return self._make(path, stat.S_IFREG, {"size": size, "compute": compute, **fields})

    def virtual(self, path: str, content: Content | Callable[[], Content], size: int = 0,
                **fields: Any) -> Node:
        """A file that only a gzipped read gets right: size 0 as in /proc, or 4096 as in /sys.
        A function gives the content anew for each request."""
        def renew(node: Node) -> None:
            node.data = bytearray(_bytes(content() if callable(content) else content))

        usual = {"mode": 0o444, "owner": "root", "group": "root", "on_access": renew}
        return self._make(path, stat.S_IFREG, {**usual, "size": size, **fields})

    def mkdir(self, path: str, **fields: Any) -> Node:
        """A directory that is already there keeps its entries."""
        with self.lock:
            node = self._directory(path)
            for name, value in fields.items():
                setattr(node, name, value)
            return node

    def symlink(self, path: str, target: str, **fields: Any) -> Node:
        usual = {"mode": 0o777, "target": target, "size": len(_bytes(target))}
        return self._make(path, stat.S_IFLNK, usual | fields)

    def fifo(self, path: str, **fields: Any) -> Node:
        """To play its writer, assign `data` and then clear `blocks`."""
        return self._make(path, stat.S_IFIFO, {"blocks": True, "seekable": False, **fields})

    def socket(self, path: str, **fields: Any) -> Node:
        return self._make(path, stat.S_IFSOCK, fields)

    def device(self, path: str, block: bool = False, **fields: Any) -> Node:
        """Reads as /dev/null does, or with endless=True as /dev/zero does."""
        return self._make(path, stat.S_IFBLK if block else stat.S_IFCHR, fields)

    def remove(self, path: str) -> None:
        """Removes a directory with all that it holds."""
        with self.lock:
            self.node(path)
            parent = self.node(posixpath.dirname(path), follow=True)
            del parent.children[posixpath.basename(path)]
            parent.mtime_ns = self.clock()

    # Looking

    def node(self, path: str, follow: bool = False) -> Node:
        """Like lstat(), or with `follow` like stat()."""
        return self.resolve(path, follow)[1]

    def read(self, path: str) -> bytes:
        """What `cat` would print inside the sandbox."""
        node = self.node(path, follow=True)
        return node.read(0, max(node.size, len(node.data)))

    def names(self, path: str) -> list[str]:
        """A directory's entries, in the order of their bytes."""
        with self.lock:
            return sorted(self.node(path, follow=True).children, key=_bytes)

    def entries(self, path: str) -> list[tuple[str, Node]]:
        """Like names(), each with its node. Fails if one of them cannot be looked up."""
        with self.lock:
            directory, prefix = self.node(path, follow=True), posixpath.join(path, "")
            return [(name, _child(directory, name, prefix + name)) for name in self.names(path)]

    def resolve(self, path: str, follow: bool = True) -> tuple[str, Node]:
        """The path without links, and its node. An error's filename is where the walk stopped."""
        if "\0" in path:
            raise _error(errno.EINVAL, path)
        if len(_bytes(path)) >= _PATH_MAX:
            raise _error(errno.ENAMETOOLONG, path)
        with self.lock:
            trail, ahead, links = [("", self._root)], path.split("/")[::-1], 0
            while ahead:
                (where, directory), name = trail[-1], ahead.pop()
                if directory.kind != stat.S_IFDIR:
                    raise _error(errno.ENOTDIR, where)
                if name == ".." and len(trail) > 1:
                    trail.pop()
                if name in ("", ".", ".."):
                    continue
                where += "/" + name
                node = _child(directory, name, where)
                if node.kind != stat.S_IFLNK or not (ahead or follow):
                    trail.append((where, node))
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise _error(errno.ELOOP, where)
                if node.target.startswith("/"):
                    del trail[1:]
                ahead += node.target.split("/")[::-1]
            return trail[-1][0] or "/", trail[-1][1]

    def _stored(self, path: str) -> Node:
        node = self.node(path, follow=True)
        if node.kind != stat.S_IFREG or node.compute:
            raise _error(errno.EINVAL, path)
        return node

    def _directory(self, path: str) -> Node:
        try:
            return self.node(path + "/")
        except FileNotFoundError:
            return self._make(path, stat.S_IFDIR, {"mode": 0o755, "size": _BLOCK})

    def _make(self, path: str, kind: int, fields: dict[str, Any]) -> Node:
        fields.setdefault("mtime_ns", self.clock())
        return self._link(path, Node(kind, **fields))

    def _link(self, path: str, node: Node) -> Node:
        directory, name = posixpath.split(path)
        if not path.startswith("/") or name in ("", ".", ".."):
            raise ValueError(f"{path!r} must start with a slash and end in a name")
        with self.lock:
            parent = self._directory(directory)
            if name not in parent.children:
                parent.mtime_ns = self.clock()
            _enter(parent, name, node)
            return node


def _enter(directory: Node, name: str, node: Node) -> None:
    """A directory grows by blocks and never shrinks, as on ext4. Size 0 stays, as in /proc."""
    if name not in directory.children and directory.size:
        directory.entry_bytes += 8 + _round_up(len(_bytes(name)), 4)
        directory.size = max(directory.size, _round_up(directory.entry_bytes, _BLOCK))
    directory.children[name] = node


def _round_up(number: int, unit: int) -> int:
    return number + -number % unit


def _child(directory: Node, name: str, path: str) -> Node:
    if len(_bytes(name)) > _NAME_MAX:
        raise _error(errno.ENAMETOOLONG, path)
    node = directory.children.get(name)
    if node is None:
        raise _error(errno.ENOENT, path)
    if node.on_access:
        node.on_access(node)
    return node


def _bytes(content: Content) -> bytes:
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
