"""Where TensorFlow raises: asserts, `check_numerics`, and negative indices, which ONNX would count from the end."""

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.table import converts

_NEVER_NEGATIVE = ("ArgMax", "ArgMin", "NonZero", "NonMaxSuppression", "Shape", "Size", "Abs")
_MOVES = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Gather", "Slice", "Identity", "Expand", "Flatten")


@converts("Assert")
def assert_(op: Builder, holds: Value, *, message: str) -> list[Value]:
    op.require(holds, message, domain=True)
    return []


@converts("_AllFinite")
def all_finite(op: Builder, x: Value) -> Value:
    return ~op.IsNaN(op.ReduceSum(x - x, keepdims=0))


@converts("_BothHold")
def both_hold(op: Builder, first: Value, second: Value) -> Value:
    return first & op.Reshape(second, [])


@converts("_HoldsInBranch")
def holds_in_branch(op: Builder, predicate: Value, holds: Value, *, then: bool) -> Value:
    chosen = op.Size(predicate) > 0 if predicate.shape else predicate.astype(bool)
    return op.Reshape(holds | (~chosen if then else chosen), [])


def not_negative(indices: Value) -> Value:
    """The indices, for which the graph now fails if one is negative."""
    if indices.dtype.kind == "i" and not _is_never_negative(indices):
        indices.op.require(indices >= 0, "an index is negative", domain=True)
    return indices


def _is_never_negative(indices: Value) -> bool:
    if indices.const is not None:
        return bool(np.all(indices.const >= 0))
    value = indices.raw
    while (node := value.producer()) is not None and node.op_type in _MOVES and node.inputs[0] is not None:
        value = node.inputs[0]
    if node is not None and node.op_type == "TopK":
        return value is node.outputs[1]
    return node is not None and node.op_type in _NEVER_NEGATIVE
