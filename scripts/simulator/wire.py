"""JSON and times, spelled as the service's Go code spells them."""

import json
import re
import time
from collections.abc import Mapping
from datetime import datetime

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

# As a field's value in encode_row(): leave the field out.
MISSING = object()

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)
_GO_ESCAPES = re.compile("[<>&\u2028\u2029]")
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)")


class Raw(bytes):
    """As a field's value in encode_row(): bytes to send as they are, valid JSON or not."""


def encode(value: object) -> bytes:
    """Compact JSON with sorted keys. A lone surrogate goes out as its escape."""
    text = _GO_ESCAPES.sub(lambda match: f"\\u{ord(match[0]):04x}", _ENCODER.encode(value))
    return text.encode(errors="backslashreplace")


def encode_row(row: Mapping[str, object]) -> bytes:
    """Like encode(), for an object whose own fields may be MISSING or Raw."""
    if not any(value is MISSING or isinstance(value, Raw) for value in row.values()):
        return encode(row)
    return b"{%s}" % b",".join(
        encode(name) + b":" + (value if isinstance(value, Raw) else encode(value))
        for name, value in sorted(row.items()) if value is not MISSING)


def nanoseconds(seconds: float) -> int:
    """Rounds to microseconds, as a float cannot hold a date more finely."""
    return round(seconds * 1_000_000) * MICROSECOND


def format_time(ns: int) -> str:
    """RFC 3339 in UTC, without trailing zeros in the fraction."""
    seconds, fraction = divmod(ns, SECOND)
    whole = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    return whole + f".{fraction:09d}".rstrip("0").rstrip(".") + "Z"


def parse_time(text: str) -> int:
    """RFC 3339 to Unix nanoseconds. Raises ValueError."""
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError(f"not an RFC 3339 time: {text!r}")
    whole = datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
    return int(whole.timestamp()) * SECOND + int((match[2] or "").ljust(9, "0")[:9])
