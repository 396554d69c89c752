"""Ops that reshape, cut, pad and fill: mostly inputs that used to be attributes."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Step, TensorType, Value
from onnxhub.ir.inference import items_of, python_slice
from onnxhub.ir.schemas import ML
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering

_FAR = 2**31 - 1


@lowering("Shape", below=15)
def shape(op: Lowerer, x: Value, start: int = 0, end: int | None = None) -> Any:
    if x.dtype == STRING and op.plan.opset < 10 and op.plan.version(ML):  # the first runtimes measure numbers only
        x = op.Equal(x, "")
    return op.Shape(x)[start:end] if start or end is not None else op.old("Shape", x)


@lowering("Size", below=10)
def size(op: Lowerer, x: Value) -> Any:
    return op.Size(op.Equal(x, "")) if x.dtype == STRING and op.plan.version(ML) else NotImplemented


@lowering("CastLike", below=15)
def cast_like(op: Lowerer, x: Value, like: Value, saturate: int = 1) -> Value:
    return x.astype(like.dtype)


@lowering("Cast", below=9)
def cast(op: Lowerer, x: Value, **attributes: Any) -> Any:
    if STRING in (x.dtype, op.results[0].dtype):
        raise UnsupportedError("Cast to or from a string is not available")
    return NotImplemented


@lowering("Reshape", below=14)
def reshape(op: Lowerer, x: Value, shape: Value, allowzero: int = 0) -> Any:
    if allowzero and 0 in (items_of(shape) or ()):
        return op.full(shape, "" if x.dtype == STRING else 0, x.dtype)
    return op.old("Reshape", x, shape)


@lowering("Flatten", below=0, stands_in=True)
def flatten(op: Lowerer, x: Value, axis: int = 1) -> Value:
    return op.Reshape(
        x, op.vector(*(op.ReduceProd(part, keepdims=1) for part in (op.Shape(x)[:axis], op.Shape(x)[axis:])))
    )


@lowering("Squeeze", "Unsqueeze", below=13)
def squeeze(op: Lowerer, x: Value, axes: Value | None = None) -> Any:
    if axes is None:
        return op.old("Squeeze", x)
    chosen = op.known(axes, "axes").ravel()
    if (chosen < 0).any():
        chosen = chosen % (x.rank + len(chosen) * (op.name == "Unsqueeze"))
    return op.old(op.name, x, axes=np.sort(chosen))


@lowering("Split", below=18)
def split(op: Lowerer, x: Value, sizes: Value | None = None, axis: int = 0, num_outputs: int = 0) -> Any:
    if sizes is None:
        full = len(op.results) - 1
        each = (op.size(x, axis) + full) / (full + 1)
        sizes = op.vector(*[each] * full, op.size(x, axis) - each * full)
    if op.plan.opset >= 13:
        return op.old("Split", x, sizes, axis=axis)
    if sizes.const is not None:
        return op.old("Split", x, split=sizes.const, axis=axis)
    parts, start = [], op.vector(0)
    for index in range(len(op.results)):
        end = start + sizes[index : index + 1]
        parts.append(op.Slice(x, start, end, [axis]))
        start = end
    return parts


@lowering("Slice", below=11)
def slice_(
    op: Lowerer, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Any:
    chosen = np.arange(len(items_of(starts) or ())) if axes is None else op.known(axes, "axes")
    chosen = chosen % x.rank if (chosen < 0).any() else chosen
    if op.plan.opset == 10:
        return op.old("Slice", x, starts, ends, chosen, steps)
    strides = np.ones_like(chosen) if steps is None else op.known(steps, "steps")
    if starts.const is not None and ends.const is not None and (strides == 1).all() and op.runs("Slice", x.dtype):
        return op.old("Slice", x, starts=starts.const, ends=np.minimum(ends.const, _FAR), axes=chosen)
    return slice_by_gather(op, x, starts, ends, op.constant(chosen), op.constant(strides))


@lowering("Slice", below=0, stands_in=True)
def slice_by_gather(
    op: Lowerer, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Any:
    if any(given is not None and given.const is None for given in (axes, steps)):
        return NotImplemented
    chosen = range(len(items_of(starts) or ())) if axes is None else op.known(axes, "axes").tolist()
    for index, axis in enumerate(chosen):
        stride = 1 if steps is None else int(op.known(steps, "steps")[index])
        bounds = (bound.astype(np.int64)[index] for bound in (starts, ends))
        x = op.take(x, _positions(op, op.size(x, axis), stride, *bounds), axis)
    return x


def _positions(op: Lowerer, size: Value, step: int, start: Value, end: Value) -> Value:
    if size.const is not None and start.const is not None and end.const is not None:
        count = int(size.const)
        return op.constant(np.arange(count)[python_slice(count, int(start.const), int(end.const), step)])

    def clamped(bound: Value, low: int) -> Value:
        bound = bound if bound.const is None else op.constant(np.clip(bound.const, -_FAR, _FAR))
        return op.Min(op.Max(op.wrapped(bound, size), low), size - int(step < 0))

    return op.Range(clamped(start, 0), clamped(end, -int(step < 0)), step)


@lowering("Range", below=11, stands_in=True)
def range_(op: Lowerer, start: Value, limit: Value, step: Value) -> Value:
    if start.const is not None and limit.const is not None and step.const is not None:
        return op.constant(np.arange(start.const.item(), limit.const.item(), step.const.item()), start.dtype)
    symbol = limit.items.item() if limit.items is not None and start.const == 0 and step.const == 1 else None
    sized = [x for x in op.inputs if symbol is not None and symbol in (x.shape or ())]
    if sized and op.writer.in_body:
        # Inside a body this would be a Loop within a Loop, run anew on every turn.
        built, key = op.writer.blocks[0].built, ("Range", symbol, start.dtype)
        with op.writer.outermost():
            size = op.size(sized[0], sized[0].dims.index(symbol)).astype(start.dtype)
            built[key] = built.get(key) or [range_(op, start, size, step)]
        return built[key][0]
    span = limit - start
    count = (
        op.Ceil(span / step).astype(np.int64)
        if span.dtype.kind == "f"
        else ((span + (step - op.Sign(step))) / step).astype(np.int64)
    )
    count = (
        count if count.items is not None and count.items.item() is not None else count * (count > 0).astype(np.int64)
    )
    if op.runs("NonZero", np.float32) and op.runs("ConstantOfShape", np.float32):
        counter = op.NonZero(op.full([count], 1, np.float32))
    else:
        (counter,) = op.loop(lambda index: Step(scanned=[index]), trips=count)
    # A Loop of no turns gives an old runtime's guess at the shape.
    shape: dict[str, Any] = {"shape": [-1]} if op.plan.opset < 5 else {}
    (counter,) = op.old(
        "Reshape", counter, None if shape else [-1], outputs=[TensorType(np.int64, op.results[0].shape)], **shape
    )
    return counter.astype(start.dtype) * step + start


@lowering("ConstantOfShape", below=9, stands_in=True)
def constant_of_shape(op: Lowerer, shape: Value, value: Any = None) -> Value:
    fill = np.zeros((), np.float32) if value is None else value.reshape(())
    if op.runs("Expand", fill.dtype):
        return op.Expand(fill, shape)
    if (dims := items_of(shape)) is None:
        raise UnsupportedError("ConstantOfShape of unknown rank is not available")
    if fill.dtype != np.float32:
        zeros = op.full(shape, 0, np.float32)
        return (zeros + float(fill)).astype(bool) if fill.dtype == bool else zeros.astype(fill.dtype) + fill
    return op.Tile(fill.reshape([1] * len(dims)), shape)


@lowering("Expand", below=8, stands_in=True)
def expand(op: Lowerer, x: Value, shape: Value) -> Value:
    if x.dtype == STRING:
        places = op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x))
        return op.take(op.Reshape(x, [-1]), op.Expand(places, shape), 0)
    ones = op.full(shape, 1, np.float32).astype(x.dtype)
    return x & ones if x.dtype == bool else x * ones


@lowering("Tile", below=6, stands_in=True)
def tile(op: Lowerer, x: Value, repeats: Value) -> Value:
    for axis in range(x.rank):
        if repeats[axis].const != 1:
            size = op.size(x, axis)
            x = op.take(x, op.Mod(op.Range(0, size * repeats[axis], 1), size), axis)
    return x


@lowering("Pad", below=19)
def pad(
    op: Lowerer, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, mode: str = "constant"
) -> Any:
    if axes is not None:
        chosen = op.known(axes, "axes") % x.rank
        places = np.full(x.rank, 2 * len(chosen))
        places[chosen] = np.arange(len(chosen))
        pads = op.take(
            op.vector(pads, 0), op.constant(np.r_[places, np.minimum(places + len(chosen), 2 * len(chosen))]), 0
        )
    if mode != "wrap" and op.runs("Pad", x.dtype):
        if op.plan.opset >= 11:
            return op.old("Pad", x, pads, fill, mode=mode)
        value = np.zeros(()) if fill is None else fill.const
        if pads.const is not None and value is not None and float(np.float32(value.item())) == value.item():
            named: dict[str, Any] = {"pads" if op.plan.opset > 1 else "paddings": pads.const}
            return op.old("Pad", x, mode=mode, value=value.item(), **named)
    return pad_by_gather(op, x, pads, fill, None, mode)


@lowering("Pad", below=0, stands_in=True)
def pad_by_gather(
    op: Lowerer, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, mode: str = "constant"
) -> Value:
    chosen = list(range(x.rank)) if axes is None else (op.known(axes, "axes") % x.rank).tolist()
    for index, axis in enumerate(chosen):
        before, after, size = pads[index], pads[index + len(chosen)], op.size(x, axis)
        if before.const == 0 and after.const == 0:
            continue
        # Negative pads cut first, and what is left is then extended.
        at, cut = op.Range(0, before + size + after, 1) - op.Max(before, 0), op.Max(-before, 0)
        whole, size = size, size - cut - op.Max(-after, 0)
        if mode == "constant":
            blank = op.constant("" if x.dtype == STRING else 0, x.dtype) if fill is None else op.Reshape(fill, [])
            slab = op.Expand(blank, op.vector(*(1 if i == axis else op.size(x, i) for i in range(x.rank))))
            x, at = op.Concat(x, slab, axis=axis), op.Where((at < 0) | (at >= size), whole - cut, at)
        elif mode == "reflect":
            at = size - 1 - abs(op.Mod(at, op.Max(2 * size - 2, 1)) - (size - 1))
        else:
            at = op.Mod(at, size) if mode == "wrap" else op.Min(op.Max(at, 0), size - 1)
        x = op.take(x, at + cut, axis)
    return x


@lowering("DepthToSpace", below=11, stands_in=True)
def depth_to_space(op: Lowerer, x: Value, blocksize: int, mode: str = "DCR") -> Any:
    if mode == "DCR" and op.runs("DepthToSpace", x.dtype):
        return op.old("DepthToSpace", x, blocksize=blocksize)
    n, channels, height, width = (op.size(x, axis) for axis in range(4))
    channels /= blocksize**2
    inner = (blocksize, blocksize, channels) if mode == "DCR" else (channels, blocksize, blocksize)
    blocks = op.Transpose(
        op.Reshape(x, op.vector(n, *inner, height, width)),
        perm=[0, 3, 4, 1, 5, 2] if mode == "DCR" else [0, 1, 4, 2, 5, 3],
    )
    return op.Reshape(blocks, op.vector(n, channels, height * blocksize, width * blocksize))
