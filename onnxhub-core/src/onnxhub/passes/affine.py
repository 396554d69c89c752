"""Folds the linear steps around a float64 product with a constant matrix into one Gemm.

- A constant that is added or subtracted after it becomes its bias.
- So do the steps before it that have no other reader: a scale or a shift for each column, and another such product.
- A mean that is subtracted is taken in only where few digits cancel, and where no result must be exactly zero.

The order of rounding stays as the framework has it where it could show: in float32, and before trees or other choices.
"""

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder
from onnxhub.ir.graphs import known, made_by
from onnxhub.passes.rewiring import hand_over, only_reader, operand

_MOST_SPREADS = 256
"""How far from zero a column's mean may lie, in units of its scale."""


def fuse_products(graph: ir.Graph) -> None:
    op = Builder(graph=graph)
    products = [node for node in graph if _product(node)]
    delicate = _before_choices(graph) if products else set()
    for node in products:
        if node in delicate or (found := _product(node)) is None:
            continue
        (weights, bias), x, result = found, node.inputs[0], node.outputs[0]
        while (reader := only_reader(result)) and made_by(reader.outputs[0], "Add", "Sub"):
            if (shift := _per_column(reader)) is None:
                break
            bias, result = bias + (shift if reader.op_type == "Add" else -shift), reader.outputs[0]
        assert x is not None
        source, weights, bias = _with_earlier_steps(x, weights, bias)
        if source is not x or result is not node.outputs[0]:
            with op.writer.before(node):
                fused = op.Gemm(op.writer.wrap(source), weights, bias)
            hand_over(result, fused.refine(op.writer.wrap(result).shape).raw)
            _drop_unread(graph, result)


def _before_choices(graph: ir.Graph) -> set[ir.Node]:
    found: set[ir.Node] = set()
    for node in reversed(graph):
        if node in found or node.op_type in ("TreeEnsemble", "TopK", "Where"):
            found.update(node.predecessors())
    return found


def _product(node: ir.Node | None) -> tuple[Array, Array] | None:
    """The weights and the bias, if the node multiplies a float64 matrix by constants."""
    if node is None or not made_by(node.outputs[0], "MatMul", "Gemm") or node.attributes:
        return None
    x, weights = node.inputs[0], known(node.inputs[1])
    if x is None or x.dtype != ir.DataType.DOUBLE or len(x.shape or ()) != 2 or weights is None or weights.ndim != 2:
        return None
    bias = np.zeros(weights.shape[1]) if operand(node, 2) is None else known(node.inputs[2])
    fits = bias is not None and bias.shape == weights.shape[1:] and np.isfinite(weights).all()
    return (weights, bias) if fits and bias is not None else None


def _per_column(node: ir.Node) -> Array | None:
    """The second operand, if it is one finite constant for each column of the first."""
    x, array = node.inputs[0], known(node.inputs[1])
    if x is None or x.shape is None or len(x.shape) != 2 or array is None or not np.isfinite(array).all():
        return None
    fits = isinstance(width := x.shape[1], int) and array.shape in ((), (1,), (width,), (1, width))
    return np.resize(array, width) if fits and isinstance(width, int) else None


def _with_earlier_steps(x: ir.Value, weights: Array, bias: Array) -> tuple[ir.Value, Array, Array]:
    scale: Array | None = None
    while only_reader(x) and (step := x.producer()) and (earlier := operand(step, 0)) is not None:
        if (found := _product(step)) is not None:
            (rows, inner), columns = found[0].shape, weights.shape[1]
            if rows * columns > 2 * inner * (rows + columns):
                break
            weights, bias, scale = found[0] @ weights, found[1] @ weights + bias, None
        elif not made_by(x, "Add", "Sub", "Mul", "Div") or (constant := _per_column(step)) is None:
            break
        elif step.op_type in ("Mul", "Div"):
            if not constant.all():
                break
            scale = constant if step.op_type == "Mul" else 1 / constant
            weights = weights * scale[:, None]
        else:
            # A scale just before the shift has rounded as coarsely already, and a change of sign rounds nothing.
            near = made_by(earlier, "Mul", "Div") or (
                scale is not None and abs(constant * scale).max() <= _MOST_SPREADS
            )
            if not (near and bias.all()) and not (len(weights) == 1 and (abs(weights) == 1).all() and not bias.any()):
                break
            bias, scale = bias + (constant if step.op_type == "Add" else -constant) @ weights, None
        x = earlier
    return x, weights, bias


def _drop_unread(graph: ir.Graph, value: ir.Value | None) -> None:
    """At once, so that a later product sees who still reads its input."""
    while value is not None and not value.uses() and not value.is_graph_output() and (node := value.producer()):
        value = node.inputs[0]
        graph.remove(node, safe=True)
