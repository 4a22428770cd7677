"""The service when it is well: routing, signing in, and which features it has."""

import re

from . import listing, logs, metrics
from .fleet import Fleet
from .messages import ApiError, Reply, Request, error_reply, invalid
from .wire import encode_row

DEFAULT_KEY = "e2b_" + "0123456789" * 4

ROUTES = {
    "health": re.compile(r"/health"),
    "list": re.compile(r"/v2/sandboxes"),
    "list_v1": re.compile(r"/sandboxes"),
    "batch_metrics": re.compile(r"/sandboxes/metrics"),
    "detail": re.compile(r"/sandboxes/([^/]+)"),
    "logs": re.compile(r"/v2/sandboxes/([^/]+)/logs"),
    "logs_v1": re.compile(r"/sandboxes/([^/]+)/logs"),
    "metrics": re.compile(r"/sandboxes/([^/]+)/metrics"),
}

# What an older server may lack, and the routes that go with each.
FEATURES: dict[str, tuple[str, ...]] = {
    "v2": ("list", "logs"),
    "order": (),
    "startedAfter": (),
    "filters": (),
    "state": (),
    "logs": ("logs", "logs_v1"),
    "logs_v2": ("logs",),
    "metrics": ("metrics", "batch_metrics"),
    "batch_metrics": ("batch_metrics",),
}

_BAD_KEY = "Invalid API key, please visit https://e2b.dev/docs/api-key for more information.\n"


class Service:
    def __init__(self, seed: int, prefix: str) -> None:
        self.fleet = Fleet(seed)
        self.prefix = prefix
        self.key = DEFAULT_KEY
        self.token = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJzaW11bGF0b3IifQ.c2ltdWxhdGVk"
        self.team_id = "460355b3-4f64-48f9-9a16-4442817f79f5"
        self.banned = False
        self.unknown_route_status = 404  # very old servers may say 400
        self.log_end_inclusive = False  # differs between the service's two log stores
        self._lacking: frozenset[str] = frozenset()
        self._page_of_token: dict[str, int] = {}

    def lack(self, *features: str) -> None:
        """Becomes a server without exactly these FEATURES."""
        if unknown := set(features) - set(FEATURES):
            raise ValueError(f"no such features: {sorted(unknown)}")
        self._lacking = frozenset(features)

    def _classify(self, request: Request) -> None:
        """Fills in the route, sandbox and page, for the log and for faults to match on."""
        if not request.path.startswith(self.prefix):
            return
        for route, pattern in ROUTES.items():
            if match := pattern.fullmatch(request.path, len(self.prefix)):
                request.route = route
                request.sandbox_id = match[1] if pattern.groups else None
                break
        if request.route in ("list", "list_v1"):
            if token := request.query.get("nextToken"):
                request.page = self._page_of_token.get(token, 2)
            else:
                request.page = 2 if "startedAfter" in request.query else 1

    def _answer(self, request: Request) -> Reply:
        try:
            with self.fleet.lock:
                return self._dispatch(request)
        except ApiError as error:
            return error_reply(error.status, error.message)

    def _dispatch(self, request: Request) -> Reply:
        if request.method != "GET":
            raise ApiError(405, "The simulator serves only GET")
        route, fleet = request.route, self.fleet
        if route is None or any(route in FEATURES[feature] for feature in self._lacking):
            if route == "batch_metrics":  # such a server takes the last word for an ID
                self._authenticate(request)
                raise _no_such_sandbox("metrics")
            raise ApiError(self.unknown_route_status,
                           "validation error: no matching operation was found")
        if route == "health":
            return Reply(204)

        self._authenticate(request)
        if route == "list_v1":
            return listing.list_v1(fleet, request, self._lacking)
        if route == "list":
            reply = listing.list_v2(fleet, request, self._lacking)
            if token := reply.headers.get("X-Next-Token"):
                self._page_of_token[token] = (request.page or 1) + 1
            return reply
        if route == "batch_metrics":
            return metrics.latest(filter(None, map(fleet.get, _batch_ids(request))), fleet.now())
        return self._about_one_sandbox(request)

    def _about_one_sandbox(self, request: Request) -> Reply:
        sandbox_id = _short_id(request.sandbox_id or "")
        sandbox, now = self.fleet.get(sandbox_id), self.fleet.now()
        if request.route == "metrics":
            return metrics.history(sandbox, request, now)
        if request.route == "detail":
            detail = sandbox.detail() if sandbox else None
            if detail is None:
                raise _no_such_sandbox(sandbox_id)
            if "state" in self._lacking:
                del detail["state"]
            return Reply(body=encode_row(detail))
        serve = logs.logs_v2 if request.route == "logs" else logs.logs_v1
        return serve(sandbox.logs if sandbox else (), request, now, self.log_end_inclusive)

    def _authenticate(self, request: Request) -> None:
        key, bearer = request.headers.get("x-api-key"), request.headers.get("authorization")
        if key:
            self._check_key(key)
        elif not bearer or "x-team-id" not in request.headers:
            raise ApiError(401, "authorization header is missing")
        elif bearer != f"Bearer {self.token}":
            raise ApiError(401, "Invalid auth provider token.")
        elif request.headers["x-team-id"] != self.team_id:
            raise ApiError(401, "Invalid auth provider token teamID.")
        if self.banned:
            raise ApiError(403, "team is banned")

    def _check_key(self, key: str) -> None:
        if key == self.key:
            return
        if not key.startswith("e2b_"):
            raise ApiError(401, "authorization header is malformed")
        if not re.fullmatch(r"e2b_([0-9a-fA-F]{2})*", key):
            raise ApiError(401, _BAD_KEY + "Invalid API key format")
        raise ApiError(401, _BAD_KEY + "Cannot get the team for the given API key")


def _no_such_sandbox(sandbox_id: str) -> ApiError:
    return ApiError(404, f'Sandbox "{sandbox_id}" doesn\'t exist or you don\'t have access to it')


def _short_id(text: str) -> str:
    """Drops the client ID of the legacy form."""
    match = re.fullmatch(r"([a-z0-9]+)(-[a-z0-9]+)?", text)
    if not match:
        raise ApiError(400, "Invalid sandbox ID")
    return match[1]


def _batch_ids(request: Request) -> list[str]:
    if not request.query.get("sandbox_ids"):
        raise invalid("sandbox_ids", "value is required but missing")
    ids = request.query["sandbox_ids"].split(",")
    if len(ids) > 100 or len(set(ids)) != len(ids):
        raise invalid("sandbox_ids", "must be at most 100 distinct items")
    return [_short_id(text) for text in ids]
