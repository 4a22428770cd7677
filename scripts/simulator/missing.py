"""The ways in which servers say that they lack a route."""

from __future__ import annotations

from collections.abc import Callable

from .messages import Reply, Request, error_reply

UNKNOWN_ROUTE = "validation error: no matching operation was found"

ANSWERS: dict[int | str, Callable[[Request], Reply]] = {
    # E2B's own two. The second is for a path that it knows with another method.
    "no_operation": lambda request: error_reply(404, UNKNOWN_ROUTE),
    "method_not_allowed": lambda request: error_reply(404, "validation error: method not allowed"),
    # What the web frameworks of other servers say.
    "route_not_found": lambda request: error_reply(
        404, f"route {request.method} {request.path} not found"),
    "page_not_found": lambda request: Reply(
        404, b"404 page not found\n", {"Content-Type": "text/plain; charset=utf-8"}),
    "empty_404": lambda request: Reply(404),
    405: lambda request: Reply(405),
    501: lambda request: error_reply(501, "Not implemented"),
}
