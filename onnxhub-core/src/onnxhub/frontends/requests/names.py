"""The name of an input or an output, from the path to its leaf in a request or an answer."""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import TypeAlias

EACH = None
"""The step into every item of a list of records."""
Path: TypeAlias = tuple[str | int | None, ...]


def names_of(paths: Collection[Path]) -> dict[Path, str]:
    """A leaf has its own key's name. Leaves that share one get as much of their paths as tells them apart."""
    parts = {path: _parts(path) for path in paths}
    depths = dict.fromkeys(paths, 1)
    while True:
        names = {path: ".".join(parts[path][-depth:]) for path, depth in depths.items()}
        counts = collections.Counter(names.values())
        shared = [path for path in paths if counts[names[path]] > 1 and depths[path] < len(parts[path])]
        if not shared:
            return _numbered(names)
        for path in shared:
            depths[path] += 1


def _parts(path: Path) -> list[str]:
    """A place in a tuple joins the key before it, as in `prediction_0`."""
    parts = ["prediction"]
    for step in path:
        if isinstance(step, str):
            parts.append(step or "_")
        elif step is not EACH:
            parts[-1] += f"_{step}"
    return parts[1:] if path and isinstance(path[0], str) else parts


def _numbered(names: dict[Path, str]) -> dict[Path, str]:
    """For keys such as `a.b`, which are spelled like a path."""
    distinct: dict[Path, str] = {}
    for path, name in names.items():
        while name in distinct.values():
            name += "_"
        distinct[path] = name
    return distinct
