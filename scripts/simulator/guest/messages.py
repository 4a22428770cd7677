"""Requests to a sandbox, and what envd's routes share in reading and answering them."""

from __future__ import annotations

import json
import posixpath
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from ..messages import Reply, Request
from ..wire import encode

ROUTES = {
    ("POST", "/filesystem.Filesystem/Stat"): "stat",
    ("POST", "/filesystem.Filesystem/ListDir"): "list",
    ("GET", "/files"): "read",
    ("GET", "/health"): "health",
}

HOMES = {"root": "/root", "user": "/home/user"}
DEFAULT_USER = "user"


@dataclass
class GuestRequest(Request):
    """An entry of the proxy's request log. Its `route` is stat, list, read, health or None."""

    file: str | None = None  # the path inside the sandbox, as it was asked for
    depth: int = 1  # of a listing
    sent: int = 0  # bytes of the body so far, after any compression
    woke: bool = False  # whether it resumed its sandbox

    @property
    def range(self) -> str | None:
        return self.headers.get("range")


def classify(plain: Request) -> GuestRequest:
    request = GuestRequest(**vars(plain))
    request.route = ROUTES.get((request.method, request.path))
    # A file's name need not be UTF-8.
    request.query = dict(reversed(parse_qsl(urlsplit(request.target).query, keep_blank_values=True,
                                            errors="surrogateescape")))
    if request.route == "read":
        request.file = request.query.get("path", "")
    elif request.route in ("stat", "list"):
        request.file, request.depth = _arguments(request.body)
    return request


def _arguments(body: bytes) -> tuple[str | None, int]:
    """The path is None if the body is malformed."""
    try:
        message = json.loads(body.decode())
        path, depth = message.get("path", ""), int(message.get("depth", 0))
        path.encode()
    except (ValueError, TypeError, AttributeError):
        return None, 1
    return path if depth >= 0 else None, depth or 1


def absolute(path: str, user: str) -> str:
    """Raises ValueError for another user's `~`."""
    if path.startswith("/"):
        return path
    if path == "~" or path.startswith("~/"):
        path = "." + path[1:]
    elif path.startswith("~"):
        raise ValueError(f"failed to expand path '{path}' for user '{user}': "
                         "cannot expand user-specific home dir")
    return posixpath.normpath(posixpath.join(HOMES[user], path))


def reason(error: OSError) -> str:
    """As Go words it."""
    return str(error.strerror).lower()


def as_text(text: str) -> str:
    """Replaces the bytes that are not UTF-8, as Go's JSON does."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def http_error(status: int, message: str) -> Reply:
    """An error of envd's outside an RPC, which has a numeric code."""
    return Reply(status, encode({"code": status, "message": as_text(message)}), {
        "Content-Type": "application/json; charset=utf-8", "Vary": "Origin",
        "X-Content-Type-Options": "nosniff"})


def text_error(status: int, message: str) -> Reply:
    return Reply(status, message.encode() + b"\n", {
        "Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"})


def encodings(request: Request) -> set[str]:
    """Which of gzip and identity the client accepts."""
    wanted = {}
    for item in request.headers.get("accept-encoding", "").lower().replace(" ", "").split(","):
        name, _, quality = item.partition(";q=")
        wanted[name] = not quality or bool(quality.strip("0."))
    wanted.setdefault("identity", wanted.get("*", True))
    return {name for name in ("gzip", "identity") if wanted.get(name)}
