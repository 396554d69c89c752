"""Peephole rules: nodes that need not be built, since an existing value or a plainer node gives the same bits.

A rule takes the node as it is about to be built, and gives its result, or None to have it built.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir.inference import items_of
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import Dim, TensorType
from onnxhub.ir.values import Inputs, Value

_NEUTRAL = {"Mul": 1, "Div": 1, "Sub": 0, "Add": 0, "Pow": 1, "And": True, "Or": False}
_MOST_NEUTRAL_ITEMS = 4096
_UNDOES = {"Squeeze": "Unsqueeze", "Unsqueeze": "Squeeze"}
_STRICT_OPPOSITES = {"GreaterOrEqual": "Less", "LessOrEqual": "Greater"}


@dataclass(frozen=True)
class _Node:
    name: str
    x: Value
    """The first input."""
    inputs: Inputs
    attributes: Attributes
    result: TensorType

    def input(self, index: int) -> Value:
        given = self.inputs[index]
        assert given is not None
        return given

    def has_shape_of(self, x: Value) -> bool:
        """Whether the result is known to have the shape of `x`."""
        return x.shape is not None and x.shape == self.result.shape and None not in x.shape


def simplified(name: str, inputs: Inputs, attributes: Attributes, result: TensorType) -> Value | None:
    """The first output of a standard op, if no such node is needed for it."""
    if name not in _RULES or not inputs or inputs[0] is None:
        return None
    node = _Node(name, inputs[0], inputs, attributes, result)
    for rule in _RULES[name]:
        if (found := rule(node)) is not None:
            return found
    return None


def _only_input(node: _Node) -> Value | None:
    return node.x if len(node.inputs) == 1 else None


def _same_dtype(node: _Node) -> Value | None:
    return node.x if node.x.dtype == node.result.dtype else None


def _same_shape(node: _Node) -> Value | None:
    return node.x if node.has_shape_of(node.x) else None


def _without_empty_parts(node: _Node) -> Value | None:
    axis = node.attributes["axis"]
    filled = [x for x in node.inputs if x is not None and (not x.shape or x.shape[axis] != 0)]
    if len(filled) == len(node.inputs):
        return None
    return node.x.op.Concat(*(filled or [node.x]), **node.attributes)


def _undone(node: _Node) -> Value | None:
    """A Squeeze after an Unsqueeze of the same axes, or the other way round."""
    maker = node.x.raw.producer()
    if maker is None or maker.op_type != _UNDOES[node.name] or len(node.inputs) != 2:
        return None
    if maker.inputs[1:] != (node.input(1).raw,) or maker.inputs[0] is None:
        return None
    return node.x.op.writer.wrap(maker.inputs[0])


def _opposite(node: _Node) -> Value | None:
    """The negation of a negation, or of a comparison of integers."""
    op = node.x.op
    maker = node.x.raw.producer()
    if maker is None or maker.op_type not in ("Not", *_STRICT_OPPOSITES):
        return None
    first, *others = (op.writer.wrap(raw) for raw in maker.inputs if raw is not None)
    if maker.op_type == "Not":
        return first
    if first.dtype.kind not in "iu":
        return None  # a NaN fails both comparisons
    return op.node(_STRICT_OPPOSITES[maker.op_type], first, *others)[0]


def _axes_in_order(node: _Node) -> Value | None:
    perm = node.attributes.get("perm")
    return node.x if perm is not None and list(perm) == sorted(perm) else None


def _whole_slice(node: _Node) -> Value | None:
    if len(node.inputs) == 5:
        steps = node.input(4).const
        if steps is None or np.any(steps != 1):
            return None
    return _same_shape(node)


def _whole_gather(node: _Node) -> Value | None:
    indices = node.input(1).const
    if indices is None or not node.has_shape_of(node.x):
        return None
    return node.x if np.array_equal(indices, np.arange(indices.size)) else None


def _constant_condition(node: _Node) -> Value | None:
    condition = node.x.const
    if condition is None or condition.size != 1:
        return None
    chosen = node.input(1) if condition.item() else node.input(2)
    return chosen if node.has_shape_of(chosen) else None


def _neutral_operand(node: _Node) -> Value | None:
    """Such as multiplying by one."""
    if node.name == "Add" and node.x.dtype.kind not in "iu":
        return None  # adding zero turns -0.0 into 0.0
    other = node.input(1).const
    if other is None or other.size > _MOST_NEUTRAL_ITEMS:
        return None
    if other.ndim and not node.has_shape_of(node.x):
        return None  # it may broadcast
    return node.x if np.all(other == _NEUTRAL[node.name]) else None


def _constant_reshape(node: _Node) -> Value | None:
    """Spells a computed shape with 0 (copy this dim) and -1, so that its computation falls away."""
    shape = node.input(1)
    wanted = items_of(shape)
    if shape.const is not None or wanted is None or 0 in wanted:
        return None
    spelled = [_spelled_dim(node, axis, dim) for axis, dim in enumerate(wanted)]
    if spelled.count(-1) > 1:
        return None
    if -1 in spelled and 0 in spelled and -1 not in wanted:
        return None  # an empty batch would leave the -1 with no answer
    return node.x.op.Reshape(node.x, spelled).refine(node.result.shape)


def _spelled_dim(node: _Node, axis: int, dim: Dim) -> int:
    if isinstance(dim, int) and dim != -1:
        return dim
    if isinstance(dim, str) and (node.x.shape or ())[axis : axis + 1] == (dim,):
        return 0
    inferred = None if node.result.shape is None else node.result.shape[axis]
    return inferred if isinstance(inferred, int) and inferred else -1


_RULES: dict[str, Sequence[Callable[[_Node], Value | None]]] = {
    "Cast": [_same_dtype],
    "Concat": [_only_input, _without_empty_parts],
    "Gather": [_whole_gather],
    "Not": [_opposite],
    "Reshape": [_same_shape, _constant_reshape],
    "Slice": [_whole_slice],
    "Squeeze": [_undone, _same_shape],
    "Transpose": [_axes_in_order],
    "Unsqueeze": [_undone],
    "Where": [_constant_condition],
    **{name: [_only_input] for name in ("Identity", "Max", "Min", "Sum")},
    **{name: [_same_shape] for name in ("Expand", "Flatten", "Tile")},
    **{name: [_neutral_operand] for name in _NEUTRAL},
}
