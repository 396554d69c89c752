"""Ops that opset 21 has as they are, but of which some form needs care."""

from typing import Any

import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.reader import constant_array
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.types import DType, dtype_name, numpy_dtype

_MASKING = 10_000
"""The least that exporters take from a score to hide its key."""


@rebuilding("Constant")
def constant(op: Builder, node: Node, **attributes: Any) -> Value:
    ((name, value),) = attributes.items()
    return op.constant(constant_array(name, value))


@rebuilding("Cast")
def cast(op: Builder, node: Node, x: Value, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    return _cast(x, numpy_dtype(to))


@rebuilding("CastLike")
def cast_like(op: Builder, node: Node, x: Value, like: Value, saturate: int = 1, round_mode: str = "up") -> Value:
    return _cast(x, like.dtype)


def _cast(x: Value, dtype: DType) -> Value:
    """The attributes are only for floats of 8 bits and fewer."""
    if dtype != x.dtype and dtype != STRING and dtype.isbuiltin != 1 and dtype.itemsize < 2:
        raise UnsupportedError(f"Cast to {dtype_name(dtype)} cannot be converted")
    return x.astype(dtype)


@rebuilding("Dropout")
def dropout(
    op: Builder, node: Node, x: Value, ratio: Value | None = None, training: Value | None = None, seed: int = 0
) -> Result:
    if training is not None and (training.const is None or training.const.any()):
        return None
    return [x, op.full(op.Shape(x), True, bool)]


@rebuilding("Optional", "OptionalGetElement")
def present(op: Builder, node: Node, x: Value | None = None, type: object = None) -> Value:
    """No input is optional, so a value that is there at all is always there."""
    if x is None:
        raise UnsupportedError("an Optional that holds nothing cannot be converted")
    return x


@rebuilding("OptionalHasElement")
def is_present(op: Builder, node: Node, x: Value | None = None) -> Value:
    return op.constant(x is not None)


@rebuilding("Mul")
def masking(op: Builder, node: Node, a: Value, b: Value) -> None:
    """`(1 - mask) * -3e38` overflows unless the mask is 0 or 1, so verification is told that it is."""
    for flags, factor in ((a, b), (b, a)):
        is_huge = factor.const is not None and factor.const.size == 1 and factor.const.item() <= -_MASKING
        complement = made_by(flags.raw, "Sub") if is_huge else None
        if complement and _is_one(complement.inputs[0]) and complement.inputs[1]:
            op.hint(op.writer.wrap(complement.inputs[1]), bounds=(0, 1))


def _is_one(value: ir.Value | None) -> bool:
    array = known(value)
    return array is not None and array.ravel().tolist() == [1]


@rebuilding("Range")
def range_(op: Builder, node: Node, *bounds: Value) -> Value:
    """Runtimes also take vectors of one."""
    return op.Range(*(op.Reshape(x, []) for x in bounds))


@rebuilding("Reshape")
def reshape(op: Builder, node: Node, x: Value, shape: Value, allowzero: int = 0) -> Result:
    """Exporters compute a size that is the input's own dim at that place. A 0 says the same, with no node."""
    joined = made_by(shape.raw, "Concat")
    if joined is None or shape.shape != (len(joined.inputs),):
        return None
    sizes = []
    for axis, part in enumerate(joined.inputs):
        size = known(part)
        if size is not None and size.shape == (1,) and size[0] != 0:
            sizes.append(int(size[0]))
        elif _is_own_dim(part, x, axis):
            sizes.append(0)
        else:
            return None
    return op.Reshape(x, sizes)


def _is_own_dim(part: ir.Value | None, x: Value, axis: int) -> bool:
    """Whether it is `[x.shape[axis]]`."""
    as_vector = made_by(part, "Unsqueeze")
    picking = made_by(as_vector.inputs[0] if as_vector else part, "Gather")
    if picking is None or (index := known(picking.inputs[1])) is None or index.ravel().tolist() != [axis]:
        return False
    measuring = made_by(picking.inputs[0], "Shape")
    return measuring is not None and measuring.inputs[0] is x.raw and not measuring.attributes.get_int("start")


@rebuilding("Resize")
def resize(op: Builder, node: Node, x: Value, *others: Value | None, **attributes: Any) -> Value:
    """An empty tensor stands for an input that is left out. The region counts only for one way of sampling."""
    roi, scales, sizes = [None if y is None or y.shape == (0,) else y for y in (*others, None, None, None)][:3]
    crops = attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    return op.Resize(x, roi if crops else None, scales, sizes, **attributes)


@rebuilding("MaxPool", "AveragePool", "LpPool")
def pool(op: Builder, node: Node, x: Value, **attributes: Any) -> Result:
    """Runtimes leave out a last window that would start past the input. Before opset 22, onnx's shapes count it."""
    if not attributes.get("ceil_mode") or attributes.get("auto_pad", "NOTSET") != "NOTSET":
        return None
    rank = len(attributes["kernel_shape"])
    pads = list(attributes.get("pads", [0] * 2 * rank))
    for axis, size in enumerate((x.shape or ())[2:]):
        if not isinstance(size, int):
            continue
        stride = attributes.get("strides", [1] * rank)[axis]
        window = (attributes["kernel_shape"][axis] - 1) * attributes.get("dilations", [1] * rank)[axis] + 1
        last_start = -(-(size + pads[axis] + pads[rank + axis] - window) // stride) * stride
        if last_start < size + pads[axis]:
            continue
        # The input is made to end with the window before.
        overhang = last_start - stride + window - size - pads[axis]
        pads[rank + axis] = max(overhang, 0)
        if overhang < 0 and any(node.outputs[1:]):
            raise UnsupportedError("the indices of a MaxPool whose last window lies past its input cannot be converted")
        if overhang < 0:
            x = op.Slice(x, [0], [size + overhang], [axis + 2])
    count = 2 if any(node.outputs[1:]) else 1
    attributes["pads"] = pads
    return op.node(node.op_type, x, outputs=count, **attributes)
