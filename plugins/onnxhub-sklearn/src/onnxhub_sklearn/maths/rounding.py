"""Keeps the last bit of a logarithm or a sum from moving a row across a later threshold.

Runtimes and NumPy may round such results differently. That matters because bin edges and histogram thresholds are
often the very values of the training data, which new rows repeat. So a value within rounding of an edge is on it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Array, Table, Value
from onnxhub.maths import count_reached
from onnxhub_sklearn.maths.intervals import per_interval
from onnxhub_sklearn.maths.rows import total

_INEXACT = {"Cos", "Exp", "Log", "MatMul", "Pow", "ReduceSum", "Sin", "Softmax", "Tanh"}
_SINGLE, _DOUBLE = 2.0**-22, 2.0**-42
_CENTRED = 2.0**-32
"""Taking away a large mean leaves the noise as it was, and the values much smaller."""


def noise(x: Table) -> Array:
    """For each column, how far it may be from scikit-learn's, as a share of its size. Zero if it is exact."""
    shares = [_noise(block) if isinstance(block, Value) else 0.0 for block in x.blocks]
    return np.repeat(shares, [Table([block]).width for block in x.blocks])


def _noise(x: Value) -> float:
    pending: list[tuple[Any, float]] = [(x.raw, _DOUBLE)]
    seen, found = set(pending), 0.0
    for value, share in pending:
        node = value.producer()
        if node is None or not value.dtype.is_floating_point() or node.op_type == "TreeEnsemble":
            continue
        share = max(share, _SINGLE if value.dtype.bitwidth < 64 else _CENTRED if node.op_type == "Sub" else 0)
        if node.op_type in _INEXACT:
            found = max(found, share)
        fresh = {(source, share) for source in node.inputs if source is not None} - seen
        seen |= fresh
        pending += fresh
    return found


def margins(shares: Array, edges: Sequence[Array]) -> Array:
    """Each column's noise in its own units, and never so much as to reach from one edge to the next."""
    found = np.zeros(len(edges))
    for column in np.flatnonzero(shares).tolist():
        distinct = np.unique(edges[column][np.isfinite(edges[column])])
        size = shares[column] * np.abs(distinct).max(initial=0)
        gaps = np.diff(distinct)
        found[column] = min(size, gaps[gaps > size / 4].min(initial=np.inf) / 2)
    return found


def snapped(table: Table, x: Value, edges: Sequence[Array]) -> Value:
    """`x`, which holds the table's columns, with what is within rounding of an edge moved onto it."""
    margin = margins(noise(table), edges)
    if not margin.any():
        return x
    wide = x.astype(np.float64)
    below = per_interval(count_reached(x.op, wide + margin, edges), [np.r_[np.nan, column] for column in edges])
    gap = abs(wide - below)
    x.op.doubt(total((gap < 2 * margin).astype(np.float32), keep=False) > 0)
    return x.op.Where(gap <= margin, below.astype(x.dtype), x)
