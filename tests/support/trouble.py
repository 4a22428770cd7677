"""Watching a mount fail and recover."""

import errno
import os
import time

from waiting import wait_until

# On a fault, these headers spare a test the seconds that retries take.
FINAL = {"Should-Retry": "false"}


def error_of(action, *arguments):
    """The name of the errno that the call fails with, or None."""
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno].replace("ENOTSUP", "EOPNOTSUPP")
    return None


def listing_error(mount):
    return error_of(os.listdir, mount / "sandboxes")


def seconds_for(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def keep_trying(seconds, action, *arguments):
    """Returns the result of each call."""
    results, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        results.append(action(*arguments))
        time.sleep(0.005)
    return results


def wait_for_status(mount, condition, timeout=15):
    """Lists meanwhile, since an idle mount asks nothing. Returns the status that was accepted."""
    status = {}

    def reached():
        listing_error(mount)
        status.update(mount.status())
        return condition(status)

    try:
        wait_until(reached, timeout)
    except AssertionError:
        raise AssertionError(f"after {timeout} s the status is still {status}") from None
    return status


def wait_for_health(mount, health):
    return wait_for_status(mount, lambda status: status["health"] == health)


def wait_for_error(mount, words=""):
    """Returns lastError, once it has these words."""
    def reported(status):
        return status["lastError"] and words in status["lastError"]

    return wait_for_status(mount, reported)["lastError"]


def refusal(e2bfs, *arguments, status=1, path=None, **how):
    """Runs a command that must not mount, and returns its one message."""
    path = path or e2bfs.mount_point()
    result = e2bfs.run(*arguments, path, **how)

    assert result.returncode == status, result.stderr
    assert not os.path.ismount(path)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1, result
    assert "; " in result.stderr, "a message gives the cause, then the remedy"
    return result.stderr
