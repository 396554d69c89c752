"""Makes NumPy's objects from their pickled parts.

NumPy's own `__setstate__` believes any size or flag, and can be made to read bytes as pointers. So these functions use
only its public constructors, which check what they are given.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Dtype = np.dtype[Any]


def make_dtype(code: str, state: tuple[Any, ...]) -> Dtype:
    """A dtype from its type code, such as `f8`, and its pickled state."""
    _, byte_order, subarray, names, fields, size = state[:6]
    if subarray is not None:
        element, shape = subarray
        return np.dtype((_checked(element), shape))
    if names is not None:
        formats = [_checked(fields[name][0]) for name in names]
        offsets = [fields[name][1] for name in names]
        return np.dtype({"names": list(names), "formats": formats, "offsets": offsets, "itemsize": size})
    if code in ("M8", "m8"):
        unit, count = state[8][1][:2]
        code = f"{code}[{count}{as_bytes(unit).decode()}]".replace("[1generic]", "")
    if code in ("O4", "O8"):
        code = "O"
    plain: Dtype = np.dtype(str(code))
    if byte_order == ">":
        return plain.newbyteorder(">")
    return plain


def make_array(shape: tuple[int, ...], dtype: Dtype, fortran: bool, data: object) -> NDArray[Any]:
    """An array from its bytes or, if it holds objects, from a list of them."""
    if not _checked(dtype).hasobject:
        return from_buffer(data, dtype, shape, "F" if fortran else "C")
    if not isinstance(data, list) or len(data) != math.prod(shape):
        raise ValueError("an array's shape does not match its data")
    flat = np.empty(len(data), dtype)
    for index, item in enumerate(data):
        flat[index] = item
    return flat.reshape(shape)


def make_masked_array(state: tuple[Any, ...]) -> NDArray[Any]:
    """A masked array from its pickled state."""
    _, shape, dtype, fortran, data, mask, _ = state
    values = make_array(shape, dtype, fortran, data)
    return np.ma.MaskedArray(values, make_array(shape, np.ma.make_mask_descr(dtype), fortran, mask))


def from_buffer(data: object, dtype: Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> NDArray[Any]:
    """A writable array in the machine's byte order. `axes` is the order of the axes in memory, if it is unusual."""
    if not isinstance(data, bytearray):
        data = bytearray(as_bytes(data))
    if len(data) != math.prod(shape) * _checked(dtype).itemsize:
        raise ValueError("an array's shape does not match its data")
    if not data:
        return np.zeros(shape, dtype)
    flat = np.frombuffer(data, dtype)
    if not dtype.isnative:
        flat = flat.astype(dtype.newbyteorder("="))
    if axes is not None:
        return flat.reshape(shape).transpose(axes)
    return flat.reshape(shape, order=order)


def make_scalar(dtype: Dtype, data: object) -> object:
    """A NumPy scalar from its bytes."""
    return from_buffer(data, dtype, (), "C")[()]


def as_bytes(data: object) -> bytes:
    """Python 2 saved bytes as strings, which the reader has decoded without loss."""
    if isinstance(data, str):
        return data.encode("utf-8", "surrogateescape")
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    raise TypeError(f"a {type(data).__name__} stands where bytes belong")


def _checked(dtype: object) -> Dtype:
    if not isinstance(dtype, np.dtype):
        raise TypeError("an array has no type")
    return dtype
