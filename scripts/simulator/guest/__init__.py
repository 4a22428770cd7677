"""A stand-in for E2B's sandbox proxy, and for the read side of the envd in each sandbox.

    with Simulator() as api, SandboxProxy(api) as proxy:    # E2B_SANDBOX_URL is proxy.url
        sandbox = api.add_sandbox()
        proxy.files(sandbox).write("/tmp/a", "hello\\n")     # see FileSystem
        proxy.guest(sandbox).ignores_range = True           # see Guest
        with proxy.fail("cut", route="read", file="/tmp/a", after=3):    # see GuestFault
            ...
        assert proxy.requests("read")[0].sent == 3          # see GuestRequest
        assert proxy.wakeups == 0

All files are in memory. No request can reach a file of the host; FileSystem.load() copies a tree.
A download holds the file that it opened, as a descriptor does, and reads on only as fast as its
client: a rename does not affect it, and a change in place does.
"""

from .demo import add_demo_files
from .envd import Guest
from .faults import GuestFault
from .filesystem import FileSystem, Node
from .messages import GuestRequest
from .pattern import pattern
from .proxy import SandboxProxy

__all__ = [
    "FileSystem", "Guest", "GuestFault", "GuestRequest", "Node", "SandboxProxy", "add_demo_files",
    "pattern",
]
