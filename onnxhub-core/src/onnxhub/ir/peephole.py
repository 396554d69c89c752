"""Nodes that need not be built, since an existing value or a plainer node gives the same bits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir.inference import items_of
from onnxhub.ir.types import TensorType
from onnxhub.ir.values import Value

_NEUTRAL = {"Mul": 1, "Div": 1, "Sub": 0, "Pow": 1, "And": True, "Or": False}
_UNDOES = {"Squeeze": "Unsqueeze", "Unsqueeze": "Squeeze"}
_STRICT_OPPOSITES = {"GreaterOrEqual": "Less", "LessOrEqual": "Greater"}
_SAME_IF_SAME_SHAPE = ("Reshape", "Expand", "Flatten", "Tile", "Squeeze")


def shortcut(name: str, inputs: Sequence[Any], attributes: Mapping[str, Any], result: TensorType) -> Value | None:
    if not inputs or inputs[0] is None:
        return None
    x: Value = inputs[0]
    alone = len(inputs) == 1 and name in ("Identity", "Concat", "Sum", "Max", "Min")
    if alone or (name == "Cast" and x.dtype == result.dtype):
        return x
    if name == "Concat":
        filled = [y for y in inputs if not y.shape or y.shape[attributes["axis"]] != 0]
        return x.op.Concat(*filled or [x], **attributes) if len(filled) < len(inputs) else None
    maker = x.raw.producer()
    if maker and maker.op_type == _UNDOES.get(name) and len(inputs) == 2 and maker.inputs[1:] == (inputs[1].raw,):
        return None if maker.inputs[0] is None else x.op._wrap(maker.inputs[0])
    if name == "Not" and maker and (opposite := _opposite(x, maker)) is not None:
        return opposite
    if name == "Transpose" and list(attributes.get("perm", [1])) == sorted(attributes.get("perm", [0])):
        return x
    same_shape = x.shape is not None and x.shape == result.shape and None not in x.shape
    if same_shape and (name in _SAME_IF_SAME_SHAPE or _takes_all(name, inputs, attributes)):
        return x
    if name == "Reshape" and inputs[1].const is None:
        return _constant_reshape(x, inputs[1], result)
    if name == "Where" and x.const is not None and x.const.size == 1:
        chosen: Value = inputs[1 if x.const.item() else 2]
        return (
            chosen if chosen.shape is not None and chosen.shape == result.shape and None not in chosen.shape else None
        )
    # Adding zero turns -0.0 into 0.0, so only integers skip it.
    neutral = 0 if name == "Add" and x.dtype.kind in "iu" else _NEUTRAL.get(name)
    if neutral is not None and (other := inputs[1].const) is not None and other.size <= 4096:
        fits = other.ndim == 0 or same_shape
        return x if fits and bool(np.all(other == neutral)) else None
    return None


def _opposite(x: Value, maker: ir.Node) -> Value | None:
    first, *others = (x.op._wrap(raw) for raw in maker.inputs if raw is not None)
    if maker.op_type == "Not":
        return first
    # A NaN fails both comparisons, so only integers turn round.
    strict = _STRICT_OPPOSITES.get(maker.op_type) if first.dtype.kind in "iu" else None
    return x.op.node(strict, first, *others)[0] if strict else None


def _takes_all(name: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> bool:
    if name == "Slice":
        return len(inputs) < 5 or (inputs[4].const is not None and bool(np.all(inputs[4].const == 1)))
    indices = inputs[1].const if name == "Gather" else None
    return indices is not None and np.array_equal(indices, np.arange(indices.size))


def _constant_reshape(x: Value, shape: Value, result: TensorType) -> Value | None:
    """Spells a computed shape with 0 (copy this dim) and -1, so that its computation falls away."""
    dims = items_of(shape)
    if dims is None or 0 in dims:
        return None
    source = x.shape or ()
    plain = [
        dim if isinstance(dim, int) else 0 if dim is not None and source[i : i + 1] == (dim,) else -1
        for i, dim in enumerate(dims)
    ]
    if -1 in plain and result.shape is not None:
        plain = [
            known if dim == -1 and isinstance(known, int) and known else dim
            for dim, known in zip(plain, result.shape, strict=True)
        ]
    # An empty batch would leave a -1 beside a copied dim with no answer.
    if plain.count(-1) > 1 or (-1 in plain and 0 in plain and -1 not in dims):
        return None
    return x.op.Reshape(x, plain).refine(result.shape)
