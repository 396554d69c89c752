"""A forest as the stage reads it from the graph, and the measures of its trees."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.ir.annotations import Traffic
from onnxhub.ir.ensembles import Ensemble
from onnxhub.ir.types import DType


@dataclass(frozen=True)
class Forest:
    """A node is a split's index, or `~index` for a leaf. The splits of one tree stand together, root first."""

    x: Value
    """In the type of the comparisons, as the thresholds are. The sums may need a wider one."""
    trees: Ensemble
    table: Array | None
    """Where a leaf adds to several outputs, its weight is the number of a row in this table."""
    traffic: Traffic

    @property
    def count(self) -> int:
        """How many trees there are."""
        return len(self.trees.roots)

    @property
    def width(self) -> int:
        """How many columns `x` has."""
        width = self.x.dims[1]
        assert isinstance(width, int)
        return width

    @property
    def outputs(self) -> int:
        return self.trees.outputs if self.table is None else self.table.shape[1]

    @property
    def dtype(self) -> DType:
        """That of the sums."""
        return self.trees.weight.dtype if self.table is None else self.table.dtype

    @functools.cached_property
    def sizes(self) -> Array:
        """For each tree, how many splits it has. It has one leaf more."""
        return np.diff(self.trees.roots, append=len(self.trees.mode))

    @functools.cached_property
    def levels(self) -> Array:
        """For each split, how many lie above it."""
        levels = np.zeros(len(self.trees.mode), np.int64)
        for level, splits in enumerate(self._by_level()):
            levels[splits] = level
        return levels

    @functools.cached_property
    def depths(self) -> Array:
        """For each tree, how many splits its longest path has."""
        return np.maximum.reduceat(self.levels, self.trees.roots) + 1

    @property
    def depth(self) -> int:
        return int(self.depths.max())

    @functools.cached_property
    def splits_per_row(self) -> float:
        """How many splits a row passes in all. If the source does not tell, each sends half of its rows either way."""
        return self.traffic.splits_per_row or float(np.sum(0.5**self.levels))

    @functools.cached_property
    def targets(self) -> Array | None:
        """For each tree, the one output that it adds to. None if some tree adds to several."""
        if self.table is not None:
            return None
        trees = self.trees
        children = np.stack([trees.yes, trees.no], axis=1).ravel()
        is_leaf = children < 0
        owners = np.repeat(np.arange(self.count), 2 * self.sizes)[is_leaf]
        of_leaves = trees.target[~children[is_leaf]]
        targets = np.zeros(self.count, np.int64)
        targets[owners] = of_leaves
        return targets if np.array_equal(targets[owners], of_leaves) else None

    def values(self, leaves: Array) -> Array:
        """What these leaf nodes add, with a new first axis: of one item if the trees have `targets`, else by output."""
        weights = self.trees.weight[~leaves]
        if self.table is not None:
            return np.moveaxis(self.table[weights.astype(np.int64)], -1, 0)
        if self.targets is not None:
            return weights[None]
        return np.where(np.equal.outer(np.arange(self.outputs), self.trees.target[~leaves]), weights, 0)

    def _by_level(self) -> Iterator[Array]:
        splits = self.trees.roots
        while splits.size:
            yield splits
            children = np.concatenate([self.trees.yes[splits], self.trees.no[splits]])
            splits = children[children >= 0]


def next_level(nodes: Array, left: Array, right: Array) -> Array:
    """From `[trees, n]` nodes to their `[trees, 2 * n]` children. A leaf stands for both of its own."""
    splits = np.maximum(nodes, 0)
    children = [np.where(nodes < 0, nodes, side[splits]) for side in (left, right)]
    return np.stack(children, axis=2).reshape(len(nodes), -1)
