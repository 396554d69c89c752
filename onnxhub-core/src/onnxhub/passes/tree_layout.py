"""Lays long trees out for onnxruntime's speed. No row moves to another leaf.

- It keeps a split's `no` child next in memory, so a split at which most rows go to `yes` is turned round.
- Its loop is fastest when all splits compare alike, so a turned split reads `-x` in place of comparing otherwise.
- That loop wants no split to have a side for NaN, so one that sends NaN to `yes` reads a copy with -inf in its place.
"""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, Table, Value
from onnxhub.ir.annotations import TRAFFIC, Traffic
from onnxhub.ir.ensembles import LEQ, LT, Ensemble
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.schemas import attributes_of
from onnxhub.passes.rewiring import hand_over

# What the extra columns cost for each row, measured in splits.
_FIXED_COST = 500
_COST_PER_COLUMN = 4


def lay_out_trees(graph: ir.Graph) -> None:
    op = Builder(graph=graph)
    for node in list(all_nodes(graph)):
        if (traffic := TRAFFIC.get(node)) is None:
            continue
        assert node.inputs[0] is not None
        x = op.writer.wrap(node.inputs[0])
        if traffic.splits_per_row > _FIXED_COST + _COST_PER_COLUMN * Table.of(x).width:
            with op.writer.before(node):
                result = _along_hot_paths(op, node, x, traffic)
            hand_over(node.outputs[0], result.raw)


def _along_hot_paths(op: Builder, node: ir.Node, x: Value, traffic: Traffic) -> Value:
    summed_in = x.dtype
    x = _before_widening(op, x, traffic)
    trees = Ensemble.read(attributes_of(node))
    trees = replace(trees, threshold=trees.threshold.astype(x.dtype))

    trees = _turned(trees, traffic.mostly_yes, Table.of(x).width)
    x = op.Concat(x, -x, axis=1)
    all_ordered = np.isin(trees.mode, (LEQ, LT)).all()
    if trees.missing_yes.any() and all_ordered and not np.isneginf(trees.threshold).any():
        feature = trees.feature + trees.missing_yes * Table.of(x).width
        trees = replace(trees, feature=feature, missing_yes=np.zeros_like(trees.missing_yes))
        x = op.Concat(x, op.Where(op.IsNaN(x), -np.inf, x), axis=1)

    trees = replace(trees, threshold=trees.threshold.astype(summed_in))
    result_type = op.writer.wrap(node.outputs[0]).type
    return op.TreeEnsemble(x.astype(summed_in), outputs=[result_type], **trees.attributes())


def _before_widening(op: Builder, x: Value, traffic: Traffic) -> Value:
    """The input in the type of the comparisons, where the extra columns cost least. Only the sums need a wider one."""
    cast = x.raw.producer()
    if x.dtype != traffic.compared_in and cast is not None and cast.op_type == "Cast" and cast.inputs[0] is not None:
        x = op.writer.wrap(cast.inputs[0])
    return x.astype(traffic.compared_in)


def _turned(trees: Ensemble, mostly_yes: Array, width: int) -> Ensemble:
    """The trees with their popular splits turned round. The negated columns come after the `width` plain ones."""
    dtype = trees.threshold.dtype
    outward = np.where(trees.mode == LT, np.inf, -np.inf).astype(dtype)
    negated = np.nextafter(-trees.threshold, outward)
    # A runtime may flush subnormal numbers to zero.
    normal = np.minimum(abs(negated), abs(trees.threshold)) >= np.finfo(dtype).tiny
    turn = mostly_yes & np.isin(trees.mode, (LEQ, LT)) & np.isfinite(trees.threshold) & normal
    return replace(
        trees,
        feature=trees.feature + turn * width,
        threshold=np.where(turn, negated, trees.threshold),
        yes=np.where(turn, trees.no, trees.yes),
        no=np.where(turn, trees.yes, trees.no),
        missing_yes=trees.missing_yes ^ turn,
    )
