"""Unique values and differences."""

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import known_ints, long, positions, size
from onnxhub_tf.ops.table import converts


@converts("Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2")
def unique(op: Builder, x: Value, axis: Value | None = None, *, out_idx: DType) -> list[Value]:
    """In order of first appearance."""
    along = known_ints(axis, "axis")[0] % x.rank if axis is not None and x.rank > 1 else None
    comparable = long(x) if x.dtype.kind in "biu" else x
    _, first, inverse, counts = op.node("Unique", comparable, axis=along, sorted=0, outputs=4)
    inverse.refine((x.dims[along or 0],))
    return [op.Gather(x, first.refine((None,)), axis=along or 0), inverse.astype(out_idx), counts.astype(out_idx)]


@converts("ListDiff")
def list_diff(op: Builder, x: Value, y: Value, *, out_idx: DType) -> list[Value]:
    if x.const is not None and y.const is not None:
        # tensordot finds its free axes so, and they must stay constant.
        kept = op.constant(np.flatnonzero(~np.isin(x.const, y.const)))
    else:
        # Numbered by first appearance in y and then x, the values of y are those that first appear within it.
        both = op.Concat(y, x, axis=0)
        _, first, numbers = op.node("Unique", long(both) if x.dtype.kind in "biu" else both, outputs=3)
        kept = positions(op.Gather(first, numbers.refine((None,))[size(y, 0) :]) >= size(y, 0))
    return [op.Gather(x, kept), kept.astype(out_idx)]
