"""The text of docs/recipes.md, and a shell that runs it as a user would."""

import re
import subprocess

import pytest

from following import Background
from harness import BINARY, ROOT

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```(?:fi)?sh\n(.*?)^```$", section, re.M | re.S)
    for section in re.split(r"^## ", PAGE, flags=re.M)[1:]}


def checks(heading):
    """Gives a test the blocks under that heading as its `blocks` argument."""
    return pytest.mark.parametrize("blocks", [RECIPES.get(heading)], ids=["page"])


class Terminal:
    """A user's shell, with e2bfs on its PATH."""

    def __init__(self, shell, e2bfs, stack):
        programs = e2bfs.home / "bin"
        programs.mkdir()
        (programs / "e2bfs").symlink_to(BINARY)
        self._shell = shell
        self._stack = stack
        self._env = e2bfs.environment()
        self._env["PATH"] = f"{programs}:{self._env['PATH']}"

    def run(self, block, cwd, status=0):
        """Returns the lines of the output."""
        result = subprocess.run([self._shell, "-c", block], cwd=cwd, env=self._env, text=True,
                                stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        assert (result.returncode, result.stderr) == (status, "")
        return result.stdout.splitlines()

    def start(self, block, cwd, **variables):
        return self._stack.enter_context(
            Background(self._shell, "-c", block, cwd=cwd, env={**self._env, **variables}))
