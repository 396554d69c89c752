"""Products, diagonals and bands."""

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.arithmetic import select_v2
from onnxhub_tf.ops.operands import (
    Size,
    arange,
    flat,
    known_int,
    known_ints,
    long,
    product,
    reshape,
    scalar,
    size,
    sizes,
    widened,
    zero_of,
)
from onnxhub_tf.ops.table import converts, rows


def transposed(x: Value, wanted: bool = True) -> Value:
    return x.op.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]) if wanted else x


@converts("MatMul", "SparseMatMul")
def matmul(op: Builder, a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    b.refine((None, None))
    depth = b.dims[transpose_b] if a.shape is None and isinstance(b.dims[transpose_b], int) else None
    a.refine((depth, None) if transpose_a else (None, depth))
    return batch_matmul(op, a, b, adj_x=transpose_a, adj_y=transpose_b)


@converts("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(op: Builder, a: Value, b: Value, *, adj_x: bool, adj_y: bool, Tout: DType | None = None) -> Value:
    dtype = a.dtype if Tout is None else Tout
    return (transposed(widened(a.astype(dtype)), adj_x) @ transposed(widened(b.astype(dtype)), adj_y)).astype(dtype)


@converts("Einsum")
def einsum(op: Builder, *xs: Value, equation: str) -> Value:
    output = equation.partition("->")[2].replace("...", "")
    if len(set(output)) < len(output):
        raise UnsupportedError(f"its equation {equation!r} repeats an output's label: use tf.linalg.diag")
    return nn.einsum(op, equation, *xs)


@converts("Cross")
def cross(op: Builder, a: Value, b: Value) -> Value:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def _offsets(op: Builder, height: Size, width: Size) -> Value:
    """Which diagonal each item of a matrix lies on."""
    return arange(op, width)[None, :] - arange(op, height)[:, None]


def _zero(x: Value) -> Value:
    return x.op.constant(zero_of(x.dtype), x.dtype)


@converts("MatrixBandPart", linear=True)
def band_part(op: Builder, x: Value, lower: Value, upper: Value) -> Value:
    offsets = _offsets(op, size(x, -2), size(x, -1))
    inside = ((-offsets <= long(lower)) | (lower < 0)) & ((offsets <= long(upper)) | (upper < 0))
    return select_v2(op, inside, x, _zero(x))


def _band(op: Builder, k: Value | None) -> tuple[Value, Value, Size]:
    """The lowest and the highest diagonal, and how many there are."""
    if k is not None and k.const is None:
        if k.shape in ((), (1,)):
            return scalar(long(k)), scalar(long(k)), 1
        low, high = flat(long(k))[0], flat(long(k))[-1]
        op.require(low <= high, "a band's lowest diagonal lies above its highest")
        return low, high, high - low + 1
    ends = [0] if k is None else known_ints(k, "band of diagonals")
    return op.constant(ends[0], np.int64), op.constant(ends[-1], np.int64), ends[-1] - ends[0] + 1


def _is_single(count: Size) -> bool:
    return isinstance(count, int) and count == 1


def _layout(op: Builder, offsets: Value, height: Size, width: Size, low: Value, high: Value, align: str) -> list[Value]:
    """For the diagonals of a band packed as rows: each one's length, its first column, and the longest length."""
    lengths = op.Min(height + op.Min(offsets, 0), width - op.Max(offsets, 0))
    longest = op.Min(height + op.Min(high, 0), width - op.Max(low, 0))
    above, below = (int(side == "RIGHT") for side in align.split("_"))
    return [lengths, (longest - lengths) * op.Where(offsets >= 0, above, below), longest]


def _unpacked(
    op: Builder, packed: Value, others: Value, height: Size, width: Size, k: Value | None, align: str
) -> Value:
    """The last axis of `packed` holds the band's diagonals, one after another."""
    low, high, _ = _band(op, k)
    offsets = _offsets(op, height, width)
    _, starts, longest = _layout(op, offsets, height, width, low, high, align)
    along = op.Min(arange(op, height)[:, None], arange(op, width)[None, :])
    inside = (offsets >= low) & (offsets <= high)
    places = ((high - offsets) * longest + starts + along) * long(inside)
    return select_v2(op, inside, op.Gather(packed, places, axis=packed.rank - 1), others)


def _end_to_end(diagonals: Value) -> Value:
    *batch, count, length = sizes(diagonals)
    return reshape(diagonals, [*batch, count * length])


@converts("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", linear=True)
def matrix_diag(op: Builder, diagonals: Value, *rest: Value, align: str = "LEFT_LEFT") -> Value:
    k, padding = (rest[0], rest[3]) if rest else (None, _zero(diagonals))
    low, high, count = _band(op, k)
    least = size(diagonals, -1) - op.Min(high, 0), size(diagonals, -1) + op.Max(low, 0)
    given = [x if x.const is None else known_int(x, "size") for x in map(long, rest[1:3])] or [-1, -1]
    if all(isinstance(dim, int) and dim < 0 for dim in given):
        least = (size(diagonals, -1) + op.Max(-high, low, 0),) * 2
    elif not any(isinstance(dim, int) and dim >= 0 for dim in given):
        is_square = op.Max(*(op.constant(dim, np.int64) for dim in given)) < 0
        least = (op.Where(is_square, op.Max(*least), least[0]), op.Where(is_square, op.Max(*least), least[1]))
    height, width = (
        op.Max(dim, low) if isinstance(dim, Value) else low if dim < 0 else dim
        for dim, low in zip(given, least, strict=True)
    )
    if _is_single(count) or diagonals.rank == 1:
        return _unpacked(op, diagonals, padding, height, width, k, align)
    if isinstance(count, int):
        return _unpacked(op, _end_to_end(diagonals), padding, height, width, k, align)
    # A single diagonal has no axis for the band, so the rank is settled at run time.
    packed = reshape(diagonals, [-1, count * size(diagonals, -1)])
    batch = op.Shape(diagonals)[: -op.Min(count, 2)]
    matrices = _unpacked(op, packed, padding, height, width, k, align)
    return reshape(matrices, op.Concat(batch, op.vector(height, width), axis=0))


@converts("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", linear=True)
def matrix_set_diag(
    op: Builder, x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    if diagonals.shape is None:
        packed = reshape(diagonals, [*sizes(x)[:-2], -1])
    else:
        packed = _end_to_end(diagonals) if diagonals.rank == x.rank else diagonals
    return _unpacked(op, packed, x, size(x, -2), size(x, -1), k, align)


@converts("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", linear=True)
def matrix_diag_part(
    op: Builder, x: Value, k: Value | None = None, padding: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    (low, high, count), height, width = _band(op, k), size(x, -2), size(x, -1)
    offsets = high if _is_single(count) else high - arange(op, count)[:, None]
    lengths, starts, longest = _layout(op, offsets, height, width, low, high, align)
    along = arange(op, longest) - starts
    places = (along - op.Min(offsets, 0)) * width + along + op.Max(offsets, 0)
    cells = reshape(x, [*sizes(x)[:-2], height * width])
    if _is_single(count) or padding is None:
        return op.Gather(cells, places, axis=cells.rank - 1)
    inside = (along >= 0) & (along < lengths)
    band = select_v2(op, inside, op.Gather(cells, places * long(inside), axis=cells.rank - 1), padding)
    if isinstance(count, int):
        return band
    # A single diagonal has no axis for the band, so the rank is settled at run time.
    band_axis = op.vector(count)[: long(count > 1)]
    return reshape(band, op.Concat(op.Shape(x)[:-2], band_axis, op.vector(longest), axis=0))


@converts("DiagPart", linear=True)
def diag_part(op: Builder, x: Value) -> Value:
    half = sizes(x)[: x.rank // 2]
    return reshape(matrix_diag_part(op, reshape(x, [product(half)] * 2)), half)


rows({"Diag": lambda op, x: reshape(matrix_diag(op, flat(x)), sizes(x) * 2)}, linear=True)
