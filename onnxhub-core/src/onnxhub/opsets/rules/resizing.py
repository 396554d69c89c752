"""Resize: as Upsample where that samples alike, and else by gathering and weighing along one axis at a time."""

import functools
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, TensorType, Value
from onnxhub.ir.schemas import Attributes
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, lowering

_ROUNDINGS = {
    "floor": ("Floor", 0),
    "ceil": ("Ceil", 0),
    "round_prefer_floor": ("Ceil", -0.5),
    "round_prefer_ceil": ("Floor", 0.5),
}
"""For each `nearest_mode`: the op that rounds, and what is added first."""
_TAPS = {"linear": (0, 1), "cubic": (-1, 0, 1, 2)}


@lowering("Resize", below=19)
def resize(
    op: Lowerer,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    **attributes: Any,
) -> Result:
    opset = op.plan.opset
    if _sampling(attributes) == "half_pixel_symmetric":
        raise UnsupportedError("Resize with half_pixel_symmetric is not available")
    if opset >= 18:
        return None
    scales, sizes = for_all_axes(op, x, scales, sizes, attributes)
    attributes = plain_attributes(attributes)
    if opset >= 11:
        absent = None if opset >= 13 else np.zeros(0, np.float32)
        return op.old("Resize", x, absent, scales if sizes is None else absent, sizes, **attributes)
    factors = _whole_factors(op, x, scales, sizes)
    is_image = x.rank == 4 and x.dtype == np.float32
    if factors is not None and is_image and (factors[:2] == 1).all() and _repeats_pixels(attributes):
        return _upsample(op, x, factors)
    return resize_by_gather(op, x, scales, sizes, attributes)


def plain_attributes(attributes: Attributes) -> dict[str, Any]:
    """The attributes less those that came with opset 18. Refuses a Resize that needs them, or that crops."""
    plain = {name: value for name, value in attributes.items() if name != "axes"}
    antialiases = plain.pop("antialias", 0)
    keeps_ratio = plain.pop("keep_aspect_ratio_policy", "stretch") != "stretch"
    if antialiases or keeps_ratio or _sampling(plain) == "tf_crop_and_resize":
        raise UnsupportedError("Resize that antialiases, crops or keeps the aspect ratio is not available")
    return plain


def for_all_axes(
    op: Lowerer, x: Value, scales: Value | None, sizes: Value | None, attributes: Attributes
) -> tuple[Value | None, Value | None]:
    """The scales and the sizes, with an item for the axes that the `axes` attribute leaves out too."""
    axes = attributes.get("axes")
    if not axes:
        return scales, sizes
    places = np.arange(x.rank)
    places[list(axes)] = x.rank + np.arange(len(axes))
    if sizes is not None:
        return scales, op.Gather(op.vector(op.Shape(x), sizes), places)
    return op.Gather(op.Concat(np.ones(x.rank, np.float32), scales, axis=0), places), None


def _sampling(attributes: Attributes) -> str:
    return str(attributes.get("coordinate_transformation_mode", "half_pixel"))


def _rounding(attributes: Attributes) -> str:
    return str(attributes.get("nearest_mode", "round_prefer_floor"))


def _repeats_pixels(attributes: Attributes) -> bool:
    """Whether enlarging by a whole factor just repeats each pixel, as Upsample does."""
    if attributes.get("mode", "nearest") != "nearest":
        return False
    if _sampling(attributes) == "asymmetric":
        return _rounding(attributes) == "floor"
    return _sampling(attributes) == "half_pixel" and _rounding(attributes).startswith("round")


def _whole_factors(op: Lowerer, x: Value, scales: Value | None, sizes: Value | None) -> Array | None:
    """The factor for each axis, if all are known whole numbers."""
    factors = None if scales is None else scales.const
    if sizes is not None:
        factors = np.ones(x.rank, np.float32)
        for axis, (old, new) in enumerate(zip(x.dims, op.results[0].shape or (), strict=True)):
            if old == new and old is not None:
                continue
            if not (isinstance(old, int) and isinstance(new, int)):
                return None
            factors[axis] = new / old
    if factors is None or (factors < 1).any() or (factors % 1).any():
        return None
    return factors


def _upsample(op: Lowerer, x: Value, factors: Array) -> list[Value]:
    opset = op.plan.opset
    if opset == 10:
        return op.old("Resize", x, factors, mode="nearest")
    if opset == 9:
        # The runtimes of the time cannot infer shapes from scales that are stored as raw bytes.
        (hidden,) = op.old("Identity", factors, outputs=[TensorType(np.float32, (4,))])
        return op.old("Upsample", x, hidden, mode="nearest")
    if opset >= 7:
        return op.old("Upsample", x, mode="nearest", scales=factors)
    return op.old("Upsample", x, mode="nearest", height_scale=factors[2], width_scale=factors[3])


def resize_by_gather(op: Lowerer, x: Value, scales: Value | None, sizes: Value | None, attributes: Attributes) -> Value:
    """Takes scales or sizes for all axes, and plain attributes."""
    wanted = op.results[0].shape or [None] * x.rank
    for axis in range(x.rank):
        old_size = op.size(x, axis).astype(np.float32)
        keeps_size = wanted[axis] is not None and wanted[axis] == x.dims[axis]
        if sizes is not None:
            if keeps_size:
                continue
            count = sizes[axis]
            scale = count.astype(np.float32) / old_size
        else:
            assert scales is not None
            scale = scales[axis]
            if keeps_size and scale.const == 1:
                continue
            count = op.Floor(old_size * scale).astype(np.int64)
        sources = _source_positions(op, count, old_size, scale, _sampling(attributes))
        x = _sampled(op, x, axis, sources, old_size, attributes)
    return x


def _source_positions(op: Lowerer, count: Value, old_size: Value, scale: Value, sampling: str) -> Value:
    """Where each of `count` new pixels lies among the old ones."""
    pixels = op.Range(0, count, 1).astype(np.float32)
    new_size = count.astype(np.float32)
    if sampling == "align_corners":
        return pixels * (old_size - 1) / op.Max(new_size - 1, 1)
    if sampling == "asymmetric":
        return pixels / scale
    centres = (pixels + 0.5) / scale - 0.5
    if sampling == "pytorch_half_pixel":
        return centres * (new_size > 1).astype(np.float32)
    return centres


def _sampled(op: Lowerer, x: Value, axis: int, sources: Value, size: Value, attributes: Attributes) -> Value:
    """`x` at fractional positions along an axis of this size."""

    def pixels_at(places: Value) -> Value:
        return op.take(x, op.Min(op.Max(places, 0), size - 1).astype(np.int64), axis)

    mode = attributes.get("mode", "nearest")
    if mode == "nearest":
        rounder, shift = _ROUNDINGS[_rounding(attributes)]
        return pixels_at(op.node(rounder, sources + shift)[0])

    taps = [op.Floor(sources) + offset for offset in _TAPS[mode]]
    weights = [_tap_weight(abs(sources - tap), mode, attributes.get("cubic_coeff_a", -0.75)) for tap in taps]
    if attributes.get("exclude_outside"):
        for index, tap in enumerate(taps):
            weights[index] *= ((tap > -1) & (tap < size)).astype(np.float32)
        total = functools.reduce(op.Add, weights)
        weights = [weight / total for weight in weights]

    dtype = x.dtype if x.dtype.kind == "f" else np.float32
    along_axis = [-1, *[1] * (x.rank - 1 - axis)]
    terms = (
        pixels_at(tap).astype(dtype) * op.Reshape(weight, along_axis).astype(dtype)
        for tap, weight in zip(taps, weights, strict=True)
    )
    return functools.reduce(op.Add, terms).astype(x.dtype)


def _tap_weight(distance: Value, mode: str, a: float) -> Value:
    """The triangle kernel, or Keys's cubic one with the coefficient `a`."""
    d = distance
    if mode == "linear":
        return 1 - d
    is_near = (d < 1).astype(np.float32)
    near = is_near * ((d * (a + 2) - (a + 3)) * d * d + 1)
    far = (1 - is_near) * (((d - 5) * d + 8) * d - 4) * a
    return near + far
