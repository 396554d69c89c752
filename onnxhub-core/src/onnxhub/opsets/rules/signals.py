"""Fourier transforms, which before opset 17 are products with a matrix of sines and cosines."""

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, decomposition, lowering

_LONGEST = 2048


@lowering("DFT", below=20)
def dft_with_axis_attribute(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, inverse: int = 0, onesided: int = 0
) -> Result:
    chosen = signal_axis(op, x, axis)
    if op.plan.opset >= 17 and chosen != 0 and op.plan.has_op("DFT"):  # the first axis had to be the batch
        return op.old("DFT", x, length, axis=chosen, inverse=inverse, onesided=onesided)
    return dft_by_matmul(op, x, length, chosen, inverse, onesided)


@decomposition("DFT")
def dft(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, inverse: int = 0, onesided: int = 0
) -> Result:
    if op.plan.has_op("DFT"):  # only a dtype is missing
        return None
    return dft_by_matmul(op, x, length, signal_axis(op, x, axis), inverse, onesided)


def signal_axis(op: Lowerer, x: Value, axis: Value | None) -> int:
    """The axis of a DFT, counted from the front."""
    if axis is None:
        return x.rank - 2
    return int(op.known(axis, "an axis")) % x.rank


def dft_by_matmul(op: Lowerer, x: Value, length: Value | None, axis: int, inverse: int, onesided: int) -> Value:
    size, parts = x.dims[axis], x.dims[-1]
    count = size if length is None else int(op.known(length, "a length"))
    refusal = UnsupportedError(f"DFT is available only for a fixed length of up to {_LONGEST}")
    if not (isinstance(size, int) and isinstance(count, int) and isinstance(parts, int)):
        raise refusal
    if count > _LONGEST or (inverse and onesided):
        raise refusal
    bins = count // 2 + 1 if onesided else count
    matrix = _fourier_matrix(size, count, bins, inverse)[:, :parts]

    order = [*range(axis), *range(axis + 1, x.rank - 1), axis, x.rank - 1]
    last = op.Transpose(x, perm=order)
    product = op.Reshape(last, [-1, size * parts]) @ matrix.reshape(size * parts, 2 * bins)
    spectrum = op.Reshape(product, op.vector(op.Shape(last)[:-2], bins, 2))
    return op.Transpose(spectrum, perm=np.argsort(order))


def _fourier_matrix(size: int, count: int, bins: int, inverse: int) -> Array:
    """`[size, 2, bins, 2]`: what each sample's real and imaginary part adds to those of each bin."""
    sign, divisor = (1, count) if inverse else (-1, 1)
    factors = np.exp(sign * 2j * np.pi * np.outer(np.arange(size), np.arange(bins)) / count)
    factors *= (np.arange(size) < count)[:, None] / divisor  # a longer signal is cut
    return np.stack([np.stack([part.real, part.imag], -1) for part in (factors, 1j * factors)], 1)


@lowering("STFT", below=17)
def stft(
    op: Lowerer, x: Value, step: Value, window: Value | None = None, length: Value | None = None, onesided: int = 1
) -> Value:
    width = op.size(window, 0) if window is not None else length
    if width is None:
        raise UnsupportedError("STFT with no window and no frame length is not available")
    width, step = (op.Reshape(value.astype(np.int64), []) for value in (width, step))
    starts = op.Range(0, op.size(x, 1) - width + 1, step)
    frames = op.take(x, starts[:, None] + op.Range(0, width, 1), 1)
    if window is not None:
        frames = frames * window[:, None]
    return op.DFT(frames, onesided=onesided)
