"""What ONNX's schemas say of an op, and the coercion of Python operands and attributes to fit them."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.ir.types import STRING, Array, DType, DTypeLike, as_dtype, numpy_dtype, onnx_dtype
from onnxhub.ir.values import Operand, Value

ML, MICROSOFT, EXTENSIONS = "ai.onnx.ml", "com.microsoft", "ai.onnx.contrib"
WRITTEN = {"": 21, ML: 5}
"""The versions that converters are written against."""

Attributes: TypeAlias = Mapping[str, Any]
"""A node's attributes by name: ints, floats, texts, tuples of them, arrays and graphs."""

_Kind = ir.AttributeType
_SCALARS = {_Kind.INT: int, _Kind.FLOAT: float, _Kind.STRING: str}
_LISTS = {_Kind.INTS: np.int64, _Kind.FLOATS: np.float64, _Kind.STRINGS: object}
_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_FALLBACK_DTYPES = (np.dtype(np.int64), np.dtype(np.int32), np.dtype(np.float32))
_LONG = 256
"""From this length on, a list stays an array, and a key holds a digest in place of the content."""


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
    """The op as this version of its domain has it, or None if that lacks it."""
    try:
        schema = onnx.defs.get_schema(name, version, domain)
    except onnx.defs.SchemaError:
        return None
    if schema.deprecated and name != "GroupNormalization":
        return None
    defaults = {
        key: ir.serde.deserialize_attribute(item.default_value).value
        for key, item in schema.attributes.items()
        if item.default_value.name
    }
    return Signature(
        schema,
        inputs=tuple(formal.type_str for formal in schema.inputs),
        outputs=tuple(formal.type_str for formal in schema.outputs),
        allowed=_allowed_dtypes(schema),
        attributes={key: _Kind(int(item.type)) for key, item in schema.attributes.items()},  # type: ignore[call-overload]
        defaults=defaults,
        mixed=any(not formal.is_homogeneous for formal in schema.inputs),
    )


def _allowed_dtypes(schema: onnx.defs.OpSchema) -> dict[str, frozenset[DType]]:
    """For each type variable. A parameter of one fixed type has that type's name for its variable."""
    type_names = {formal.type_str: [formal.type_str] for formal in (*schema.inputs, *schema.outputs)}
    for constraint in schema.type_constraints:
        type_names[constraint.type_param_str] = list(constraint.allowed_type_strs)
    allowed = {}
    for variable, names in type_names.items():
        elements = [name.removeprefix("tensor(").removesuffix(")") for name in names if name.startswith("tensor(")]
        allowed[variable] = frozenset(numpy_dtype(ir.DataType[element.upper()]) for element in elements)
    return allowed


def written_signature(name: str, domain: str) -> Signature | None:
    """The op as converters write it, or None if it is of another domain."""
    return signature(name, domain, WRITTEN[domain]) if domain in WRITTEN else None


@functools.cache
def domain_of(name: str) -> str | None:
    """The standard domain that has an op of this name."""
    return next((domain for domain, version in WRITTEN.items() if signature(name, domain, version)), None)


def as_array(given: object, dtype: DTypeLike = None) -> Array:
    """A NumPy array of the operand, not copied if it fits. Strings become `str` objects."""
    wanted = None if dtype is None else as_dtype(dtype)
    if wanted == STRING:
        return _as_strings(np.asarray(given, dtype=object))
    array = np.asarray(given)
    if wanted is None:
        return _as_strings(array) if array.dtype.kind in "OUST" else array
    if wanted == array.dtype:
        return array
    with np.errstate(all="ignore"):
        cast: Array = array.astype(wanted)
    if wanted.kind in "iub" and not np.array_equal(cast, array):
        raise TypeError(f"the constant {np.array2string(array, threshold=6)} does not fit {wanted}")
    return cast


def _as_strings(array: Array) -> Array:
    if array.dtype == STRING and set(map(type, array.flat)) <= {str}:
        return array
    texts = []
    for item in array.flat:
        if isinstance(item, bytes):
            texts.append(item.decode(errors="surrogateescape"))
        elif isinstance(item, str):
            texts.append(str(item))
        else:
            raise TypeError(f"a string constant holds {item!r}")
    return np.array(texts, dtype=object).reshape(array.shape)


def as_tensor(array: Array) -> ir.TensorProtocol:
    if array.dtype != STRING:
        return ir.Tensor(array, onnx_dtype(array.dtype))
    return ir.StringTensor([text.encode(errors="surrogateescape") for text in array.flat], shape=ir.Shape(array.shape))


def array_of(tensor: ir.TensorProtocol) -> Array:
    if isinstance(tensor, ir.StringTensor):
        return as_array(np.array(tensor.string_data(), dtype=object).reshape(tensor.shape.numpy()), STRING)
    return tensor.numpy()


def operand_dtype(found: Signature, index: int, operands: Sequence[Operand]) -> DType | None:
    """The dtype for a Python or NumPy operand: that of a value with the same type variable, or one that is allowed."""
    if found.mixed and index >= len(found.inputs) - 1:
        return None
    variable = found.input(index)
    allowed = found.allowed[variable]
    if found.schema.name == "Pow" and isinstance(operands[0], Value):
        return operands[0].dtype  # the exponent has a variable of its own, but few kernels mix types
    peers = [x for position, x in enumerate(operands) if x is not None and found.input(position) == variable]
    for peer in peers:
        if isinstance(peer, Value):
            return peer.dtype
    for peer in peers:
        if isinstance(peer, np.ndarray | np.generic) and as_dtype(peer.dtype) in allowed:
            return as_dtype(peer.dtype)
    natural = as_dtype(np.result_type(*map(np.asarray, peers)))
    return next((dtype for dtype in (natural, *_FALLBACK_DTYPES) if dtype in allowed), None)


def coerce_attributes(found: Signature | None, given: Attributes) -> dict[str, Any]:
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


def _guess(value: object) -> ir.AttributeType:
    """The kind of an attribute of an op that has no schema."""
    if isinstance(value, list | tuple):
        return _Kind.__members__[f"{_guess(value[0]).name}S"] if value else _Kind.INTS
    if isinstance(value, np.ndarray):
        return _Kind.TENSOR
    if isinstance(value, str | bytes):
        return _Kind.STRING
    if isinstance(value, int | np.integer):
        return _Kind.INT
    if isinstance(value, ir.Graph):
        return _Kind.GRAPH
    return _Kind.FLOAT


def make_attributes(found: Signature | None, attributes: Attributes) -> list[ir.Attr]:
    made: list[ir.Attr] = []
    for name, value in sorted(attributes.items()):
        kind = found.attributes[name] if found else _guess(value)
        if kind == _Kind.INTS and isinstance(value, np.ndarray):
            made.append(_LongInts(name, value))
        else:
            made.append(ir.Attr(name, kind, as_tensor(value) if kind == _Kind.TENSOR else value))
    return made


def attributes_of(node: ir.Node) -> dict[str, Any]:
    """A node's attributes in the form that `coerce_attributes` gives."""
    attributes: dict[str, Any] = {}
    for name, item in node.attributes.items():
        if isinstance(item, _LongInts):
            attributes[name] = item.array
        elif item.type == _Kind.TENSOR:
            attributes[name] = array_of(item.value)
        else:
            attributes[name] = item.value
    return attributes


def frozen(attributes: Attributes) -> Hashable:
    """A key that equal attributes share."""
    return tuple(
        (name, array_key(value) if isinstance(value, np.ndarray) else value)
        for name, value in sorted(attributes.items())
    )


def array_key(array: Array) -> Hashable:
    """A key that equal arrays share."""
    if array.dtype == STRING:
        return array.dtype, array.shape, tuple(array.flat)
    content = array.tobytes()
    if len(content) > _LONG:
        content = hashlib.sha256(content).digest()
    return array.dtype, array.shape, content
