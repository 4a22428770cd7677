"""The team's rate limits: a token bucket for each limited route."""

from __future__ import annotations

import math

# Requests a second, by route.
PRODUCTION_QUOTA = {"list": 10, "list_v1": 10, "batch_metrics": 10, "kill": 20, "templates": 10,
                    "templates_v1": 10, "template": 10, "tags": 10, "snapshots": 10, "volumes": 10}


class Bucket:
    """Starts full, and by default holds one second's worth. Times are time.monotonic()'s."""

    def __init__(self, rate: float, now: float, burst: int | None = None) -> None:
        if rate <= 0:
            raise ValueError("a rate must be above 0; None removes a limit")
        self._rate = rate
        self._burst = burst or max(1, int(rate))
        self._tokens = float(self._burst)
        self._filled_at = now

    def take(self, now: float) -> tuple[bool, dict[str, str]]:
        """Whether one request may pass, and the headers for its reply."""
        self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._rate)
        self._filled_at = now
        passed = self._tokens >= 1
        if passed:
            self._tokens -= 1
        headers = {"RateLimit-Limit": str(self._burst),
                   "RateLimit-Remaining": str(int(self._tokens)),
                   "RateLimit-Reset": self._seconds_until(self._burst)}
        if not passed:
            headers["Retry-After"] = self._seconds_until(1)
        return passed, headers

    def _seconds_until(self, tokens: float) -> str:
        return str(math.ceil((tokens - self._tokens) / self._rate))
