"""envd's GET /files: gzipped to the end of the file, or else as Go's file server does it."""

from __future__ import annotations

import errno
import itertools
import posixpath
import re
import stat
import sys
from collections.abc import Callable, Iterator
from email.utils import formatdate, parsedate_to_datetime
from urllib.parse import quote

from ..compression import gzipped
from ..messages import Reply
from ..wire import SECOND
from .filesystem import FileSystem, Node
from .messages import GuestRequest, absolute, encodings, http_error, reason, text_error

PIECE = 1 << 18  # what one read of a file takes; no change in place falls within it

_CONDITIONS = ("range", "if-modified-since", "if-none-match", "if-range")
_TEXT, _BINARY = "text/plain; charset=utf-8", "application/octet-stream"
_TYPES = {".txt": _TEXT, ".json": "application/json", ".html": "text/html; charset=utf-8"}
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`{|}~-]+", re.ASCII)
_RANGE = re.compile(r"bytes=(?:(\d+)-(\d*)|-(\d+))")


def answer(files: FileSystem, request: GuestRequest, user: str, ignores_range: bool,
           wait_until_open: Callable[[Node], None]) -> Reply:
    try:
        path = absolute(request.file or "", user)
    except ValueError as error:
        return http_error(400, f"error expanding and resolving path '{request.file}': {error}")
    try:
        node = files.node(path, follow=True)
    except OSError as error:
        if error.errno == errno.ENOENT:
            return http_error(404, f"path '{path}' does not exist")
        return http_error(500, f"error checking if path exists '{path}': "
                               f"stat {path}: {reason(error)}")
    if node.kind == stat.S_IFDIR:
        return http_error(400, f"path '{path}' is a directory")

    asked = {name: value for name, value in request.headers.items()
             if name != "range" or not ignores_range}
    usable = encodings(request) - ({"gzip"} if asked.keys() & _CONDITIONS else set())
    if not usable:
        return http_error(406, "error parsing Accept-Encoding: no acceptable encoding found")
    if node.kind == stat.S_IFSOCK:
        return http_error(500, f"error opening file '{path}': "
                               f"open {path}: no such device or address")
    wait_until_open(node)

    name = posixpath.basename(path)
    content_type = _TYPES.get(posixpath.splitext(name)[1])
    if "gzip" in usable:
        reply = gzipped(request, Reply(headers={"Content-Type": content_type or _BINARY},
                                       chunks=_pieces(node, range(sys.maxsize))))
    else:
        with files.lock:
            reply = _uncompressed(node, asked, content_type)
    reply.headers |= {"Content-Disposition": _disposition(name), "Vary": "Accept-Encoding"}
    return reply


def _uncompressed(node: Node, asked: dict[str, str], content_type: str | None) -> Reply:
    size, modified = node.size, node.mtime_ns // SECOND
    headers = {"Last-Modified": formatdate(modified, usegmt=True)} if node.mtime_ns else {}
    if status := _unmet_condition(asked, modified if node.mtime_ns else None):
        return Reply(status, headers=headers)
    if not node.seekable:
        return text_error(500, "seeker can't seek")

    status, span = 200, range(size)
    if "range" in asked and ("if-range" not in asked or _seconds(asked["if-range"]) == modified):
        wanted = _span(asked["range"], size)
        if wanted is None:
            return text_error(416, "invalid range")
        if wanted:
            status, span = 206, wanted
            headers["Content-Range"] = f"bytes {span[0]}-{span[-1]}/{size}"
        elif size:
            refusal = text_error(416, "invalid range: failed to overlap")
            refusal.headers["Content-Range"] = f"bytes */{size}"
            return refusal

    sniffed = _BINARY if _BINARY_BYTE.search(node.read(0, 512)) else _TEXT
    headers |= {"Accept-Ranges": "bytes", "Content-Type": content_type or sniffed,
                "Content-Length": str(len(span))}
    # envd reads the first piece at once after the size, and not after the link's delay.
    pieces = _pieces(node, span)
    return Reply(status, headers=headers, chunks=itertools.chain([next(pieces, b"")], pieces))


def _unmet_condition(asked: dict[str, str], modified: int | None) -> int | None:
    """Dates count in whole seconds. No file has an ETag, so only `*` matches one."""
    def changed_since(header: str) -> bool | None:
        date = _seconds(asked.get(header, ""))
        return None if date is None or modified is None else modified > date

    if asked["if-match"] != "*" if "if-match" in asked else changed_since("if-unmodified-since"):
        return 412
    if "if-none-match" in asked:
        return 304 if asked["if-none-match"] == "*" else None
    return 304 if changed_since("if-modified-since") is False else None


def _seconds(date: str) -> int | None:
    try:
        return int(parsedate_to_datetime(date).timestamp())
    except (TypeError, ValueError):  # Python 3.9 raises the first
        return None


def _span(header: str, size: int) -> range | None:
    """None for a malformed header, and for several ranges at once, which are not simulated."""
    match = _RANGE.fullmatch(header)
    if not match:
        return None
    first, last, suffix = match.groups()
    if suffix:
        return range(max(0, size - int(suffix)), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(size, int(last) + 1) if last else size)


def _pieces(node: Node, span: range) -> Iterator[bytes]:
    """Reads as it goes, and stops early where the file does."""
    offset = span.start
    while piece := node.read(offset, min(PIECE, span.stop - offset)):
        offset += len(piece)
        yield piece


def _disposition(name: str) -> str:
    if _TOKEN.fullmatch(name):
        return f"inline; filename={name}"
    if name.isascii() and name.isprintable():
        return 'inline; filename="%s"' % re.sub(r'["\\]', r"\\\g<0>", name)
    return "inline; filename*=utf-8''" + quote(name, safe="!#$&+^`{|}", errors="surrogateescape")
