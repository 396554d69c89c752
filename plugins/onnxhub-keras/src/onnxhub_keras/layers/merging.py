"""Layers that merge a list of tensors, and their masks."""

import functools
import operator
from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from onnxhub import nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.layers.table import converts
from onnxhub_keras.masks import Masked, MaskRules
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import neural, reductions, shaping
from onnxhub_keras.ops.table import OPERATIONS, axis_of, promote

Masks = list[Value | None]
_OPERATIONS = {"Add": "add", "Average": "add", "Subtract": "subtract", "Multiply": "multiply", "Maximum": "maximum"}
_OPERATIONS |= {"Minimum": "minimum"}


def _merged_mask(masks: Masks, rules: MaskRules) -> Value | None:
    present = [mask.astype(bool) for mask in masks if mask is not None]
    if not present or not rules.merges_pass_on or (rules.merges_unite and len(present) < len(masks)):
        return None
    return functools.reduce(operator.or_ if rules.merges_unite else operator.and_, present)


def _extreme(op: Builder, choose: Callable[[Value, Value], Value], xs: list[Value], masks: Masks) -> Value:
    """A masked input has no say."""
    y, seen = xs[0], masks[0]
    for x, mask in zip(xs[1:], masks[1:], strict=True):
        x = x if mask is None else op.Where(mask[..., None], x, y)
        y = choose(y if seen is None else op.Where(seen[..., None], y, x), x)
        seen = None if seen is None or mask is None else seen | mask
    return y


@converts(*_OPERATIONS, masks="own")
def elementwise(op: Builder, inputs: list[Value], mask: Masks, *, layer: Layer, rules: MaskRules) -> Value:
    xs = promote(op, *inputs)
    rank = max(x.rank for x in xs)
    xs = [op.Unsqueeze(x, list(range(1, 1 + rank - x.rank))) if x.rank < rank else x for x in xs]
    merge, merged = functools.partial(OPERATIONS[_OPERATIONS[layer.kind]], op), _merged_mask(mask, rules)
    if rules.merges_unite and layer.kind in ("Maximum", "Minimum"):
        return Masked(_extreme(op, merge, xs, mask), merged)
    if rules.merges_unite and layer.kind == "Multiply":
        xs = [x if own is None else op.Where(own[..., None], x, 1) for x, own in zip(xs, mask, strict=True)]
        product = functools.reduce(merge, xs)
        return Masked(product if merged is None else op.Where(merged[..., None], product, 0), merged)
    y = functools.reduce(merge, xs)
    return Masked(OPERATIONS["divide"](op, y, len(xs)) if layer.kind == "Average" else y, merged)


@converts("Concatenate", masks="own")
def concatenate(op: Builder, inputs: list[Value], mask: Masks, *, axis: int, rules: MaskRules) -> Value:
    y = shaping.concatenate(op, inputs, axis)
    if all(own is None for own in mask) or not rules.merges_pass_on:
        return Masked(y)

    def spread(x: Value, own: Value | None) -> Value:
        if own is None:
            return op.full([op.Shape(x)[:-1], 1], True, bool)
        reduce = reductions.any_ if rules.merges_unite else reductions.all_
        return own[..., None] if own.rank < x.rank else reduce(op, own, -1, True)

    joined = shaping.concatenate(op, [spread(x, own) for x, own in zip(inputs, mask, strict=True)], axis)
    return Masked(y, (reductions.any_ if rules.merges_unite else reductions.all_)(op, joined, -1))


@converts("Dot")
def dot(op: Builder, inputs: list[Value], *, layer: Layer, axes: Any, normalize: bool = False) -> Value:
    a, b = promote(op, *inputs)
    i, j = (
        axis_of(axis, x.rank) for axis, x in zip([axes] * 2 if isinstance(axes, int) else axes, (a, b), strict=True)
    )
    if normalize:
        a, b = (neural.normalize(op, x, axis, epsilon=1e-6 if layer.legacy else None) for x, axis in ((a, i), (b, j)))
    left, right = ascii_lowercase[: a.rank], list("a" + ascii_uppercase[1 : b.rank])
    right[j] = left[i]
    result = (left + "".join(right[1:])).replace(left[i], "")
    y = nn.einsum(op, f"{left},{''.join(right)}->{result}", a, b)
    return y[:, None] if y.rank == 1 else y


@converts("CustomScaleLayer")
def scaled_sum(op: Builder, inputs: list[Value], *, scale: float) -> Value:
    """From InceptionResNetV2 in `keras.applications`."""
    return inputs[0] + inputs[1] * scale
