"""Ops that make, move and pick items."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.ops.table import along, mil, size, sizes

_END = np.iinfo(np.int64).max
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}
_SCATTER_MODES = {"update": "none", "add": "add", "mul": "mul", "max": "max", "min": "min"}


@mil
def shape(op: Builder, x: Value) -> Value:
    return op.Shape(x)


@mil
def reshape(op: Builder, x: Value, shape: Value) -> Value:
    """A size of 0 repeats the input's. Where the ranks differ, the axes are matched from the end."""
    if shape.const is not None and len(shape.const) != x.rank and not shape.const.all():
        wanted = shape.const.tolist()
        shape = op.vector(*(item or size(op, x, axis) for axis, item in enumerate(wanted, -len(wanted))))
    return op.Reshape(x, shape)


@mil
def flatten2d(op: Builder, x: Value, *, axis: int = 1) -> Value:
    return op.Flatten(x, axis=axis)


@mil
def expand_dims(op: Builder, x: Value, *, axes: Sequence[int]) -> Value:
    return op.Unsqueeze(x, list(axes))


@mil
def squeeze(op: Builder, x: Value, *, axes: Sequence[int] | None = None) -> Value:
    """Like PyTorch's, it passes over an axis that is longer than 1."""
    if axes is None:
        if not all(isinstance(dim, int) for dim in x.dims):
            raise UnsupportedError(
                f"the rank of its result hangs on the free sizes of {x.type}: fix them with --inputs"
            )
        axes = range(x.rank)
    removed = [axis for axis in axes if x.dims[axis] == 1 or not isinstance(x.dims[axis], int)]
    return op.Squeeze(x, removed) if removed else x


@mil
def transpose(op: Builder, x: Value, *, perm: Sequence[int]) -> Value:
    order = [range(x.rank)[axis] for axis in perm]
    if sorted(order) != list(range(x.rank)):
        raise ValueError(f"{list(perm)} is no order of the axes of {x.type}")
    return op.Transpose(x, perm=order)


@mil
def concat(op: Builder, values: Sequence[Value], *, axis: int, interleave: bool = False) -> Value:
    values = [x if x.rank else x[None] for x in values]
    if not interleave:
        return op.Concat(*values, axis=axis)
    axis %= values[0].rank
    merged = sizes(op, values[0])
    merged[axis] = -1
    return op.Reshape(stack(op, values, axis=axis + 1), op.vector(*merged))


@mil
def stack(op: Builder, values: Sequence[Value], *, axis: int) -> Value:
    return op.Concat(*(op.Unsqueeze(x, [axis]) for x in values), axis=axis)


@mil
def split(op: Builder, x: Value, split_sizes: Value | None = None, *, axis: int, num_splits: int = 0) -> list[Value]:
    if split_sizes is not None:
        return op.node("Split", x, split_sizes, axis=axis, outputs=int(split_sizes.dims[0] or 0))
    length = x.dims[axis]
    if num_splits < 1 or (isinstance(length, int) and length % num_splits):
        raise ValueError(f"{x.type} has no {num_splits} equal parts")
    return op.node("Split", x, axis=axis, num_outputs=num_splits, outputs=num_splits)


@mil
def tile(op: Builder, x: Value, reps: Value) -> Value:
    return op.Tile(x, reps)


@mil
def reverse(op: Builder, x: Value, *, axes: Sequence[int] | None = None) -> Value:
    for axis in range(x.rank) if axes is None else axes:
        x = op.Slice(x, [-1], [-_END], [axis], [-1])
    return x


@mil
def slice_by_index(
    op: Builder,
    x: Value,
    begin: Value,
    end: Value,
    *,
    stride: Sequence[int] = (),
    begin_mask: Sequence[bool] = (),
    end_mask: Sequence[bool] = (),
    squeeze_mask: Sequence[bool] = (),
) -> Value:
    """A masked bound is left open, and a squeezed axis is indexed by `begin`."""
    for axis in reversed(range(x.rank)):
        is_open_start, is_open_end = (bool(mask and mask[axis]) for mask in (begin_mask, end_mask))
        step = stride[axis] if stride else 1
        if squeeze_mask and squeeze_mask[axis]:
            x = op.Gather(x, 0 if is_open_start else begin[axis], axis=axis)
        elif not (is_open_start and is_open_end and step == 1):
            first, last = (0, _END) if step > 0 else (-1, -_END)
            start = op.vector(first if is_open_start else begin[axis])
            stop = op.vector(last if is_open_end else end[axis])
            x = op.Slice(x, start, stop, [axis], [step])
    return x


@mil
def slice_by_size(op: Builder, x: Value, begin: Value, size: Value) -> Value:
    """A size of -1 takes the rest."""
    start = op.Where(begin < 0, begin + op.Shape(x), begin)
    return op.Slice(x, start, op.Where(size < 0, op.Shape(x), start + size))


@mil
def crop(op: Builder, x: Value, *, crop_height: Sequence[int], crop_width: Sequence[int]) -> Value:
    (top, bottom), (left, right) = crop_height, crop_width
    return x[..., top : -bottom or None, left : -right or None]


@mil
def pad(op: Builder, x: Value, pad: Value, *, mode: str = "constant", constant_val: float = 0.0) -> Value:
    """`pad` has a pair for each of the last axes."""
    count = pad.dims[0]
    if not isinstance(count, int) or count % 2 or count > 2 * x.rank:
        raise ValueError(f"its amounts do not fit {x.type}")
    unpadded = [0] * (x.rank - count // 2)
    amounts = op.vector(*unpadded, pad[::2], *unpadded, pad[1::2])
    return op.Pad(x, amounts, constant_val if mode == "constant" else None, mode=_PAD_MODES[mode])


@mil
def gather(
    op: Builder, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0, validate_indices: bool = False
) -> Value:
    _check_indices(op, indices, validate_indices)
    if batch_dims:
        raise UnsupportedError("its batch_dims is not supported")
    return op.Gather(x, indices, axis=axis)


@mil
def gather_along_axis(op: Builder, x: Value, indices: Value, *, axis: int = 0, validate_indices: bool = False) -> Value:
    _check_indices(op, indices, validate_indices)
    return op.GatherElements(x, indices, axis=axis)


@mil
def gather_nd(op: Builder, x: Value, indices: Value, *, batch_dims: int = 0, validate_indices: bool = False) -> Value:
    _check_indices(op, indices, validate_indices)
    return op.GatherND(x, indices, batch_dims=batch_dims)


@mil
def scatter(
    op: Builder,
    data: Value,
    indices: Value,
    updates: Value,
    *,
    axis: int = 0,
    mode: str = "add",
    validate_indices: bool = False,
) -> Value:
    if not indices.rank:
        indices = indices[None]
    if updates.rank < data.rank:
        updates = op.Unsqueeze(updates, [axis])
    order = list(range(data.rank))
    order[0], order[axis] = order[axis], 0
    data, updates = (op.Transpose(x, perm=order) for x in (data, updates))
    scattered = scatter_nd(op, data, indices[:, None], updates, mode=mode, validate_indices=validate_indices)
    return op.Transpose(scattered, perm=order)


@mil
def scatter_nd(
    op: Builder, data: Value, indices: Value, updates: Value, *, mode: str = "add", validate_indices: bool = False
) -> Value:
    _check_indices(op, indices, validate_indices)
    if mode not in _SCATTER_MODES:
        raise UnsupportedError(f"its mode {mode} is not supported")
    return op.ScatterND(data, indices, updates, reduction=_SCATTER_MODES[mode])


def _check_indices(op: Builder, indices: Value, validate_indices: bool) -> None:
    if validate_indices:
        op.require(indices >= 0, "an index is negative")


@mil
def fill(op: Builder, shape: Value, value: Value | None = None) -> Value:
    return op.Expand(np.float32(0) if value is None else value, shape)


@mil
def fill_like(op: Builder, ref_tensor: Value, value: Value | None = None) -> Value:
    return fill(op, op.Shape(ref_tensor), value)


@mil
def range_1d(op: Builder, start: Value, end: Value, step: Value) -> Value:
    return op.Range(start, end, step)


@mil
def band_part(op: Builder, x: Value, *, lower: int = -1, upper: int = -1) -> Value:
    if lower >= 0:
        x = op.Trilu(x, -lower, upper=1)
    return op.Trilu(x, upper, upper=0) if upper >= 0 else x


@mil
def depth_to_space(op: Builder, x: Value, *, block_size: int) -> Value:
    return op.DepthToSpace(x, blocksize=block_size, mode="DCR")


@mil
def space_to_depth(op: Builder, x: Value, *, block_size: int) -> Value:
    return op.SpaceToDepth(x, blocksize=block_size)


@mil
def pixel_shuffle(op: Builder, x: Value, *, upscale_factor: int) -> Value:
    return op.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")


@mil
def pixel_unshuffle(op: Builder, x: Value, *, downscale_factor: int) -> Value:
    """SpaceToDepth puts a channel's pixels apart, and this op keeps them together."""
    channels = x.dims[1]
    if not isinstance(channels, int):
        raise UnsupportedError("its number of channels is free: fix it with --inputs")
    order = np.arange(channels * downscale_factor**2).reshape(-1, channels).T.ravel()
    return op.SpaceToDepth(x, blocksize=downscale_factor)[:, order]


@mil
def one_hot(
    op: Builder,
    indices: Value,
    one_hot_vector_size: Value,
    on_value: Value | int = 1,
    off_value: Value | int = 0,
    *,
    axis: int = -1,
) -> Value:
    spread = op.Unsqueeze(indices, [axis])
    return op.Where(op.Equal(spread, along(op, op.Range(0, one_hot_vector_size, 1), spread, axis)), on_value, off_value)


@mil
def slice_update(
    op: Builder,
    x: Value,
    update: Value,
    begin: Value,
    end: Value,
    *,
    stride: Sequence[int] = (),
    begin_mask: Sequence[bool] = (),
    end_mask: Sequence[bool] = (),
    squeeze_mask: Sequence[bool] = (),
) -> Value:
    """Slices the items' own numbers, and writes to those."""
    numbers = op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x))
    places = slice_by_index(
        op, numbers, begin, end, stride=stride, begin_mask=begin_mask, end_mask=end_mask, squeeze_mask=squeeze_mask
    )
    written = op.ScatterND(op.Reshape(x, [-1]), op.Reshape(places, [-1, 1]), op.Reshape(update, [-1]))
    return op.Reshape(written, op.Shape(x))
