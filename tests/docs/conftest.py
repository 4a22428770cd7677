"""Fixtures for running the manual's commands."""

from contextlib import ExitStack

import pytest

from recipes import Terminal


@pytest.fixture(params=["bash", "dash", "zsh"])
def terminal(request, e2bfs):
    with ExitStack() as stack:
        yield Terminal(request.param, e2bfs, stack)
