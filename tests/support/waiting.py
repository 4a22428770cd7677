"""Waiting for a condition instead of sleeping and hoping."""

import inspect
import time


def wait_until(condition, timeout=10, interval=0.01, ignoring=()):
    """Returns the first true result of condition(). Exceptions in `ignoring` count as false."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if last:
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still {last!r} after {timeout} s: {_describe(condition)}")
        time.sleep(interval)


def _describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
