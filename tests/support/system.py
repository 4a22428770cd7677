"""What the harness needs from Linux: the mount table, and a hold on daemonised processes."""

import ctypes
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36


class MountEntry(NamedTuple):
    source: str
    path: Path
    type: str
    options: list


def mount_table():
    """Never touches a mount, so it works on a dead or hung one."""
    def unescape(field):
        return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), field))

    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    rows = ([unescape(field) for field in line.split(b" ")] for line in lines)
    return [MountEntry(row[0], Path(row[1]), row[2], row[3].split(",")) for row in rows]


def is_mounted(path):
    return any(entry.path == Path(path) for entry in mount_table())


def force_unmount(path):
    """Tries ever harder. Only root may force, which aborts requests that are still waiting."""
    for command in (["fusermount3", "-u"], ["umount", "-c", "-f"], ["fusermount3", "-uz"]):
        if subprocess.run([*command, path], capture_output=True, timeout=10).returncode == 0:
            return


def adopt_orphans():
    """Makes a daemonised process our child, so that we can learn its exit status."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def children_named(name):
    """The IDs of this process's own children of that name, zombies included."""
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        try:
            stat = Path("/proc", pid, "stat").read_text(errors="replace")
        except OSError:
            continue
        command, _, rest = stat.partition("(")[2].rpartition(") ")
        if command == name[:15] and int(rest.split()[1]) == os.getpid():
            found.append(int(pid))
    return found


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
