"""Finds each value's interval in its column's own sorted edges, for all columns at once."""

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Value


def search(x: Value, edges: Sequence[Array]) -> Value:
    """`np.searchsorted(edges[j], x[:, j], side="right")`, by halving. NaN gives 0."""
    op = x.op
    steps = max(map(len, edges)).bit_length()
    # Nothing is at or above NaN, so the search never enters the padding.
    table = np.full((len(edges), 1 << steps), np.nan)
    for row, column in zip(table, edges, strict=True):
        row[1 : len(column) + 1] = column
    op.hint(x, _cases(edges))
    starts = np.arange(len(edges)) << steps
    flat, wide = op.constant(table.ravel()), x.astype(np.float64)
    place = op.Expand(op.constant(starts), op.Shape(x))
    for step in reversed(range(steps)):
        further = place + (1 << step)
        place = op.Where(op.Gather(flat, further) <= wide, further, place)
    return place - starts


def per_interval(place: Value, tables: Sequence[Array]) -> Value:
    """`tables[j][place[:, j]]`."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return place.op.Gather(np.concatenate(tables), place + starts, axis=0)


def interpolate(x: Value, knots: Sequence[Array], heights: Sequence[Array]) -> Value:
    """`np.interp(x[:, j], knots[j], heights[j])`."""
    knots, heights = ([np.asarray(column, np.float64) for column in side] for side in (knots, heights))
    with np.errstate(all="ignore"):
        slopes = [np.r_[0, np.diff(ys) / np.diff(xs), 0] for xs, ys in zip(knots, heights, strict=True)]
    place = search(x, knots)
    left, height = (per_interval(place, [np.r_[column[0], column] for column in side]) for side in (knots, heights))
    return per_interval(place, slopes) * (x.astype(np.float64) - left) + height


def _cases(edges: Sequence[Array], most: int = 24) -> Array:
    """Rows of edges, spread over each column's, for verification to try."""
    spread = np.linspace(0, 1, most)
    picked = [column[np.rint(spread * (len(column) - 1)).astype(int)] if len(column) else spread for column in edges]
    return np.nan_to_num(np.column_stack(picked))
