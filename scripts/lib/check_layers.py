"""Checks that the #includes in a root's src/ and include/ keep the order of the folders,
and that no two modules share a name."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each folder may include only itself and those before it, so the core includes no feature.
CORE = ("base", "config", "http", "api", "cache", "vfs", "fuse")
FEATURES = ("fleet", "sandboxes", "records", "fs", "ctl", "templates")
LAYERS = (*CORE, *FEATURES, "main.c")
# Only main.c includes these, so each can be deleted, and no feature depends on FUSE.
ONLY_FOR_MAIN = ("fuse", "fs", "ctl", "templates")
LIBRARY_OWNERS = {"fuse": "fuse", "curl": "http"}

_INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(name: str) -> str | None:
    """The layer of a path below src/ or include/."""
    layer = name.rpartition("/")[0] or name
    return layer if layer in LAYERS else None


def objection(layer: str, quoted: bool, header: str) -> str | None:
    target = layer_of(header)
    if not target:
        for library, owner in LIBRARY_OWNERS.items():
            if header.startswith(library) and layer != owner:
                return f"only {owner} may use lib{library}"
        return 'our headers go by "folder/noun.h"' if quoted or ".." in header else None
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{layer} comes before {target}"
    if target in ONLY_FOR_MAIN and layer not in (target, "main.c"):
        return f"only main.c may use {target}"
    return None


def module_of(root: Path, path: Path) -> str:
    """A module is a source file and its header."""
    return str(Path(*path.relative_to(root).parts[1:]).with_suffix(""))


def namesakes(root: Path) -> Iterator[str]:
    modules: dict[str, set[str]] = {}
    for path in c_files(root):
        modules.setdefault(path.stem, set()).add(module_of(root, path))
    for group in modules.values():
        if len(group) > 1:
            yield f"these modules share a name: {', '.join(sorted(group))}"


def circles(root: Path) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for path in c_files(root):
        module = module_of(root, path)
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
    yield from namesakes(root)


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
