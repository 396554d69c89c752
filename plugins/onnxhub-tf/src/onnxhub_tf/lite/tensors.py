"""A TFLite file's tensors: their types, their quantisation, and their data, which may be packed or sparse."""

import itertools
import math
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from onnxhub import UnsupportedError
from onnxhub.plugins import FlatTable, check_unpacked
from onnxhub_tf.formats.values import MOST_DIMS, Array, DType, dtype_of, is_opaque
from onnxhub_tf.lite import schema

_RESOURCE, _VARIANT = dtype_of(20), dtype_of(21)
_NAMES = "float32 float16 int32 uint8 int64 object bool int16 complex64 int8 float64 complex128 uint64"
_TYPES: dict[int, DType] = {number: np.dtype(name) for number, name in enumerate(_NAMES.split())}
_TYPES |= {13: _RESOURCE, 14: _VARIANT, 15: np.dtype(np.uint32), 16: np.dtype(np.uint16)}
_TYPES |= {17: np.dtype(np.int8), 18: np.dtype(ml_dtypes.bfloat16), 19: np.dtype(np.int8), 20: np.dtype(np.uint8)}
_PACKED_BITS = {17: 4, 19: 2, 20: 4}
_INDEX_CODES = {1: "i", 2: "H", 3: "B"}


@dataclass(frozen=True, eq=False)
class Quantisation:
    """`real = (stored - zero_point) * scale`. Both are scalars, or vectors along `axis`."""

    scale: Array
    zero_point: Array
    axis: int

    def real(self, stored: Array) -> Array:
        shape = [1] * stored.ndim
        if self.scale.ndim:
            shape[self.axis] = -1
        steps = stored.astype(np.int64) - self.zero_point.reshape(shape)
        return np.asarray(steps.astype(np.float32) * self.scale.reshape(shape))

    def stored(self, real: Array) -> Array:
        limits = np.iinfo(self.zero_point.dtype)
        steps = np.rint(real / self.scale) + self.zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max), self.zero_point.dtype)


@dataclass(frozen=True, eq=False)
class LiteTensor:
    name: str
    dtype: DType
    shape: tuple[int | None, ...]
    data: Array | None = None
    quantisation: Quantisation | None = None
    is_state: bool = False
    objection: str = ""
    """Why no op that reads it can be converted."""

    def weights(self) -> Array:
        """A constant's real values."""
        if self.data is None:
            raise UnsupportedError(f"its operand {self.name} is computed at run time: make it a constant")
        if self.quantisation is None:
            return self.data
        return self.quantisation.real(self.data)

    def transposed(self, order: list[int]) -> "LiteTensor":
        """A constant with its axes in another order."""
        assert self.data is not None
        data = self.data.transpose(order)
        quantisation = self.quantisation
        if quantisation is not None and quantisation.scale.ndim:
            quantisation = replace(quantisation, axis=order.index(quantisation.axis))
        return replace(self, data=data, shape=data.shape, quantisation=quantisation)


def type_of(number: int) -> DType:
    return _TYPES[number]


def read_tensor(table: FlatTable, buffers: list[FlatTable]) -> LiteTensor:
    file = table.buffer
    name = table.text("name")
    shape = tuple(table.array("shape", "i").tolist())
    number = table.scalar("type", "b")
    buffer = table.scalar("buffer", "I")
    if len(shape) > MOST_DIMS or buffer >= max(len(buffers), 1):
        raise file.damaged(f"the tensor {name} has no valid shape or buffer")
    if number not in _TYPES:
        return LiteTensor(name, np.dtype(np.uint8), shape, objection=f"the type {number} of {name} has no converter")
    dtype = _TYPES[number]
    parameters = table.table("quantization", schema.QUANTIZATION_PARAMETERS)
    if parameters.scalar("details_type", "B"):
        return LiteTensor(name, dtype, shape, objection=f"{name} is quantised in blocks: quantise it per channel")
    if table.scalar("external_buffer", "I"):
        return LiteTensor(name, dtype, shape, objection=f"{name} lies in another file: save the model as one file")

    data = None
    content = content_of(buffers[buffer]) if buffers else np.zeros(0, np.uint8)
    try:
        if len(content) and not is_opaque(dtype):
            data = _data(content, number, shape, table.table("sparsity", schema.SPARSITY_PARAMETERS))
        elif 0 in shape and not is_opaque(dtype):
            data = np.zeros(shape, dtype)
    except (ValueError, IndexError, KeyError, ZeroDivisionError):
        raise file.damaged(f"the data of {name} does not fit its shape {list(shape)}") from None
    quantisation = _quantisation(parameters, name, dtype, shape)
    is_state = bool(table.scalar("is_variable", "B"))
    if is_state:
        check_unpacked(file.name, abs(math.prod(shape)) * dtype.itemsize, len(file.content))
    dims = shape if data is not None or is_state else table.array("shape_signature", "i").tolist() or shape
    return LiteTensor(name, dtype, tuple(dim if dim >= 0 else None for dim in dims), data, quantisation, is_state)


def content_of(buffer: FlatTable) -> Array:
    """Above 2 GB, the data follows the FlatBuffer."""
    offset = buffer.scalar("offset", "Q")
    if offset > 1:
        return buffer.buffer.view(offset, buffer.scalar("size", "Q"), "B")
    return buffer.array("data", "B", shared=True)


def _quantisation(table: FlatTable, name: str, dtype: DType, shape: tuple[int, ...]) -> Quantisation | None:
    scale = table.array("scale", "f")
    if dtype.kind not in "iu" or not scale.any():
        return None
    zero_point = table.array("zero_point", "q").astype(dtype)
    if len(zero_point) <= 1:
        zero_point = np.full(len(scale), zero_point.sum(), dtype)
    # Old converters give a bias the axis of its kernel.
    axis = table.scalar("quantized_dimension", "i") if len(shape) > 1 else 0
    fits_axis = len(scale) == 1 or (0 <= axis < len(shape) and shape[axis] == len(scale))
    if not (fits_axis and len(zero_point) == len(scale) and np.isfinite(scale).all()):
        raise table.buffer.damaged(f"the scales of {name} do not fit it")
    if len(scale) == 1:
        return Quantisation(scale.reshape(()), zero_point.reshape(()), 0)
    return Quantisation(scale, zero_point, axis)


def _data(content: Array, number: int, shape: tuple[int, ...], sparsity: FlatTable) -> Array:
    dtype = _TYPES[number]
    if dtype.kind == "O":
        items = _strings(content)
    elif number in _PACKED_BITS:
        items = _unpacked(content, _PACKED_BITS[number], dtype)[: math.prod(shape)]
    else:
        items = content.view(dtype)
    if sparsity:
        return _densified(items, shape, sparsity)
    return items.reshape(shape)


def _strings(content: Array) -> Array:
    """A count, the offset of each string and of the end, and then the bytes."""
    count = int(content[:4].view("<i4")[0])
    offsets = content[4 : 8 + 4 * count].view("<i4").tolist()
    if offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > len(content):
        raise ValueError
    return np.array([content[start:stop].tobytes() for start, stop in itertools.pairwise(offsets)], object)


def _unpacked(content: Array, bits: int, dtype: DType) -> Array:
    """The low bits of a byte come first. Shifting down from the top keeps the sign."""
    at_top = content[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return (at_top.view(dtype) >> (8 - bits)).ravel()


def _densified(items: Array, shape: tuple[int, ...], sparsity: FlatTable) -> Array:
    """The axes are stored in a traversal order, each dense or compressed. Those past the rank are a block's."""
    file = sparsity.buffer
    check_unpacked(file.name, abs(math.prod(shape)) * items.itemsize, len(file.content))
    order = sparsity.array("traversal_order", "i").tolist()
    block_map = sparsity.array("block_map", "i").tolist()
    levels = sparsity.tables("dim_metadata", schema.DIMENSION_METADATA)
    paths = np.zeros((1, 0), np.int64)
    for level in levels:
        if level.scalar("format", "b"):
            counts = np.diff(_indices(level, "array_segments"))
            places = _indices(level, "array_indices")
            if counts.sum() != len(places):
                raise ValueError
        else:
            size = level.scalar("dense_size", "i")
            if not 0 <= size * len(paths) <= math.prod(shape):
                raise ValueError
            counts = np.full(len(paths), size)
            places = np.tile(np.arange(size), len(paths))
        paths = np.column_stack([np.repeat(paths, counts, axis=0), places])

    coordinates = [paths[:, order.index(axis)] for axis in range(len(shape))]
    for block, axis in enumerate(block_map):
        level_index = order.index(len(shape) + block)
        coordinates[axis] = coordinates[axis] * levels[level_index].scalar("dense_size", "i") + paths[:, level_index]
    dense = np.zeros(shape, items.dtype)
    dense[tuple(coordinates)] = items
    return dense


def _indices(level: FlatTable, field: str) -> Array:
    code = _INDEX_CODES[level.scalar(f"{field}_type", "B")]
    return level.table(field, schema.INT32_VECTOR).array("values", code).astype(np.int64)
