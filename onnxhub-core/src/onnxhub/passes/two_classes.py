"""Gives a two-class model's answers from `[z, -z]`, in half the ops.

- The output `[1 - p, p]`, where p is the logistic function of z, becomes `1 / (1 + exp([z, -z]))`. p keeps its bits.
  Only outputs change, since a later logarithm would show that `1 - p` has gained digits. Softmax would be one op,
  but gives NaN for an infinite z.
- The label `z > 0` or `z >= 0` becomes the place of the smaller of the two.
"""

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Builder
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.guards import without_anchor
from onnxhub.passes.rewiring import hand_over, only_reader


def pair_classes(graph: ir.Graph) -> None:
    op = Builder(graph=graph)
    for output in list(map(without_anchor, graph.outputs)):
        if (joint := made_by(output, "Concat")) is None or (z := _margin(joint)) is None:
            continue
        assert z.dtype is not None
        with op.writer.before(min(z.consumers(), key=list(graph).index)):
            pair = op.writer.wrap(z) @ np.array([[1, -1]], z.dtype.numpy())
            hand_over(output, op.Reciprocal(op.Exp(pair) + 1).refine(op.writer.wrap(output).shape).raw)
            for cast, ties_count in _labels(z):
                place = op.ArgMin(pair, axis=1, keepdims=0, select_last_index=ties_count or None)
                hand_over(cast, place.astype(op.writer.wrap(cast).dtype).refine(op.writer.wrap(cast).shape).raw)


def _is(value: ir.Value | None, number: int) -> bool:
    array = known(value)
    return array is not None and array.shape == () and array.item() == number


def _input(value: ir.Value | None, op_type: str) -> ir.Value | None:
    node = made_by(value, op_type)
    return node.inputs[0] if node else None


def _margin(joint: ir.Node) -> ir.Value | None:
    """z as `[N, 1]`, if the node joins `1 - p` and p."""
    if len(joint.inputs) != 2 or joint.attributes.get_int("axis") != 1:
        return None
    rest, p = made_by(joint.inputs[0], "Sub"), joint.inputs[1]
    if rest is None or not _is(rest.inputs[0], 1) or rest.inputs[1] is not p:
        return None
    # If p must be computed for another reader, nothing is saved.
    vector = _input(p, "Unsqueeze")
    if p is None or len(p.uses()) > 2 or (vector is not None and not only_reader(vector)):
        return None
    total = made_by(_input(vector or p, "Reciprocal"), "Add")
    z = _input(_input(total.inputs[0], "Exp"), "Neg") if total and _is(total.inputs[1], 1) else None
    z = _input(z, "Squeeze") or z
    is_column = z is not None and z.shape is not None and len(z.shape) == 2 and z.shape[1] == 1
    return z if is_column and z is not None and all(n.graph is joint.graph for n in z.consumers()) else None


def _labels(z: ir.Value) -> list[tuple[ir.Value, bool]]:
    """Each number `[N]` that tells whether z is above zero, and whether zero itself counts."""
    vectors = [node.outputs[0] for node in z.consumers() if node.op_type == "Squeeze"]
    tests = [node for vector in vectors if len(vector.shape or ()) == 1 for node in vector.consumers()]
    found = []
    for test in tests:
        if test.op_type in ("Greater", "GreaterOrEqual") and _is(test.inputs[1], 0):
            cast = only_reader(test.outputs[0])
            if cast and cast.op_type == "Cast" and cast.graph is z.graph:
                found.append((cast.outputs[0], test.op_type == "GreaterOrEqual"))
    return found
