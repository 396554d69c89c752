"""A program's constants: those in the message, those in weight files, and the compressed ones."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub_coreml.messages import Message, member
from onnxhub_coreml.reader import Blobs, unpack_bits

FLOAT16, _INT4 = 10, 25
_DTYPES = {1: "?", 2: "O", FLOAT16: "<f2", 11: "<f4", 12: "<f8", 21: "i1", 22: "<i2", 23: "<i4", 24: "<i8"}
_DTYPES |= {31: "u1", 32: "<u2", 33: "<u4", 34: "<u8"}
_BITS = {_INT4: 4, 35: 4, 36: 2, 37: 1, 38: 6, 39: 3}


def shape_of(stated: Message) -> list[int]:
    """The shape of a constant's type."""
    shape = [dimension.constant.size for dimension in stated.tensor.dimensions]
    if min(shape, default=0) < 0:
        raise ValueError("a constant's size is negative")
    return shape


def read_value(value: Message, blobs: Blobs) -> Array:
    """A constant in the type in which it is stored. Types of less than a byte take a whole one."""
    source, content = member(value)
    if source == "immediateValue" and content.HasField("list"):
        return np.concatenate([read_value(item, blobs).ravel() for item in content.list.values])
    code, shape = value.type.tensor.dataType, shape_of(value.type)
    if code not in _DTYPES and code not in _BITS:
        raise UnsupportedError(f"a constant has the data type {code}, which is not supported")
    blobs.reserve(math.prod(shape))
    if source == "blobFileValue":
        packed = blobs.read(content.fileName, content.offset)
    else:
        storage, items = member(content.tensor)
        if storage not in ("floats", "doubles", "bytes"):
            return np.array(list(items.vector), _DTYPES[code]).reshape(shape)
        packed = np.frombuffer(b"".join(items.parts), np.uint8)
    if code in _DTYPES:
        return packed.view(_DTYPES[code]).reshape(shape)
    levels = unpack_bits(packed, _BITS[code], math.prod(shape), lowest_first=True).reshape(shape)
    return (levels ^ 8).astype(np.int8) - np.int8(8) if code == _INT4 else levels


def widened(constant: Array) -> Array:
    """In the type in which the graph computes."""
    wide = {"f": np.float32, "i": np.int64, "u": np.int64}.get(constant.dtype.kind, constant.dtype)
    return constant.astype(wide, copy=False)


def _cast(source_val: Array, output_dtype: Array) -> list[Array]:
    return [source_val]


def _affine_dequantize(quantized_data: Array, zero_point: Array, scale: Array, axis: Array) -> list[Array]:
    shape = [1] * quantized_data.ndim
    shape[int(axis)] = -1
    return _blockwise_shift_scale(quantized_data, scale.reshape(shape), zero_point.reshape(shape))


def _blockwise_shift_scale(data: Array, scale: Array, offset: Array | None = None) -> list[Array]:
    shifted = data.astype(np.float32)
    if offset is not None:
        shifted -= _for_each_item(offset, data.shape)
    return [(shifted * _for_each_item(scale, data.shape)).astype(scale.dtype)]


def _for_each_item(per_block: Array, shape: tuple[int, ...]) -> Array:
    """Values for the blocks of a tensor, repeated so that they broadcast over it."""
    for axis, (blocks, size) in enumerate(zip(per_block.shape, shape, strict=True)):
        if not blocks or size % blocks:
            raise ValueError(f"{blocks} blocks do not fill an axis of {size}")
        if blocks not in (1, size):
            per_block = np.repeat(per_block, size // blocks, axis)
    return per_block


def _lut_to_dense(
    indices: Array, lut: Array, shape: Array | None = None, vector_axis: Array | None = None
) -> list[Array]:
    """Before iOS 18, there is one table and `indices` are packed bytes."""
    if shape is not None:
        places = unpack_bits(indices, len(lut).bit_length() - 1, math.prod(shape.tolist()), lowest_first=True)
        return [lut[places].reshape(shape)]
    *blocks, entries, length = lut.shape
    tables = _for_each_item(np.arange(math.prod(blocks)).reshape(blocks), indices.shape)
    vectors = lut.reshape(-1, entries, length)[tables, indices]
    if length == 1:
        return [vectors[..., 0]]
    if vector_axis is None:
        raise ValueError("its table holds vectors, and it has no vector_axis")
    axis = range(indices.ndim)[int(vector_axis)]
    merged = list(indices.shape)
    merged[axis] *= length
    return [np.moveaxis(vectors, -1, axis + 1).reshape(merged)]


def _sparse_to_dense(nonzero_data: Array, mask: Array, shape: Array | None = None) -> list[Array]:
    """Before iOS 18, `mask` is packed bytes."""
    if shape is not None:
        mask = unpack_bits(mask, 1, math.prod(shape.tolist()), lowest_first=True).reshape(shape)
    dense = np.zeros(mask.shape, nonzero_data.dtype)
    dense[mask != 0] = nonzero_data
    return [dense]


def _lut_to_sparse(indices_mask: Array, indices_nonzero_data: Array, lut: Array) -> list[Array]:
    (indices,) = _sparse_to_dense(indices_nonzero_data, indices_mask)
    return [indices_mask, _lut_to_dense(indices, lut)[0][indices_mask != 0]]


def _sparse_shift_scale(
    data_mask: Array, nonzero_data: Array, scale: Array, offset: Array | None = None
) -> list[Array]:
    (data,) = _sparse_to_dense(nonzero_data, data_mask)
    return [data_mask, _blockwise_shift_scale(data, scale, offset)[0][data_mask != 0]]


EXPRESSIONS: dict[str, Callable[..., list[Array]]] = {
    "const": lambda val: [val],
    "constexpr_cast": _cast,
    "constexpr_affine_dequantize": _affine_dequantize,
    "constexpr_blockwise_shift_scale": _blockwise_shift_scale,
    "constexpr_lut_to_dense": _lut_to_dense,
    "constexpr_sparse_to_dense": _sparse_to_dense,
    "constexpr_lut_to_sparse": _lut_to_sparse,
    "constexpr_sparse_blockwise_shift_scale": _sparse_shift_scale,
}
"""The ops that are computed as the program is read."""
