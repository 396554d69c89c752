"""Ops and forms that came after opset 21, and that onnx does not define by other ops."""

from typing import Any

import numpy as np

from onnxhub import maths
from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules import plain
from onnxhub.frontends.onnx.table import Result, newer
from onnxhub.ir import Builder, Step, Value
from onnxhub.ir.types import FLOAT32, INT64, dtype_name, numpy_dtype


@newer("DequantizeLinear", since=23)
def dequantize(
    op: Builder,
    node: Node,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    output_dtype: int = 0,
    **attributes: int,
) -> Value:
    return op.DequantizeLinear(
        x, scale.astype(numpy_dtype(output_dtype)) if output_dtype else scale, zero, **attributes
    )


@newer("QuantizeLinear", since=23)
def quantize(
    op: Builder, node: Node, x: Value, scale: Value, zero: Value | None = None, precision: int = 0, **attributes: int
) -> Value:
    dtype = numpy_dtype(precision) if precision else scale.dtype
    return op.QuantizeLinear(x.astype(dtype), scale.astype(dtype), zero, **attributes)


@newer("TensorScatter", since=24)
def tensor_scatter(
    op: Builder,
    node: Node,
    cache: Value,
    update: Value,
    starts: Value | None = None,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    axis %= cache.rank
    places = op.Reshape(op.Range(0, op.size(update, axis), 1), [-1, *[1] * (cache.rank - 1 - axis)])
    if starts is not None:
        places = places + op.Reshape(starts, [-1, *[1] * (cache.rank - 1)])
    if mode == "circular":
        places = op.Mod(places, op.size(cache, axis))
    return op.ScatterElements(cache, op.Expand(places, op.Shape(update)), update, axis=axis)


@newer("BitCast", since=26)
def bit_cast(op: Builder, node: Node, x: Value, to: int) -> Value:
    dtype = numpy_dtype(to)
    if x.const is not None:
        return op.constant(x.const.view(dtype))
    if dtype != x.dtype and not (x.dtype.kind in "biu" and dtype.kind in "iu"):
        raise UnsupportedError(
            f"BitCast of {dtype_name(x.dtype)} to {dtype_name(dtype)} needs opset 26: use --opset 26"
        )
    return x.astype(dtype)


@newer("CumProd", since=26)
def running_product(op: Builder, node: Node, x: Value, axis: Value, exclusive: int = 0, reverse: int = 0) -> Value:
    if axis.const is None:
        raise UnsupportedError("CumProd has an axis that only a run can tell: use --opset 26")
    chosen = int(axis.const.item()) % x.rank
    order = [chosen, *(other for other in range(x.rank) if other != chosen)]
    factors = op.Transpose(x, perm=order)

    def multiply(before: Value, factor: Value) -> Step:
        after = before * factor
        return Step([after], [before if exclusive else after])

    ones = op.full(op.Shape(factors)[1:], 1, x.dtype)
    _, products = op.scan(multiply, [ones], [factors[::-1] if reverse else factors])
    return op.Transpose(products[::-1] if reverse else products, perm=np.argsort(order))


@newer("Range", since=27)
def half_range(op: Builder, node: Node, *inputs: Value, stash_type: int = 1) -> Result:
    dtype = inputs[0].dtype
    if dtype.kind not in "iu" and dtype.itemsize == 2:
        inputs = tuple(x.astype(numpy_dtype(stash_type)) for x in inputs)
    return plain.range_(op, node, *inputs).astype(dtype)


@newer("Mod", since=28)
def floored_mod(op: Builder, node: Node, a: Value, b: Value, fmod: int = 0) -> Result:
    """Floats may now take the divisor's sign too."""
    return None if fmod else maths.remainder(op, a, b)


@newer("BitShift", since=28)
def bit_shift(op: Builder, node: Node, x: Value, count: Value, direction: str) -> Value:
    """It now takes signed integers, and says that a count outside their width shifts every bit out."""
    width = x.dtype.itemsize * 8
    unsigned = np.dtype(f"uint{width}")
    wide_count = count.astype(INT64)
    fits = (wide_count >= 0) & (wide_count < width)
    steps = (wide_count * fits.astype(INT64)).astype(unsigned)

    def shifted(bits: Value) -> Value:
        moved = op.BitShift(bits.astype(unsigned), steps, direction=direction)
        return (moved.astype(INT64) * fits.astype(INT64)).astype(x.dtype)

    if direction == "LEFT" or x.dtype == unsigned:
        return shifted(x)
    # A negative number fills up with ones, as its complement does with zeros.
    is_negative = (x.astype(INT64) < 0).astype(INT64)

    def complement_if_negative(bits: Value) -> Value:
        return bits.astype(INT64) * (1 - 2 * is_negative) - is_negative

    return complement_if_negative(shifted(complement_if_negative(x))).astype(x.dtype)


@newer("SpaceToDepth", since=28)
def space_to_depth(op: Builder, node: Node, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    blocks = op.SpaceToDepth(x, blocksize=blocksize)
    if mode == "DCR":
        return blocks
    channels = op.Range(0, op.size(blocks, 1), 1)
    return op.Gather(blocks, op.Reshape(op.Transpose(op.Reshape(channels, [blocksize**2, -1])), [-1]), axis=1)


@newer("Gemm", since=29)
def gemm_of_any_rank(op: Builder, node: Node, a: Value, b: Value, c: Value | None = None, **attributes: Any) -> Value:
    if attributes.get("beta") == 0:
        c = None
    if a.rank == 2:
        return op.Gemm(a, b, c, **attributes)
    if attributes.get("transA") and a.rank > 1:
        a = op.Transpose(a, perm=[*range(a.rank - 2), a.rank - 1, a.rank - 2])
    product: Value = a @ (op.Transpose(b) if attributes.get("transB") else b) * attributes.get("alpha", 1)
    return product if c is None else product + c * float(attributes.get("beta", 1))


@newer("GatherND", "ScatterElements", "ScatterND", since=29)
def indexed(op: Builder, node: Node, x: Value, indices: Value, *updates: Value, **attributes: Any) -> Result:
    """The indices may now be int32."""
    if attributes.get("reduction") == "mean":
        raise UnsupportedError(f"{node.title} with reduction='mean' is not available below opset 29")
    return op.node(node.op_type, x, indices.astype(INT64), *updates, **attributes)


@newer("Log1p", "Expm1", since=29)
def near_zero(op: Builder, node: Node, x: Value) -> Value:
    formula = maths.log1p if node.op_type == "Log1p" else maths.expm1
    return formula(op, x if x.dtype.itemsize > 2 else x.astype(FLOAT32)).astype(x.dtype)
