"""What the rest of the team does while a row is measured."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from .api import Api

PRODUCTION_AGENT = "production"


@contextmanager
def repeating(action: Callable[[], object], per_second: float) -> Iterator[None]:
    """Starts the action on time, whether or not the last one has ended."""
    over = threading.Event()

    def keep_time() -> None:
        actions, due = [], time.monotonic()
        while not over.wait(max(0, due - time.monotonic())):
            actions.append(pool.submit(action))
            due += 1 / per_second
        for one in actions:
            one.result()

    with ThreadPoolExecutor(16) as pool:
        clock = pool.submit(keep_time)
        try:
            yield
        finally:
            over.set()
            clock.result()


def production_client(api: Api, per_second: float) -> AbstractContextManager[Counter[int]]:
    """Lists sandboxes."""
    return _client(api.url, "/v2/sandboxes?limit=1", {"X-API-Key": api.key}, per_second)


def sandbox_client(api: Api, sandbox: str,
                   per_second: float) -> AbstractContextManager[Counter[int]]:
    """Asks a sandbox for its health."""
    routing = {"E2b-Sandbox-Id": sandbox, "E2b-Sandbox-Port": "49983"}
    return _client(api.sandbox_url, "/health", routing, per_second)


@contextmanager
def _client(url: str, target: str, headers: dict[str, str],
            per_second: float) -> Iterator[Counter[int]]:
    """Asks at a steady rate and never retries. Yields its count of each status."""
    statuses: Counter[int] = Counter()
    lock = threading.Lock()

    def ask() -> None:
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", target, headers={**headers, "User-Agent": PRODUCTION_AGENT})
            reply = connection.getresponse()
            reply.read()
        with lock:
            statuses[reply.status] += 1

    with repeating(ask, per_second):
        yield statuses
