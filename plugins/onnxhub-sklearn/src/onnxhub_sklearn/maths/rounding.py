"""Keeps the last bit of a logarithm or a sum from moving a row across a later threshold.

Runtimes and NumPy may round such results differently. That matters because bin edges and histogram thresholds are
often the very values of the training data, which new rows repeat. So a value within rounding of an edge is on it.
Where the edges themselves lie within rounding of each other, nothing can be snapped, and a notice says so.
"""

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Table, Value
from onnxhub.maths import count_reached
from onnxhub.ml import rounding_noise
from onnxhub_sklearn.maths.intervals import per_interval
from onnxhub_sklearn.maths.rows import total

_GAP_SHARE = 2.0**-12
"""The most of the way to the next threshold that is snapped, since the data lies denser than the thresholds."""
_CROWDED = 256
"""Thresholds that are fewer times the noise apart have rows between them that rounding can move."""


class NoisyThresholds:
    """The thresholds of trees, on columns with these shares of noise."""

    def __init__(self, shares: Array, features: Array, thresholds: Array) -> None:
        self.margins = np.zeros(len(thresholds))
        """For each threshold: how far above it a value still counts as on it."""
        self.crowded = False
        for column in np.flatnonzero(shares).tolist():
            own = np.flatnonzero((features == column) & np.isfinite(thresholds))
            distinct, places = np.unique(thresholds[own], return_inverse=True)
            noise = shares[column] * np.abs(distinct).max(initial=0)
            gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
            nearest = np.minimum(gaps[:-1], gaps[1:])
            self.margins[own] = np.minimum(noise, nearest * _GAP_SHARE)[places]
            self.crowded |= bool(gaps.min() < _CROWDED * noise)


def say_it_hangs_on_rounding(op: Builder) -> None:
    path = op.operator.path if op.operator else "the model"
    op.notice(
        f"{path} hangs on rounding: some of its thresholds lie within the last digits of the step before it, "
        "so rows near them may get other answers; centre and scale large columns first"
    )


def snapped(table: Table, x: Value, edges: Sequence[Array]) -> Value:
    """`x`, which holds the table's columns, with what is within rounding of an edge moved onto it."""
    margin = _edge_margins(rounding_noise(table), edges)
    if not margin.any():
        return x
    wide = x.astype(np.float64)
    below = per_interval(count_reached(x.op, wide + margin, edges), [np.r_[np.nan, column] for column in edges])
    gap = abs(wide - below)
    x.op.doubt(total((gap < 2 * margin).astype(np.float32), keep=False) > 0)
    return x.op.Where(gap <= margin, below.astype(x.dtype), x)


def _edge_margins(shares: Array, edges: Sequence[Array]) -> Array:
    """Each column's noise in its own units, and never so much as to reach from one edge to the next."""
    margins = np.zeros(len(edges))
    for column in np.flatnonzero(shares).tolist():
        distinct = np.unique(edges[column][np.isfinite(edges[column])])
        size = shares[column] * np.abs(distinct).max(initial=0)
        gaps = np.diff(distinct)
        margins[column] = min(size, gaps[gaps > size / 4].min(initial=np.inf) / 2)
    return margins
