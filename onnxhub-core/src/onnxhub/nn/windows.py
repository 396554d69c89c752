"""What convolution and pooling share: the order of axes, and the padding around a sliding window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value

Padding: TypeAlias = str | Sequence[Sequence[int]]
"""`"valid"`, `"same"` (the odd one goes at the end), or `(before, after)` for each spatial axis."""
PerAxis: TypeAlias = int | Sequence[int]


def to_channels_first(op: Builder, x: Value, channels_last: bool) -> Value:
    return op.Transpose(x, perm=[0, x.rank - 1, *range(1, x.rank - 1)]) if channels_last else x


def from_channels_first(op: Builder, x: Value, channels_last: bool) -> Value:
    return op.Transpose(x, perm=[0, *range(2, x.rank), 1]) if channels_last else x


def per_axis(given: PerAxis, rank: int) -> list[int]:
    values = list(given) if isinstance(given, Sequence) else [given]
    values = values * rank if len(values) == 1 else values
    if len(values) != rank or min(values) < 1:
        raise UnsupportedError(f"{given} is not one positive number for each of {rank} spatial axes")
    return [int(value) for value in values]


@dataclass(frozen=True)
class Window:
    """A window that slides over channels-first data."""

    sizes: list[int]
    strides: list[int]
    dilations: list[int]
    padding: Padding

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations, strict=True)]

    def attributes(self, x: Value) -> dict[str, Any] | None:
        """The node's attributes, or None where the padding has to be worked out as the graph runs."""
        dilations = self.dilations if max(self.dilations) > 1 else None
        common = {"kernel_shape": self.sizes, "strides": self.strides, "dilations": dilations}
        if self.padding == "valid":
            return common
        if not isinstance(self.padding, str):
            return {**common, "pads": [pair[side] for side in (0, 1) for pair in self.padding]}
        if self.padding != "same":
            raise UnsupportedError(f"padding={self.padding!r} is not known")
        totals = [_same_total(*axis) for axis in zip(x.dims[2:], self.spans, self.strides, strict=True)]
        known = [total for total in totals if total is not None]
        if len(known) == len(totals):
            return {**common, "pads": [total // 2 for total in known] + [total - total // 2 for total in known]}
        # Runtimes get auto_pad wrong with dilation, and with a stride longer than the window.
        plain = not dilations and all(size >= stride for size, stride in zip(self.sizes, self.strides, strict=True))
        return {**common, "auto_pad": "SAME_UPPER"} if plain else None

    def slide(self, op: Builder, name: str, x: Value, *operands: Value | None, filler: float = 0, **more: Any) -> Value:
        """Builds Conv, MaxPool or AveragePool."""
        attributes = self.attributes(x)
        if attributes is None:
            sizes = op.Shape(x)[2:]
            reach = ((sizes - 1) / self.strides) * self.strides + self.spans
            total = op.Max(reach - sizes, 0)
            padded = op.Pad(x, op.vector(0, 0, total / 2, 0, 0, total - total / 2), filler)
            valid = Window(self.sizes, self.strides, self.dilations, "valid")
            return valid.slide(op, name, padded.refine((*x.dims[:2], *[None] * len(self.sizes))), *operands, **more)
        y = op.node(name, x, *operands, **attributes, **more)[0]
        pads = attributes.get("pads", [0] * 2 * len(self.sizes))
        kept = [
            dim if stride == 1 and (self.padding == "same" or before + after == span - 1) else None
            for dim, stride, span, before, after in zip(
                x.dims[2:], self.strides, self.spans, pads, pads[len(self.sizes) :], strict=False
            )
        ]
        return y.refine((x.dims[0], None, *kept))


def _same_total(size: int | str | None, span: int, stride: int) -> int | None:
    if stride == 1 or span == 1:
        return span - 1
    return max((size - 1) // stride * stride + span - size, 0) if isinstance(size, int) else None
