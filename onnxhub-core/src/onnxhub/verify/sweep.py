"""Learns by trial which input column each feature of the trees comes from, and which value gives which.

All columns run through their candidate values at once. That works whatever stands before the trees, as long as a
feature depends on one column alone. Other features cannot be steered.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir.types import STRING, Array
from onnxhub.verify.batches import Feeds
from onnxhub.verify.probes import Cell, Probes

NO_CELL = -1

_SWEEP_ITEMS = 1 << 21
_TYPICAL_ROWS = 200
_TRIAL_ROWS = 256


@dataclass(frozen=True)
class Sweep:
    cells: Sequence[Cell]
    candidates: Sequence[Array]
    """For each cell, its values in rising order. If it may be missing, that value stands last."""
    may_be_missing: Sequence[bool]
    features: Array
    """`[features, rows]`. In row i, each cell holds its candidate i, if it has that many."""
    owners: Array
    """For each feature, the place of its cell, or `NO_CELL`."""


def single_cells(probes: Probes, base: Feeds) -> list[Cell]:
    """Those with one value in each row. An image or a sequence cannot be steered."""
    return [cell for cell in probes.cells(base) if cell.of(base).ndim == 1]


def sweep(probes: Probes, base: Feeds, may_be_missing: Collection[Cell], features: Callable[[Feeds], Array]) -> Sweep:
    """`features` gives what the trees see, as `[rows, features]`."""
    cells = single_cells(probes, base)
    typical = probes.rows(base, _TYPICAL_ROWS)
    missing_values = probes.edge_values(base, "missing")
    most = max(2, _SWEEP_ITEMS // max(len(cells), features(probes.rows(base, 1)).size))
    candidates = []
    for cell in cells:
        values = _candidates(probes, cell, cell.of(typical), most - 1)
        if cell in may_be_missing:
            values = np.append(values, np.array(missing_values[cell], values.dtype))
        candidates.append(values)

    feeds = probes.rows(base, max(map(len, candidates)))
    for cell, values in zip(cells, candidates, strict=True):
        view = cell.of(feeds)
        view[...] = np.resize(values, view.shape)
    flags = [cell in may_be_missing for cell in cells]
    return Sweep(cells, candidates, flags, features(feeds).T.copy(), _owners(cells, candidates, probes, base, features))


def _candidates(probes: Probes, cell: Cell, typical: Array, most: int) -> Array:
    dtype = typical.dtype
    values = probes.pool(cell, "category").astype(dtype)
    if dtype == STRING and not values.size:
        values = np.array(sorted(set(typical) - {probes.interface.spelling(cell.input).missing}), object)
    elif not values.size:
        thresholds = probes.bounded(cell, probes.pool(cell, "threshold"))
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            thresholds = np.concatenate([np.floor(thresholds), np.ceil(thresholds)])
            thresholds = thresholds[(thresholds > limits.min) & (thresholds < limits.max)]
        values = np.unique(np.concatenate([thresholds.astype(dtype), typical[typical == typical]]))
    if not values.size:
        return typical[:1]
    evenly_spaced = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return np.asarray(values[evenly_spaced])


def _owners(
    cells: Sequence[Cell], candidates: Sequence[Array], probes: Probes, base: Feeds, features: Callable[[Feeds], Array]
) -> Array:
    """Changes half of the cells at a time, so that each trial tells one bit of every owner's place."""

    def features_with(changed: Collection[int]) -> Array:
        feeds = probes.rows(base, _TRIAL_ROWS)
        for place, (cell, values) in enumerate(zip(cells, candidates, strict=True)):
            view = cell.of(feeds)
            picks = np.linspace(0, len(values) - 1, len(view)).round().astype(int)
            view[...] = values[picks] if place in changed else values[0]
        return features(feeds)

    still = features_with(())

    def moves(changed: Collection[int]) -> Array:
        trial = features_with(changed)
        same = (trial == still) | (np.isnan(trial) & np.isnan(still))
        return np.asarray(~same.all(axis=0))

    places = set(range(len(cells)))
    owners = np.zeros(still.shape[1], int)
    has_one_owner = np.ones(still.shape[1], bool)
    for bit in range(max(1, (len(cells) - 1).bit_length())):
        half = {place for place in places if place >> bit & 1}
        in_half = moves(half)
        owners |= in_half.astype(int) << bit
        has_one_owner &= in_half != moves(places - half)
    return np.where(has_one_owner & (owners < len(cells)), owners, NO_CELL)
