"""Ops that write by index. Where an opset lacks the reduction or the op, a Loop writes one slice at a time."""

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.gathering import along, coordinates_of, element_coordinates, merged, offsets
from onnxhub.opsets.table import Result, lowering

_SINCE = {"none": 11, "add": 16, "mul": 16, "max": 18, "min": 18}
_UNROLLED = 32
"""So few slices are written one after another, with no Loop."""


@lowering("ScatterElements", below=18)
def scatter_elements(
    op: Lowerer, x: Value, indices: Value, updates: Value, axis: int = 0, reduction: str = "none"
) -> Result:
    if op.plan.opset >= _SINCE[reduction]:
        return None
    axis %= x.rank
    indices = op.wrapped(indices, op.size(x, axis))
    can_sort = op.plan.is_for_onnxruntime and op.plan.opset >= _SINCE["none"]
    if reduction == "add" and x.rank == 1 and x.dtype == np.int64 and can_sort:
        return _added_by_sorting(op, x, indices, updates)
    if reduction == "none" and op.runs("Scatter", x.dtype):
        return op.old("Scatter", x, indices, updates, axis=axis)
    if reduction == "none" and not _spans_other_axes(indices, x, axis):
        places = offsets(op, x, element_coordinates(op, indices, indices, axis))
        flat = op.ScatterElements(*(op.Reshape(part, [-1]) for part in (x, places, updates)))
        return op.Reshape(flat, op.Shape(x))
    return _slice_by_slice(op, x, indices, updates, axis, reduction)


def _added_by_sorting(op: Lowerer, x: Value, indices: Value, updates: Value) -> Value:
    """For vectors of integers, whose running sums are exact. A Loop would copy `x` for each update."""
    # One more update, past the end, keeps the kernels' inputs from being empty.
    places = op.Concat(indices, op.Shape(x), axis=0)
    amounts = op.Concat(updates, [0], axis=0)
    ordered, order = op.node("TopK", places, op.Shape(places), axis=0, largest=0)
    is_last = ~op.Equal(ordered, op.Concat(ordered, [-1], axis=0)[1:])
    running = op.Compress(op.CumSum(op.take(amounts, order, 0), 0), is_last, axis=0)
    totals = running - op.Concat([0], running, axis=0)[:-1]
    zeros = op.full([op.size(x, 0) + 1], 0, np.int64)
    return x + op.ScatterElements(zeros, op.Compress(ordered, is_last, axis=0), totals)[:-1]


def _spans_other_axes(indices: Value, x: Value, axis: int) -> bool:
    """Whether the indices are known to be as long as `x` along every axis but this one."""
    others = [other for other in range(x.rank) if other != axis]
    return all(x.dims[other] is not None and x.dims[other] == indices.dims[other] for other in others)


def _slice_by_slice(op: Lowerer, x: Value, indices: Value, updates: Value, axis: int, reduction: str) -> Result:
    positions = along(op, op.size(x, axis), axis, x.rank)

    # Within one slice along the axis, no two indices can name the same item.
    def write(turn: Value, current: Value) -> Step:
        at, new = (op.take(part, turn[None], axis) for part in (indices, updates))
        if reduction == "none":
            return Step([op.Where(op.Equal(positions, at), new, current)])
        combined = op.node(reduction.title(), op.GatherElements(current, at, axis=axis), new)[0]
        return Step([op.ScatterElements(current, at, combined, axis=axis)])

    if isinstance(count := indices.dims[axis], int) and count <= _UNROLLED:
        for turn in range(count):
            (x,) = write(op.constant(turn), x).state
        return x
    return op.loop(write, [x], trips=op.size(indices, axis), keeps_shape=True)


@lowering("ScatterND", below=18)
def scatter_nd(op: Lowerer, x: Value, indices: Value, updates: Value, reduction: str = "none") -> Result:
    if op.plan.opset >= _SINCE[reduction]:
        return None
    return scatter_nd_by_elements(op, x, indices, updates, reduction)


def scatter_nd_by_elements(op: Lowerer, x: Value, indices: Value, updates: Value, reduction: str) -> Value:
    coordinates = coordinates_of(op, x, indices)
    rows = merged(op, x, len(coordinates))
    places = op.Reshape(offsets(op, x, coordinates), [-1, *[1] * (rows.rank - 1)])
    shape = op.vector(op.size(places, 0), op.Shape(rows)[1:])
    written = op.ScatterElements(rows, op.Expand(places, shape), op.Reshape(updates, shape), reduction=reduction)
    return op.Reshape(written, op.Shape(x))
