"""Resizes images by TensorFlow's rules.

ONNX's Resize serves where it samples the same way. Every other method is a matrix of weights for each axis, which is
worked out here if the sizes are known, and by the graph if they are free.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.nn.windows import from_channels_first, to_channels_first

Sampling = Literal["half_pixel", "asymmetric", "align_corners"]
_FLOAT = np.float32
_CUBIC_TABLE_STEPS = 1024


class _Now:
    """The builder's ops that the formulas below use, on arrays."""

    Where, Floor, Round, Sin, Exp, Min, Max = np.where, np.floor, np.round, np.sin, np.exp, np.minimum, np.maximum

    @staticmethod
    def Range(start: Any, limit: Any, step: Any) -> Any:
        return np.arange(start, limit, step, dtype=_FLOAT)

    @staticmethod
    def ReduceSum(x: Any, axes: list[int]) -> Any:
        return x.sum(tuple(axes), keepdims=True)


def _numbers(op: Builder, *values: Any) -> tuple[Any, list[Any]]:
    """What to compute with, and the values as float32 scalars of its kind."""
    scalars = [op.constant(value).astype(_FLOAT) for value in values]
    if all(scalar.const is not None for scalar in scalars):
        return _Now, [scalar.const for scalar in scalars]
    return op, scalars


def _cubic(m: Any, x: Any, a: float) -> Any:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return m.Where(x < 1, near, m.Where(x < 2, far, 0))


def _mitchell(m: Any, x: Any) -> Any:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return m.Where(x < 1, near, m.Where(x < 2, far, 0))


def _lanczos(radius: int) -> Callable[[Any, Any], Any]:
    def kernel(m: Any, x: Any) -> Any:
        angle = m.Max(x, 1e-3) * np.pi
        wave = radius * m.Sin(angle) * m.Sin(angle / radius) / (angle * angle)
        return m.Where(x > radius, 0, m.Where(x > 1e-3, wave, 1))

    return kernel


_KERNELS: dict[str, Callable[[Any, Any], Any]] = {
    "box": lambda m, x: ((x < 0.5).astype(_FLOAT) + (x <= 0.5).astype(_FLOAT)) / 2,
    "triangle": lambda m, x: m.Max(1 - x, 0),
    "gaussian": lambda m, x: m.Where(x < 1.5, m.Exp(-2 * x * x), 0),
    "keyscubic": lambda m, x: _cubic(m, x, -0.5),
    "mitchellcubic": _mitchell,
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
}


def _mix(op: Builder, x: Value, axis: int, size: Any, weights: Any) -> Value:
    """Applies weights `[old size, new size]` along an axis."""
    order = [other for other in range(x.rank) if other != axis] + [axis]
    y = op.Transpose(x, perm=order) @ op.constant(weights, x.dtype)
    if (known := op.constant(size).const) is not None:
        y.refine((*[None] * (x.rank - 1), int(known)))
    return op.Transpose(y, perm=np.argsort(order))


def resample(
    op: Builder,
    x: Value,
    axis: int,
    size: int | Value,
    kernel: str,
    *,
    scale: float | Value,
    translation: float | Value = 0.0,
    antialias: bool = False,
) -> Value:
    """One axis of TensorFlow's ScaleAndTranslate, for float data. `kernel` is one of its `kernel_type`s."""
    if kernel not in _KERNELS:
        raise UnsupportedError(f"the resizing method {kernel!r} is not known")
    m, (old, new, factor, shift) = _numbers(op, op.size(x, axis), size, scale, translation)
    step = 1 / factor
    centres = (m.Range(0, new, 1) + 0.5) * step - step * shift
    distances = abs((m.Range(0, old, 1) + 0.5)[:, None] - centres)
    weights = _KERNELS[kernel](m, distances * (1 / m.Max(step, 1)) if antialias else distances)
    total = m.ReduceSum(weights, [0])
    counts = (centres >= 0) & (centres <= old) & (abs(total) > 1e-35)
    return _mix(op, x, axis, size, m.Where(counts, weights / m.Where(counts, total, 1), 0))


def _step(m: Any, old: Any, new: Any, sampling: Sampling) -> Any:
    if sampling == "align_corners":
        return m.Where(new > 1, (old - 1) / m.Max(new - 1, 1), old / new)
    return old / new


def _nearest(op: Builder, x: Value, axis: int, size: Value, sampling: Sampling) -> Value:
    """By Gather, since Resize rounds a tie the other way for some sizes."""
    m, (old, new) = _numbers(op, op.size(x, axis), size)
    places = (m.Range(0, new, 1) + (0.5 if sampling == "half_pixel" else 0)) * _step(m, old, new, sampling)
    picked = m.Min(m.Floor(places + 0.5 if sampling == "align_corners" else places), old - 1)
    y = op.Gather(x, picked.astype(np.int64), axis=axis)
    known = None if size.const is None else int(size.const)
    return y.refine(tuple(known if other == axis else None for other in range(x.rank)))


def _bicubic_weights(m: Any, old: Any, new: Any, sampling: Sampling) -> Any:
    half = 0.5 if sampling == "half_pixel" else 0
    places = (m.Range(0, new, 1) + half) * _step(m, old, new, sampling) - half
    # TensorFlow reads the weights from a table.
    places = m.Floor(places) + m.Round((places - m.Floor(places)) * _CUBIC_TABLE_STEPS) / _CUBIC_TABLE_STEPS
    sources = m.Range(0, old, 1)[:, None]
    if sampling == "half_pixel":
        weights = _cubic(m, abs(sources - places), -0.5)
        return weights / m.ReduceSum(weights, [0])
    # The older rule repeats the pixels at the edges.
    below = _cubic(m, abs(-1 - places), -0.75)
    above = _cubic(m, abs(old - places), -0.75) + _cubic(m, abs(old + 1 - places), -0.75)
    return (
        _cubic(m, abs(sources - places), -0.75) + m.Where(sources < 1, below, 0) + m.Where(sources > old - 2, above, 0)
    )


def _area_weights(m: Any, old: Any, new: Any, sampling: Sampling) -> Any:
    step, places, sources = _step(m, old, new, sampling), m.Range(0, new, 1), m.Range(0, old, 1)[:, None]
    ends = m.Where(sources > old - 2, np.inf, sources + 1)
    return m.Max(m.Min(ends, (places + 1) * step) - m.Max(sources, places * step), 0) / step


def resize(
    op: Builder,
    x: Value,
    size: Value | Sequence[int | Value],
    method: str,
    *,
    antialias: bool = False,
    sampling: Sampling = "half_pixel",
    channels_last: bool = True,
) -> Value:
    """`tf.image.resize` of a batch of images. Another `sampling` gives the ops of TensorFlow 1.

    "nearest" keeps the dtype, and every other method gives float32.
    """
    sizes = size.astype(np.int64) if isinstance(size, Value) else op.vector(*size)
    x.refine((None,) * 4)
    if method != "nearest":
        x = x.astype(_FLOAT)
    if method == "bilinear" and not antialias:
        x = to_channels_first(op, x, channels_last)
        target = {"mode": "linear", "coordinate_transformation_mode": sampling}
        y = op.Resize(x, None, None, op.vector(op.Shape(x)[:2], sizes), **target)
        y.refine((*x.dims[:2], *([None, None] if sizes.const is None else sizes.const)))
        return from_channels_first(op, y, channels_last)
    for place, axis in enumerate((1, 2) if channels_last else (2, 3)):
        wanted = sizes[place]
        m, (old, new) = _numbers(op, op.size(x, axis), wanted)
        if method == "nearest":
            x = _nearest(op, x, axis, wanted, sampling)
        elif method == "area":
            x = _mix(op, x, axis, wanted, _area_weights(m, old, new, sampling))
        elif method == "bicubic" and not antialias:
            x = _mix(op, x, axis, wanted, _bicubic_weights(m, old, new, sampling))
        else:
            kernel = {"bilinear": "triangle", "bicubic": "keyscubic"}.get(method, method)
            x = resample(op, x, axis, wanted, kernel, scale=new / old, antialias=antialias)
    return x


def upsample(
    op: Builder, x: Value, factors: Sequence[int], method: str = "nearest", *, channels_last: bool = True
) -> Value:
    """Multiplies the spatial sizes by whole numbers. "nearest" repeats each item, in any number of dims."""
    if method not in ("nearest", "bilinear"):
        sizes = op.Shape(x)[1:3] if channels_last else op.Shape(x)[2:]
        return resize(op, x, sizes * factors, method, channels_last=channels_last)
    x = to_channels_first(op, x, channels_last)
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    y = op.Resize(
        x, None, np.array([1, 1, *factors], _FLOAT), **(nearest if method == "nearest" else {"mode": "linear"})
    )
    return from_channels_first(op, y.refine((*x.dims[:2], *[None] * len(factors))), channels_last)
