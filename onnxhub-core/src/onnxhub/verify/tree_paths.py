"""Probes that follow each tree from its root to every leaf, since random rows seldom get deep into a tree.

On the way down, each input column keeps the set of its candidate values that still lead there. A leaf gets a row of
the lowest of them, one of the highest, and one with missing values. So every split is met from both sides.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import onnx_ir as ir

from onnxhub.ir.ensembles import EQ, LT, MEMBER, Ensemble
from onnxhub.verify.batches import Feeds, count_rows
from onnxhub.verify.forest import Forest
from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.inner_values import InnerValues
from onnxhub.verify.probes import Cell, Probes
from onnxhub.verify.sweep import NO_CELL, Sweep, single_cells, sweep

Allowed: TypeAlias = Mapping[int, int]
"""For the place of each cell that a path tests: a bit for each of its candidates that stays on the path."""
Row: TypeAlias = Mapping[int, int]
"""For the places of some cells: the candidate to use."""

_MOST_ROWS = 100_000
_MOST_WALKS = 10_000_000
"""Rows times trees."""
_MOST_ROWS_FOR_A_SET = 32


def rows_along_paths(
    forest: Forest, inner: InnerValues, probes: Probes, base: Feeds, may_be_missing: Collection[Cell]
) -> Feeds | None:
    """What a path does not test is taken from `base`. Gives None if no split can be steered."""
    if not single_cells(probes, base):
        return None
    budget = count_rows(probes.rows(base, min(_MOST_ROWS, _MOST_WALKS // forest.tree_count)))
    trees = forest.some_trees(splits=budget // 3)
    splits = {node: forest.splits_of(node, places) for node, places in trees.items()}
    probes = replace(probes, hints=gather_hints(inner.graph, splits))

    inputs = list(dict.fromkeys(_input(node) for node in trees))
    read = inner.reader(inputs)
    widths = [part.shape[1] for part in read(probes.rows(base, 1))]
    first_features = dict(zip(inputs, np.cumsum([0, *widths]).tolist(), strict=False))
    swept = sweep(probes, base, set(may_be_missing), lambda feeds: np.hstack(read(feeds), dtype=float))

    walks = []
    for node, places in trees.items():
        walker = _Walker(forest.ensembles[node], swept, first_features[_input(node)])
        walks += [walker.rows(int(walker.ensemble.roots[place])) for place in places]
    rows = list(itertools.islice(filter(None, itertools.chain(*walks)), budget))
    return _feeds(rows, swept, probes.rows(base, len(rows))) if rows else None


def _input(node: ir.Node) -> ir.Value:
    assert node.inputs[0] is not None
    return node.inputs[0]


def _feeds(rows: list[Row], swept: Sweep, feeds: Feeds) -> Feeds:
    numbers = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    places = np.fromiter(itertools.chain.from_iterable(rows), int)
    picks = np.fromiter(itertools.chain.from_iterable(row.values() for row in rows), int)
    for place in np.unique(places).tolist():
        chosen = places == place
        swept.cells[place].of(feeds)[numbers[chosen]] = swept.candidates[place][picks[chosen]]
    return feeds


class _Walker:
    """Walks the trees of one ensemble."""

    def __init__(self, ensemble: Ensemble, swept: Sweep, first_feature: int) -> None:
        self.ensemble = ensemble
        self.swept = swept
        self.first_feature = first_feature
        self.every = [(1 << len(values)) - 1 for values in swept.candidates]
        self.missing = [flag << (len(v) - 1) for flag, v in zip(swept.may_be_missing, swept.candidates, strict=True)]

    def rows(self, root: int) -> Iterator[Row]:
        ensemble = self.ensemble
        pending: list[tuple[int, Allowed]] = [(root, {})]
        while pending:
            split, allowed = pending.pop()
            if split < 0:
                yield from self._rows_of_leaf(allowed)
                continue
            yes, no = int(ensemble.yes[split]), int(ensemble.no[split])
            place = int(self.swept.owners[self.first_feature + ensemble.feature[split]])
            if place == NO_CELL:
                pending += [(yes, allowed), (no, allowed)]
                continue
            here = allowed.get(place, self.every[place])
            if ensemble.mode[split] == MEMBER:
                yield from self._rows_of_set(allowed, place, here)
            passing = self._passing(split, place)
            for child, remaining in ((yes, here & passing), (no, here & ~passing)):
                if remaining:
                    pending.append((child, {**allowed, place: remaining}))

    def _passing(self, split: int, place: int) -> int:
        """A bit for each candidate of the cell that takes the split's `yes` side."""
        ensemble = self.ensemble
        values = self.swept.features[self.first_feature + ensemble.feature[split], : len(self.swept.candidates[place])]
        mode = ensemble.mode[split]
        if mode == MEMBER:
            passes = np.isin(values, ensemble.sets[split])
        elif mode == EQ:
            passes = values == ensemble.threshold[split]
        elif mode == LT:
            passes = values < ensemble.threshold[split]
        else:
            passes = values <= ensemble.threshold[split]
        if ensemble.missing_yes[split]:
            passes |= np.isnan(values)
        return int.from_bytes(np.packbits(passes, bitorder="little").tobytes(), "little")

    def _rows_of_leaf(self, allowed: Allowed) -> Iterator[Row]:
        present = {place: bits & ~self.missing[place] or bits for place, bits in allowed.items()}
        lowest = {place: _lowest(bits) for place, bits in present.items()}
        highest = {place: bits.bit_length() - 1 for place, bits in present.items()}
        yield lowest
        if highest != lowest:
            yield highest
        if present != allowed:
            yield {place: bits.bit_length() - 1 for place, bits in allowed.items()}

    def _rows_of_set(self, allowed: Allowed, place: int, bits: int) -> Iterator[Row]:
        """Any one category may be on the wrong side, so each gets a row."""
        path = {other: _lowest(other_bits) for other, other_bits in allowed.items()}
        for _ in range(min(bits.bit_count(), _MOST_ROWS_FOR_A_SET)):
            yield {**path, place: _lowest(bits)}
            bits &= bits - 1


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
