"""Convolution, pooling and resizing, of `[batch, channels, ...]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.ops.table import known, mil, size, sizes

_AUTO_PADS = {"same": "SAME_UPPER", "same_lower": "SAME_LOWER"}
_SAMPLING = {"DEFAULT": "asymmetric", "UNALIGN_CORNERS": "half_pixel"}
_SAMPLING |= dict.fromkeys(("STRICT_ALIGN_CORNERS", "ALIGN_CORNERS"), "align_corners")


@dataclass(frozen=True)
class Window:
    """A window's geometry, with an item for each spatial axis."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]

    @classmethod
    def over(cls, x: Value, kernel: Sequence[object], strides: Sequence[int], dilations: Sequence[int] = ()) -> Window:
        """Checked against its input. Strides and dilations are 1 by default."""
        ones = [1] * (x.rank - 2)
        fixed = [item for item in kernel if isinstance(item, int)]
        parts = fixed, list(strides) or ones, list(dilations) or ones
        if any(len(part) != len(ones) or min(part) < 1 for part in parts):
            raise ValueError(f"its window does not fit {x.type}")
        return cls(*parts)

    @property
    def spans(self) -> list[int]:
        """How many items a window reaches over."""
        return [(items - 1) * gap + 1 for items, gap in zip(self.kernel, self.dilations, strict=True)]

    def pads(self, x: Value, pad_type: str, pad: Sequence[int]) -> list[int] | None:
        """The amounts in ONNX's order, or None if they hang on a free size."""
        if pad_type == "valid":
            return [0, 0] * len(self.kernel)
        if pad_type == "custom":
            if len(pad) != 2 * len(self.kernel) or min(pad) < 0:
                raise ValueError(f"its padding does not fit {x.type}")
            return [*pad[::2], *pad[1::2]]
        if pad_type not in _AUTO_PADS:
            raise UnsupportedError(f"its pad_type {pad_type} is not supported")
        totals = []
        for length, span, stride in zip(x.dims[2:], self.spans, self.strides, strict=True):
            if not isinstance(length, int) and stride > 1:
                return None
            rest = length % stride if isinstance(length, int) else 0
            totals.append(max(0, span - (rest or stride)))
        lesser, greater = [total // 2 for total in totals], [total - total // 2 for total in totals]
        return lesser + greater if pad_type == "same" else greater + lesser


@mil
def conv(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int] = (),
    pad_type: str = "valid",
    pad: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
) -> Value:
    window = Window.over(x, weight.dims[2:], strides, dilations)
    if isinstance(x.dims[1], int) and x.dims[1] != size(op, weight, 1) * groups:
        raise ValueError(f"its weights {weight.type} do not fit {x.type}")
    pads = window.pads(x, pad_type, pad)
    if pads is None and max(window.dilations) > 1:
        raise UnsupportedError("its padding hangs on a free size, with strides and dilations: fix it with --inputs")
    auto_pad = _AUTO_PADS[pad_type] if pads is None else None
    return op.Conv(
        x, weight, bias, strides=window.strides, dilations=window.dilations, group=groups, pads=pads, auto_pad=auto_pad
    )


@mil
def conv_transpose(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    strides: Sequence[int] = (),
    pad_type: str = "valid",
    pad: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    output_shape: Sequence[int] = (),
) -> Value:
    window = Window.over(x, weight.dims[2:], strides, dilations)
    if pad_type == "same":
        totals = [span - stride for span, stride in zip(window.spans, window.strides, strict=True)]
        if min(totals) < 0:
            raise UnsupportedError("its pad_type same is not supported with strides above the kernel's size")
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    elif pad_type in ("valid", "custom"):
        pads = window.pads(x, pad_type, pad) or []
    else:
        raise UnsupportedError(f"its pad_type {pad_type} is not supported")
    y = op.ConvTranspose(x, weight, bias, strides=window.strides, dilations=window.dilations, group=groups, pads=pads)
    if output_shape and list(y.dims[2:]) != list(output_shape[-len(window.kernel) :]):
        raise UnsupportedError(
            f"its padding gives {y.type}, and the format does not say where its output_shape {list(output_shape)} lies"
        )
    return y


@mil
def max_pool(
    op: Builder,
    x: Value,
    *,
    kernel_sizes: Sequence[int],
    pad_type: str,
    strides: Sequence[int] = (),
    pad: Sequence[int] = (),
    ceil_mode: bool = False,
) -> Value:
    window = Window.over(x, kernel_sizes, strides)
    return _pool(op, "MaxPool", x, window, pad_type, pad, ceil_mode)


@mil
def avg_pool(
    op: Builder,
    x: Value,
    *,
    kernel_sizes: Sequence[int],
    pad_type: str,
    strides: Sequence[int] = (),
    pad: Sequence[int] = (),
    ceil_mode: bool = False,
    exclude_padding_from_average: bool = False,
) -> Value:
    window = Window.over(x, kernel_sizes, strides)
    counts_pads = not exclude_padding_from_average and pad_type != "valid"
    return _pool(op, "AveragePool", x, window, pad_type, pad, ceil_mode, counts_pads=counts_pads)


def _pool(
    op: Builder,
    name: str,
    x: Value,
    window: Window,
    pad_type: str,
    pad: Sequence[int],
    ceil_mode: bool,
    *,
    counts_pads: bool = False,
) -> Value:
    geometry: dict[str, Any] = {"kernel_shape": window.kernel, "strides": window.strides}
    counting: dict[str, Any] = {"count_include_pad": 1} if counts_pads else {}
    pads = window.pads(x, pad_type, pad)
    if pads is None:
        return op.node(name, x, auto_pad=_AUTO_PADS[pad_type], outputs=1, **geometry, **counting)[0]
    overhangs = _overhangs(x, window, pads) if ceil_mode else []
    if overhangs is not None and not any(overhangs):
        return op.node(name, x, pads=pads, outputs=1, **geometry, **counting)[0]

    # Runtimes differ on whether an overhang counts in a mean, and on a last window that starts in the padding.
    before, after = pads[: len(window.kernel)], pads[len(window.kernel) :]
    if overhangs is None and (np.add(after, window.strides) > window.kernel).any():
        raise UnsupportedError("its last window hangs on a free size: fix the sizes with --inputs")
    if counts_pads:
        x = op.Pad(x, [0, 0, *before, 0, 0, *after])
        before = after = [0] * len(before)
    if overhangs is None:
        return op.node(name, x, pads=before + after, ceil_mode=1, outputs=1, **geometry)[0]
    return op.node(name, x, pads=before + np.add(after, overhangs).tolist(), outputs=1, **geometry)[0]


def _overhangs(x: Value, window: Window, pads: list[int]) -> list[int] | None:
    """How far the last window of each axis reaches past the padding, or None if a size is free."""
    overhangs = []
    for axis, (length, items, stride) in enumerate(zip(x.dims[2:], window.kernel, window.strides, strict=True)):
        if not isinstance(length, int):
            return None
        before, after = pads[axis :: len(window.kernel)]
        last_start = -(-(before + length + after - items) // stride) * stride
        starts_inside = last_start < before + length
        overhangs.append(last_start + items - (before + length + after) if starts_inside else 0)
    return overhangs


@mil
def upsample_nearest_neighbor(
    op: Builder, x: Value, *, scale_factor_height: float = 1, scale_factor_width: float = 1
) -> Value:
    """The format does not say which pixel is nearest, so only whole factors convert."""
    factors = []
    for length, factor in zip(x.dims[-2:], (scale_factor_height, scale_factor_width), strict=True):
        if isinstance(length, int):
            factor = math.floor(length * factor) / length
        if factor < 1 or factor % 1:
            raise UnsupportedError(
                f"its scale factor {factor:g} is not whole, and the format does not say how to round"
            )
        factors.append(factor)
    scales = np.array([1] * (x.rank - 2) + factors, np.float32)
    return op.Resize(x, None, scales, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@mil
def resize_nearest_neighbor(op: Builder, x: Value, *, target_size_height: int, target_size_width: int) -> Value:
    height, width = known(op.Shape(x, start=-2), "input's size").tolist()
    factors = {"scale_factor_height": target_size_height / height, "scale_factor_width": target_size_width / width}
    return upsample_nearest_neighbor(op, x, **factors)


@mil
def upsample_bilinear(
    op: Builder,
    x: Value,
    *,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool | None = None,
) -> Value:
    if align_corners and half_pixel_centers:
        raise UnsupportedError("align_corners together with half_pixel_centers is not supported")
    sampling = "STRICT_ALIGN_CORNERS"
    if not align_corners:
        sampling = "DEFAULT" if half_pixel_centers is False else "UNALIGN_CORNERS"
    factors = np.array([scale_factor_height, scale_factor_width], np.float64)
    target = op.Floor(op.vector(*sizes(op, x)[-2:]).astype(np.float64) * factors).astype(np.int64)
    return _bilinear(op, x, target, sampling)


@mil
def resize_bilinear(
    op: Builder, x: Value, *, target_size_height: int = 1, target_size_width: int = 1, sampling_mode: str = "DEFAULT"
) -> Value:
    target = target_size_height, target_size_width
    if sampling_mode not in _SAMPLING or (sampling_mode == "ALIGN_CORNERS" and 1 in target):
        raise UnsupportedError(f"its sampling_mode {sampling_mode} is not supported for the size {list(target)}")
    return _bilinear(op, x, op.vector(*target), sampling_mode)


def _bilinear(op: Builder, x: Value, target: Value, sampling: str) -> Value:
    shape = op.vector(*sizes(op, x)[:-2], target)
    resized = op.Resize(x, None, None, shape, mode="linear", coordinate_transformation_mode=_SAMPLING[sampling])
    return resized.refine((*x.dims[:-2], None, None))
