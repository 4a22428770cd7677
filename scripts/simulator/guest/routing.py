"""Which sandbox and port a request is for, and the proxy's own errors."""

import html
import re

from ..messages import Reply
from ..wire import encode
from .messages import GuestRequest, text_error

ENVD_PORT = 49983

RESUME_DENIED = 403, "Permission to resume the sandbox was denied"
CHANGING_STATE = 409, "The sandbox is still changing state"
TEAM_LIMIT = 429, "The team is at its limit of running sandboxes"
CONNECTION_LIMIT = 429, "Too many connections to the sandbox"

_SHARED_HOST = re.compile(r"(sandbox\..*|localhost|[\d.]+|\[.*\])(:\d+)?")
_OWN_HOST = re.compile(r"([^-.]*)-([^-.]*)[^.]*\..+")
_BROWSER = re.compile("mozilla|chrome|safari|firefox|edge|opera|msie", re.IGNORECASE)


class Refusal(Exception):
    """The proxy answers by itself."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.status)
        self.reply = reply


def destination(request: GuestRequest) -> tuple[str, int]:
    """The sandbox's ID and the port. The routing headers count only on a shared host."""
    host = request.headers.get("host", "")
    sandbox_id, port = (request.headers.get(f"e2b-sandbox-{part}", "") for part in ("id", "port"))
    if not (_SHARED_HOST.fullmatch(host) and (sandbox_id or port)):
        match = _OWN_HOST.fullmatch(host)
        if not match:
            raise Refusal(text_error(400, "Invalid host"))
        port, sandbox_id = match.groups()
    if not sandbox_id or not port:
        raise Refusal(text_error(400, "missing header"))
    if not re.fullmatch("[a-z0-9]+", sandbox_id):
        raise Refusal(text_error(400, "Invalid sandbox ID"))
    if not re.fullmatch("[0-9]{1,5}", port):
        raise Refusal(text_error(400, "Invalid sandbox port"))
    return sandbox_id, int(port)


def refusal(request: GuestRequest, status: int, message: str, **more: int) -> Refusal:
    """JSON, or a page for what looks like a browser."""
    if (_BROWSER.search(request.headers.get("user-agent", ""))
            and "json" not in request.headers.get("accept", "")):
        page = f"<!DOCTYPE html>\n<html><body><h1>{html.escape(message)}</h1></body></html>\n"
        return Refusal(Reply(status, page.encode(), {"Content-Type": "text/html; charset=utf-8"}))
    body = encode({"sandboxId": request.sandbox_id, "message": message, "code": status, **more})
    return Refusal(Reply(status, body, {"Content-Type": "application/json; charset=utf-8"}))


def not_found(request: GuestRequest) -> Refusal:
    return refusal(request, 502, "The sandbox was not found")


def port_not_open(request: GuestRequest, port: int = ENVD_PORT) -> Refusal:
    return refusal(request, 502, "The sandbox is running but port is not open", port=port)
