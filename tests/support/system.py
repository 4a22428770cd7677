"""What the harness needs from Linux: the mount table, and a hold on daemonised processes."""

import ctypes
import os
import re
import signal
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36


class MountEntry(NamedTuple):
    source: str
    path: Path
    type: str
    options: list


@cache
def _mount_entry(line):
    """Cached, since every test polls the table and few of its lines ever change."""
    def unescape(field):
        return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), field))

    source, path, kind, options, *_ = map(unescape, line.split(b" "))
    return MountEntry(source, Path(path), kind, options.split(","))


def mount_table():
    """Never touches a mount, so it works on a dead or hung one."""
    return [_mount_entry(line) for line in Path("/proc/self/mounts").read_bytes().splitlines()]


def is_mounted(path):
    return Path(path) in {entry.path for entry in mount_table()}


def force_unmount(path):
    """Tries ever harder. Only root may force, which aborts requests that are still waiting."""
    for command in (["fusermount3", "-u"], ["umount", "-c", "-f"], ["fusermount3", "-uz"]):
        if subprocess.run([*command, path], capture_output=True, timeout=10).returncode == 0:
            return


def adopt_orphans():
    """Makes a daemonised process our child, so that we can learn its exit status."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def _is_child(pid):
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def children_named(name):
    """The IDs of this process's own children of that name, zombies included."""
    pids = map(int, filter(str.isdecimal, os.listdir("/proc")))
    return [pid for pid in pids if _is_child(pid)
            and Path(f"/proc/{pid}/comm").read_text(errors="replace") == f"{name[:15]}\n"]


class Adopted:
    """The part of subprocess.Popen that we need, for a child that we did not start ourselves."""

    def __init__(self, pid):
        self.pid = pid
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(f"process {self.pid}", timeout)
            time.sleep(0.005)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
