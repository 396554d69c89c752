"""Ops that read by index. Before opset 11 an index cannot be negative, and only plain Gather exists."""

from collections.abc import Sequence

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, TensorType, Value
from onnxhub.ir.types import INT64, DType
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import ALWAYS, Result, decomposition, lowering


def along(op: Lowerer, size: Value, axis: int, rank: int) -> Value:
    """0, 1, 2 and so on along one axis of a tensor of this rank."""
    counter = op.Range(0, size, 1)
    if axis == rank - 1:
        return counter
    return op.Unsqueeze(counter, list(range(1, rank - axis)))


def offsets(op: Lowerer, x: Value, coordinates: Sequence[Value]) -> Value:
    """Places in `x` with its leading axes flattened, one axis for each coordinate."""
    total = coordinates[0]
    for axis, coordinate in enumerate(coordinates[1:], 1):
        total = total * op.size(x, axis) + coordinate
    return total


def coordinates_of(op: Lowerer, x: Value, indices: Value, first: int = 0) -> list[Value]:
    """The last axis of GatherND's or ScatterND's indices, taken apart."""
    if not isinstance(depth := indices.dims[-1], int):
        raise UnsupportedError(f"{op.name} with an index of unknown length is not available")
    return [op.wrapped(indices[..., index], op.size(x, first + index)) for index in range(depth)]


def merged(op: Lowerer, x: Value, count: int) -> Value:
    """`x` with its first `count` axes as one."""
    if count <= 1:
        return x
    return op.Reshape(x, op.vector(-1, op.Shape(x)[count:]))


def element_coordinates(op: Lowerer, indices: Value, chosen: Value, axis: int) -> list[Value]:
    """For GatherElements and ScatterElements: `chosen` along the axis, and each index's own place along the others."""
    rank = indices.rank
    return [chosen if i == axis else along(op, op.size(indices, i), i, rank) for i in range(rank)]


def blank(op: Lowerer, dtype: DType) -> Value:
    """The scalar that ONNX pads with: zero, or the empty string."""
    return op.constant("" if dtype == STRING else 0, dtype)


@lowering("Gather", below=11)
def gather(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Value:
    return op.take(x, op.wrapped(indices, op.size(x, axis)), axis)


@lowering("GatherElements", below=11)
def gather_elements(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Value:
    axis %= x.rank
    chosen = op.wrapped(indices, op.size(x, axis))
    coordinates = element_coordinates(op, indices, chosen, axis)
    return op.take(op.Reshape(x, [-1]), offsets(op, x, coordinates), 0)


@lowering("GatherND", below=12)
def gather_nd(op: Lowerer, x: Value, indices: Value, batch_dims: int = 0) -> Result:
    if op.plan.opset == 11 and not batch_dims:
        return None
    batches = [along(op, op.size(x, axis), axis, indices.rank - 1) for axis in range(batch_dims)]
    coordinates = [*batches, *coordinates_of(op, x, indices, batch_dims)]
    return op.take(merged(op, x, len(coordinates)), offsets(op, x, coordinates), 0)


@lowering("OneHot", below=ALWAYS)
def one_hot(op: Lowerer, indices: Value, depth: Value, values: Value, axis: int = -1) -> Value:
    """Runtimes have kernels for a few of the hundreds of type triples only."""
    dtype = INT64 if values.dtype.kind in "iu" else values.dtype
    if not op.runs("OneHot", dtype):
        return one_hot_by_comparison(op, indices, depth, values, axis)
    depth = op.Reshape(depth.astype(INT64), [])
    indices = indices.astype(INT64)
    if op.plan.opset < 11:
        indices = op.wrapped(indices, depth)
        indices = op.Where(indices < 0, depth, indices)  # still out of range, but no longer undefined
    types = [TensorType(dtype, op.results[0].shape)]
    axis %= indices.rank + 1
    (result,) = op.old("OneHot", indices, op.vector(depth), values.astype(dtype), axis=axis, outputs=types)
    return result.astype(values.dtype)


def one_hot_by_comparison(op: Lowerer, indices: Value, depth: Value, values: Value, axis: int) -> Value:
    rank = indices.rank + 1
    axis %= rank
    depth = op.Reshape(depth.astype(INT64), [])
    indices = op.wrapped(indices.astype(INT64), depth)
    is_hot = op.Equal(op.Unsqueeze(indices, [axis]), along(op, depth, axis, rank))
    return op.take(values, is_hot.astype(INT64), 0)


@decomposition("Trilu", below=14)
def trilu(op: Lowerer, x: Value, k: Value | None = None, upper: int = 1) -> Value:
    diagonal = op.Range(0, op.size(x, -1), 1) - op.Range(0, op.size(x, -2), 1)[:, None]
    shift = 0 if k is None else op.Reshape(k, [])
    kept = diagonal >= shift if upper else diagonal <= shift
    return op.Where(kept, x, blank(op, x.dtype))


@decomposition("EyeLike", below=9)
def eye_like(op: Lowerer, x: Value, k: int = 0, dtype: int = 0) -> Value:
    columns = op.Range(0, op.size(x, 1), 1)
    rows = op.Range(0, op.size(x, 0), 1)[:, None]
    return op.Equal(columns, rows + k).astype(op.results[0].dtype)


@decomposition("ReverseSequence", below=10)
def reverse_sequence(op: Lowerer, x: Value, lengths: Value, batch_axis: int = 1, time_axis: int = 0) -> Value:
    time = along(op, op.size(x, time_axis), time_axis, 2)
    batch = along(op, op.size(x, batch_axis), batch_axis, 2)
    if batch_axis == 0:
        lengths = lengths[:, None]
    source = op.Where(time < lengths, lengths - 1 - time, time)
    coordinates = [batch, source] if batch_axis == 0 else [source, batch]
    return op.take(merged(op, x, 2), offsets(op, x, coordinates), 0)


@decomposition("NonZero")
def non_zero(op: Lowerer, x: Value) -> Result:
    if x.dtype.kind not in "iuf":
        return None
    return op.NonZero(x.astype(bool))


@decomposition("Compress")
def compress(op: Lowerer, x: Value, condition: Value, axis: int | None = None) -> Result:
    if op.plan.has_op("Compress"):  # only a dtype is missing
        return None
    if axis is None:
        x, axis = op.Reshape(x, [-1]), 0
    return op.take(x, op.NonZero(condition)[0], axis)
