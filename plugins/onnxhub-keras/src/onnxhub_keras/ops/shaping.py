"""Operations that move values about and do not change them."""

import functools
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.reductions import flat_if_none
from onnxhub_keras.ops.table import axes_of, axis_of, integers, operation, promote, static, tensor


@operation("shape")
def shape(op: Builder, x: Any) -> tuple[int | Value, ...]:
    """A fixed dim is an int, and a free one is a scalar tensor."""
    x = tensor(op, x)
    return tuple(dim if isinstance(dim, int) else op.size(x, axis).astype(np.int32) for axis, dim in enumerate(x.dims))


@operation("ndim")
def ndim(op: Builder, x: Any) -> int:
    return tensor(op, x).rank


@operation("size")
def size(op: Builder, x: Any) -> Value:
    return op.Size(tensor(op, x)).astype(np.int32)


@operation("reshape")
def reshape(op: Builder, x: Any, newshape: Any) -> Value:
    return op.Reshape(tensor(op, x), integers(op, newshape))


@operation("ravel")
def ravel(op: Builder, x: Value) -> Value:
    return op.Reshape(x, [-1])


@operation("expand_dims")
def expand_dims(op: Builder, x: Any, axis: Any) -> Value:
    x = tensor(op, x)
    return op.Unsqueeze(x, sorted(axes_of(axis, x.rank + np.size(static(axis, "axis")))))


@operation("squeeze")
def squeeze(op: Builder, x: Value, axis: Any = None) -> Value:
    """With no axis, a free dim stays even if it is 1 when the model runs, since the rank must be known."""
    axes = [at for at, dim in enumerate(x.dims) if dim == 1] if axis is None else sorted(axes_of(axis, x.rank))
    return op.Squeeze(x, axes) if axes else x


@operation("transpose")
def transpose(op: Builder, x: Value, axes: Any = None) -> Value:
    order = axes_of(axes, x.rank)
    return op.Transpose(x, perm=order[::-1] if axes is None else order) if x.rank > 1 else x


@operation("swapaxes")
def swapaxes(op: Builder, x: Value, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return op.Transpose(x, perm=order)


@operation("moveaxis")
def moveaxis(op: Builder, x: Value, source: Any, destination: Any) -> Value:
    moved = axes_of(source, x.rank)
    order = [axis for axis in range(x.rank) if axis not in moved]
    for place, axis in sorted(zip(axes_of(destination, x.rank), moved, strict=True)):
        order.insert(place, axis)
    return op.Transpose(x, perm=order)


@operation("broadcast_to")
def broadcast_to(op: Builder, x: Any, shape: Any) -> Value:
    return op.Expand(tensor(op, x), integers(op, shape))


@operation("concatenate")
def concatenate(op: Builder, xs: list[Any], axis: Any = 0) -> Value:
    parts = [flat_if_none(op, x, axis) for x in promote(op, *xs)]
    return op.Concat(*(x for x, _ in parts), axis=parts[0][1])


@operation("append")
def append(op: Builder, x1: Any, x2: Any, axis: Any = None) -> Value:
    return concatenate(op, [x1, x2], axis)


@operation("stack")
def stack(op: Builder, x: list[Any], axis: int = 0) -> Value:
    return concatenate(op, [expand_dims(op, part, axis) for part in promote(op, *x)], axis)


@operation("hstack")
def hstack(op: Builder, xs: list[Value]) -> Value:
    return concatenate(op, xs, min(tensor(op, xs[0]).rank - 1, 1))


@operation("vstack")
def vstack(op: Builder, xs: list[Value]) -> Value:
    return concatenate(op, [x[None] if x.rank == 1 else x for x in promote(op, *xs)])


@operation("unstack")
def unstack(op: Builder, x: Value, num: int | None = None, axis: int = 0) -> list[Value]:
    count = num or x.dims[axis]
    if not isinstance(count, int):
        raise UnsupportedError("it cannot unstack a free axis: fix its size with --inputs")
    return [op.Gather(x, place, axis=axis_of(axis, x.rank)) for place in range(count)]


@operation("split")
def split(op: Builder, x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    at = axis_of(axis, x.rank)
    if isinstance(indices_or_sections, int):
        return op.node("Split", x, axis=at, num_outputs=indices_or_sections)
    cuts = indices_or_sections if isinstance(indices_or_sections, list | tuple) else static(indices_or_sections, "cuts")
    return [
        x[(*[slice(None)] * at, slice(start, end))] for start, end in zip([None, *cuts], [*cuts, None], strict=True)
    ]


@operation("tile")
def tile(op: Builder, x: Any, repeats: Any) -> Value:
    x, counts = tensor(op, x), integers(op, repeats)
    spare = int(counts.dims[0] or 0) - x.rank
    return op.Tile(x[(None,) * max(spare, 0)], op.vector([1] * -spare, counts))


@operation("repeat")
def repeat(op: Builder, x: Any, repeats: Any, axis: Any = None) -> Value:
    x, at = flat_if_none(op, tensor(op, x), axis)
    counts = integers(op, repeats)
    if counts.dims != (1,):
        each = static(counts, "list of repeats")
        return op.Gather(x, np.repeat(np.arange(len(each)), each), axis=at)
    sizes = op.Shape(x)
    tiled = op.Tile(op.Unsqueeze(x, [at + 1]), op.vector([1] * (at + 1), counts, [1] * (x.rank - at - 1)))
    return op.Reshape(tiled, op.vector(sizes[:at], sizes[at] * counts, sizes[at + 1 :]))


@operation("flip")
def flip(op: Builder, x: Value, axis: Any = None) -> Value:
    axes = axes_of(axis, x.rank)
    return x[tuple(slice(None, None, -1 if at in axes else 1) for at in range(x.rank))]


@operation("roll")
def roll(op: Builder, x: Value, shift: Any, axis: Any = None) -> Value:
    if axis is None:
        return op.Reshape(roll(op, ravel(op, x), shift, 0), op.Shape(x))
    axes = axes_of(axis, x.rank)
    for at, amount in zip(axes, shift if isinstance(shift, list | tuple) else [shift] * len(axes), strict=True):
        head, tail = split(op, x, [op.Mod(-tensor(op, amount, np.int64), op.size(x, at))], at)
        x = op.Concat(tail, head, axis=at).refine(x.shape)
    return x


@operation("pad")
def pad(op: Builder, x: Value, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Value:
    pairs = op.Expand(tensor(op, pad_width, np.int64), [x.rank, 2])
    mode = mode.lower()
    if mode == "symmetric":
        for axis in range(x.rank):
            if pairs.const is None or pairs.const[axis].any():
                length = op.size(x, axis)
                places = op.Mod(op.Range(-pairs[axis, 0], length + pairs[axis, 1], 1), 2 * length)
                x = op.Gather(x, op.Min(places, 2 * length - 1 - places), axis=axis)
        return x
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise UnsupportedError(f"pad with mode={mode!r} has no converter")
    filler = None if constant_values is None else tensor(op, constant_values, x.dtype)
    amounts = op.Reshape(op.Transpose(pairs, perm=[1, 0]), [-1])
    y = op.Pad(x, amounts, filler, mode=mode)
    items = amounts.const if amounts.const is not None else amounts.items
    if items is not None:
        edges = zip(x.dims, *items.reshape(2, -1), strict=True)
        y.refine(tuple(dim if before == after == 0 else None for dim, before, after in edges))
    return y


@operation("diff")
def diff(op: Builder, a: Value, n: int = 1, axis: int = -1) -> Value:
    lead = [slice(None)] * axis_of(axis, a.rank)
    for _ in range(n):
        a = a[(*lead, slice(1, None))] - a[(*lead, slice(-1))]
    return a


def _blocks(name: str, op: Builder, x: Value, block_size: int, data_format: str = "channels_last") -> Value:
    if data_format != "channels_last":
        raise UnsupportedError("Keras's backends order these blocks differently for channels_first: use channels_last")
    return moveaxis(op, op.node(name, moveaxis(op, x, -1, 1), blocksize=block_size)[0], 1, -1)


depth_to_space = operation("depth_to_space")(functools.partial(_blocks, "DepthToSpace"))
space_to_depth = operation("space_to_depth")(functools.partial(_blocks, "SpaceToDepth"))
