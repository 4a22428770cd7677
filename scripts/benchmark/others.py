"""What the rest of the team does while a row is measured."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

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


@contextmanager
def production_client(api: Api, per_second: float) -> Iterator[Counter[int]]:
    """Lists sandboxes at a steady rate and never retries. Yields its count of each status."""
    statuses: Counter[int] = Counter()
    lock = threading.Lock()

    def ask() -> None:
        with closing(api.connect()) as connection:
            connection.request("GET", "/v2/sandboxes?limit=1",
                               headers={"X-API-Key": api.key, "User-Agent": PRODUCTION_AGENT})
            reply = connection.getresponse()
            reply.read()
        with lock:
            statuses[reply.status] += 1

    with repeating(ask, per_second):
        yield statuses
