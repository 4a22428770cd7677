"""The API's routes by name, and which of them a server may be without."""

import re
from typing import NamedTuple


class Route(NamedTuple):
    method: str
    path: re.Pattern[str]  # its group, if it has one, is a sandbox's ID


ROUTES = {name: Route(method, re.compile(path.replace("{id}", "([^/]+)")))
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
)}

LIST_ROUTES = ("list", "list_v1")
COMPATIBLE_ROUTES = ("list", "detail")

# What an older server may lack, and the routes that go with each.
FEATURES: dict[str, tuple[str, ...]] = {
    "v2": ("list", "logs", "connect_v2"),
    "list_v1": ("list_v1",),
    "order": (),
    "startedAfter": (),
    "filters": (),
    "state": (),
    "logs": ("logs", "logs_v1"),
    "logs_v2": ("logs",),
    "metrics": ("metrics", "batch_metrics"),
    "batch_metrics": ("batch_metrics",),
    "events": ("events", "sandbox_events"),
    "connect_v2": ("connect_v2",),
}


def find_route(method: str, path: str) -> tuple[str | None, str | None]:
    """The route's name and the sandbox's ID, as far as there are any."""
    for name, route in ROUTES.items():
        if route.method == method and (match := route.path.fullmatch(path)):
            return name, match[1] if route.path.groups else None
    return None, None


def check_route(name: str) -> None:
    if name not in ROUTES:
        raise ValueError(f"no route {name!r}; there are {list(ROUTES)}")
