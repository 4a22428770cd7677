"""The files inside a soak's sandboxes, built so that a reader can judge what it gets."""

from simulator import Sandbox
from simulator.guest import FileSystem

LARGE_SIZE = (3 << 20) + 17
NAMES = ["large", "link", "log", "version"]


def version_file(version: int) -> bytes:
    """No two neighbours share a length or a filling."""
    return b"%d\n" % version + bytes([ord("a") + version % 26]) * (version * 1237 % 9000)


def add_files(sandbox: Sandbox, files: FileSystem) -> None:
    files.huge("/w/large", LARGE_SIZE)
    files.symlink("/w/link", "/w/../../etc/id")
    files.write("/w/log", "0\n")
    files.write("/w/version", version_file(0))
    files.write("/etc/id", sandbox.id)


def advance(files: FileSystem, version: int) -> None:
    """Replaces one file, and appends to another."""
    files.write("/w/version", version_file(version))
    files.append("/w/log", f"{version}\n")
