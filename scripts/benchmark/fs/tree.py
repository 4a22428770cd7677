"""The tree that every tool reads: about 1,300 files in 100 directories, the same on every run.

project/ is a git checkout of 550 files with a packed history and a few changes that are not
committed. project/src has 120 of those files. vendor/ has the rest.
"""

import os
import random
from pathlib import Path

from ..bench import run

_COMMITS = 12
_FILES_IN_A_COMMIT = 6
# git rereads a file that is as new as its index, which a checkout at rest does not have.
_WRITTEN = 1_700_000_000
_WORDS = ("static const struct return if else for while size count name path entry node buffer "
          "error reply request = == + -> ( ) { } ; 0 1 NULL").split()
_NEEDLE = "needle"

# The top of each part, how many directories lie below it, its files, and their extension.
_CHECKOUT = (("src", 10, 120, "c"), ("include", 10, 110, "h"), ("tests", 18, 236, "py"),
             ("scripts", 7, 70, "py"), ("docs", 0, 13, "md"))
_VENDOR = ("vendor", 38, 735, "py")
_DEEPEST = 3


def make_tree(top: Path) -> None:
    chance, project = random.Random(0), top / "project"
    _add_part(top, chance, *_VENDOR)
    tracked = [file for part in _CHECKOUT for file in _add_part(project, chance, *part)]
    tracked.append(_add_text(project / "README.md", chance))

    def git(*arguments: str) -> None:
        run("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", *arguments,
            cwd=project, env={"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": f"{_WRITTEN} +0000",
                              "GIT_COMMITTER_DATE": f"{_WRITTEN} +0000"})

    git("init", "--template=", "--initial-branch=main")
    for number in range(_COMMITS):
        git("add", "--all")
        git("commit", f"--message=Change {number}")
        for file in chance.sample(tracked, _FILES_IN_A_COMMIT):
            _add_text(file, chance)
    git("gc")
    _add_text(project / "docs/untracked.md", chance)


def make_sources(top: Path, directories: int, files: int) -> None:
    """A tree of the same kind, with no checkout. `top` is one of the directories."""
    _add_part(top.parent, random.Random(0), top.name, directories - 1, files, "py")


def _add_part(parent: Path, chance: random.Random, name: str, directories: int, files: int,
              extension: str) -> list[Path]:
    """Most directories lie directly below the top, and some deeper."""
    top = parent / name
    made = [top]
    for number in range(directories):
        shallow = [path for path in made if len(path.relative_to(top).parts) < _DEEPEST]
        made.append(chance.choice([top, chance.choice(shallow)]) / f"part{number:02}")
    places = made + chance.choices(made, k=files - len(made))
    return [_add_text(place / f"{chance.choice(_WORDS[:18])}_{number}.{extension}", chance)
            for number, place in enumerate(places)]


def _add_text(path: Path, chance: random.Random) -> Path:
    """Appends what looks like source code, of about 5 kB at the median."""
    lines = [" ".join(chance.choices(_WORDS, k=9)) + (f" {_NEEDLE}\n" if number % 50 == 7 else "\n")
             for number in range(1 + int(chance.lognormvariate(4.8, 0.8)))]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(lines)
    os.utime(path, (_WRITTEN, _WRITTEN))
    return path
