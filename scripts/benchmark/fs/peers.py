"""Other ways to mount a remote directory, with their default options and through the same relay.

Their servers ask for no login, which is safe only because the benchmark has a network of its own.
"""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..api import UNLIMITED
from ..bench import run
from ..daemon import PATIENCE, Failure, unmount, wait_for
from .relay import HOST
from .site import relayed, running

_SFTP_SERVER = "/usr/lib/openssh/sftp-server"

# Takes the tree and a scratch directory, and yields a new mount of the tree.
Peer = Callable[[Path, Path], AbstractContextManager[Path]]


@contextmanager
def sshfs(tree: Path, scratch: Path) -> Iterator[Path]:
    path = Path(tempfile.mkdtemp(dir=scratch))
    with (socket.create_server((HOST, 0)) as listener,
          relayed(UNLIMITED.latency, listener.getsockname()[1]) as (port,),
          running("sshfs", "-f", "-o", f"ro,directport={port}", f"{HOST}:{tree}", path)):
        listener.settimeout(PATIENCE)
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with running(_SFTP_SERVER, "-R", stdin=connection, stdout=connection), _mounted(path):
                yield path


@contextmanager
def rclone(tree: Path, scratch: Path) -> Iterator[Path]:
    """Over SFTP too, from rclone's own server, as it cannot speak that without SSH."""
    path = Path(tempfile.mkdtemp(dir=scratch))
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "RCLONE_CONFIG": os.devnull}
    password = run("rclone", "obscure", "unused", env=env).lines()[0]
    with running("rclone", "serve", "sftp", "--read-only", "--no-auth", f"--addr={HOST}:0", tree,
                 env=env, stderr=subprocess.PIPE) as server:
        with (relayed(UNLIMITED.latency, _announced_port(server)) as (port,),
              running("rclone", "mount", "--read-only", "--quiet", f"--sftp-host={HOST}",
                      f"--sftp-port={port}", "--sftp-user=unused", f"--sftp-pass={password}",
                      ":sftp:", path, env=env),
              _mounted(path)):
            yield path


def others() -> dict[str, Peer]:
    """The peers besides sshfs that are installed."""
    return {"rclone": rclone} if shutil.which("rclone") else {}


def _announced_port(server: "subprocess.Popen[str]") -> int:
    for line in server.stderr or ():
        if match := re.search(r"listening on .*:(\d+)", line):
            return int(match[1])
    raise Failure("rclone's server did not start")


@contextmanager
def _mounted(path: Path) -> Iterator[None]:
    try:
        wait_for(lambda: f"/{path.name} fuse." in Path("/proc/self/mounts").read_text(),
                 "a peer's mount")
        yield
    finally:
        unmount(path)
