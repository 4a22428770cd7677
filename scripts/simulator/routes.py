"""The API's routes by name, and which of them a server may be without."""

from __future__ import annotations

import re
from typing import NamedTuple


class Route(NamedTuple):
    method: str
    path: re.Pattern[str]  # each {name} is a group, and {id} is a sandbox's ID


ROUTES = {name: Route(method, re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path)))
          for name, method, path in (
    ("health", "GET", "/health"),
    ("list", "GET", "/v2/sandboxes"),
    ("list_v1", "GET", "/sandboxes"),
    ("batch_metrics", "GET", "/sandboxes/metrics"),
    ("detail", "GET", "/sandboxes/{id}"),
    ("logs", "GET", "/v2/sandboxes/{id}/logs"),
    ("logs_v1", "GET", "/sandboxes/{id}/logs"),
    ("metrics", "GET", "/sandboxes/{id}/metrics"),
    ("events", "GET", "/events/sandboxes"),
    ("sandbox_events", "GET", "/events/sandboxes/{id}"),
    ("pause", "POST", "/sandboxes/{id}/pause"),
    ("connect", "POST", "/sandboxes/{id}/connect"),
    ("connect_v2", "POST", "/v2/sandboxes/{id}/connect"),
    ("resume", "POST", "/sandboxes/{id}/resume"),
    ("timeout", "POST", "/sandboxes/{id}/timeout"),
    ("refreshes", "POST", "/sandboxes/{id}/refreshes"),
    ("kill", "DELETE", "/sandboxes/{id}"),
    ("templates", "GET", "/v2/templates"),
    ("templates_v1", "GET", "/templates"),
    ("alias", "GET", "/templates/aliases/{name}"),
    ("template", "GET", "/templates/{template}"),
    ("tags", "GET", "/templates/{template}/tags"),
    ("build_status", "GET", "/templates/{template}/builds/{build}/status"),
    ("build_logs", "GET", "/templates/{template}/builds/{build}/logs"),
    ("snapshots", "GET", "/snapshots"),
    ("volumes", "GET", "/volumes"),
    ("team_metrics", "GET", "/teams/{team}/metrics"),
)}

LIST_ROUTES = ("list", "list_v1")
COMPATIBLE_ROUTES = ("list", "detail")

# What an older server may lack, and the routes that go with each.
FEATURES: dict[str, tuple[str, ...]] = {
    "v2": ("list", "logs", "connect_v2", "templates"),
    "list_v1": ("list_v1",),
    "order": (),
    "startedAfter": (),
    "filters": (),  # the lists ignore state=, template= and metadata=
    "state_filter": (),  # they ignore state= alone
    "state": (),  # rows and details do not have that field
    "token": (),  # the detail has no envdAccessToken, although envd wants one
    "logs": ("logs", "logs_v1"),
    "logs_v2": ("logs",),
    "metrics": ("metrics", "batch_metrics"),
    "batch_metrics": ("batch_metrics",),
    "events": ("events", "sandbox_events"),
    "connect_v2": ("connect_v2",),
    "refreshes": ("refreshes",),
    **{route: (route,) for route in ("templates", "templates_v1", "alias", "template", "tags",
                                     "build_status", "build_logs", "snapshots", "volumes",
                                     "team_metrics")},
}


def find_route(method: str, path: str) -> tuple[str | None, dict[str, str]]:
    """The route's name if there is one, and the variable parts of the path."""
    for name, route in ROUTES.items():
        if route.method == method and (match := route.path.fullmatch(path)):
            return name, match.groupdict()
    return None, {}


def check_route(name: str) -> None:
    if name not in ROUTES:
        raise ValueError(f"no route {name!r}; there are {list(ROUTES)}")
