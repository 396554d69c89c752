"""Types and shapes of a node's outputs. Every inference is sound for free dims: unknown beats wrong."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.ir.schemas import WRITTEN, Signature, array_key, frozen, make_attributes
from onnxhub.ir.types import Dim, Shape, ShapeMismatchError, TensorType, numpy_dtype, onnx_dtype, refined
from onnxhub.ir.values import Value

_IMPORTS = [onnx.helper.make_opsetid(domain, version) for domain, version in WRITTEN.items()]
_FAR = 2**31 - 1
# Ops whose shape never depends on their operands' contents. Leaving those out lets far more calls share an answer.
_BLIND = frozenset(["Add", "Sub", "Mul", "Div", "Pow", "Where", "Equal", "Less", "Greater", "Gather", "Max", "Min"])

Operands = Sequence[Any]
Memo = dict[Hashable, list[TensorType]]


def infer(
    found: Signature, inputs: Sequence[Value | None], attributes: Mapping[str, Any], count: int, memo: Memo
) -> list[TensorType]:
    name = found.schema.name
    data = [x.const if x is not None and name not in _BLIND and _is_small(x) else None for x in inputs]
    types = tuple(None if x is None else x.type for x in inputs)
    key = (name, types, tuple(None if d is None else array_key(d) for d in data), frozen(attributes), count)
    if key not in memo:
        memo[key] = _ask_onnx(found, types, data, attributes, count)
    results = memo[key]
    if name in _RULES:
        return [refined(results[0], _RULES[name](inputs, attributes)), *results[1:]]
    return results


def _is_small(x: Value) -> bool:
    return x.const is not None and x.const.size <= 64 and x.dtype.kind in "iuf"


def _ask_onnx(
    found: Signature, types: Sequence[TensorType | None], data: Operands, attributes: Mapping[str, Any], count: int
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
    tensor = (proto.sequence_type.elem_type if sequence else proto).tensor_type
    dims = [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None for d in tensor.shape.dim
    ]
    return TensorType(numpy_dtype(tensor.elem_type), dims if tensor.HasField("shape") else None, sequence=sequence)


def items_of(x: Value | None) -> list[Dim] | None:
    """What is known of each item of an integer vector, if its length is known."""
    if x is None:
        return None
    if (known := x.const if x.const is not None else x.items) is not None:
        return list(known.ravel().tolist())
    return [None] * x.shape[0] if x.shape and isinstance(x.shape[0], int) else None


def _reshape(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    source, dims = inputs[0].shape, items_of(inputs[1])
    if dims is None:
        return None
    if not attributes.get("allowzero"):
        dims = [(source[i] if source else None) if dim == 0 else dim for i, dim in enumerate(dims)]
    if -1 in dims:
        dims[dims.index(-1)] = _quotient(source, [dim for dim in dims if dim != -1])
    return tuple(dims)


def _quotient(whole: Shape | None, parts: Sequence[Dim]) -> Dim:
    if whole is None or None in whole or None in parts:
        return None
    top, bottom = (math.prod(dim for dim in dims if isinstance(dim, int)) for dims in (whole, parts))
    above, below = (Counter(dim for dim in dims if isinstance(dim, str)) for dims in (whole, parts))
    left = list((above - below).elements())
    if below - above or not bottom or top % bottom:
        return None
    return top // bottom if not left else left[0] if len(left) == 1 and top == bottom else None


def _flatten(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    shape, axis = inputs[0].shape, attributes.get("axis", 1)
    return None if shape is None else (_quotient(shape[:axis], []), _quotient(shape[axis:], []))


def broadcast(*shapes: Shape | None) -> Shape | None:
    if any(shape is None for shape in shapes):
        return None
    known = [shape for shape in shapes if shape is not None]
    dims: list[Dim] = []
    for axis in range(-max(map(len, known)), 0):
        sizes = {shape[axis] for shape in known if len(shape) >= -axis} - {1}
        fixed = [size for size in sizes if isinstance(size, int)]
        dims.append(fixed[0] if fixed else 1 if not sizes else sizes.pop() if len(sizes) == 1 else None)
    return tuple(dims)


def _sizes(x: Value) -> Shape | None:
    dims = items_of(x)
    return None if dims is None else tuple(dims)


def _tile(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    shape, repeats = inputs[0].shape, items_of(inputs[1])
    if shape is None or repeats is None:
        return None
    return tuple(_quotient(pair, []) for pair in zip(shape, repeats, strict=True))


def _range(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    start, limit, step = (x.const if x.const is not None else x.items for x in inputs)
    return (limit.item(),) if start == 0 and step == 1 and inputs[1].items is not None else None


def _slice(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    x, (starts, ends, axes, steps) = inputs[0], [*inputs[1:], None, None][:4]
    count = len(items_of(starts) or items_of(axes) or ())
    chosen = list(range(count)) if axes is None else items_of(axes)
    if x.shape is None or not count or not chosen or not all(isinstance(axis, int) for axis in chosen):
        return None if x.shape is None else (None,) * len(x.shape)
    dims = list(x.shape)
    bounds: Any = [items_of(given) or [None] * count for given in (starts, ends)]
    strides = [1] * count if steps is None else items_of(steps) or [None] * count
    for axis, start, end, step in zip(np.array(chosen), *bounds, strides, strict=True):
        dims[axis] = _slice_length(dims[axis], start, end, step)
    return tuple(dims)


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    if not isinstance(start, int) or not isinstance(step, int):
        return None
    if not isinstance(end, int):
        return size if (start, end, step) == (0, size, 1) else None
    if isinstance(size, int):
        return len(range(size)[python_slice(size, start, end, step)])
    forward, backward = start == 0 and end >= _FAR, (start == -1 or start >= _FAR) and end <= -_FAR
    return size if (step == 1 and forward) or (step == -1 and backward) else None


def python_slice(size: int, start: int, end: int, step: int) -> slice:
    """ONNX clamps a backward slice's start to the first item, where Python would give nothing."""
    return slice(max(start, -size) if size else start, end, step)


def _top_k(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    if inputs[0].shape is None:
        return None
    dims = list(inputs[0].shape)
    dims[attributes.get("axis", -1)] = (items_of(inputs[1]) or [None])[0]
    return tuple(dims)


def _resize(inputs: Operands, attributes: Mapping[str, Any]) -> Shape | None:
    plain = (
        len(inputs) == 4
        and "axes" not in attributes
        and attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    )
    return _sizes(inputs[3]) if plain else None


_RULES: dict[str, Callable[[Operands, Mapping[str, Any]], Shape | None]] = {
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
