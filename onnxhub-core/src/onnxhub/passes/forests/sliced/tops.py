"""Takes masks down the top of each tree, to the bit planes of the number of the node where each row ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.passes.forests.forest import next_level
from onnxhub.passes.forests.sliced.bins import Binning
from onnxhub.passes.forests.sliced.words import Mask, Words

GoesRight = Callable[[Array], Value]
"""From some nodes to the rows that go right at each, if they reach it."""


class Top(NamedTuple):
    planes: list[Mask]
    """The lowest bit first."""
    ends: Array
    """`[trees, numbers]`: the node that each number stands for."""


def filled_top(words: Words, goes_right: GoesRight, binning: Binning, roots: Array, levels: int) -> Top:
    """Short branches are filled up, so that the nodes at one place of all trees are one tensor."""
    by_level = [roots[:, None]]
    for _ in range(levels):
        by_level.append(next_level(by_level[-1], binning.left, binning.right))
    planes: list[Mask] = [None] * levels

    def visit(level: int, place: int, reach: Value | None) -> None:
        if level == levels or (by_level[level][:, place] < 0).all():
            return
        left, right = words.parted(reach, goes_right(by_level[level][:, place]))
        bit = levels - 1 - level
        planes[bit] = words.union(planes[bit], right)
        visit(level + 1, 2 * place, left)
        visit(level + 1, 2 * place + 1, right)

    visit(0, 0, None)
    return Top(planes, by_level[-1])


def ragged_top(words: Words, goes_right: GoesRight, binning: Binning, roots: Array) -> Top:
    """For whole trees of any shape: all splits of a level are one tensor, and each tree's leaves are numbered."""
    op = words.op
    splits, owners, reach = roots, np.arange(len(roots)), None
    masks, nodes, trees = [], [], []
    while splits.size:
        masks.append(op.Concat(*words.parted(reach, goes_right(splits)), axis=0))
        nodes.append(np.concatenate([binning.left[splits], binning.right[splits]]))
        trees.append(np.tile(owners, 2))
        inner = np.flatnonzero(nodes[-1] >= 0)
        splits, owners = nodes[-1][inner], trees[-1][inner]
        reach = op.Gather(masks[-1], op.constant(inner, np.int32))
    # A tree with fewer leaves than the others is filled up with a mask of no rows, which comes last.
    pool = op.Concat(*masks, goes_right(np.array([-1])), axis=0)
    pooled_nodes = np.concatenate([*nodes, [-1]])
    places = _leaves_by_tree(pooled_nodes[:-1], np.concatenate(trees))

    most = places.shape[1]
    planes: list[Mask] = [None] * (most - 1).bit_length()

    def rows_in(first: int, bits: int) -> Mask:
        """The rows that end in the `2 ** bits` leaves from `first` on. Each upper half joins its plane."""
        if first >= most:
            return None
        if not bits:
            return op.Gather(pool, op.constant(places[:, first], np.int32))
        lower = rows_in(first, bits - 1)
        upper = rows_in(first + 2 ** (bits - 1), bits - 1)
        planes[bits - 1] = words.union(planes[bits - 1], upper)
        return words.union(lower, upper)

    rows_in(0, len(planes))
    return Top(planes, pooled_nodes[places])


def _leaves_by_tree(nodes: Array, owners: Array) -> Array:
    """`[trees, most leaves]`: the places of each tree's leaves among the nodes, and then the place after the last."""
    leaves = np.flatnonzero(nodes < 0)
    leaves = leaves[np.argsort(owners[leaves], kind="stable")]
    trees = owners[leaves]
    numbers = np.arange(len(leaves)) - np.searchsorted(trees, trees)
    places = np.full((trees.max() + 1, numbers.max() + 1), len(nodes))
    places[trees, numbers] = leaves
    return places
