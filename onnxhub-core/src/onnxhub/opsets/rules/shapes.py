"""Ops that reshape, cut and fill: mostly inputs that used to be attributes."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Array, Step, TensorType, Value
from onnxhub.ir.inference import items_of, python_slice
from onnxhub.ir.schemas import ML
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, decomposition, lowering

_FAR = 2**31 - 1


@lowering("Shape", below=15)
def shape(op: Lowerer, x: Value, start: int = 0, end: int | None = None) -> Result:
    if x.dtype == STRING and op.plan.opset < 10 and op.plan.version(ML):  # the first runtimes measure numbers only
        x = op.Equal(x, "")
    if start or end is not None:
        return op.Shape(x)[start:end]
    return op.old("Shape", x)


@lowering("Size", below=10)
def size(op: Lowerer, x: Value) -> Result:
    if x.dtype != STRING or not op.plan.version(ML):
        return None
    return op.Size(op.Equal(x, ""))


@lowering("CastLike", below=15)
def cast_like(op: Lowerer, x: Value, like: Value, saturate: int = 1) -> Value:
    return x.astype(like.dtype)


@lowering("Cast", below=9)
def cast(op: Lowerer, x: Value, **attributes: Any) -> Result:
    if STRING in (x.dtype, op.results[0].dtype):
        raise UnsupportedError("Cast to or from a string is not available")
    return None


@lowering("Reshape", below=14)
def reshape(op: Lowerer, x: Value, shape: Value, allowzero: int = 0) -> Result:
    if allowzero and 0 in (items_of(shape) or ()):
        return op.full(shape, "" if x.dtype == STRING else 0, x.dtype)
    if allowzero and op.runs("Expand", x.dtype) and _may_copy_another_size(x, shape):
        x = _empty_where_zero(op, x, shape)
    return op.old("Reshape", x, shape)


def _may_copy_another_size(x: Value, shape: Value) -> bool:
    """Whether a size of 0, which used to mean that the dim stays, could meet a dim that is not 0."""
    if x.shape is not None and all(isinstance(dim, int) and dim for dim in x.shape):
        return False
    own = dict(enumerate(x.shape or ()))
    sizes = enumerate(items_of(shape) or ())
    return any(size is None or (isinstance(size, str) and size != own.get(axis)) for axis, size in sizes)


def _empty_where_zero(op: Lowerer, x: Value, shape: Value) -> Value:
    """The same items, with the rank of `shape` and a dim of 0 wherever that has one."""
    ones = [1] * (len(items_of(shape) or ()) - 1)
    (column,) = op.old("Reshape", x, [-1, *ones], outputs=[TensorType(x.dtype, (None, *ones))])
    return op.Expand(column, shape.astype(bool).astype(np.int64))


@decomposition("Flatten")
def flatten(op: Lowerer, x: Value, axis: int = 1) -> Value:
    halves = (op.Shape(x)[:axis], op.Shape(x)[axis:])
    return op.Reshape(x, op.vector(*(op.ReduceProd(dims, keepdims=1) for dims in halves)))


@lowering("Squeeze", "Unsqueeze", below=13)
def squeeze(op: Lowerer, x: Value, axes: Value | None = None) -> Result:
    if axes is None:
        # The oldest runtimes need the axes.
        if x.shape is None or not all(isinstance(size, int) for size in x.shape):
            return op.old("Squeeze", x)
        ones = [axis for axis, size in enumerate(x.shape) if size == 1]
        return op.old("Squeeze", x, axes=ones) if ones else x
    chosen = op.known(axes, "axes").ravel()
    if (chosen < 0).any():
        rank = x.rank + len(chosen) if op.name == "Unsqueeze" else x.rank
        chosen = chosen % rank
    return op.old(op.name, x, axes=np.sort(chosen))


@lowering("Split", below=18)
def split(op: Lowerer, x: Value, sizes: Value | None = None, axis: int = 0, num_outputs: int = 0) -> Result:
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
) -> Result:
    chosen = np.arange(len(items_of(starts) or ())) if axes is None else op.known(axes, "axes")
    if (chosen < 0).any():
        chosen = chosen % x.rank
    if op.plan.opset == 10:
        return op.old("Slice", x, starts, ends, chosen, steps)
    strides = np.ones_like(chosen) if steps is None else op.known(steps, "steps")
    if starts.const is not None and ends.const is not None and (strides == 1).all() and op.runs("Slice", x.dtype):
        return op.old("Slice", x, starts=starts.const, ends=np.minimum(ends.const, _FAR), axes=chosen)
    return slice_by_gather(op, x, starts, ends, op.constant(chosen), op.constant(strides))


@decomposition("Slice")
def slice_by_gather(
    op: Lowerer, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Result:
    if any(given is not None and given.const is None for given in (axes, steps)):
        return None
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

    def clamped(bound: Value, lowest: int, from_end: int) -> Value:
        if bound.const is not None:
            bound = op.constant(np.clip(bound.const, -_FAR, _FAR))
        return op.Min(op.Max(op.wrapped(bound, size), lowest), size - from_end)

    if step < 0:
        return op.Range(clamped(start, 0, 1), clamped(end, -1, 1), step)
    return op.Range(clamped(start, 0, 0), clamped(end, 0, 0), step)


@decomposition("Range", below=11)
def range_(op: Lowerer, start: Value, limit: Value, step: Value) -> Value:
    if start.const is not None and limit.const is not None and step.const is not None:
        return op.constant(np.arange(start.const.item(), limit.const.item(), step.const.item()), start.dtype)
    if op.writer.in_body and (hoisted := _range_of_an_input_dim(op, start, limit, step)) is not None:
        return hoisted
    span = limit - start
    if span.dtype.kind == "f":
        count = op.Ceil(span / step).astype(np.int64)
    else:
        count = ((span + (step - op.Sign(step))) / step).astype(np.int64)
    is_a_dim = count.items is not None and count.items.item() is not None
    if not is_a_dim:
        count = count * (count > 0).astype(np.int64)
    return _counter(op, count).astype(start.dtype) * step + start


def _range_of_an_input_dim(op: Lowerer, start: Value, limit: Value, step: Value) -> Value | None:
    """Such a Range is built once, in the main graph. In a body it would be a Loop in a Loop, run on every turn."""
    if limit.items is None or start.const != 0 or step.const != 1:
        return None
    symbol = limit.items.item()
    x = next((x for x in op.inputs if symbol is not None and symbol in (x.shape or ())), None)
    if x is None:
        return None
    built, key = op.writer.blocks[0].built, ("Range", symbol, start.dtype)
    with op.writer.outermost():
        size = op.size(x, x.dims.index(symbol)).astype(start.dtype)
        if key not in built:
            built[key] = [range_(op, start, size, step)]
    return built[key][0]


def _counter(op: Lowerer, count: Value) -> Value:
    """0, 1, 2 and so on, `count` items in all."""
    if op.runs("NonZero", np.float32) and op.runs("ConstantOfShape", np.float32):
        counter = op.NonZero(op.full([count], 1, np.float32))
    else:
        (counter,) = op.loop(lambda index: Step(scanned=[index]), trips=count)
    # A Loop of no turns gives an old runtime's guess at the shape.
    types = [TensorType(np.int64, op.results[0].shape)]
    if op.plan.opset < 5:
        return op.old("Reshape", counter, shape=[-1], outputs=types)[0]
    return op.old("Reshape", counter, [-1], outputs=types)[0]


@decomposition("ConstantOfShape", below=9)
def constant_of_shape(op: Lowerer, shape: Value, value: Array | None = None) -> Value:
    fill = np.zeros((), np.float32) if value is None else value.reshape(())
    if op.runs("Expand", fill.dtype):
        return op.Expand(fill, shape)
    if (dims := items_of(shape)) is None:
        raise UnsupportedError("ConstantOfShape of unknown rank is not available")
    if fill.dtype == np.float32:
        return op.Tile(fill.reshape([1] * len(dims)), shape)
    zeros = op.full(shape, 0, np.float32)
    if fill.dtype == bool:
        return (zeros + float(fill)).astype(bool)
    return zeros.astype(fill.dtype) + fill


@decomposition("Expand", below=8)
def expand(op: Lowerer, x: Value, shape: Value) -> Value:
    if x.dtype == STRING:
        places = op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x))
        return op.take(op.Reshape(x, [-1]), op.Expand(places, shape), 0)
    ones = op.full(shape, 1, np.float32).astype(x.dtype)
    if x.dtype == bool:
        return x & ones
    return x * ones


@decomposition("Tile", below=6)
def tile(op: Lowerer, x: Value, repeats: Value) -> Value:
    for axis in range(x.rank):
        if repeats[axis].const != 1:
            size = op.size(x, axis)
            x = op.take(x, op.Mod(op.Range(0, size * repeats[axis], 1), size), axis)
    return x


@decomposition("DepthToSpace", below=11)
def depth_to_space(op: Lowerer, x: Value, blocksize: int, mode: str = "DCR") -> Result:
    if mode == "DCR" and op.runs("DepthToSpace", x.dtype):
        return op.old("DepthToSpace", x, blocksize=blocksize)
    batch, channels, height, width = (op.size(x, axis) for axis in range(4))
    channels /= blocksize**2
    if mode == "DCR":
        blocks = op.Reshape(x, op.vector(batch, blocksize, blocksize, channels, height, width))
        blocks = op.Transpose(blocks, perm=[0, 3, 4, 1, 5, 2])
    else:
        blocks = op.Reshape(x, op.vector(batch, channels, blocksize, blocksize, height, width))
        blocks = op.Transpose(blocks, perm=[0, 1, 4, 2, 5, 3])
    return op.Reshape(blocks, op.vector(batch, channels, height * blocksize, width * blocksize))
