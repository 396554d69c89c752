"""Types, shapes, tensors and attributes, from their messages to NumPy and Python."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from onnxhub import OnnxHubError
from onnxhub_tf.formats.protos import Message, data_types

Array = NDArray[Any]
DType = np.dtype[Any]
# None is an unknown dim, or an unknown rank.
Shape = tuple[int | None, ...] | None

MOST_DIMS = 32
# A constant of a few bytes can claim any size, as its last value repeats.
MOST_REPEATED_ITEMS = 2**30

_NUMPY_NAMES = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16", "STRING": "object"}
_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "object": "string_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "float16": "half_val",
    "bfloat16": "half_val",
}


@dataclass(frozen=True)
class Opaque:
    """An attribute whose content has no counterpart here."""

    what: str


_UINT64 = 23  # The types after it are floats and integers of 8 bits or fewer, which NumPy lacks.


def _numpy_type(number: int, name: str) -> DType:
    if name == "BFLOAT16":
        brain: DType = np.dtype(ml_dtypes.bfloat16)
        return brain
    if name in ("INVALID", "RESOURCE", "VARIANT") or number > _UINT64:
        return np.dtype([(name.lower(), "u1")])
    return np.dtype(_NUMPY_NAMES.get(name, name.removeprefix("Q").lower()))


_DTYPES = {number: _numpy_type(number, name) for number, name in data_types().items()}


def dtype_of(number: int) -> DType:
    """Quantised types are plain integers. A type that holds no numbers is a record with one field, its name."""
    return _DTYPES.get(number % 100, _DTYPES[0])


def is_opaque(dtype: DType) -> bool:
    return dtype.names is not None


def type_name(dtype: DType) -> str:
    return dtype.names[0] if dtype.names else "string" if dtype.kind == "O" else dtype.name


def shape_of(shape: Message) -> Shape:
    return None if shape.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in shape.dim)


def fixed_shape(shape: Message, what: str) -> tuple[int, ...]:
    dims = tuple(dim.size for dim in shape.dim)
    if len(dims) > MOST_DIMS or any(dim < 0 for dim in dims) or math.prod(dim or 1 for dim in dims) >= 2**56:
        raise OnnxHubError(f"{what} is damaged: it has the shape {list(dims)}. Save the model again")
    return dims


def array_of(tensor: Message) -> Array | Opaque:
    """A tensor's values. Strings are bytes."""
    dtype = dtype_of(tensor.dtype)
    if is_opaque(dtype):
        return Opaque(f"a constant of type {type_name(dtype)}")
    shape = fixed_shape(tensor.tensor_shape, "a constant")
    count = math.prod(shape)
    if content := tensor.tensor_content:
        if dtype.kind == "O" or len(content) != count * dtype.itemsize:
            raise OnnxHubError(f"a constant of shape {list(shape)} holds {len(content)} bytes: save the model again")
        return np.frombuffer(content, dtype).reshape(shape)
    items = _listed_items(tensor, dtype)
    if len(items) > count or count > max(len(items), MOST_REPEATED_ITEMS):
        raise OnnxHubError(f"a constant of shape {list(shape)} holds {len(items)} values: save the model again")
    if len(items) == count:
        return items.reshape(shape)
    if len(items) > 1:
        return np.pad(items, (0, count - len(items)), "edge").reshape(shape)
    return np.broadcast_to(np.array(items[0] if len(items) else b"" if dtype.kind == "O" else 0, dtype), shape)


def _listed_items(tensor: Message, dtype: DType) -> Array:
    field = _FIELDS.get(dtype.name, "int_val")
    items = list(getattr(tensor, field))
    if field == "half_val":
        return np.array(items, np.int64).astype(np.uint16).view(dtype)
    if field == "int_val":
        return np.array(items, np.int64).astype(dtype)
    if dtype.kind == "c":
        return np.array(items[: len(items) // 2 * 2], f"f{dtype.itemsize // 2}").view(dtype)
    return np.array(items, dtype)


def text_of(data: bytes) -> str:
    """Bytes that are no UTF-8 survive as surrogates."""
    return data.decode(errors="surrogateescape")


_DECODERS: dict[str, Any] = {
    "s": text_of,
    "i": int,
    "f": float,
    "b": bool,
    "type": dtype_of,
    "shape": shape_of,
    "tensor": array_of,
    "func": lambda function: function.name,
}


def attribute_of(attribute: Message) -> Any:
    """An attribute's value. A function is its name."""
    kind = attribute.WhichOneof("value")
    if kind == "list":
        return [_DECODERS[field.name](item) for field, items in attribute.list.ListFields() for item in items]
    return _DECODERS[kind](getattr(attribute, kind)) if kind in _DECODERS else Opaque("an attribute with no value")
