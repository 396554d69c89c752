"""`np.pad` by numbers that are made from free sizes, as in `np.pad(wave, (0, 16000 - len(wave)))`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onnxhub.ir import Value
from onnxhub.trace.flow.lanes import is_shared
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.libraries.numpy.elementwise import holds_data
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.scalars import as_scalar

_ADVICE = "pad can be traced by constants, or with one constant by numbers that are made from the array's sizes"


def padded_by_sizes(x: Local, pad_width: object, mode: str = "constant", constant_values: ArrayLike = 0) -> Local:
    """An axis whose widths are constants keeps a fixed size."""
    if mode != "constant" or np.ndim(constant_values):
        refuse(_ADVICE)
    trace, op = running(), running().op
    pairs = _pairs(pad_width, x.ndim)
    befores, afters = zip((0, 0), *pairs, strict=True)
    widths = op.Concat(*map(_width, (*befores, *afters)), axis=0)
    is_negative = trace.test(op.ReduceMin(widths) < 0, trace.rows)
    trace.raise_where(is_negative, ValueError("index can't contain negative values"))

    value = x.array.value
    padded = op.Pad(value, op.Max(widths, 0), np.asarray(constant_values, x.dtype))
    sizes = map(_padded_size, x.array.sizes, pairs)
    return Local(Array(padded.refine((value.dims[0], *sizes))), x.lanes)


def _pairs(pad_width: object, rank: int) -> list[Any]:
    """The widths before and after, for each axis."""
    if not isinstance(pad_width, list | tuple):
        return [(pad_width, pad_width)] * rank
    if not isinstance(pad_width[0], list | tuple):
        return [pad_width] * rank
    return list(pad_width)


def _width(count: object) -> Value:
    value: Value = as_scalar(count).value
    if not is_shared(value):
        refuse(_ADVICE)
    return value.op.Reshape(value, [1]).astype(np.int64)


def _padded_size(size: int | None, pair: tuple[int, int]) -> int | None:
    if size is None or holds_data(pair):
        return None
    return size + sum(pair)
