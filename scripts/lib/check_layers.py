"""Checks that, below the given root, #includes in src/ and include/ only go down the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("main.c", "mount", "tree", "cache", "api", "config", "base")  # from the top
LIBRARY_OWNERS = {"fuse": "mount", "curl": "api"}

_INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def objection(layer: str, quoted: bool, header: str) -> str | None:
    for library, owner in LIBRARY_OWNERS.items():
        if header.startswith(library) and layer != owner:
            return f"only {owner} may use lib{library}"
    target, slash, rest = header.partition("/")
    if target in LAYERS and slash and ".." not in rest:
        if LAYERS.index(target) < LAYERS.index(layer):
            return f"{layer} is below {target}"
    elif quoted or ".." in header:
        return 'our headers go by "layer/noun.h"'
    return None


def problems(root: Path) -> Iterator[str]:
    files = sorted(path for top in ("src", "include") for path in (root / top).rglob("*.[ch]"))
    if not files:
        yield f"{root}: no C files"
    for path in files:
        name = path.relative_to(root)
        layer = name.parts[1]
        if layer not in LAYERS:
            yield f"{name}: in none of the layers {', '.join(LAYERS)}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            match = _INCLUDE.match(line)
            if match and (reason := objection(layer, match[1] == '"', match[2])):
                yield f"{name}:{number}: includes {match[2]}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
