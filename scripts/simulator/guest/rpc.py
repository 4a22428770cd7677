"""envd's Stat and ListDir, in the JSON of the Connect protocol."""

import errno
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from ..compression import gzipped
from ..messages import Reply
from ..wire import SECOND, encode, format_time
from .filesystem import FileSystem, Node
from .messages import GuestRequest, absolute, as_text, encodings, reason

Entry = dict[str, object]

_STATUSES = {"invalid_argument": 400, "failed_precondition": 400, "unauthenticated": 401,
             "not_found": 404, "internal": 500}
_TYPES = {stat.S_IFREG: "FILE_TYPE_FILE", stat.S_IFDIR: "FILE_TYPE_DIRECTORY"}
_KIND_LETTERS = {stat.S_IFREG: "", stat.S_IFDIR: "d", stat.S_IFLNK: "L", stat.S_IFIFO: "p",
                 stat.S_IFSOCK: "S", stat.S_IFBLK: "D", stat.S_IFCHR: "Dc"}
_MODE_LETTERS = {stat.S_ISUID: "u", stat.S_ISGID: "g", stat.S_ISVTX: "t"}
_LETTER_ORDER = "dLDpSugct"
_OLD_FIELDS = ("name", "type", "path")
_TEXT_FIELDS = ("name", "path", "owner", "group", "symlinkTarget")
_METADATA = "user.e2b."
_HEADERS = {"Accept-Encoding": "gzip", "Content-Type": "application/json", "Vary": "Origin"}


class RpcError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.reply = Reply(_STATUSES[code], encode({"code": code, "message": as_text(message)}),
                           dict(_HEADERS))


def unreadable(listed: str, directory: str) -> RpcError:
    """A listing opens each of its subdirectories too, and fails if it cannot."""
    return RpcError("internal", f"error reading directory {listed}: "
                                f"open {directory}: no such file or directory")


def link_loop(path: str) -> RpcError:
    return RpcError("failed_precondition", f'cyclic symlink or chain >255 links at "{path}"')


def answer(files: FileSystem, request: GuestRequest, user: str, old_shape: bool) -> Reply:
    if not request.headers.get("content-type", "").startswith("application/json"):
        return Reply(415, headers={"Accept-Post": "application/json"})
    try:
        with files.lock:
            body = encode(_call(files, request, _path(request, user), old_shape))
    except RpcError as error:
        return error.reply
    reply = Reply(200, body, dict(_HEADERS))
    return gzipped(request, reply) if "gzip" in encodings(request) else reply


def _path(request: GuestRequest, user: str) -> str:
    if request.file is None:
        raise RpcError("invalid_argument", "unmarshal message: proto: syntax error")
    try:
        return absolute(request.file, user)
    except ValueError as error:
        raise RpcError("invalid_argument", str(error)) from error


def _call(files: FileSystem, request: GuestRequest, path: str, old_shape: bool) -> object:
    if request.route == "stat":
        return {"entry": _marshal(_stat(files, path), old_shape)}
    found = _walk(files, _directory(files, path), posixpath.normpath(path), request.depth)
    entries = [_marshal(entry, old_shape) for entry in found]
    return {"entries": entries} if entries else {}


def _stat(files: FileSystem, path: str) -> Entry:
    try:
        return _entry(files, path, path, files.node(path))
    except OSError as error:
        detail = f"lstat {path}: {reason(error)}"
        if error.errno == errno.ENOENT:
            raise RpcError("not_found", f"file not found: {detail}") from error
        raise RpcError("internal", f"error getting file info: {detail}") from error


def _directory(files: FileSystem, path: str) -> str:
    try:
        resolved, node = files.resolve(path)
    except OSError as error:
        if error.errno == errno.ENOENT:
            raise RpcError("not_found",
                           f"path not found: lstat {error.filename}: {reason(error)}") from error
        if error.errno == errno.ELOOP:
            raise link_loop(path) from error
        raise RpcError("internal", f"error resolving symlink: {reason(error)}") from error
    if node.kind != stat.S_IFDIR:
        raise RpcError("invalid_argument", f"path is not a directory: {resolved}")
    return resolved


def _walk(files: FileSystem, resolved: str, shown: str, depth: int) -> Iterator[Entry]:
    try:
        entries = files.entries(resolved)
    except OSError as error:
        raise RpcError("internal", f"error reading directory {resolved}: "
                                   f"lstat {error.filename}: {reason(error)}") from error
    prefix, shown_prefix = posixpath.join(resolved, ""), posixpath.join(shown, "")
    if files.node(resolved).unreadable:
        raise unreadable(resolved, resolved)
    for name, node in entries:
        child, shown_child = prefix + name, shown_prefix + name
        if node.unreadable:
            raise unreadable(resolved, child)
        yield _entry(files, child, shown_child, node)
        if depth > 1 and node.kind == stat.S_IFDIR:
            yield from _walk(files, child, shown_child, depth - 1)


def _entry(files: FileSystem, path: str, shown: str, node: Node) -> Entry:
    entry: Entry = {
        "name": shown.rstrip("/").rpartition("/")[2] or "/", "path": shown,
        "size": node.size and str(node.size), "permissions": _permissions(node.kind, node.mode),
        "owner": node.owner, "group": node.group,
        "modifiedTime": node.mtime_ns and _timestamp(node.mtime_ns)}
    if node.kind != stat.S_IFLNK:
        return entry | _about_target(node)
    entry["symlinkTarget"] = path  # which is what a broken link keeps
    with suppress(OSError):
        entry["symlinkTarget"], target = files.resolve(path)
        entry |= _about_target(target)
    return entry


def _about_target(node: Node) -> Entry:
    metadata = {name.removeprefix(_METADATA): value for name, value in node.xattrs.items()
                if name.startswith(_METADATA)}
    return {"type": _TYPES.get(node.kind), "mode": node.mode & 0o777, "metadata": metadata}


@lru_cache
def _permissions(kind: int, mode: int) -> str:
    """Go's notation, in which any number of letters come before the nine bits."""
    letters = [*_KIND_LETTERS[kind],
               *(letter for bit, letter in _MODE_LETTERS.items() if mode & bit)]
    flags = "".join(sorted(letters, key=_LETTER_ORDER.index)) or "-"
    return flags + stat.filemode(mode & 0o777)[1:]


@lru_cache(maxsize=1 << 14)
def _timestamp(ns: int) -> str:
    """With 0, 3, 6 or 9 digits in the fraction."""
    fraction = f".{ns % SECOND:09d}"
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return format_time(ns - ns % SECOND).removesuffix("Z") + fraction.rstrip(".") + "Z"


def _marshal(entry: Entry, old_shape: bool) -> Entry:
    """Leaves out zero values, and refuses text that is not UTF-8, as protobuf does."""
    kept = {name: value for name, value in entry.items()
            if value and (name in _OLD_FIELDS or not old_shape)}
    for name in _TEXT_FIELDS:
        value = kept.get(name)
        if isinstance(value, str) and not value.isascii() and as_text(value) != value:
            raise RpcError("internal", "marshal message: proto: field filesystem.EntryInfo."
                           f"{name.replace('Target', '_target')} contains invalid UTF-8")
    return kept
