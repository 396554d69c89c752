"""What ONNX's schemas say of an op, and the coercion of Python operands and attributes to fit them."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.ir.types import STRING, Array, DType, as_dtype, numpy_dtype, onnx_dtype

ML, MICROSOFT, EXTENSIONS = "ai.onnx.ml", "com.microsoft", "ai.onnx.contrib"
WRITTEN = {"": 21, ML: 5}
"""The versions that converters are written against."""

_Kind = ir.AttributeType
_SCALARS = {_Kind.INT: int, _Kind.FLOAT: float, _Kind.STRING: str}
_LISTS = {_Kind.INTS: np.int64, _Kind.FLOATS: np.float64, _Kind.STRINGS: object}
_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_LONG = 256


class _LongInts(ir.Attr):
    """Stays an array until the file is written. onnx-ir would convert a forest's millions of items one by one."""

    __slots__ = ("array",)

    def __init__(self, name: str, array: Array) -> None:
        super().__init__(name, _Kind.INTS, ())
        self.array = array

    @property
    def value(self) -> Any:
        return self.array.astype(np.int64).tolist()


@dataclass(frozen=True)
class Signature:
    """One version of one op. `inputs` and `outputs` hold a type variable for each formal parameter."""

    schema: onnx.defs.OpSchema
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    allowed: Mapping[str, frozenset[DType]]
    attributes: Mapping[str, ir.AttributeType]
    defaults: Mapping[str, Any]
    mixed: bool
    """Whether the last input repeats with types that may differ, as a Loop's do."""

    def input(self, index: int) -> str:
        return self.inputs[min(index, len(self.inputs) - 1)]

    def output(self, index: int) -> str:
        return self.outputs[min(index, len(self.outputs) - 1)]


@functools.cache
def signature(name: str, domain: str, version: int) -> Signature | None:
    try:
        schema = onnx.defs.get_schema(name, version, domain)
    except onnx.defs.SchemaError:
        return None
    if schema.deprecated and name != "GroupNormalization":
        return None
    formals = [*schema.inputs, *schema.outputs]
    texts = {formal.type_str: [formal.type_str] for formal in formals}
    texts |= {item.type_param_str: list(item.allowed_type_strs) for item in schema.type_constraints}
    allowed = {
        key: frozenset(numpy_dtype(ir.DataType[text[7:-1].upper()]) for text in group if text.startswith("tensor("))
        for key, group in texts.items()
    }
    attributes = {key: _Kind(int(item.type)) for key, item in schema.attributes.items()}  # type: ignore[call-overload]
    given = {key: item.default_value for key, item in schema.attributes.items() if item.default_value.name}
    defaults = {key: ir.serde.deserialize_attribute(proto).value for key, proto in given.items()}
    inputs, outputs = (tuple(formal.type_str for formal in side) for side in (schema.inputs, schema.outputs))
    mixed = any(not formal.is_homogeneous for formal in schema.inputs)
    return Signature(schema, inputs, outputs, allowed, attributes, defaults, mixed)


@functools.cache
def domain_of(name: str) -> str | None:
    return next((domain for domain, version in WRITTEN.items() if signature(name, domain, version)), None)


def as_array(given: Any, dtype: Any = None) -> Array:
    """A NumPy array of the operand, not copied if it fits. Strings become `str` objects."""
    wanted = None if dtype is None else as_dtype(dtype)
    array = np.asarray(given, dtype=object if wanted == STRING else None)
    if wanted == STRING or (wanted is None and array.dtype.kind in "OUST"):
        if array.dtype == STRING and set(map(type, array.flat)) <= {str}:
            return array
        texts = [item.decode(errors="surrogateescape") if isinstance(item, bytes) else item for item in array.flat]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError(f"a string constant holds {next(t for t in texts if not isinstance(t, str))!r}")
        return np.array([str(text) for text in texts], dtype=object).reshape(array.shape)
    if wanted is None or wanted == array.dtype:
        return array
    with np.errstate(all="ignore"):
        cast: Array = array.astype(wanted)
    if wanted.kind in "iub" and not np.array_equal(cast, array):
        raise TypeError(f"the constant {np.array2string(array, threshold=6)} does not fit {wanted}")
    return cast


def as_tensor(array: Array) -> ir.TensorProtocol:
    if array.dtype != STRING:
        return ir.Tensor(array, onnx_dtype(array.dtype))
    return ir.StringTensor([text.encode(errors="surrogateescape") for text in array.flat], shape=ir.Shape(array.shape))


def array_of(tensor: ir.TensorProtocol) -> Array:
    if isinstance(tensor, ir.StringTensor):
        return as_array(np.array(tensor.string_data(), dtype=object).reshape(tensor.shape.numpy()), STRING)
    return tensor.numpy()


def operand_dtype(found: Signature, index: int, operands: Sequence[Any]) -> DType | None:
    """The dtype for a Python or NumPy operand: that of a value with the same type variable, or one that is allowed."""
    if found.mixed and index >= len(found.inputs) - 1:
        return None
    variable = found.input(index)
    peers = [x for i, x in enumerate(operands) if x is not None and found.input(i) == variable]
    if found.schema.name == "Pow" and hasattr(operands[0], "raw"):
        peers = list(operands)
    for peer in sorted(peers, key=lambda x: not hasattr(x, "raw")):
        if hasattr(peer, "raw") or (hasattr(peer, "dtype") and as_dtype(peer.dtype) in found.allowed[variable]):
            return as_dtype(peer.dtype)
    arrays = [np.asarray(peer) for peer in peers]
    natural = as_dtype(np.result_type(*arrays))
    if natural in found.allowed[variable]:
        return natural
    return next((d for d in map(np.dtype, ("int64", "int32", "float32")) if d in found.allowed[variable]), None)


def coerce_attributes(found: Signature | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes as ints, floats, texts, tuples of them, arrays (for long lists of ints too) and graphs, less Nones."""
    attributes: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        if found and name not in found.attributes:
            raise TypeError(f"{found.schema.name} has no attribute {name!r}")
        kind = found.attributes[name] if found else _guess(value)
        if found and name in _DTYPE_ATTRIBUTES and kind == _Kind.INT and not isinstance(value, int):
            value = onnx_dtype(as_dtype(value))
        if kind in _SCALARS:
            value = value if isinstance(value, bytes) else _SCALARS[kind](value)
        elif kind == _Kind.INTS and found and np.size(value) > _LONG:
            value = np.asarray(value).ravel()
        elif kind in _LISTS and not (isinstance(value, tuple) and len(value) > _LONG):
            value = tuple(np.asarray(value, dtype=_LISTS[kind]).ravel().tolist())
        elif kind == _Kind.TENSOR:
            value = as_array(value)
        attributes[name] = value
    return attributes


def _guess(value: Any) -> ir.AttributeType:
    if isinstance(value, list | tuple):
        return _Kind.__members__[f"{_guess(value[0]).name}S"] if value else _Kind.INTS
    kinds: Sequence[tuple[Any, ir.AttributeType]] = [
        (np.ndarray, _Kind.TENSOR),
        (str | bytes, _Kind.STRING),
        (int | np.integer, _Kind.INT),
        (ir.Graph, _Kind.GRAPH),
    ]
    return next((kind for classes, kind in kinds if isinstance(value, classes)), _Kind.FLOAT)


def make_attributes(found: Signature | None, attributes: Mapping[str, Any]) -> list[ir.Attr]:
    made: list[ir.Attr] = []
    for name, value in sorted(attributes.items()):
        kind = found.attributes[name] if found else _guess(value)
        if kind == _Kind.INTS and isinstance(value, np.ndarray):
            made.append(_LongInts(name, value))
        else:
            made.append(ir.Attr(name, kind, as_tensor(value) if kind == _Kind.TENSOR else value))
    return made


def attributes_of(node: ir.Node) -> dict[str, Any]:
    return {
        name: item.array
        if isinstance(item, _LongInts)
        else array_of(item.value)
        if item.type == _Kind.TENSOR
        else item.value
        for name, item in node.attributes.items()
    }


def frozen(attributes: Mapping[str, Any]) -> Hashable:
    """A key that equal attributes share."""
    return tuple(
        (name, array_key(value) if isinstance(value, np.ndarray) else value)
        for name, value in sorted(attributes.items())
    )


def array_key(array: Array) -> Hashable:
    content = tuple(array.flat) if array.dtype == STRING else array.tobytes()
    return (
        array.dtype,
        array.shape,
        hashlib.sha256(content).digest() if isinstance(content, bytes) and len(content) > 256 else content,
    )
