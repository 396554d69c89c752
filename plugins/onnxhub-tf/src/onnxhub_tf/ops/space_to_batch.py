"""Ops that move blocks between the spatial axes and the batch or the channels."""

import math

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.neural import is_channels_last
from onnxhub_tf.ops.operands import END, Size, items, known_ints, long, move_axis, reshape, sizes
from onnxhub_tf.ops.shapes import pad
from onnxhub_tf.ops.table import converts, rows


def _over(whole: Size, part: int) -> Size:
    return whole // part if isinstance(whole, int) else whole / part


@converts("SpaceToBatchND", note="constant block shape")
def space_to_batch(op: Builder, x: Value, block: Value, amounts: Value) -> Value:
    steps = known_ints(block, "block shape")
    count = len(steps)
    edges = [np.zeros((rank, 2), np.int64) for rank in (1, x.rank - count - 1)]
    batch, rest = sizes(x)[0], sizes(x)[count + 1 :]
    padded = pad(op, x, op.Concat(edges[0], long(amounts), edges[1], axis=0))
    outer = [_over(dim, step) for dim, step in zip(sizes(padded)[1:], steps, strict=False)]
    split = reshape(padded, [batch, *(dim for pair in zip(outer, steps, strict=True) for dim in pair), *rest])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, split.rank)]
    return reshape(op.Transpose(split, perm=order), [batch * math.prod(steps), *outer, *rest])


@converts("BatchToSpaceND", note="constant block shape")
def batch_to_space(op: Builder, x: Value, block: Value, crops: Value) -> Value:
    steps = known_ints(block, "block shape")
    count, (batch, *dims) = len(steps), sizes(x)
    batch = _over(batch, math.prod(steps))
    split = reshape(x, [*steps, batch, *dims])
    order = [count, *(axis for i in range(count) for axis in (count + 1 + i, i)), *range(2 * count + 1, split.rank)]
    grown = [dim * step for dim, step in zip(dims, steps, strict=False)]
    y = reshape(op.Transpose(split, perm=order), [batch, *grown, *dims[count:]])
    ends = [
        (-cut or END) if isinstance(cut, int) else dim - cut
        for dim, cut in zip(grown, items(crops.refine((count, 2))[:, 1]), strict=True)
    ]
    return op.Slice(y, long(crops[:, 0]), op.vector(*ends), list(range(1, count + 1)))


rows(
    {
        "SpaceToBatch": lambda op, x, pads, *, block_size: space_to_batch(op, x, op.constant([block_size] * 2), pads),
        "BatchToSpace": lambda op, x, crops, *, block_size: batch_to_space(op, x, op.constant([block_size] * 2), crops),
    }
)


@converts("DepthToSpace")
def depth_to_space(op: Builder, x: Value, *, block_size: int, data_format: str) -> Value:
    axis = -1 if is_channels_last(data_format) else 1
    return move_axis(op.DepthToSpace(move_axis(x, axis, 1), blocksize=block_size), 1, axis)


@converts("SpaceToDepth")
def space_to_depth(op: Builder, x: Value, *, block_size: int, data_format: str) -> Value:
    axis = -1 if is_channels_last(data_format) else 1
    return move_axis(op.SpaceToDepth(move_axis(x, axis, 1), blocksize=block_size), 1, axis)
