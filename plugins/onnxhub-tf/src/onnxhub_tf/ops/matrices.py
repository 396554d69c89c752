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
    return batch_matmul(op, a.refine((None, None)), b.refine((None, None)), adj_x=transpose_a, adj_y=transpose_b)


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


def _band(k: Value | None) -> tuple[int, int]:
    ends = [0] if k is None else known_ints(k, "diagonal number")
    return ends[0], ends[-1]


def _layout(op: Builder, offsets: Value, height: Size, width: Size, low: int, high: int, align: str) -> list[Value]:
    """For the diagonals of a band packed as rows: each one's length, its first column, and the longest length."""
    lengths = op.Min(height + op.Min(offsets, 0), width - op.Max(offsets, 0))
    longest = op.Min(op.constant(height + min(high, 0), np.int64), width - max(low, 0))
    above, below = (int(side == "RIGHT") for side in align.split("_"))
    return [lengths, (longest - lengths) * op.Where(offsets >= 0, above, below), longest]


def _unpacked(
    op: Builder, diagonals: Value, others: Value, height: Size, width: Size, k: Value | None, align: str
) -> Value:
    low, high = _band(k)
    offsets = _offsets(op, height, width)
    _, starts, longest = _layout(op, offsets, height, width, low, high, align)
    along = op.Min(arange(op, height)[:, None], arange(op, width)[None, :])
    inside = (offsets >= low) & (offsets <= high)
    packed = diagonals if low == high else reshape(diagonals, [*sizes(diagonals)[:-2], longest * (high - low + 1)])
    places = ((high - offsets) * longest + starts + along) * long(inside)
    return select_v2(op, inside, op.Gather(packed, places, axis=packed.rank - 1), others)


@converts("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", linear=True, note="constant diagonal numbers")
def matrix_diag(op: Builder, diagonals: Value, *rest: Value, align: str = "LEFT_LEFT") -> Value:
    k, padding = (rest[0], rest[3]) if rest else (None, _zero(diagonals))
    low, high = _band(k)
    least = size(diagonals, -1) - min(high, 0), size(diagonals, -1) + max(low, 0)
    given = [x if x.const is None else known_int(x, "size") for x in map(long, rest[1:3])] or [-1, -1]
    if all(isinstance(dim, int) and dim < 0 for dim in given):
        least = (size(diagonals, -1) + max(-high, low, 0),) * 2
    height, width = (
        op.Max(dim, low) if isinstance(dim, Value) else low if dim < 0 else dim
        for dim, low in zip(given, least, strict=True)
    )
    return _unpacked(op, diagonals, padding, height, width, k, align)


@converts("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", linear=True, note="constant diagonal numbers")
def matrix_set_diag(
    op: Builder, x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    return _unpacked(op, diagonals, x, size(x, -2), size(x, -1), k, align)


@converts("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", linear=True, note="constant diagonal numbers")
def matrix_diag_part(
    op: Builder, x: Value, k: Value | None = None, padding: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    (low, high), height, width = _band(k), size(x, -2), size(x, -1)
    offsets = op.constant(high) if low == high else op.constant(np.arange(high, low - 1, -1)[:, None])
    lengths, starts, longest = _layout(op, offsets, height, width, low, high, align)
    along = arange(op, longest) - starts
    places = (along - op.Min(offsets, 0)) * width + along + op.Max(offsets, 0)
    cells = reshape(x, [*sizes(x)[:-2], height * width])
    if low == high or padding is None:
        return op.Gather(cells, places, axis=cells.rank - 1)
    inside = (along >= 0) & (along < lengths)
    return select_v2(op, inside, op.Gather(cells, places * long(inside), axis=cells.rank - 1), padding)


@converts("DiagPart", linear=True)
def diag_part(op: Builder, x: Value) -> Value:
    half = sizes(x)[: x.rank // 2]
    return reshape(matrix_diag_part(op, reshape(x, [product(half)] * 2)), half)


rows({"Diag": lambda op, x: reshape(matrix_diag(op, flat(x)), sizes(x) * 2)}, linear=True)
