"""Prints the man page for docs/options.md, so that the options are described once.

It knows only the Markdown of that page: headings, code, links, numbered lists and tables of two
columns. Usage: man_page.py PAGE VERSION
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Without hyphenation, which would break what is to be typed.
HEADER = r""".nr HY 0
.TH E2BFS 1 "" "e2bfs {version}" "User Commands"
.ad l
.SH NAME
e2bfs \- mount a team's E2B sandboxes as files"""
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "~": r"\(ti", "'": r"\(aq"})


def literal(text: str) -> str:
    return r"\&" + text.translate(ESCAPES)


def prose(text: str) -> str:
    unlinked = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)
    return re.sub(r"`([^`]*)`", r"\\fB\1\\fR", literal(unlinked))


def render(block: str) -> Iterator[str]:
    lines = block.splitlines()
    if block.startswith("## "):
        yield f".SH {block[3:].upper()}"
    elif block.startswith("```"):
        yield from (".PP", ".EX", *map(literal, lines[1:-1]), ".EE")
    elif block.startswith("|"):
        for row in lines[2:]:
            yield from (".TP", *map(prose, row.strip("| ").split(" | ")))
    elif block.startswith("1. "):
        for number, _, text in (line.partition(" ") for line in lines):
            yield from (f".IP {number} 4", prose(text))
    else:
        yield from (".PP", prose(" ".join(lines)))


def main(path: str, version: str) -> None:
    page = Path(path).read_text(encoding="utf-8")
    print(HEADER.format(version=version))
    for block in page[page.index("\n## "):].strip().split("\n\n"):
        print(*render(block), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
