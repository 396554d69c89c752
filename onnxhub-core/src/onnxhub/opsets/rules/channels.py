"""Pads channels to whole vectors for onnxruntime 0.1.4, whose convolutions and pools overrun their buffers otherwise.

The padding repeats real channels, and is dropped again after the op.
"""

from typing import Any

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering

_QUIRK = "whole vectors of channels"
_VECTOR = 16
"""The floats in the widest registers that it uses."""


def _whole(count: int) -> int:
    return count + -count % _VECTOR


def _regrouped(groups: int, size: int, wanted: int) -> Array:
    """The channels that make each group of `size` one of `wanted`, by repeating or by cutting."""
    return np.ravel(np.arange(groups)[:, None] * size + np.arange(wanted) % size)


@lowering("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", below=8)
def pool(op: Lowerer, x: Value, **attributes: Any) -> Any:
    channels = x.dims[1] if op.plan.has(_QUIRK) and len(op.results) == 1 else None
    if not isinstance(channels, int) or channels == _whole(channels):
        return NotImplemented
    (padded,) = op.node(op.name, op.Gather(x, _regrouped(1, channels, _whole(channels)), axis=1), **attributes)
    return padded[:, :channels]


@lowering("Conv", below=8)
def convolution(op: Lowerer, x: Value, w: Value, bias: Value | None = None, group: int = 1, **attributes: Any) -> Any:
    if not op.plan.has(_QUIRK) or w.const is None:
        return NotImplemented
    count, inputs, *window = w.const.shape
    if inputs == 1 and group > 1:
        # It has no depth multiplier, so each filter gets a group of its own.
        filters, kept = _regrouped(1, count, _whole(count)), np.arange(count)
        reads, kernel, group = filters // (count // group), w.const[filters], len(filters)
    else:
        # Its code for a first layer takes three channels as they are.
        wide, each = 3 if (inputs, group) == (3, 1) and min(window) > 1 else _whole(inputs), count // group
        filters, kept = _regrouped(group, each, _whole(each)), _regrouped(group, _whole(each), each)
        reads = _regrouped(group, inputs, wide)
        kernel = np.pad(w.const[filters], [(0, 0), (0, wide - inputs), *[(0, 0)] * len(window)])
    if kernel.shape == w.shape and np.array_equal(reads, np.arange(len(reads))):
        return NotImplemented
    bias = None if bias is None else op.Gather(bias, filters)
    return op.Gather(op.Conv(op.Gather(x, reads, axis=1), kernel, bias, group=group, **attributes), kept, axis=1)
