"""Functions that are given piece by piece, with each column's own pieces."""

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.maths import count_reached


def per_interval(place: Value, tables: Sequence[Array]) -> Value:
    """`tables[j][place[:, j]]`."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return place.op.Gather(np.concatenate(tables), place + starts, axis=0)


def interpolate(x: Value, knots: Sequence[Array], heights: Sequence[Array]) -> Value:
    """`np.interp(x[:, j], knots[j], heights[j])`."""
    knots, heights = ([np.asarray(column, np.float64) for column in side] for side in (knots, heights))
    with np.errstate(all="ignore"):
        slopes = [np.r_[0, np.diff(ys) / np.diff(xs), 0] for xs, ys in zip(knots, heights, strict=True)]
    place = count_reached(x.op, x, knots)
    left, height = (per_interval(place, [np.r_[column[0], column] for column in side]) for side in (knots, heights))
    return per_interval(place, slopes) * (x.astype(np.float64) - left) + height
