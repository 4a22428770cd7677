"""Finds GNU's tail and that of uutils. As a program, it fails if the second is not installed."""

import os
import shutil
import subprocess
import sys

# Either may be the system's own tail. The other names are those of Ubuntu, Debian, Fedora and Arch.
_CANDIDATES = {
    "GNU": ["tail", "gnutail"],
    "uutils": ["tail", "/usr/lib/cargo/bin/coreutils/tail", "uu_tail", "uu-tail"],
}
MAKERS = list(_CANDIDATES)


def find_tail(maker):
    """The path of that maker's tail, or None."""
    for path in filter(None, map(shutil.which, _CANDIDATES[maker])):
        version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        if ("GNU coreutils" in version) == (maker == "GNU"):
            return path
    return None


def put_first_on_path(maker, directory, monkeypatch):
    """Makes `tail` that maker's, for the rest of a test."""
    path = find_tail(maker)
    assert path, f"the tail of {maker} is not installed; scripts/test installs it"
    (directory / "tail").symlink_to(path)
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)


if __name__ == "__main__":
    sys.exit(0 if find_tail("uutils") else 1)
