"""What counts as a missing value among Python objects."""

import numpy as np

from onnxhub.ir.types import Array


def is_missing(item: object) -> bool:
    """None, NaN, or pandas's NA or NaT."""
    if isinstance(item, float | np.floating):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def missing_among(array: Array) -> Array:
    """For each item, whether it is missing."""
    if array.dtype.kind == "f":
        return np.asarray(np.isnan(array))
    if array.dtype != object or set(map(type, array.flat)) <= {str}:
        return np.zeros(array.shape, bool)
    return np.fromiter(map(is_missing, array.flat), bool, array.size).reshape(array.shape)
