"""Fixtures for tests that install, or act as root and as other users."""

import os
import shlex

import pytest

from harness import BINARY, wait_until
from machine import Machine
from simulator import Simulator


@pytest.fixture
def api():
    with Simulator() as simulator:
        simulator.populate(running=3, paused=2)
        yield simulator
    assert not simulator.errors and not simulator.refused_writes


@pytest.fixture
def bare_machine(api):
    """Without e2bfs."""
    machine = Machine(api)
    try:
        yield machine
        # A daemon looks for leaks only as it exits.
        machine.attempt(f"kill {' '.join(machine.daemons())}")
        wait_until(lambda: not machine.daemons())
        assert machine.sh("find /run/sanitizer -type f -exec cat {} +") == ""
    finally:
        machine.close()


@pytest.fixture
def machine(bare_machine):
    """With the binary under test on PATH."""
    bare_machine.sh(f"install {shlex.quote(str(BINARY))} /usr/local/bin/e2bfs")
    return bare_machine


@pytest.fixture
def package():
    path = os.environ.get("E2BFS_PACKAGE")
    assert path, "run scripts/test-install, or set E2BFS_PACKAGE to what scripts/package prints"
    return shlex.quote(os.path.abspath(path))


@pytest.fixture
def packaged_machine(bare_machine, package):
    """With the .deb installed."""
    bare_machine.sh(f"dpkg --no-triggers --install {package}")
    return bare_machine
