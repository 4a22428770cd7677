"""The load balancer's limits, which count the requests of everything behind one IP address."""

from __future__ import annotations

import threading
import time
from collections import deque

from .messages import Reply

_PAGE = b"<!doctype html><title>429</title>429 Too Many Requests\n"


class AddressLimit:
    """Lets `requests` pass in any `seconds`. Both can be assigned at any time."""

    def __init__(self, requests: int, seconds: float) -> None:
        self.requests = requests
        self.seconds = seconds
        self.refusals = 0
        self.peak = 0  # the most that have passed within `seconds`
        self._lock = threading.Lock()
        self._passed: deque[float] = deque()

    def admit(self) -> bool:
        """Counts one request, and says whether it may pass."""
        with self._lock:
            now = time.monotonic()
            while self._passed and self._passed[0] <= now - self.seconds:
                self._passed.popleft()
            if len(self._passed) >= self.requests:
                self.refusals += 1
                return False
            self._passed.append(now)
            self.peak = max(self.peak, len(self._passed))
            return True

    def use(self, requests: int) -> None:
        """Spends requests now, as another client behind the address would."""
        for _ in range(requests):
            self.admit()


def too_many_requests() -> Reply:
    """The balancer's refusal is not JSON, and does not say when to come back."""
    return Reply(429, _PAGE, {"Content-Type": "text/html; charset=UTF-8"})
