"""The man page, which the build makes from docs/options.md, stays in step with --help."""

import re
import subprocess

import pytest

from harness import ROOT
from help_text import options_in

MAN_PAGE = ROOT / ".build/test/scripts/packaging/e2bfs.1"


@pytest.fixture
def usage(e2bfs):
    return e2bfs.run("--help").stdout


@pytest.fixture(scope="module")
def manual():
    return subprocess.run(["man", "--warnings=w", "--local-file", MAN_PAGE],
                          env={"PATH": "/usr/bin:/bin", "MANWIDTH": "80", "LC_ALL": "C.UTF-8"},
                          capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def entries(manual):
    """The text under each heading in SETTINGS, such as `-f, --foreground`."""
    section = re.search(r"^SETTINGS\n(.*?)^\S", manual.stdout, re.MULTILINE | re.DOTALL)[1]
    found = re.findall(r"\n\n {5,7}((?:-\w, )?--\S+)(.*?)(?=\n\n)", section, re.DOTALL)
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


def test_man_page_keeps_the_spelling_of_every_example(manual):
    page = (ROOT / "docs/options.md").read_text().partition("\n## ")[2]
    shown = " ".join(manual.stdout.split())
    examples = [" ".join(code.split()) for code in re.findall(r"`+([^`]+)`+", page)]

    assert examples and [code for code in examples if code not in shown] == []
    assert "`" not in shown and "](" not in shown
