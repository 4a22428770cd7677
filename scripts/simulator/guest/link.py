"""A link of limited speed, which the replies that cross it share."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator

# A reply takes the link for this long at a time, so that a slow transfer is never a silent one.
_TURN_SECONDS = 0.005


class Link:
    def __init__(self, rate: float | None = None) -> None:
        self.rate = rate  # bytes a second; None is no limit
        self._lock = threading.Lock()
        self._free_at = 0.0

    def carry(self, body: Iterable[bytes]) -> Iterator[bytes]:
        """The same bytes, each no sooner than the link could have brought it."""
        for piece in body:
            done = 0
            while done < len(piece) and (rate := self.rate):
                part = piece[done:done + max(1, int(rate * _TURN_SECONDS))]
                done += len(part)
                time.sleep(self._reserve(len(part) / rate))
                yield part
            yield piece[done:]

    def _reserve(self, seconds: float) -> float:
        """Returns how long it is until the end of the turn."""
        with self._lock:
            now = time.monotonic()
            # One turn of credit makes up for sleeping too long.
            self._free_at = max(self._free_at, now - _TURN_SECONDS) + seconds
            return max(0, self._free_at - now)
