"""Which dtypes each op runs in, from snapshots that tools/snapshot_kernels.py made by running every op."""

from __future__ import annotations

import functools
import json
from importlib import resources

from onnxhub.targets.releases import parse_release

_FOLDER = resources.files("onnxhub.targets") / "snapshots"


@functools.cache
def releases() -> list[str]:
    """The releases that have a snapshot, oldest first."""
    return sorted((item.name.removesuffix(".json") for item in _FOLDER.iterdir()), key=parse_release)


@functools.cache
def _snapshot(release: str) -> dict[str, dict[str, str]]:
    """For each op, and each version at which its kernels change: the dtypes that it lacks, split by spaces."""
    snapshot: dict[str, dict[str, str]] = json.loads((_FOLDER / f"{release}.json").read_text())
    return snapshot


@functools.cache
def gaps(release: str, name: str, since: int) -> frozenset[str]:
    """The dtypes that this version of the op lacks. Between snapshots the older counts, if it has the op at all."""
    older = [other for other in releases() if parse_release(other) <= parse_release(release)]
    newer = releases()[len(older) :]
    for candidate in (*older[-1:], *newer):
        lacking = _snapshot(candidate).get(name, {})
        versions = [version for version in map(int, lacking) if version <= since]
        if versions:
            return frozenset(lacking[str(max(versions))].split())
    return frozenset()
