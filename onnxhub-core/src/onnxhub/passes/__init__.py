"""Rewrites of the opset 21 graph. Folding, and the removal of repeated and idle nodes, happen in the builder."""

import onnx_ir as ir

from onnxhub.ir.graphs import remove_unused
from onnxhub.passes.affine import fuse_products
from onnxhub.passes.finite_checks import merge_finite_checks
from onnxhub.passes.fuse import fuse_convolutions
from onnxhub.passes.guards import inline_guards
from onnxhub.passes.layout import move_transposes
from onnxhub.passes.quantised_moves import requantise_moves
from onnxhub.passes.two_classes import pair_classes
from onnxhub.progress import step

PASSES = (
    move_transposes,
    pair_classes,
    remove_unused,
    merge_finite_checks,
    fuse_convolutions,
    fuse_products,
    inline_guards,
    requantise_moves,
    remove_unused,
)


def optimise(graph: ir.Graph, *, for_integer_kernels: bool = False) -> None:
    for rewrite in PASSES:
        step(f"optimising: {rewrite.__name__.replace('_', ' ')}")
        if rewrite is merge_finite_checks:
            merge_finite_checks(graph, through_products=not for_integer_kernels)
        else:
            rewrite(graph)
