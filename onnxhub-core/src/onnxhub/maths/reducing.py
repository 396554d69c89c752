"""Mends reductions that the runtime gets wrong."""

import math
from collections.abc import Callable

from onnxhub.ir import Value


def with_nan(extreme: Value, x: Value, add_up: Callable[[Value], Value]) -> Value:
    """`extreme`, a ReduceMax or ReduceMin of `x`, with the NaNs that the runtime may pass over.

    `add_up` sums along the same axes. A sum of magnitudes is NaN just where there is one.
    """
    if x.dtype.kind in "biu" or extreme is x:
        return extreme
    return x.op.Where(x.op.IsNaN(add_up(abs(x))), math.nan, extreme)
