"""The service when it is well: routing, signing in, the quota, and which features it has."""

from __future__ import annotations

import re
import time

from . import catalog_routes, history, lifecycle, listing, logs, metrics, missing
from .catalog import Catalog
from .fleet import Fleet, Position
from .messages import ApiError, Reply, Request, error_reply, invalid, no_such_sandbox
from .quota import PRODUCTION_QUOTA, Bucket
from .replica import Replica
from .routes import COMPATIBLE_ROUTES, FEATURES, LIST_ROUTES, check_route, find_route
from .settings import DEFAULT_KEY, Settings
from .wire import encode_row

__all__ = ["DEFAULT_KEY", "Service"]

_BAD_KEY = "Invalid API key, please visit https://e2b.dev/docs/api-key for more information.\n"


class Service(Settings):
    def __init__(self, seed: int, prefix: str) -> None:
        self.fleet = Fleet(seed)
        self.catalog = Catalog(self.fleet, seed)
        self.prefix = prefix
        self._lacking: frozenset[str] = frozenset()
        self._missing: dict[str, int | str] = {}  # by route, a key of missing.ANSWERS
        self._buckets: dict[str, Bucket] = {}
        self._page_of_token: dict[str, int] = {}
        self._compatible_tokens: dict[str, Position | None] = {}

    @property
    def clock_skew(self) -> float:
        """Seconds by which the server's clock is ahead of this machine's. It moves the Date header
        and every time that the server makes or compares. Set it before adding sandboxes: times
        that are already stored stay as they are."""
        return self.fleet.clock_skew

    @clock_skew.setter
    def clock_skew(self, seconds: float) -> None:
        self.fleet.clock_skew = seconds

    def lack(self, *features: str) -> None:
        """Becomes a server without exactly these FEATURES."""
        if unknown := set(features) - set(FEATURES):
            raise ValueError(f"no such features: {sorted(unknown)}")
        self._lacking = frozenset(features)

    def lack_route(self, route: str, answer: int | str | None = "no_operation") -> None:
        """Takes one route away, with one of missing.ANSWERS. None brings it back."""
        check_route(route)
        if answer is None:
            self._missing.pop(route, None)
        elif answer in missing.ANSWERS:
            self._missing[route] = answer
        else:
            raise ValueError(f"no answer {answer!r}; there are {list(missing.ANSWERS)}")

    def limit(self, **rates: float | None) -> None:
        """Gives each named route a full bucket of that many requests a second, as in
        `limit(logs=5)`. None removes a route's limit."""
        with self.fleet.lock:
            for route, rate in rates.items():
                check_route(route)
                self._buckets.pop(route, None)
                if rate is not None:
                    self._buckets[route] = Bucket(rate, time.monotonic())

    def limit_with_burst(self, route: str, rate: float, burst: int) -> None:
        """As an operator may: the bucket's size has nothing to do with its rate."""
        check_route(route)
        with self.fleet.lock:
            self._buckets[route] = Bucket(rate, time.monotonic(), burst)

    def limit_as_in_production(self) -> None:
        """10 a second on each route that lists something, and 20 on kill."""
        self.limit(**PRODUCTION_QUOTA)

    def use_quota(self, route: str, requests: int) -> None:
        """Takes from a limited route's bucket, as another client of the team would."""
        with self.fleet.lock:
            for _ in range(requests):
                self._buckets[route].take(time.monotonic())

    def _classify(self, request: Request) -> None:
        """Fills in the route, sandbox and page, for the log and for faults to match on."""
        if not request.path.startswith(self.prefix):
            return
        request.route, request.parts = find_route(request.method,
                                                  request.path.removeprefix(self.prefix))
        request.sandbox_id = request.parts.get("id")
        if request.route in LIST_ROUTES:
            if token := request.query.get("nextToken"):
                request.page = self._page_of_token.get(token, 2)
            else:
                request.page = 2 if "startedAfter" in request.query else 1

    def _refuses_write(self, request: Request) -> bool:
        return request.method != "GET" and not (self.allow_writes and request.route)

    def _answer(self, request: Request, moment: int | None = None,
                most_rows: int = listing.PAGE_SIZE) -> Reply:
        """A list route shows the fleet as of `moment`, and a page has up to `most_rows`."""
        if answer := self._missing.get(request.route or ""):
            return missing.ANSWERS[answer](request)
        quota_headers: dict[str, str] = {}
        try:
            with self.fleet.lock:
                route = self._admit(request)
                if bucket := self._buckets.get(route):
                    passed, quota_headers = bucket.take(time.monotonic())
                    if not passed:
                        raise ApiError(429, "Rate limit exceeded")
                if route in LIST_ROUTES:
                    reply = self._list(request, moment, most_rows)
                else:
                    reply = self._dispatch(route, request)
        except ApiError as error:
            reply = error_reply(error.status, error.message)
        reply.headers.update(quota_headers)
        return reply

    def _admit(self, request: Request) -> str:
        """Returns the route, if this server has it and the caller may use it."""
        if self._refuses_write(request):
            raise ApiError(405, "The simulator serves GET, and with allow_writes its commands")
        route = request.route
        if (route is None or any(route in FEATURES[feature] for feature in self._lacking)
                or (self.compatible and route not in COMPATIBLE_ROUTES)):
            if route == "batch_metrics":  # such a server takes the last word for an ID
                self._authenticate(request)
                raise no_such_sandbox("metrics")
            raise ApiError(self.unknown_route_status, missing.UNKNOWN_ROUTE)
        if route != "health":
            self._authenticate(request)
        return route

    def _list(self, request: Request, moment: int | None, most_rows: int) -> Reply:
        fleet: Fleet | Replica = self.fleet if moment is None else Replica(self.fleet, moment)
        source = listing.Source(fleet, self.catalog, self, self._lacking, most_rows)
        if request.route == "list_v1":
            return listing.list_v1(source, request)
        if self.compatible:
            reply = listing.list_compatible(source, request, self._compatible_tokens)
        else:
            reply = listing.list_v2(source, request)
        if token := reply.headers.get("X-Next-Token"):
            self._page_of_token[token] = (request.page or 1) + 1
        return reply

    def _dispatch(self, route: str, request: Request) -> Reply:
        fleet, now = self.fleet, self.fleet.now()
        if route == "health":
            return Reply(204)
        if route == "batch_metrics":
            return metrics.latest(filter(None, map(fleet.get, _batch_ids(request))), now)
        if route == "events":
            return history.events_page(fleet.history, None, request, now, self)
        if route in catalog_routes.CALLS:
            return catalog_routes.CALLS[route](catalog_routes.Call(self.catalog, self, request))

        sandbox_id = _short_id(request.sandbox_id or "")
        if route in lifecycle.CALLS:
            return lifecycle.CALLS[route](lifecycle.Call(fleet, self, request, sandbox_id))
        if route == "sandbox_events":
            return history.events_page(fleet.history, sandbox_id, request, now, self)
        if route == "metrics":
            return metrics.history(fleet.get(sandbox_id), request, now)
        return self._detail(sandbox_id) if route == "detail" else self._logs(sandbox_id, request)

    def _detail(self, sandbox_id: str) -> Reply:
        sandbox = self.fleet.get(sandbox_id)
        if sandbox and sandbox.detail_error:
            raise ApiError(sandbox.detail_error, "Error getting the sandbox")
        detail = sandbox.detail() if sandbox else None
        if detail is None:
            raise no_such_sandbox(sandbox_id)
        if "state" in self._lacking:
            del detail["state"]
        if "token" in self._lacking:
            detail.pop("envdAccessToken", None)
        return Reply(body=encode_row(detail))

    def _logs(self, sandbox_id: str, request: Request) -> Reply:
        sandbox, constant = self.fleet.get(sandbox_id), {}
        if sandbox and self.collector_fields:
            constant = logs.collector_fields(sandbox.id, sandbox.template_id, self.team_id)
        serve = logs.logs_v2 if request.route == "logs" else logs.logs_v1
        return serve(sandbox.logs if sandbox else (), constant, request, self.fleet.now(),
                     self.log_end_inclusive)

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
