"""From tokens to numbers: hashing, and each row's term counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Sparse, TensorType, Value


def murmur3_kernel(values: Value, seed: int = 0) -> Value:
    """`murmur3`, by the runtime's own op."""
    signed = TensorType(np.int32, values.shape)
    (hashes,) = values.op.node("MurmurHash3", values, domain="com.microsoft", outputs=[signed], seed=seed, positive=0)
    return hashes.astype(np.int64)


def count_terms(
    rows: Value, terms: Value, count: Value, width: int, dtype: Any = np.float64, weights: Value | None = None
) -> Sparse:
    """How often each of `width` terms stands in each of `count` rows, or the sum of its `weights`.

    `rows` and `terms` are int64 `[T]`, in any order. Terms outside `range(width)` are left out.
    """
    op = rows.op
    # Those are counted in a row past the last, which also keeps the kernels' inputs from being empty.
    outside = count * width
    keys = op.Concat(
        op.Where((terms >= 0) & (terms < width), rows * width + terms, outside), op.vector(outside), axis=0
    )
    # Sorting is several times as fast as the runtime's Unique.
    ordered, order = op.node("TopK", keys, op.Shape(keys), axis=0, largest=0)
    is_first = ~op.Equal(ordered, op.Concat([-1], ordered[:-1], axis=0))
    starts = op.Compress(op.Range(0, op.size(keys, 0), 1), is_first, axis=0)
    unique = op.Gather(ordered, starts[:-1])
    if weights is None:
        totals = (starts[1:] - starts[:-1]).astype(dtype)
    else:
        # Old opsets add integers far faster than floats.
        summed_in = np.int64 if weights.dtype.kind == "i" else np.float64
        amounts = op.Gather(op.Concat(weights.astype(summed_in), [0], axis=0), order)
        runs = op.CumSum(is_first.astype(np.int64), 0) - 1
        totals = op.ScatterElements(op.full(op.Shape(starts), 0, summed_in), runs, amounts, reduction="add")
        totals = totals[:-1].astype(dtype)
    owners = unique / width
    indices, values = lay_out(owners, count, [(unique - owners * width, width), (totals, 0)])
    return Sparse(indices, values, width, np.dtype(dtype))


def lay_out(rows: Value, count: Value, vectors: Sequence[tuple[Value, Any]]) -> list[Value]:
    """Spreads each `[T]` vector over `[count, k]` by the ascending `rows`, and fills the rest with its fill value."""
    op = rows.op
    places = op.Range(0, op.size(rows, 0), 1)
    starts_row = rows > op.Concat([-1], rows, axis=0)[:-1]
    slots = places - op.Gather(op.Compress(places, starts_row, axis=0), op.CumSum(starts_row.astype(np.int64), 0) - 1)
    longest = op.ReduceMax(op.Concat(slots, [0], axis=0), keepdims=0) + 1
    spread = []
    for vector, fill in vectors:
        flat = op.ScatterElements(op.full([count * longest], fill, vector.dtype), rows * longest + slots, vector)
        spread.append(
            op.Reshape(flat, op.vector(-1, longest)).refine((None if count.items is None else count.items.item(), None))
        )
    return spread
