"""Writing to ctl files, and telling from the simulator's log what that has sent."""

import os
import subprocess
from contextlib import contextmanager

from trouble import error_of

# One command for each route that changes a sandbox, with the state in which it does so.
COMMANDS = {
    "refreshes": ("extend 30m", "running"),
    "timeout": ("extend 2h", "running"),
    "pause": ("pause", "running"),
    "resume": ("resume", "paused"),
    "kill": ("kill {id}", "running"),
}


def ctl_of(mount, sandbox):
    return mount / "sandboxes" / sandbox.id / "ctl"


def add_target(api, route):
    """Returns a sandbox, and a command for it that goes to the route."""
    text, state = COMMANDS[route]
    sandbox = api.add_sandbox(state=state)
    if state == "running":
        sandbox.set_timeout(60)
    return sandbox, text.format(id=sandbox.id)


@contextmanager
def opened(path, flags=os.O_WRONLY | os.O_TRUNC):
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def send(descriptor, text):
    """The name of the errno that one write fails with, or None."""
    return error_of(os.write, descriptor, f"{text}\n".encode())


def command(mount, sandbox, text):
    """As `echo TEXT > ctl`. Returns what send() does."""
    with opened(ctl_of(mount, sandbox)) as descriptor:
        return send(descriptor, text)


@contextmanager
def writer(mount, sandbox, text):
    """A shell that writes the command, for a test to send signals to."""
    with subprocess.Popen(["bash", "-c", 'echo "$0" > "$1"', text, ctl_of(mount, sandbox)],
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def changes(api):
    """The route of each request that was not a GET."""
    return [request.route for request in api.requests() if request.method != "GET"]


def seconds_left(api, sandbox):
    return (sandbox.end_ns - api.fleet.now()) / 1e9
