"""Fourier transforms, which before opset 17 are products with a matrix of sines and cosines."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering

_LONGEST = 2048


@lowering("DFT", below=20)
def dft(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, inverse: int = 0, onesided: int = 0
) -> Any:
    chosen = (-2 if axis is None else int(op.known(axis, "an axis"))) % x.rank
    if op.plan.opset >= 17 and chosen:
        return op.old("DFT", x, length, axis=chosen, inverse=inverse, onesided=onesided)
    size, parts = x.dims[chosen], x.dims[-1]
    count = size if length is None else int(op.known(length, "a length"))
    if (
        not (isinstance(size, int) and isinstance(count, int) and isinstance(parts, int))
        or count > _LONGEST
        or (inverse and onesided)
    ):
        raise UnsupportedError(f"DFT is available only for a fixed length of up to {_LONGEST}")
    bins = count // 2 + 1 if onesided else count
    turns = np.exp((2j if inverse else -2j) * np.pi * np.outer(np.arange(size), np.arange(bins)) / count)
    turns *= (np.arange(size) < count)[:, None] / (count if inverse else 1)
    matrix = np.stack([np.stack([side.real, side.imag], -1) for side in (turns, 1j * turns)[:parts]], 1)
    order = [*range(chosen), *range(chosen + 1, x.rank - 1), chosen, x.rank - 1]
    last = op.Transpose(x, perm=order)
    product = op.Reshape(last, [-1, size * parts]) @ matrix.reshape(size * parts, 2 * bins)
    return op.Transpose(op.Reshape(product, op.vector(op.Shape(last)[:-2], bins, 2)), perm=np.argsort(order))


@lowering("STFT", below=17)
def stft(
    op: Lowerer, x: Value, step: Value, window: Value | None = None, length: Value | None = None, onesided: int = 1
) -> Value:
    width = op.size(window, 0) if window is not None else length
    if width is None:
        raise UnsupportedError("STFT with no window and no frame length is not available")
    width, step = (op.Reshape(value.astype(np.int64), []) for value in (width, step))
    frames = op.take(x, op.Range(0, op.size(x, 1) - width + 1, step)[:, None] + op.Range(0, width, 1), 1)
    return op.DFT(frames if window is None else frames * window[:, None], onesided=onesided)
