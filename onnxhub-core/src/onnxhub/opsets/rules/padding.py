"""Pad, whose amounts used to be an attribute, and which is a Gather where no old form says the same."""

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.gathering import blank
from onnxhub.opsets.table import Result, decomposition, lowering


@lowering("Pad", below=19)
def pad(
    op: Lowerer, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, mode: str = "constant"
) -> Result:
    if axes is not None:
        pads = _for_all_axes(op, pads, op.known(axes, "axes") % x.rank, x.rank)
    if mode == "wrap" or not op.runs("Pad", x.dtype):
        return pad_by_gather(op, x, pads, fill, None, mode)
    if op.plan.opset >= 11:
        return op.old("Pad", x, pads, fill, mode=mode)
    value = np.zeros(()) if fill is None else fill.const
    if pads.const is None or value is None or float(np.float32(value.item())) != value.item():
        return pad_by_gather(op, x, pads, fill, None, mode)
    if op.plan.opset == 1:
        return op.old("Pad", x, mode=mode, value=value.item(), paddings=pads.const)
    return op.old("Pad", x, mode=mode, value=value.item(), pads=pads.const)


def _for_all_axes(op: Lowerer, pads: Value, axes: Array, rank: int) -> Value:
    """The amounts for these axes, with zeros for the others."""
    place_of_zero = 2 * len(axes)
    befores = np.full(rank, place_of_zero)
    befores[axes] = np.arange(len(axes))
    afters = np.minimum(befores + len(axes), place_of_zero)
    return op.take(op.vector(pads, 0), op.constant(np.concatenate([befores, afters])), 0)


@decomposition("Pad")
def pad_by_gather(
    op: Lowerer, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, mode: str = "constant"
) -> Value:
    chosen = list(range(x.rank))
    if axes is not None:
        chosen = (op.known(axes, "axes") % x.rank).tolist()
    for index, axis in enumerate(chosen):
        before, after = pads[index], pads[index + len(chosen)]
        size = op.size(x, axis)
        if before.const == 0 and after.const == 0:
            continue
        # Negative pads cut first, and what is left is then extended.
        places = op.Range(0, before + size + after, 1) - op.Max(before, 0)
        cut = op.Max(-before, 0)
        left = size - cut - op.Max(-after, 0)
        if mode == "constant":
            x = _with_filler(op, x, axis, fill)
            places = op.Where((places < 0) | (places >= left), size - cut, places)
        elif mode == "reflect":
            places = left - 1 - abs(op.Mod(places, op.Max(2 * left - 2, 1)) - (left - 1))
        elif mode == "wrap":
            places = op.Mod(places, left)
        else:
            places = op.Min(op.Max(places, 0), left - 1)
        x = op.take(x, places + cut, axis)
    return x


def _with_filler(op: Lowerer, x: Value, axis: int, fill: Value | None) -> Value:
    """`x` with one more slice at the end of this axis, which holds the fill."""
    item = blank(op, x.dtype) if fill is None else op.Reshape(fill, [])
    shape = [1 if other == axis else op.size(x, other) for other in range(x.rank)]
    return op.Concat(x, op.Expand(item, op.vector(*shape)), axis=axis)
