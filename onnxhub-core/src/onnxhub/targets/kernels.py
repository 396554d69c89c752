"""Which dtypes each op runs in, from snapshots that tools/snapshot_kernels.py made by running every op."""

from __future__ import annotations

import functools
import json
from importlib import resources

from onnxhub.targets.profiles import release_of

_FOLDER = resources.files("onnxhub.targets") / "snapshots"


@functools.cache
def releases() -> list[str]:
    return sorted((item.name.removesuffix(".json") for item in _FOLDER.iterdir()), key=release_of)


@functools.cache
def _snapshot(release: str) -> dict[str, dict[str, str]]:
    return json.loads((_FOLDER / f"{release}.json").read_text())  # type: ignore[no-any-return]


@functools.cache
def gaps(release: str, name: str, since: int) -> frozenset[str]:
    """The dtypes that this version of the op lacks. Between snapshots the older counts, if it has the op at all."""
    older = [r for r in releases() if release_of(r) <= release_of(release)]
    for candidate in (*older[-1:], *releases()[len(older) :]):
        versions = _snapshot(candidate).get(name, {})
        if known := [version for version in map(int, versions) if version <= since]:
            return frozenset(versions[str(max(known))].split())
    return frozenset()
