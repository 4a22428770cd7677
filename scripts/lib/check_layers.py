"""Checks that, below the given root, #includes in src/ and include/ only go down the layers."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# From the top. The cache's front stands above its parts, and what they share stands below them.
LAYERS = ("main.c", "mount", "tree", "cache/cache", "cache/control", "cache/guest", "cache/live",
          "cache/fleet", "cache", "api", "config", "base")
FRONT = "cache/cache"
LIBRARY_OWNERS = {"fuse": "mount", "curl": "api"}

_INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(name: str) -> str | None:
    """The layer of a path below src/ or include/."""
    stem, folder = name.rpartition(".")[0], name.rpartition("/")[0]
    if stem == FRONT:
        return FRONT
    return (folder or name) if (folder or name) in LAYERS else None


def objection(layer: str, quoted: bool, header: str) -> str | None:
    for library, owner in LIBRARY_OWNERS.items():
        if header.startswith(library) and layer != owner:
            return f"only {owner} may use lib{library}"
    target = layer_of(header)
    if not target:
        return 'our headers go by "layer/noun.h"' if quoted or ".." in header else None
    if LAYERS.index(target) < LAYERS.index(layer):
        return f"{layer} is below {target}"
    if target.startswith("cache/") and target != FRONT and not layer.startswith("cache"):
        return f"{layer} may use the cache only through {FRONT}.h"
    return None


def circles(root: Path) -> Iterator[str]:
    """A module is a source file and its header."""
    uses: dict[str, set[str]] = {}
    for path in c_files(root):
        module = str(Path(*path.relative_to(root).parts[1:]).with_suffix(""))
        used = set(re.findall(r'#\s*include\s*"([^"]+)\.h"', path.read_text())) - {module}
        uses.setdefault(module, set()).update(used)
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield f"these modules include each other in a circle: {', '.join(error.args[1])}"


def c_files(root: Path) -> list[Path]:
    return sorted(path for top in ("src", "include") for path in (root / top).rglob("*.[ch]"))


def problems(root: Path) -> Iterator[str]:
    files = c_files(root)
    if not files:
        yield f"{root}: no C files"
    for path in files:
        name = path.relative_to(root)
        layer = layer_of("/".join(name.parts[1:]))
        if not layer:
            yield f"{name}: in none of the layers {', '.join(LAYERS)}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            match = _INCLUDE.match(line)
            if match and (reason := objection(layer, match[1] == '"', match[2])):
                yield f"{name}:{number}: includes {match[2]}, but {reason}"
    yield from circles(root)


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
