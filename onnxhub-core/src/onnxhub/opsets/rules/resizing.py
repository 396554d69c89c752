"""Resize: as Upsample where that samples alike, and else by gathering and weighing along one axis at a time."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import TensorType, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering

_SAMPLING = "coordinate_transformation_mode"


@lowering("Resize", below=19)
def resize(
    op: Lowerer,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    **given: Any,
) -> Any:
    sampling, opset = given.get(_SAMPLING, "half_pixel"), op.plan.opset
    if sampling == "half_pixel_symmetric":
        raise UnsupportedError(f"Resize with {sampling} is not available")
    if opset >= 18:
        return NotImplemented
    if (
        given.pop("antialias", 0)
        or given.pop("keep_aspect_ratio_policy", "stretch") != "stretch"
        or sampling == "tf_crop_and_resize"
    ):
        raise UnsupportedError("Resize that antialiases, crops or keeps the aspect ratio is not available")
    if axes := given.pop("axes", None):
        places = np.arange(x.rank)
        places[list(axes)] = x.rank + np.arange(len(axes))
        if sizes is not None:
            sizes = op.Gather(op.vector(op.Shape(x), sizes), places)
        else:
            scales = op.Gather(op.Concat(np.ones(x.rank, np.float32), scales, axis=0), places)
    if opset >= 13:
        return op.old("Resize", x, None, scales if sizes is None else None, sizes, **given)
    if opset >= 11:
        nothing = np.zeros(0, np.float32)
        return op.old("Resize", x, nothing, scales if sizes is None else nothing, sizes, **given)
    factors = _whole_factors(op, x, scales, sizes)
    nearest = given.get("mode", "nearest") == "nearest"
    repeats = (sampling, given.get("nearest_mode")) == ("asymmetric", "floor") or (
        sampling == "half_pixel" and given.get("nearest_mode", "round").startswith("round")
    )
    if (
        factors is not None
        and x.rank == 4
        and (factors[:2] == 1).all()
        and x.dtype == np.float32
        and nearest
        and repeats
    ):
        if opset == 10:
            return op.old("Resize", x, factors, mode="nearest")
        if opset == 9:
            # The runtimes of the time cannot infer shapes from scales that are stored as raw bytes.
            (hidden,) = op.old("Identity", factors, outputs=[TensorType(np.float32, (4,))])
            return op.old("Upsample", x, hidden, mode="nearest")
        named = {"scales": factors} if opset >= 7 else {"height_scale": factors[2], "width_scale": factors[3]}
        return op.old("Upsample", x, mode="nearest", **named)
    for axis in range(x.rank):
        x = _resized_axis(op, x, axis, scales, sizes, given)
    return x


def _whole_factors(op: Lowerer, x: Value, scales: Value | None, sizes: Value | None) -> Any:
    factors = None if scales is None else scales.const
    if sizes is not None:
        pairs = list(zip(x.dims, op.results[0].shape or (), strict=True))
        known = all((a == b and a is not None) or (isinstance(a, int) and isinstance(b, int)) for a, b in pairs)
        factors = np.array([1 if a == b else b / a for a, b in pairs], np.float32) if known else None  # type: ignore[operator]
    return factors if factors is not None and (factors >= 1).all() and not (factors % 1).any() else None


def _resized_axis(
    op: Lowerer, x: Value, axis: int, scales: Value | None, sizes: Value | None, given: Mapping[str, Any]
) -> Value:
    old, wanted = op.size(x, axis).astype(np.float32), op.results[0].shape
    if (
        wanted
        and wanted[axis] is not None
        and wanted[axis] == x.dims[axis]
        and (sizes is not None or scales is None or scales[axis].const == 1)
    ):
        return x
    if sizes is not None:
        count = sizes[axis]
        scale = count.astype(np.float32) / old
    else:
        assert scales is not None
        count, scale = op.Floor(old * scales[axis]).astype(np.int64), scales[axis]
    at, new, sampling = (
        op.Range(0, count, 1).astype(np.float32),
        count.astype(np.float32),
        given.get(_SAMPLING, "half_pixel"),
    )
    if sampling == "align_corners":
        at = at * (old - 1) / op.Max(new - 1, 1)
    else:
        at = at / scale if sampling == "asymmetric" else (at + 0.5) / scale - 0.5
        at = at * (new > 1).astype(np.float32) if sampling == "pytorch_half_pixel" else at

    def taken(place: Value) -> Value:
        return op.take(x, op.Min(op.Max(place, 0), old - 1).astype(np.int64), axis)

    mode, rounding = given.get("mode", "nearest"), given.get("nearest_mode", "round_prefer_floor")
    if mode == "nearest":
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
        return taken(op.Ceil(at + shift) if rounding in ("ceil", "round_prefer_floor") else op.Floor(at + shift))
    places = [op.Floor(at) + offset for offset in ((0, 1) if mode == "linear" else (-1, 0, 1, 2))]
    weights = [_weight(op, abs(at - place), mode, given.get("cubic_coeff_a", -0.75)) for place in places]
    if given.get("exclude_outside"):
        weights = [
            w * ((place > -1) & (place < old)).astype(np.float32) for w, place in zip(weights, places, strict=True)
        ]
        total = functools.reduce(op.Add, weights)
        weights = [w / total for w in weights]
    shape, dtype = [-1, *[1] * (x.rank - 1 - axis)], x.dtype if x.dtype.kind == "f" else np.float32
    terms = (
        taken(place).astype(dtype) * op.Reshape(w, shape).astype(dtype)
        for place, w in zip(places, weights, strict=True)
    )
    return functools.reduce(op.Add, terms).astype(x.dtype)


def _weight(op: Lowerer, d: Value, mode: str, a: float) -> Value:
    if mode == "linear":
        return 1 - d
    near = (d < 1).astype(np.float32)
    return near * ((d * (a + 2) - (a + 3)) * d * d + 1) + (1 - near) * (((d - 5) * d + 8) * d - 4) * a
