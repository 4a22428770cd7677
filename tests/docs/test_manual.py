"""The man page and docs/options.md stay in step with --help."""

import re
import subprocess

import pytest

from harness import ROOT
from help_text import options_in, settings_in


@pytest.fixture
def usage(e2bfs):
    return e2bfs.run("--help").stdout


@pytest.fixture(scope="module")
def manual():
    return subprocess.run(["man", "--warnings=w", "--local-file", ROOT / "docs/e2bfs.1"],
                          env={"PATH": "/usr/bin:/bin", "MANWIDTH": "80", "LC_ALL": "C.UTF-8"},
                          capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def entries(manual):
    """The text under each heading in OPTIONS, such as `-f, --foreground`."""
    section = re.search(r"^OPTIONS\n(.*?)^\S", manual.stdout, re.MULTILINE | re.DOTALL)[1]
    found = re.findall(r"^ {5,7}((?:-\w, )?--\S+)(.*?)\n\n", section, re.MULTILINE | re.DOTALL)
    return {heading: " ".join(text.split()) for heading, text in found}


def heading(option):
    return ((f"-{option.letter}, " if option.letter else "") + f"--{option.flag}"
            + (f"={option.placeholder}" if option.placeholder else ""))


def test_man_page_renders_without_warnings(manual):
    assert manual.stderr == ""


def test_man_page_has_exactly_the_options_of_help(usage, entries):
    assert set(entries) == {heading(option) for option in options_in(usage)}


def test_man_page_gives_the_defaults_of_help(usage, entries):
    in_help = {heading(option): match[1] for option in options_in(usage)
               if (match := re.search(r"\(default: (\S+)\)$", option.help))}
    in_manual = {name: match[1] for name, text in entries.items()
                 if (match := re.search(r"Default: (\S+?)[.,]( |$)", text))}

    assert in_manual == in_help != {}


def test_options_page_has_exactly_the_options_of_help(usage):
    page = (ROOT / "docs/options.md").read_text()
    cells = " ".join(re.findall(r"^\|([^|]*)\|", page, re.MULTILINE))
    options = options_in(usage)
    letters = {option.letter: option.name for option in options}

    # Other tables on the page have variables, numbers or paths in their first column.
    names = re.findall(r"`-{0,2}([a-z][a-z_-]*|V)(?:[= ][^`]*)?`", cells)
    documented = {letters.get(name, name).replace("-", "_") for name in names} - {"o"}

    assert documented == {option.name for option in options} >= settings_in(usage)
