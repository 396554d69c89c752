"""Takes trees to float32 without moving the rows that sit on a threshold.

Scaling in float32 rounds differently, and rounded data sits on thresholds all the time. So the scaling in front of the
trees is dropped, and each threshold is moved back through it: to the last float32 that still goes left in the source.
A float32 is read as the short decimal that it prints as, since that is the number that the data held.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, TensorType, Value
from onnxhub.ir.annotations import FOREST
from onnxhub.ir.ensembles import LEQ, LT, Ensemble, rounded
from onnxhub.ir.types import FLOAT32, FLOAT64, type_of

Forward = Callable[[Array, Array], Array]
"""Takes values and their columns to what the trees see."""

_STEPS: dict[str, Callable[..., Array]] = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_LARGEST = int(np.finfo(np.float32).max.view(np.int32))


def narrow_trees(
    op: Builder, node: ir.Node, attributes: Mapping[str, Any], value: Callable[[ir.Value], Value]
) -> Value:
    trees = Ensemble.read(attributes)
    assert node.inputs[0] is not None
    sources = _sources(node.inputs[0])
    # Sets match exact values, which moving thresholds cannot mimic.
    if trees.sets:
        sources = [(node.inputs[0], lambda x, _: x)]
    threshold, mode, start = rounded(trees.threshold, FLOAT32, trees.mode == LT), trees.mode.copy(), 0
    for raw, forward in sources:
        width = _width(raw)
        chosen = (trees.feature >= start) & (trees.feature < start + width) & np.isin(mode, (LEQ, LT))
        if raw is not node.inputs[0] or type_of(raw).dtype == FLOAT64:
            decimal = type_of(raw).dtype == FLOAT64 and not _is_widened(raw)
            threshold[chosen] = _moved(
                forward, trees.feature[chosen] - start, trees.threshold[chosen], mode[chosen] == LT, decimal
            )
            mode[chosen] = LEQ
        start += width
    x = op.Concat(*(value(raw).astype(FLOAT32) for raw, _ in sources), axis=1)
    trees = dataclasses.replace(trees, threshold=threshold, mode=mode, weight=trees.weight.astype(FLOAT32))
    result = op.TreeEnsemble(x, outputs=[TensorType(FLOAT32, type_of(node.outputs[0]).shape)], **trees.attributes())
    if narrowed := result.raw.producer():
        FOREST.set(narrowed, FOREST.get(node))
    return result


def _width(raw: ir.Value) -> int:
    shape = type_of(raw).shape
    return shape[1] if shape is not None and len(shape) == 2 and isinstance(shape[1], int) else 0


def _is_widened(raw: ir.Value) -> bool:
    node = raw.producer()
    return node is not None and node.op_type == "Cast"


def _sources(raw: ir.Value, depth: int = 0) -> list[tuple[ir.Value, Forward]]:
    """The values, side by side, that reach `raw` through steps that keep each column's order."""
    node, dtype = raw.producer(), type_of(raw).dtype
    alone: list[tuple[ir.Value, Forward]] = [(raw, lambda x, _: x.astype(dtype))]
    inputs = [x for x in node.inputs if x is not None] if node else []
    if (
        node is None
        or depth > 20
        or not inputs
        or not _width(inputs[0])
        or type_of(inputs[0]).dtype not in (FLOAT32, FLOAT64)
    ):
        return alone
    if node.op_type == "Concat" and node.attributes.get_int("axis") in (1, -1) and all(map(_width, inputs)):
        return [source for x in inputs for source in _sources(x, depth + 1)]
    operand = np.ones(1)
    if node.op_type in _STEPS and inputs[1].const_value is not None and _width(inputs[0]) == _width(raw):
        operand = inputs[1].const_value.numpy().ravel()
        if (
            operand.size not in (1, _width(raw))
            or not np.isfinite(operand).all()
            or (node.op_type in ("Mul", "Div") and (operand <= 0).any())
        ):
            return alone
    elif node.op_type != "Cast":
        return alone
    step, operands = _STEPS.get(node.op_type), np.resize(operand, _width(raw))

    def extended(before: Forward, start: int) -> Forward:
        return lambda x, at: step(before(x, at), operands[at + start]) if step else before(x, at).astype(dtype)

    earlier = _sources(inputs[0], depth + 1)
    starts = np.cumsum([0, *(_width(x) for x, _ in earlier)])
    return [(x, extended(before, start)) for (x, before), start in zip(earlier, starts, strict=False)]


def _moved(forward: Forward, columns: Array, thresholds: Array, strict: Array, decimal: bool) -> Array:
    """By bisection over the float32s in their order."""

    def value(rank: Array) -> Array:
        return np.asarray(np.copysign(np.abs(rank).astype(np.int32).view(np.float32), rank), np.float32)

    def goes_left(x: Array) -> Array:
        with np.errstate(all="ignore"):
            seen = forward(x, columns)
        return np.asarray(np.where(strict, seen < thresholds, seen <= thresholds))

    def meant(x: Array) -> Array:
        distinct, inverse = np.unique(x, return_inverse=True)
        return distinct.astype(str).astype(FLOAT64)[inverse]

    low, high = np.full(len(columns), -_LARGEST - 1), np.full(len(columns), _LARGEST + 1)
    for _ in range(33):
        middle = (low + high) // 2
        left = goes_left(value(middle))
        low, high = np.where(left, middle, low), np.where(left, high, middle)
    if decimal:
        # The decimal lies within half a step of its float32, so only the two at the boundary can change sides.
        low = np.where(goes_left(meant(value(low + 1))), low + 1, np.where(goes_left(meant(value(low))), low, low - 1))
    return np.where(goes_left(np.full(len(columns), np.inf)), np.float32(np.inf), value(np.maximum(low, -_LARGEST - 1)))
