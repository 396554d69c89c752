"""Ops that make, measure or rearrange tensors."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Value
from onnxhub_tf.formats.values import DType, Opaque, Shape
from onnxhub_tf.ops.operands import (
    arange,
    filled,
    flat,
    is_integer,
    items,
    known,
    known_axis,
    known_int,
    known_ints,
    long,
    move_axis,
    reshape,
    scalar,
    size,
    sizes,
    zero_of,
)
from onnxhub_tf.ops.table import Complex, converts, rows

# A constant that repeats one value more often than this is written as that value and a shape.
REPEATS = 2**20


@converts("Const")
def const(op: Builder, *, value: Array | Opaque) -> Value | Complex:
    if isinstance(value, Opaque):
        raise UnsupportedError(f"{value.what} has no counterpart in ONNX: convert the model before it is optimised")
    if value.dtype.kind == "c":
        return Complex(op.constant(value.real), op.constant(value.imag))
    if value.size > REPEATS and not any(value.strides):
        return op.full(value.shape, value.flat[0], value.dtype)
    return op.constant(value)


@converts("Shape", "VariableShape", anything=True)
def shape_(op: Builder, x: Any, *, out_type: DType) -> Value:
    """The rows of a ragged tensor come as a list."""
    shape = op.Shape(x.real if isinstance(x, Complex) else x) if isinstance(x, Value | Complex) else op.vector(x.count)
    return shape.astype(out_type)


@converts("EnsureShape", linear=True)
def ensure_shape(op: Builder, x: Value, *, shape: Shape) -> Value:
    # Inside a branch the claim holds only there, so it is made of a copy.
    if shape is None or (x.shape is not None and all(isinstance(dim, int) for dim in x.shape)):
        return x
    return op.Reshape(x, [0 if dim is None else dim for dim in shape]) if 0 not in shape else x


@converts("ExpandDims", linear=True)
def expand_dims(op: Builder, x: Value, axis: Value) -> Value:
    result = op.Unsqueeze(x, long(flat(axis)))
    return result if x.shape is None else result.refine((None,) * (x.rank + 1))


@converts("Transpose", "ConjugateTranspose", linear=True, note="constant permutation")
def transpose(op: Builder, x: Value, order: Value) -> Value:
    axes = known_ints(order, "permutation")
    return op.Transpose(x, perm=[axis % len(axes) for axis in axes]) if axes else x


@converts("Concat", linear=True, note="constant axis")
def concat(op: Builder, axis: Value, *xs: Value) -> Value:
    ranks = [x.rank for x in xs if x.shape is not None]
    return op.Concat(*xs, axis=known_axis(axis, ranks[0]) if ranks else known_int(axis, "axis"))


@converts("Split", linear=True, note="constant axis")
def split(op: Builder, axis: Value, x: Value, *, num_split: int) -> list[Value]:
    along = known_axis(axis, x.rank)
    return [x] if num_split == 1 else op.node("Split", x, axis=along, num_outputs=num_split)


@converts("SplitV", linear=True, note="constant axis")
def split_v(op: Builder, x: Value, lengths: Value, axis: Value, *, num_split: int) -> list[Value]:
    along, lengths = known_axis(axis, x.rank), long(lengths)
    if lengths.const is None or (lengths.const < 0).any():
        rest = size(x, along) - op.ReduceSum(lengths, keepdims=0) - 1
        lengths = lengths + long(lengths < 0) * (rest + 1)
    parts = op.node("Split", x, lengths, axis=along, outputs=num_split)
    return [part.refine((*x.dims[:along], None, *x.dims[along + 1 :])) for part in parts]


@converts("Fill", linear=True)
def fill(op: Builder, shape: Value, value: Value) -> Value:
    if value.const is None:
        return op.Expand(scalar(value), long(flat(shape)))
    return op.full(long(flat(shape)), value.const.item(), value.dtype)


@converts("Range")
def range_(op: Builder, start: Value, limit: Value, step: Value) -> Value:
    if is_integer(start):
        return op.Range(*(scalar(long(x)) for x in (start, limit, step))).astype(start.dtype)
    # The runtime adds the step again and again, which drifts.
    return start + arange(op, long(op.Ceil(abs((limit - start) / step)))).astype(start.dtype) * step


@converts("LinSpace")
def linspace(op: Builder, start: Value, stop: Value, count: Value) -> Value:
    index, last = arange(op, count), long(count) - 1
    points = start + index.astype(start.dtype) * ((stop - start) / op.Max(last, 1).astype(start.dtype))
    return op.Where(op.Equal(index, op.Max(last, 1)), stop, points)


@converts("BroadcastArgs")
def broadcast_args(op: Builder, first: Value, second: Value) -> Value:
    rank = op.Max(op.Size(first), op.Size(second))
    a, b = (op.Concat(op.full([rank - op.Size(x)], 1, x.dtype), x, axis=0) for x in (first, second))
    return op.Where(op.Equal(a, 1), b, a)


@converts("Pad", "PadV2", linear=True)
def pad(op: Builder, x: Value, amounts: Value, filler: Value | None = None) -> Value:
    if x.shape == () or (amounts.const is not None and not amounts.const.any()):
        return x
    pads = flat(op.Transpose(long(amounts), perm=[1, 0]))
    if x.dtype == STRING:
        # No runtime pads strings, so their positions are padded.
        places = op.Pad(reshape(arange(op, op.Size(x)) + 1, op.Shape(x)), pads)
        return op.Gather(op.Concat(flat(filler if filler is not None else op.constant("")), flat(x), axis=0), places)
    result = op.Pad(x, pads, None if filler is None else scalar(filler))
    return result if x.shape is None else result.refine((None,) * x.rank)


@converts("MirrorPad", linear=True)
def mirror_pad(op: Builder, x: Value, amounts: Value, *, mode: str) -> Value:
    if mode == "REFLECT" and x.dtype.kind == "f" and amounts.const is not None:
        return op.Pad(x, amounts.const.T.ravel().astype(np.int64), mode="reflect")
    edge = int(mode == "SYMMETRIC")
    for axis in range(x.rank):
        before, after = items(amounts[axis].refine((2,)))
        if isinstance(before, Value) or isinstance(after, Value) or before or after:
            length = size(x, axis)
            places = arange(op, before + length + after) - before
            places = op.Where(places < 0, -places - edge, op.Min(places, 2 * length - 2 + edge - places))
            x = op.Gather(x, places, axis=axis)
    return x


@converts("ReverseV2", linear=True, note="constant axes")
def reverse(op: Builder, x: Value, axes: Value) -> Value:
    chosen = {axis % x.rank for axis in known_ints(axes, "axis")}
    return x[tuple(slice(None, None, -1 if axis in chosen else 1) for axis in range(x.rank))]


@converts("ReverseSequence", linear=True)
def reverse_sequence(op: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    order = [batch_dim % x.rank, seq_dim % x.rank]
    order += [axis for axis in range(x.rank) if axis not in order]
    rows_first = op.Transpose(x, perm=order)
    # ONNX's own op blanks a row of length 0, where TensorFlow keeps it.
    turned = op.ReverseSequence(rows_first, op.Max(long(lengths), 1), batch_axis=0, time_axis=1)
    return op.Transpose(turned, perm=np.argsort(order))


@converts("Roll", linear=True, note="constant axes")
def roll(op: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    for shift, axis in zip(items(flat(shifts)), known_ints(axes, "axis"), strict=True):
        length = size(x, axis)
        x = op.Gather(
            x, op.Mod(arange(op, length) - shift, op.Max(op.constant(length, np.int64), 1)), axis=axis % x.rank
        )
    return x


@converts("OneHot")
def one_hot(op: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    """An index out of range is off everywhere, where ONNX would count a negative one from the end."""
    hot = op.Equal(op.Unsqueeze(long(indices), [-1]), arange(op, depth))
    hot = hot if axis == -1 else move_axis(hot, -1, axis)
    if on.const is not None and off.const is not None and (on.const.item(), off.const.item()) == (1, 0):
        return hot.astype(on.dtype)
    return op.Gather(op.Concat(flat(off), flat(on), axis=0), long(hot))


@converts("UnravelIndex")
def unravel_index(op: Builder, indices: Value, dims: Value) -> Value:
    rest, coordinates = long(indices), []
    for dim in reversed(items(op.Max(long(dims), 1))):
        coordinates.append(op.Unsqueeze(op.Mod(rest, dim), [0]))
        rest = rest / dim
    return op.Concat(*reversed(coordinates), axis=0).astype(indices.dtype)


@converts("DataFormatDimMap")
def data_format_dim_map(op: Builder, x: Value, *, src_format: str, dst_format: str) -> Value:
    return op.Gather(np.array([dst_format.index(letter) for letter in src_format], x.dtype), x)


@converts("DataFormatVecPermute")
def data_format_vec_permute(op: Builder, x: Value, *, src_format: str, dst_format: str) -> Value:
    formats = [src_format, dst_format]
    if sizes(x)[0] == len(src_format) - 2:
        formats = [letters.replace("N", "").replace("C", "") for letters in formats]
    return op.Gather(x, [formats[0].index(letter) for letter in formats[1]])


rows(
    {
        "ShapeN": lambda op, *xs, out_type: [op.Shape(x).astype(out_type) for x in xs],
        "Size": lambda op, x, *, out_type: op.Size(x).astype(out_type),
        "Rank": lambda op, x: op.Size(op.Shape(x)).astype(np.int32),
        "OnesLike": lambda op, x: filled(x, 1),
        "Empty": lambda op, shape, *, dtype, init: op.full(long(shape), zero_of(dtype), dtype),
        "InvertPermutation": lambda op, x: op.ScatterElements(x, x, arange(op, size(x, 0)).astype(x.dtype)),
    }
)
rows(
    {
        "Reshape": lambda op, x, shape: reshape(x, flat(shape)),
        "ZerosLike": lambda op, x: filled(x, zero_of(x.dtype)),
        "BroadcastTo": lambda op, x, shape: op.Expand(x, long(shape)),
        "Tile": lambda op, x, repeats: op.Tile(x, long(repeats)) if x.shape != () else x,
        "ConcatV2": lambda op, *inputs: concat(op, inputs[-1], *inputs[:-1]),
        "ParallelConcat": lambda op, *xs, shape: op.Concat(*xs, axis=0),
        "Pack": lambda op, *xs, axis: op.Concat(*(op.Unsqueeze(x, [axis]) for x in xs), axis=axis),
        "Unpack": lambda op, x, *, num, axis: [op.Gather(x, i, axis=axis) for i in range(num)],
        "Squeeze": lambda op, x, *, squeeze_dims: op.Squeeze(x, sorted(set(squeeze_dims)) or None),
        "Reverse": lambda op, x, flags: reverse(op, x, op.constant(np.flatnonzero(known(flags, "axes")))),
    },
    linear=True,
)
