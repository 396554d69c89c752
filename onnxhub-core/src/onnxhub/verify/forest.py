"""The tree ensembles of a graph, and how many of their leaves some rows reach."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, TensorType, Value
from onnxhub.ir.annotations import PROBED
from onnxhub.ir.ensembles import Ensemble
from onnxhub.ir.schemas import attributes_of
from onnxhub.report import LeafCoverage
from onnxhub.verify.batches import Feeds, count_rows
from onnxhub.verify.inner_values import InnerValues

_WALKS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Forest:
    ensembles: Mapping[ir.Node, Ensemble]

    @classmethod
    def of(cls, graph: ir.Graph) -> Forest | None:
        """The trees that the graph's outputs depend on, if there are any."""
        needed = {value.producer() for value in graph.outputs}
        needed |= {node for node in graph if PROBED.get(node.outputs[0])}
        ensembles = {}
        for node in reversed(graph):
            if node not in needed:
                continue
            needed.update(node.predecessors())
            if node.op_type == "TreeEnsemble":
                with contextlib.suppress(UnsupportedError):  # a plugin may have written the node in its own way
                    ensembles[node] = Ensemble.read(attributes_of(node))
        return cls(dict(reversed(ensembles.items()))) if ensembles else None

    @property
    def tree_count(self) -> int:
        return sum(len(ensemble.roots) for ensemble in self.ensembles.values())

    def some_trees(self, splits: int) -> dict[ir.Node, list[int]]:
        """The places of trees, picked at random, that have about this many splits between them."""
        trees = []
        for node, ensemble in self.ensembles.items():
            sizes = np.bincount(_tree_of_split(ensemble), minlength=len(ensemble.roots))
            trees += [(node, place, size) for place, size in enumerate(sizes.tolist())]
        chosen: dict[ir.Node, list[int]] = {}
        for index in np.random.default_rng(0).permutation(len(trees)).tolist():
            node, place, size = trees[index]
            chosen.setdefault(node, []).append(place)
            splits -= size
            if splits <= 0:
                break
        return chosen

    def splits_of(self, node: ir.Node, places: list[int]) -> Array:
        return np.flatnonzero(np.isin(_tree_of_split(self.ensembles[node]), places))

    def coverage(self, inner: InnerValues, batches: Iterable[Feeds]) -> LeafCoverage:
        """Runs the trees again, with a number of its own in every leaf."""
        numbered = [_with_numbered_leaves(ensemble) for ensemble in self.ensembles.values()]

        def leaf_numbers(*inputs: Value) -> list[Value]:
            return [_run(x, ensemble) for x, ensemble in zip(inputs, numbered, strict=True)]

        read = inner.reader([x for node in self.ensembles for x in node.inputs if x is not None], leaf_numbers)
        reached = [np.zeros(len(ensemble.weight), bool) for ensemble in numbered]
        step = max(1, _WALKS_AT_ONCE // self.tree_count)
        for feeds in batches:
            for start in range(0, count_rows(feeds), step):
                part = {name: array[start : start + step] for name, array in feeds.items()}
                for flags, numbers in zip(reached, read(part), strict=True):
                    flags[numbers.astype(int)] = True
        return LeafCoverage(sum(map(len, reached)), sum(int(flags.sum()) for flags in reached))


def _tree_of_split(ensemble: Ensemble) -> Array:
    """The splits of one tree stand together, from its root on."""
    order = np.argsort(ensemble.roots)
    return order[np.searchsorted(ensemble.roots[order], np.arange(len(ensemble.mode)), side="right") - 1]


def _with_numbered_leaves(ensemble: Ensemble) -> Ensemble:
    """Each tree gives the number of the leaf that a row reaches, in a column of its own."""
    trees = _tree_of_split(ensemble)
    # A tree that is one leaf is written as a split with that leaf on both sides.
    is_one_leaf = (ensemble.yes == ensemble.no) & np.isin(np.arange(len(trees)), ensemble.roots)
    yes_leaves = np.flatnonzero(ensemble.yes < 0)
    no_leaves = np.flatnonzero((ensemble.no < 0) & ~is_one_leaf)
    numbers = np.arange(len(yes_leaves) + len(no_leaves))
    yes, no = ensemble.yes.copy(), ensemble.no.copy()
    yes[yes_leaves] = ~numbers[: len(yes_leaves)]
    no[no_leaves] = ~numbers[len(yes_leaves) :]
    no[is_one_leaf] = yes[is_one_leaf]
    target = trees[np.concatenate([yes_leaves, no_leaves])]
    weight = numbers.astype(ensemble.weight.dtype)
    return replace(ensemble, yes=yes, no=no, target=target, weight=weight, outputs=len(ensemble.roots))


def _run(x: Value, ensemble: Ensemble) -> Value:
    result = TensorType(x.dtype, (x.dims[0], ensemble.outputs))
    return x.op.TreeEnsemble(x, outputs=[result], **ensemble.attributes())
