"""The options as `e2bfs --help` gives them."""

import re
from typing import NamedTuple

_ROW = re.compile(r"^  (?:-(\w), |    )--([\w-]+)(?:=(\S+))? +(.*)$", re.MULTILINE)


class Option(NamedTuple):
    letter: str
    flag: str  # max-stale
    placeholder: str
    help: str

    @property
    def name(self):
        return self.flag.replace("-", "_")


def options_in(text):
    options = [Option(*row) for row in _ROW.findall(text)]
    assert len(options) == len(re.findall(r"^ +-", text, re.MULTILINE)) > 0
    return options


def settings_in(text):
    """The names that --help offers for -o."""
    return set(re.search(r"-o NAME.*:\n((?:  .*\n)+)", text)[1].split())
