"""Parts of an image that may reach past its edges."""

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Value
from onnxhub_media.sizes import known_sizes


def cropped(colour: Sequence[float], x: Value, left: Value, top: Value, width: Value, height: Value) -> Value:
    """`x` is `[N, H, W, C]`. What lies outside it has the colour, which is one level or one for each channel."""
    op, result = x.op, x
    for axis, start, count in ((1, top, height), (2, left, width)):
        places, size = op.Range(0, count[0], 1) + start, op.size(x, axis)
        is_inside = ((places >= 0) & (places < size))[(slice(None), *[None] * (3 - axis))]
        nearest = op.Gather(result, op.Min(op.Max(places, 0), size - 1), axis=axis)
        result = op.Where(is_inside, nearest, np.array(colour, x.dtype))
    return result.refine((x.dims[0], *known_sizes(height, width), x.dims[3]))
