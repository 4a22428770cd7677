"""Requests and replies, apart from the sockets that carry them."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .wire import encode


class ApiError(Exception):
    """Answered with the service's error body."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


def invalid(parameter: str, reason: str) -> ApiError:
    return ApiError(400, f'validation error: parameter "{parameter}" in query: {reason}')


def no_such_sandbox(sandbox_id: str) -> ApiError:
    return ApiError(404, f'Sandbox "{sandbox_id}" doesn\'t exist or you don\'t have access to it')


@dataclass
class Request:
    """Also an entry of the request log. Times are from time.monotonic()."""

    method: str
    target: str  # as on the wire
    path: str
    query: dict[str, str]  # decoded once
    headers: dict[str, str]  # names in lower case
    connection: int
    started: float  # when it arrived
    body: bytes = field(default=b"", repr=False)
    route: str | None = None  # a name in routes.ROUTES
    parts: dict[str, str] = field(default_factory=dict, repr=False)  # the route's, not decoded
    sandbox_id: str | None = None
    page: int | None = None
    status: int | None = None  # None until answered, and for good after silence or a reset
    reply_headers: dict[str, str] = field(default_factory=dict, repr=False)
    ended: float | None = None

    @property
    def json(self) -> Any:
        """The body, decoded."""
        return json.loads(self.body)

    def values(self, name: str) -> list[str]:
        """Every value of a parameter that may be repeated."""
        return parse_qs(urlsplit(self.target).query).get(name, [])

    def integer(self, name: str, low: int = 0, high: int = 2**63 - 1) -> int | None:
        text = self.query.get(name)
        if text is None:
            return None
        if not re.fullmatch(r"-?[0-9]{1,19}", text) or not low <= int(text) <= high:
            raise invalid(name, f"must be an integer from {low} to {high}")
        return int(text)

    def choice(self, name: str, allowed: Collection[str], default: str) -> str:
        text = self.query.get(name, default)
        if text not in allowed:
            raise invalid(name, "value is not one of the allowed values")
        return text


class Delivery(enum.Enum):
    WHOLE = enum.auto()
    HALF = enum.auto()  # announce the whole body, then hang up in the middle of it
    SILENCE = enum.auto()
    RESET = enum.auto()


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] | None = None  # streamed in place of the body
    delivery: Delivery = Delivery.WHOLE


def error_reply(status: int, message: str, error_code: str | None = None) -> Reply:
    detail = {"error_code": error_code} if error_code else {}
    return Reply(status, encode({"code": status, "message": message, **detail}))
