"""Finds the forests of a graph, and builds each in the form that `costs.py` finds cheapest.

| Forest | A few rows | A batch | A batch, with `--optimize-for batches` |
|---|---|---|---|
| Many symmetric trees | Tensor ops along the trees | Tensor ops along the rows | In bytes |
| Any other | The kernel | The kernel | Bit-sliced, where that wins |
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.annotations import FOREST
from onnxhub.ir.ensembles import LT, MEMBER, Ensemble, rounded
from onnxhub.ir.graphs import all_nodes, known, made_by
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes, attributes_of
from onnxhub.ir.types import FLOAT32, FLOAT64, type_of
from onnxhub.ir.values import Inputs
from onnxhub.options import Options
from onnxhub.passes.forests import costs
from onnxhub.passes.forests.forest import Forest
from onnxhub.passes.forests.kernel import along_hot_paths, kernel_sum
from onnxhub.passes.forests.sliced.bins import plan_bins
from onnxhub.passes.forests.sliced.in_bytes import fits_bytes
from onnxhub.passes.forests.sliced.masks import plan_tests
from onnxhub.passes.forests.sliced.sums import FILLED_LEVELS, Method, Slicing, sliced_sum
from onnxhub.passes.forests.sliced.walks import can_walk
from onnxhub.passes.forests.sliced.words import BYTE_BITS, Words
from onnxhub.passes.forests.symmetric import Symmetric, as_symmetric, few_rows_sum, many_rows_sum, stack_of
from onnxhub.passes.rewiring import only_reader

_FIRST_FOR_SYMMETRIC = 13
_FIRST_FOR_SLICING = 18
"""The opset that brought the bitwise ops."""
_MOST_FILLED_ITEMS = 1 << 23
"""Filling deep trees up may give the file so many leaves, or else twice as many as it had."""
_MOST_CUTS = 1 << 23
_EXACT_MEMBERS = 2**24


@dataclass(frozen=True)
class Runtime:
    """What the choice needs to know of the targets."""

    is_onnxruntime: bool = True
    """The costs are those of onnxruntime. Any other gets groups, and nothing else."""
    opset: int = 21
    adds_words: bool = True
    """Whether it has arithmetic in uint64."""


class Shaped(NamedTuple):
    graph: ir.Graph
    switches: tuple[int, ...] = ()
    """For each forest that has two forms: the fewest rows that take the one for batches."""
    notices: tuple[str, ...] = ()


def choose_forms(graph: ir.Graph, options: Options, runtime: Runtime) -> Shaped:
    """A copy of the graph with each forest in its form, or the graph itself if it has no forest."""
    sums = dict(_sum_of(node) for node in all_nodes(graph) if FOREST.get(node))
    if not sums:
        return Shaped(graph)
    shaper = _Shaper(Builder(options), runtime, sums)
    return Shaped(shaper.run(graph), tuple(shaper.switches), tuple(shaper.op.notices))


class _Written(NamedTuple):
    """A forest as `tree_sum` has written it."""

    node: ir.Node
    table: Array | None


def _sum_of(node: ir.Node) -> tuple[ir.Node, _Written]:
    """The node that gives a forest's sums. That is a later one if each tree picks a row of a table."""
    reader = only_reader(node.outputs[0])
    while reader is not None and reader.op_type == "Cast":
        reader = only_reader(reader.outputs[0])
    if reader is None or reader.op_type != "Gather" or reader.attributes.get_int("axis", 0) != 0:
        return node, _Written(node, None)
    table, total = known(reader.inputs[0]), only_reader(reader.outputs[0])
    if table is None or table.ndim != 2 or total is None or total.op_type != "ReduceSum":
        return node, _Written(node, None)
    axes = known(total.inputs[-1])
    is_by_row = axes is not None and axes.tolist() == [1] and not total.attributes.get_int("keepdims", 1)
    if not is_by_row or not _has_an_output_for_each_tree(node):
        return node, _Written(node, None)
    return total, _Written(node, table)


def _has_an_output_for_each_tree(node: ir.Node) -> bool:
    trees = Ensemble.read(attributes_of(node))
    owners = np.searchsorted(trees.roots, np.arange(len(trees.mode)), side="right") - 1
    are_own = [np.array_equal(trees.target[~side[side < 0]], owners[side < 0]) for side in (trees.yes, trees.no)]
    return trees.outputs == len(trees.roots) and all(are_own) and bool((trees.weight >= 0).all())


class _Shaper(Rewriter):
    def __init__(self, op: Builder, runtime: Runtime, sums: dict[ir.Node, _Written]) -> None:
        super().__init__(op)
        self.runtime = runtime
        self.sums = sums
        self.switches: list[int] = []

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        if node not in self.sums:
            return super().node(node, inputs, attributes)
        total = self._in_its_form(self._read(self.sums[node]))
        return [total.refine(type_of(node.outputs[0]).shape)]

    def _read(self, written: _Written) -> Forest:
        node, table = written
        trees, traffic, x = Ensemble.read(attributes_of(node)), FOREST.get(node), node.inputs[0]
        assert traffic is not None
        assert x is not None
        # Only the sums need the wider type.
        narrow = cast.inputs[0] if (cast := made_by(x, "Cast")) else None
        if narrow is not None and type_of(narrow).dtype == FLOAT32:
            x = narrow
            trees = replace(trees, threshold=rounded(trees.threshold, FLOAT32, trees.mode == LT))
        return Forest(self.value(x), trees, table, traffic)

    def _in_its_form(self, forest: Forest) -> Value:
        op, runtime = self.op, self.runtime
        takes_tensors = runtime.is_onnxruntime and runtime.opset >= _FIRST_FOR_SYMMETRIC
        symmetric = as_symmetric(forest) if takes_tensors and forest.dtype in (FLOAT32, FLOAT64) else None
        stack = stack_of(op, forest, symmetric) if symmetric and costs.symmetric_pays(forest) else None

        def few_rows() -> Value:
            if stack is None:
                return self._kernel_sum(forest, for_few_rows=True)
            return few_rows_sum(op, stack, forest.x)

        cost = costs.kernel_cost(forest) if stack is None else costs.symmetric_cost(forest)
        if op.options.optimize_for == "batches" and (sliced := self._sliced(forest, symmetric, cost)):
            slicing, switch = sliced
            words = Words(op, runtime.adds_words)
            return self._by_size(forest, switch, few_rows, lambda: sliced_sum(words, forest, slicing))
        if stack is not None:
            return self._by_size(
                forest, costs.SYMMETRIC_BATCH_ROWS, few_rows, lambda: many_rows_sum(op, stack, forest.x)
            )
        return self._kernel_sum(forest, for_few_rows=op.options.optimize_for == "latency")

    def _kernel_sum(self, forest: Forest, *, for_few_rows: bool) -> Value:
        starts = costs.group_starts(forest, self.op.options.optimize_for)
        if self.runtime.is_onnxruntime and costs.layout_pays(forest):
            copies_missing = not for_few_rows or costs.copy_pays_for_one_row(forest)
            forest = along_hot_paths(self.op, forest, copies_missing=copies_missing)
        return kernel_sum(self.op, forest, starts)

    def _sliced(self, forest: Forest, symmetric: Symmetric | None, few: costs.Cost) -> tuple[Slicing, int] | None:
        """The cheapest way to slice the forest, and from how many rows on. None, with a notice, if it does not win."""
        if not self.runtime.is_onnxruntime or self.runtime.opset < _FIRST_FOR_SLICING:
            self.op.notice(f"the trees have no form for batches: it needs onnxruntime and opset {_FIRST_FOR_SLICING}")
            return None
        priced = [(costs.sliced_cost(forest, slicing), slicing) for slicing in slicings(forest, symmetric)]
        if priced:
            cost, slicing = min(priced, key=lambda pair: costs.for_a_full_block(pair[0]))
            if (switch := costs.switch_rows(few, cost)) is not None:
                return slicing, switch
        self.op.notice("trees keep their usual form where they are too few or too deep to gain from one for batches")
        return None

    def _by_size(self, forest: Forest, switch: int, few: Callable[[], Value], many: Callable[[], Value]) -> Value:
        self.switches.append(switch)
        (total,) = self.op.if_(self.op.Shape(forest.x, end=1) < switch, lambda: [few()], lambda: [many()])
        return total


def slicings(forest: Forest, symmetric: Symmetric | None) -> Iterator[Slicing]:
    """Each way in which the forest can be sliced."""
    if not _can_slice(forest):
        return
    binning = plan_bins(forest)
    every_split = np.ones(len(forest.levels), bool)
    if symmetric is not None and fits_bytes(binning):
        yield Slicing(Method.BYTES, binning, symmetric=symmetric)
        return
    if forest.sizes.max() < 2**BYTE_BITS:
        yield Slicing(Method.RAGGED, binning, plan_tests(binning, every_split))
    is_walked = forest.levels >= FILLED_LEVELS
    lookups = forest.outputs if forest.targets is None else 1
    most_leaves = max(_MOST_FILLED_ITEMS // lookups, 2 * int(forest.sizes.sum()))
    if forest.count * 2**forest.depth <= most_leaves and (not is_walked.any() or can_walk(binning, is_walked)):
        yield Slicing(Method.FILLED, binning, plan_tests(binning, ~is_walked))


def _can_slice(forest: Forest) -> bool:
    """A product would spread a leaf that is not finite, and the table of cuts is as wide as its longest row."""
    trees = forest.trees
    leaves = trees.weight if forest.table is None else forest.table
    if forest.dtype not in (FLOAT32, FLOAT64) or not np.isfinite(leaves).all():
        return False
    if np.isnan(trees.threshold[trees.mode != MEMBER]).any():
        return False
    if any(members.max() >= _EXACT_MEMBERS for members in trees.sets.values()):
        return False
    uses = np.bincount(trees.feature)
    most_cuts = len(np.unique(trees.threshold[trees.feature == uses.argmax()]))
    return bool(np.count_nonzero(uses) * most_cuts <= _MOST_CUTS)
