"""Fourier transforms. A short one is a product with its matrix, which is exact to rounding and runs at any opset."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.complex_numbers import bilinear
from onnxhub_tf.ops.operands import Size, arange, filled, fixed_dim, items, known_ints, move_axis, size
from onnxhub_tf.ops.table import Complex, converts

# A longer transform uses ONNX's DFT, since its matrices would add more than 4 MB to the file.
LONGEST_MATRIX = 1024


@cache
def _waves(length: int, rows: int, columns: int, dtype: DType, inverse: bool = False) -> tuple[Array, Array]:
    angles = np.outer(np.arange(rows), np.arange(columns)) % length * (2 * np.pi / length)
    weights = 1 / length if inverse else 1
    # Exact zeros, as the imaginary parts of a real signal's first and middle bins are.
    cosines, sines = (np.where(abs(wave) < 1e-12, 0, wave) * weights for wave in (np.cos(angles), np.sin(angles)))
    return cosines.astype(dtype), (sines if inverse else -sines).astype(dtype)


def _is_short(length: Size) -> bool:
    return isinstance(length, int) and 0 < length <= LONGEST_MATRIX


def _fitted(x: Value, axis: int, length: Size) -> Value:
    """Cut or padded with zeros to a length."""
    op, have = x.op, size(x, axis)
    if not (isinstance(have, int) and isinstance(length, int) and have >= length):
        ends = [0] * x.rank + [
            op.Max(op.constant(length - have, np.int64), 0) if a == axis else 0 for a in range(x.rank)
        ]
        x = op.Pad(x, op.vector(*ends))
    x = x[(*[slice(None)] * axis, slice(length))]
    return x.refine([length if a == axis and isinstance(length, int) else None for a in range(x.rank)])  # type: ignore[arg-type]


def _along(op: Builder, z: Complex, axis: int, inverse: bool) -> Complex:
    z = Complex(*(move_axis(part, axis, -1) for part in z))
    length, dtype = size(z.real, -1), z.real.dtype
    if _is_short(length):
        z = bilinear(op.MatMul, z, Complex(*map(op.constant, _waves(length, length, length, dtype, inverse))))
    else:
        # The runtime's inverse scales in float32. Swapping the parts before and after inverts too.
        pairs = op.Concat(*(part[None, ..., None].astype(np.float64) for part in z[:: -1 if inverse else 1]), axis=-1)
        pairs = op.DFT(pairs, None, z.real.rank).refine(pairs.shape)
        pairs = (pairs / op.constant(length).astype(np.float64) if inverse else pairs).astype(dtype)
        z = Complex(pairs[0, ..., int(inverse)], pairs[0, ..., int(not inverse)])
    return Complex(*(move_axis(part, -1, axis) for part in z))


def transform(count: int, inverse: bool, op: Builder, z: Complex) -> Complex:
    for axis in range(z.real.rank - count, z.real.rank):
        z = _along(op, z, axis, inverse)
    return z


@converts("RFFT", "RFFT2D", "RFFT3D")
def real_transform(op: Builder, x: Value, lengths: Value) -> Complex:
    *outer, length = items(lengths)
    first, last = x.rank - fixed_dim(lengths, 0, "rank"), x.rank - 1
    for axis, wanted in enumerate([*outer, length], first):
        x = _fitted(x, axis, wanted)
    if isinstance(length, int) and _is_short(length):
        z = Complex(*(x @ wave for wave in _waves(length, length, length // 2 + 1, x.dtype)))
    else:
        z = Complex(*(part[..., : _bins(length)] for part in _along(op, Complex(x, filled(x, 0)), last, False)))
    for axis in range(first, last):
        z = _along(op, z, axis, False)
    return z


def _bins(length: Size) -> Size:
    return length // 2 + 1 if isinstance(length, int) else length / 2 + 1


@converts("IRFFT", "IRFFT2D", "IRFFT3D", anything=True)
def inverse_real_transform(op: Builder, z: Complex, lengths: Value) -> Value:
    *outer, length = items(lengths)
    first, last, dtype = z.real.rank - len(outer) - 1, z.real.rank - 1, z.real.dtype
    for axis, wanted in enumerate([*outer, _bins(length)], first):
        z = Complex(*(_fitted(part, axis, wanted) for part in z))
    for axis in range(first, last):
        z = _along(op, z, axis, True)
    # Every bin but the first and the middle one stands for its mirror image too.
    bins = arange(op, _bins(length))
    z = Complex(*(part * (1 + ((bins > 0) & (bins * 2 < length)).astype(dtype)) for part in z))
    if isinstance(length, int) and _is_short(length):
        cosines, sines = _waves(length, length // 2 + 1, length, dtype, True)
        return z.real @ cosines - z.imag @ sines
    return _along(op, Complex(*(_fitted(part, last, length) for part in z)), last, True).real


for _count, _suffix in enumerate(["", "2D", "3D"], 1):
    converts(f"FFT{_suffix}", anything=True)(partial(transform, _count, False))
    converts(f"IFFT{_suffix}", anything=True)(partial(transform, _count, True))


def _cut_and_transform(inverse: bool, op: Builder, z: Complex, lengths: Value) -> Complex:
    wanted = items(lengths)
    for axis, length in enumerate(wanted, z.real.rank - len(wanted)):
        z = Complex(*(_fitted(part, axis, length) for part in z))
    return transform(len(wanted), inverse, op, z)


def _over_axes(function: Callable[..., Value | Complex], op: Builder, x: Any, lengths: Value, axes: Value) -> Any:
    rank = x.real.rank if isinstance(x, Complex) else x.rank
    chosen = [axis % rank for axis in known_ints(axes, "axis")]
    if chosen != list(range(rank - len(chosen), rank)):
        raise UnsupportedError(f"its axes {chosen} are not the last ones in order: transpose the input")
    return function(op, x, lengths.refine((len(chosen),)))


_OVER_AXES: dict[str, Callable[..., Value | Complex]] = {
    "FFTND": partial(_cut_and_transform, False),
    "IFFTND": partial(_cut_and_transform, True),
    "RFFTND": real_transform,
    "IRFFTND": inverse_real_transform,
}
for _name, _function in _OVER_AXES.items():
    converts(_name, anything=True, note="the last axes")(partial(_over_axes, _function))
