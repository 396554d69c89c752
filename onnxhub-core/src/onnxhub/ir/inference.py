"""Types and shapes of a node's outputs. Every inference is sound for free dims: unknown beats wrong."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.ir.schemas import WRITTEN, Attributes, Signature, array_key, frozen, make_attributes
from onnxhub.ir.types import Array, Dim, Shape, ShapeMismatchError, TensorType, numpy_dtype, onnx_dtype, refined
from onnxhub.ir.values import Inputs, Value, known_items

_IMPORTS = [onnx.helper.make_opsetid(domain, version) for domain, version in WRITTEN.items()]
_FAR = 2**31 - 1
# Ops whose shape never depends on their operands' contents. Leaving those out lets far more calls share an answer.
_BLIND = frozenset(["Add", "Sub", "Mul", "Div", "Pow", "Where", "Equal", "Less", "Greater", "Gather", "Max", "Min"])

Operands = Sequence[Any]
"""A node's inputs once onnx has checked them, so that those it requires are there."""
Memo = dict[Hashable, list[TensorType]]


def infer(found: Signature, inputs: Inputs, attributes: Attributes, count: int, memo: Memo) -> list[TensorType]:
    """The types of a node's `count` outputs: what onnx infers, and what the rules below add for symbolic dims."""
    name = found.schema.name
    types = tuple(None if x is None else x.type for x in inputs)
    contents = [None if name in _BLIND else _small_constant(x) for x in inputs]
    content_keys = tuple(None if content is None else array_key(content) for content in contents)
    key = (name, types, content_keys, frozen(attributes), count)
    if key not in memo:
        memo[key] = _ask_onnx(found, types, contents, attributes, count)
    if name not in _RULES:
        return memo[key]
    first, *others = memo[key]
    return [refined(first, _RULES[name](inputs, attributes)), *others]


def _small_constant(x: Value | None) -> Array | None:
    if x is None or x.const is None or x.const.size > 64 or x.dtype.kind not in "iuf":
        return None
    return x.const


def _ask_onnx(
    found: Signature,
    types: Sequence[TensorType | None],
    data: Sequence[Array | None],
    attributes: Attributes,
    count: int,
) -> list[TensorType]:
    name = found.schema.name
    names = ["" if given is None else f"i{index}" for index, given in enumerate(types)]
    node = onnx.NodeProto(op_type=name, domain=found.schema.domain, input=names, output=map("o{}".format, range(count)))
    node.attribute.extend(map(ir.serde.serialize_attribute, make_attributes(found, attributes)))
    protos = {key: _to_proto(given) for key, given in zip(names, types, strict=True) if given}
    known = {key: onnx.numpy_helper.from_array(d) for key, d in zip(names, data, strict=True) if d is not None}
    try:
        results = onnx.shape_inference.infer_node_outputs(found.schema, node, protos, known, opset_imports=_IMPORTS)
        return [_from_proto(results[output]) for output in node.output]
    except onnx.shape_inference.InferenceError as error:
        raise ShapeMismatchError(f"{name}({', '.join(map(str, types))}) is not valid: {error}") from None
    except (onnx.checker.ValidationError, KeyError) as error:
        raise ValueError(f"{name}({', '.join(map(str, types))}) is not valid: {error}") from None


def _to_proto(given: TensorType) -> onnx.TypeProto:
    tensor = onnx.helper.make_tensor_type_proto(onnx_dtype(given.dtype), given.shape)
    return onnx.helper.make_sequence_type_proto(tensor) if given.sequence else tensor


def _from_proto(proto: onnx.TypeProto) -> TensorType:
    sequence = proto.HasField("sequence_type")
    if sequence:
        proto = proto.sequence_type.elem_type
    tensor = proto.tensor_type
    dims = list(map(_dim_from_proto, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorType(numpy_dtype(tensor.elem_type), dims, sequence=sequence)


def _dim_from_proto(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return dim.dim_param or None


def items_of(x: Value | None) -> list[Dim] | None:
    """What is known of each item of an integer vector, if its length is known."""
    if x is None:
        return None
    if (known := known_items(x)) is not None:
        return list(known.ravel().tolist())
    if x.shape and isinstance(length := x.shape[0], int):
        return [None] * length
    return None


def _reshape(inputs: Operands, attributes: Attributes) -> Shape | None:
    source, dims = inputs[0].shape, items_of(inputs[1])
    if dims is None:
        return None
    if not attributes.get("allowzero"):
        copied = source or (None,) * len(dims)
        dims = [copied[axis] if dim == 0 else dim for axis, dim in enumerate(dims)]
    if -1 in dims:
        dims[dims.index(-1)] = _quotient(source, [dim for dim in dims if dim != -1])
    return tuple(dims)


def _quotient(whole: Shape | None, parts: Sequence[Dim]) -> Dim:
    """The product of the first dims over that of the second, if that is a size or one symbol."""
    if whole is None or None in whole or None in parts:
        return None
    top, top_symbols = _factors(whole)
    bottom, bottom_symbols = _factors(parts)
    if bottom_symbols - top_symbols or not bottom or top % bottom:
        return None
    symbols = list((top_symbols - bottom_symbols).elements())
    if not symbols:
        return top // bottom
    if len(symbols) == 1 and top == bottom:
        return symbols[0]
    return None


def _factors(dims: Sequence[Dim]) -> tuple[int, Counter[str]]:
    size = math.prod(dim for dim in dims if isinstance(dim, int))
    return size, Counter(dim for dim in dims if isinstance(dim, str))


def _flatten(inputs: Operands, attributes: Attributes) -> Shape | None:
    shape, axis = inputs[0].shape, attributes.get("axis", 1)
    return None if shape is None else (_quotient(shape[:axis], []), _quotient(shape[axis:], []))


def broadcast(*shapes: Shape | None) -> Shape | None:
    """The shape that NumPy's rules give."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    axes = range(-max(map(len, known)), 0)
    return tuple(_broadcast_dim({shape[axis] for shape in known if len(shape) >= -axis}) for axis in axes)


def _broadcast_dim(dims: set[Dim]) -> Dim:
    stretched = dims - {1}
    if not stretched:
        return 1
    if len(stretched) == 1:
        return stretched.pop()
    # A free dim must be 1 or equal to a fixed one, but either of two free dims may be 1.
    return next((dim for dim in stretched if isinstance(dim, int)), None)


def _sizes(x: Value) -> Shape | None:
    dims = items_of(x)
    return None if dims is None else tuple(dims)


def _tile(inputs: Operands, attributes: Attributes) -> Shape | None:
    shape, repeats = inputs[0].shape, items_of(inputs[1])
    if shape is None or repeats is None:
        return None
    return tuple(_quotient(pair, []) for pair in zip(shape, repeats, strict=True))


def _range(inputs: Operands, attributes: Attributes) -> Shape | None:
    start, limit, step = map(known_items, inputs)
    if start == 0 and step == 1 and limit is not None and inputs[1].const is None:
        return (limit.item(),)
    return None


def _slice(inputs: Operands, attributes: Attributes) -> Shape | None:
    x = inputs[0]
    starts, ends, axes, steps = [*inputs[1:], None, None][:4]
    if x.shape is None:
        return None
    count = len(items_of(starts) or items_of(axes) or ())
    sliced_axes = list(range(count)) if axes is None else items_of(axes) or []
    if not sliced_axes or not all(isinstance(axis, int) for axis in sliced_axes):
        return (None,) * len(x.shape)
    unknown = [None] * count
    strides = [1] * count if steps is None else items_of(steps) or unknown
    slices = zip(items_of(starts) or unknown, items_of(ends) or unknown, strides, strict=True)
    dims = list(x.shape)
    for axis, (start, end, step) in zip(np.array(sliced_axes), slices, strict=True):
        dims[axis] = _slice_length(dims[axis], start, end, step)
    return tuple(dims)


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    if not isinstance(start, int) or not isinstance(step, int):
        return None
    if not isinstance(end, int):
        return size if (start, end, step) == (0, size, 1) else None
    if isinstance(size, int):
        return len(range(size)[python_slice(size, start, end, step)])
    all_forward = step == 1 and start == 0 and end >= _FAR
    all_backward = step == -1 and (start == -1 or start >= _FAR) and end <= -_FAR
    return size if all_forward or all_backward else None


def python_slice(size: int, start: int, end: int, step: int) -> slice:
    """ONNX clamps a backward slice's start to the first item, where Python would give nothing."""
    return slice(max(start, -size) if size else start, end, step)


def _top_k(inputs: Operands, attributes: Attributes) -> Shape | None:
    if inputs[0].shape is None:
        return None
    dims = list(inputs[0].shape)
    dims[attributes.get("axis", -1)] = (items_of(inputs[1]) or [None])[0]
    return tuple(dims)


def _resize(inputs: Operands, attributes: Attributes) -> Shape | None:
    plain = (
        len(inputs) == 4
        and "axes" not in attributes
        and attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    )
    return _sizes(inputs[3]) if plain else None


_RULES: dict[str, Callable[[Operands, Attributes], Shape | None]] = {
    "ConstantOfShape": lambda inputs, _: _sizes(inputs[0]),
    "Expand": lambda inputs, _: broadcast(inputs[0].shape, _sizes(inputs[1])),
    "Flatten": _flatten,
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Tile": _tile,
    "TopK": _top_k,
}
