"""Unique values and differences."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import any_of, arange, known_ints, long, positions, product, reshape, size, sizes
from onnxhub_tf.ops.shapes import unravel_index
from onnxhub_tf.ops.sparse import packed_left
from onnxhub_tf.ops.table import converts


def _comparable(op: Builder, x: Value) -> Value:
    """What the runtime's Unique can order. A NaN would upset it, so each gets a number of its own."""
    if x.dtype.kind != "f" or x.rank > 1:
        return long(x) if x.dtype.kind in "biu" else x
    numbers = op.node("Unique", op.Where(op.IsNaN(x), 0, x), outputs=3)[2].refine(x.shape)
    return op.Where(op.IsNaN(x), -1 - arange(op, size(x, 0)), numbers)


@converts("Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2")
def unique(op: Builder, x: Value, axis: Value | None = None, *, out_idx: DType) -> list[Value]:
    """In order of first appearance."""
    along = known_ints(axis, "axis")[0] % x.rank if axis is not None and x.rank > 1 else None
    _, first, inverse, counts = op.node("Unique", _comparable(op, x), axis=along, sorted=0, outputs=4)
    inverse.refine((x.dims[along or 0],))
    return [op.Gather(x, first.refine((None,)), axis=along or 0), inverse.astype(out_idx), counts.astype(out_idx)]


@converts("ListDiff")
def list_diff(op: Builder, x: Value, y: Value, *, out_idx: DType) -> list[Value]:
    if x.const is not None and y.const is not None:
        # tensordot finds its free axes so, and they must stay constant.
        kept = op.constant(np.flatnonzero(~np.isin(x.const, y.const)))
    else:
        # Numbered by first appearance in y and then x, the values of y are those that first appear within it.
        _, first, numbers = op.node("Unique", _comparable(op, op.Concat(y, x, axis=0)), outputs=3)
        kept = positions(op.Gather(first, numbers.refine((None,))[size(y, 0) :]) >= size(y, 0))
    return [op.Gather(x, kept), kept.astype(out_idx)]


@converts("DenseToDenseSetOperation", note="integers")
def set_operation(op: Builder, a: Value, b: Value, *, set_operation: str) -> list[Value]:
    """The sets lie along the last axis. The result is sparse, and each of its sets is in ascending order."""
    if a.dtype == STRING:
        raise UnsupportedError("sets of strings have no converter, since ONNX cannot order them")
    outer = sizes(a)[:-1]
    both = reshape(op.Concat(long(a), long(b), axis=-1), [product(outer), size(a, -1) + size(b, -1)])
    ordered, places = op.node("TopK", both, op.Shape(both)[1:], largest=0)
    same = op.Equal(ordered[:, :, None], ordered[:, None, :])
    in_a, in_b = (any_of(same & side[:, None, :], [2]) for side in (places < size(a, -1), places >= size(a, -1)))
    wanted = {"a-b": in_a & ~in_b, "b-a": in_b & ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}
    is_first = op.Equal(op.ArgMax(same.astype(np.int32), axis=2, keepdims=0), arange(op, size(both, 1)))
    kept = wanted[set_operation.lower()] & is_first
    found, values, shape = packed_left(op, ordered, kept)
    groups = op.Transpose(unravel_index(op, found[:, 0], op.vector(*outer)), perm=[1, 0])
    return [op.Concat(groups, found[:, 1:], axis=1), values.astype(a.dtype), op.vector(*outer, shape[1])]
