"""The envd of one sandbox: its token, its users, its log, and how old it is."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..messages import Reply
from ..sandbox import Sandbox
from ..wire import encode
from . import download, rpc
from .filesystem import FileSystem, Node
from .messages import DEFAULT_USER, HOMES, GuestRequest, as_text, http_error, text_error

_FIRST_WITH_DEFAULT_USER = [0, 4]
_LOG_MESSAGES = {"stat": "Filesystem stat", "list": "Filesystem list dir", "read": "File read"}

# Returns once the condition holds, and raises if the sandbox stops first.
Wait = Callable[[Callable[[], bool]], None]


@dataclass(eq=False)
class Guest:
    """What is inside one sandbox. Assigning to a field takes effect at once.

    The token, `auto_resume` and `pause_mode` are the Sandbox's. So is `envd_version`: below 0.4.0,
    a request must name its user.
    """

    sandbox: Sandbox
    files: FileSystem
    old_shape: bool = False  # entries have only name, type and path
    ignores_range: bool = False
    not_found_message: str | None = None  # a compatible server's own words in each of its 404s
    listening: bool = True  # if not, the proxy says that the port is not open
    timeout: float = 300  # seconds given at creation, which a run begun by traffic lasts
    other_connections: int = 0  # production's requests, which count towards the proxy's limit
    blocked_threads: int = 0  # how many reads are waiting for a FIFO's writer

    def __setattr__(self, name: str, value: object) -> None:
        """A misspelt switch would otherwise do nothing, and its test would prove nothing."""
        if name not in self.__dataclass_fields__:
            raise AttributeError(f"a guest has no {name!r}")
        super().__setattr__(name, value)

    def admits(self, request: GuestRequest) -> bool:
        token = (self.sandbox.detail() or {}).get("envdAccessToken")
        return not isinstance(token, str) or request.headers.get("x-access-token") == token

    def answer(self, request: GuestRequest, wait: Wait) -> Reply:
        if request.route == "health":
            return Reply(204, headers={"Cache-Control": "no-store", "Content-Type": "",
                                       "Vary": "Origin"})
        if not self.admits(request):
            return http_error(401, _token_complaint(request))
        if request.route is None:
            return text_error(405, "The simulator serves only Stat, ListDir and GET /files")
        reply = self._read(request, wait) if request.route == "read" else self._rpc(request)
        if reply.status == 404 and self.not_found_message is not None:
            reply.body = encode(json.loads(reply.body) | {"message": self.not_found_message})
        self._log(request, reply)
        return reply

    def _rpc(self, request: GuestRequest) -> Reply:
        user = _basic_user(request) or self._default_user()
        if user not in HOMES:
            complaint = f"invalid username: '{user}'" if user else "no user specified"
            refusal = rpc.RpcError("unauthenticated", complaint).reply
            del refusal.headers["Accept-Encoding"]  # the handler that adds it is not reached
            return refusal
        old_shape = self.old_shape or request.headers.get("user-agent") == "connect-python"
        return rpc.answer(self.files, request, user, old_shape)

    def _read(self, request: GuestRequest, wait: Wait) -> Reply:
        def wait_until_open(node: Node) -> None:
            if node.blocks:
                self._count_blocked(+1)
                try:
                    wait(lambda: not node.blocks)
                finally:
                    self._count_blocked(-1)

        user = request.query.get("username") or self._default_user()
        if not user:
            return http_error(400, "Query argument username is required, but not found")
        if user not in HOMES:
            return http_error(401, f"error looking up user '{user}': user: unknown user {user}")
        return download.answer(self.files, request, user, self.ignores_range, wait_until_open)

    def _count_blocked(self, change: int) -> None:
        with self.files.lock:
            self.blocked_threads += change

    def _default_user(self) -> str:
        version = [int(number) for number in re.findall(r"\d+", self.sandbox.envd_version)]
        return DEFAULT_USER if version >= _FIRST_WITH_DEFAULT_USER else ""

    def _log(self, request: GuestRequest, reply: Reply) -> None:
        fields = {"method": f"{request.method} {request.path}", "path": as_text(request.file or "")}
        if reply.status >= 400 and "json" in reply.headers.get("Content-Type", ""):
            fields["error"] = json.loads(reply.body)["message"]
        self.sandbox.log(_LOG_MESSAGES[request.route or ""],
                         "error" if "error" in fields else "info", fields)


def _token_complaint(request: GuestRequest) -> str:
    if request.route != "read":
        return ("unauthorized access, please provide a valid access token or method signing if "
                "supported")
    if "x-access-token" in request.headers:
        return "access token present in header but does not match"
    return "missing signature query parameter"


def _basic_user(request: GuestRequest) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        text = base64.b64decode(credentials).decode() if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
    return text.partition(":")[0]
