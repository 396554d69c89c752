"""Layers that make, move and pick items."""

from __future__ import annotations

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.messages import Message, choice
from onnxhub_coreml.network.table import integers, layer, weights
from onnxhub_coreml.ops import shapes
from onnxhub_coreml.ops.table import known

_SCATTER_MODES = ("update", "add", "sub", "mul", "div", "max", "min")


def _vector(op: Builder, items: Message) -> Value:
    return op.constant(list(items), np.int64)


@layer("loadConstant")
def load_constant(op: Builder, params: Message) -> Value:
    return op.constant(weights(params.data, [1, 1, *params.shape]))


@layer("loadConstantND")
def load_constant_nd(op: Builder, params: Message) -> Value:
    return op.constant(weights(params.data, list(params.shape)))


@layer("getShape")
def get_shape(op: Builder, params: Message, x: Value) -> Value:
    return op.Shape(x)


@layer("fillStatic")
def fill_static(op: Builder, params: Message) -> Value:
    return op.full(list(params.targetShape), params.value, np.float32)


@layer("fillLike")
def fill_like(op: Builder, params: Message, x: Value) -> Value:
    return op.Expand(np.float32(params.value), op.Shape(x))


@layer("fillDynamic")
def fill_dynamic(op: Builder, params: Message, shape: Value) -> Value:
    return _with_rank(op.Expand(np.float32(params.value), integers(shape)), shape)


def _with_rank(x: Value, shape: Value) -> Value:
    rank = shape.dims[0]
    return x.refine((None,) * rank) if x.shape is None and isinstance(rank, int) else x


@layer("rangeStatic", "rangeDynamic")
def count(op: Builder, params: Message, *inputs: Value) -> Value:
    """The inputs stand in for the end, the start and the step, in that order."""
    stated = op.constant([params.endValue, params.startValue, params.stepSizeValue], np.float32)
    end, start, step = [x[0] for x in inputs] + [stated[place] for place in range(len(inputs), 3)]
    return op.Range(start, end, step)


@layer("broadcastToStatic")
def broadcast_to_static(op: Builder, params: Message, x: Value) -> Value:
    return op.Expand(x, list(params.vector))


@layer("broadcastToLike")
def broadcast_to_like(op: Builder, params: Message, x: Value, like: Value) -> Value:
    return op.Expand(x, op.Shape(like))


@layer("broadcastToDynamic")
def broadcast_to_dynamic(op: Builder, params: Message, x: Value, shape: Value) -> Value:
    return _with_rank(op.Expand(x, integers(shape)), shape)


@layer("reshapeStatic", "rankPreservingReshape")
def reshape_static(op: Builder, params: Message, x: Value) -> Value:
    return shapes.reshape(op, x, _vector(op, params.vector))


@layer("reshapeLike")
def reshape_like(op: Builder, params: Message, x: Value, like: Value) -> Value:
    return op.Reshape(x, op.Shape(like))


@layer("reshapeDynamic")
def reshape_dynamic(op: Builder, params: Message, x: Value, shape: Value) -> Value:
    return _with_rank(shapes.reshape(op, x, integers(shape)), shape)


@layer("flattenTo2D")
def flatten_to_2d(op: Builder, params: Message, x: Value) -> Value:
    return op.Flatten(x, axis=params.axis)


@layer("expandDims")
def expand_dims(op: Builder, params: Message, x: Value) -> Value:
    return op.Unsqueeze(x, list(params.vector))


@layer("squeeze")
def squeeze(op: Builder, params: Message, x: Value) -> Value:
    return shapes.squeeze(op, x, axes=None if params.squeezeAll else list(params.axes))


@layer("transpose")
def transpose(op: Builder, params: Message, x: Value) -> Value:
    return shapes.transpose(op, x, perm=list(params.vector))


@layer("permute")
def permute(op: Builder, params: Message, x: Value) -> Value:
    """Its four axes are all but the batch."""
    first, *others = ((0, 2, 3, 4)[axis] for axis in params.vector or range(4))
    return shapes.transpose(op, x, perm=[first, 1, *others])


@layer("concat")
def concat(op: Builder, params: Message, *inputs: Value) -> Value:
    return op.Concat(*inputs, axis=-5 if params.sequenceConcat else -3)


@layer("concatND")
def concat_nd(op: Builder, params: Message, *inputs: Value) -> Value:
    return shapes.concat(op, inputs, axis=params.axis, interleave=params.interleave)


@layer("stack")
def stack(op: Builder, params: Message, *inputs: Value) -> Value:
    return shapes.stack(op, inputs, axis=params.axis)


@layer("split")
def split(op: Builder, params: Message, x: Value) -> list[Value]:
    return shapes.split(op, x, axis=-3, num_splits=params.parts)


@layer("splitND")
def split_nd(op: Builder, params: Message, x: Value) -> list[Value]:
    lengths = _vector(op, params.splitSizes) if params.splitSizes else None
    return shapes.split(op, x, lengths, axis=params.axis, num_splits=params.numSplits)


@layer("tile")
def tile(op: Builder, params: Message, x: Value, repeats: Value | None = None) -> Value:
    if repeats is None:
        return op.Tile(x, [1] * (x.rank - len(params.vector)) + list(params.vector))
    return op.Tile(x, integers(repeats)).refine((None,) * x.rank)


@layer("reverse")
def reverse(op: Builder, params: Message, x: Value) -> Value:
    return shapes.reverse(op, x, axes=np.flatnonzero(params.vector).tolist())


@layer("slice")
def slice_one_axis(op: Builder, params: Message, x: Value) -> Value:
    axis = choice("axis", params.axis, [-3, -2, -1])
    if params.stride < 1:
        raise ValueError(f"its stride is {params.stride}")
    return op.Slice(x, [params.startIndex], [params.endIndex], [axis], [params.stride])


@layer("sliceStatic", "sliceDynamic")
def slices(op: Builder, params: Message, x: Value, *bounds: Value) -> Value:
    """Further inputs stand in for the starts, the ends, the strides and the three masks, in that order."""
    names = ("beginIds", "endIds", "strides", "beginMasks", "endMasks", "squeezeMasks")
    given = [integers(bound) for bound in bounds]
    begin, end, *others = given + [_vector(op, getattr(params, name)) for name in names[len(given) :]]
    strides, starts, ends, squeezed = (known(part, name).tolist() for part, name in zip(others, names[2:], strict=True))
    return shapes.slice_by_index(
        op, x, begin, end, stride=strides, begin_mask=starts, end_mask=ends, squeeze_mask=squeezed
    )


@layer("constantPad")
def constant_pad(op: Builder, params: Message, x: Value, amounts: Value | None = None) -> Value:
    if params.padToGivenOutputSizeMode:
        raise UnsupportedError("its padToGivenOutputSizeMode is not supported")
    pad = _vector(op, params.padAmounts) if amounts is None else integers(amounts)
    return shapes.pad(op, x, pad, constant_val=params.value)


@layer("gather")
def gather(op: Builder, params: Message, x: Value, indices: Value) -> Value:
    return op.Gather(x, integers(indices), axis=params.axis)


@layer("gatherAlongAxis")
def gather_along_axis(op: Builder, params: Message, x: Value, indices: Value) -> Value:
    return op.GatherElements(x, integers(indices), axis=params.axis)


@layer("gatherND")
def gather_nd(op: Builder, params: Message, x: Value, indices: Value) -> Value:
    return op.GatherND(x, integers(indices))


@layer("scatter")
def scatter(op: Builder, params: Message, x: Value, indices: Value, updates: Value) -> Value:
    mode = choice("mode", params.mode, _SCATTER_MODES)
    return shapes.scatter(op, x, integers(indices), updates, axis=params.axis, mode=mode)


@layer("matrixBandPart")
def matrix_band_part(op: Builder, params: Message, x: Value) -> Value:
    return shapes.band_part(op, x, lower=params.numLower, upper=params.numUpper)


@layer("scatterND")
def scatter_nd(op: Builder, params: Message, x: Value, indices: Value, updates: Value) -> Value:
    return shapes.scatter_nd(op, x, integers(indices), updates, mode=choice("mode", params.mode, _SCATTER_MODES))


@layer("oneHot")
def one_hot(op: Builder, params: Message, indices: Value, size: Value | None = None) -> Value:
    count = op.constant(params.size) if size is None else integers(size)[0]
    on, off = (op.constant(value, np.float32) for value in (params.onValue, params.offValue))
    return shapes.one_hot(op, integers(indices), count, on, off, axis=params.axis)
