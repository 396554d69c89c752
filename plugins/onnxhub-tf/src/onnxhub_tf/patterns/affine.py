"""Reads a tensor of a loop's body as a sum of matrix products and a bias, however the body splits and joins them.

The ops that pick columns are applied to the matrices by their own converters, which fold constants.
"""

from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Array, Builder, Value
from onnxhub_tf.graph.nodes import Node, Tensor
from onnxhub_tf.ops.table import OPS, convert
from onnxhub_tf.patterns.matching import kind, number

# The matrix that multiplies each tensor, or each group of tensors joined side by side. The empty group has the bias.
Terms = dict[tuple[Tensor, ...], Array]

_DEEPEST = 16
_FOLDING = ("Const", "Split", "SplitV", "Unpack", "Squeeze", "Reshape", "StridedSlice", "Slice", "ConcatV2", "Cast")


class Algebra:
    def __init__(self) -> None:
        self._op = Builder()
        self._constants: dict[Tensor, Array | None] = {}
        self._terms: dict[Tensor, Terms | None] = {}

    def constant(self, tensor: Tensor, depth: int = 0) -> Array | None:
        if tensor.op == "Const":
            return tensor.constant
        if tensor not in self._constants:
            folds = depth < _DEEPEST and tensor.op in (*_FOLDING, "Transpose", "Mul", "AddV2", "Fill")
            inputs: list[Array | None] = [self.constant(x, depth + 1) for x in tensor.node.inputs] if folds else [None]
            self._constants[tensor] = self._apply(tensor, inputs)
        return self._constants[tensor]

    def _apply(self, tensor: Tensor, inputs: list[Array | None]) -> Array | None:
        if tensor.op not in OPS or any(x is None for x in inputs):
            return None
        try:
            result = convert(self._op, tensor.node, [self._op.constant(x) for x in inputs])[tensor.port]
        except (OnnxHubError, ValueError, TypeError, IndexError):  # the loop's own conversion will say why
            return None
        return result.const if isinstance(result, Value) else None

    def terms(self, tensor: Tensor, depth: int = 0) -> Terms | None:
        if tensor not in self._terms:
            self._terms[tensor] = self._read(tensor, depth + 1) if depth < _DEEPEST else None
        return self._terms[tensor]

    def _read(self, tensor: Tensor, depth: int) -> Terms | None:
        node, op = tensor.node, kind(tensor.node)
        if (value := self.constant(tensor)) is not None:
            return {(): value.reshape(1, -1)} if value.ndim < 2 or value.shape[:-1] == (1,) else None
        if op == "MatMul":
            return self._product(node)
        if op == "Add":
            a, b = (self.terms(x, depth) for x in node.inputs)
            return None if a is None or b is None else added(a, b)
        if op == "Mul":
            for x, factor in (node.inputs, node.inputs[::-1]):
                if (scale := number(factor)) is not None and (terms := self.terms(x, depth)):
                    return {key: matrix * scale for key, matrix in terms.items()}
        return self.picked(tensor, self.terms(node.inputs[op == "Split"], depth)) if self._picks_columns(node) else None

    def picked(self, tensor: Tensor, terms: Terms | None) -> Terms | None:
        """The columns that a Split or a slice takes from these terms."""
        node, place = tensor.node, int(tensor.op == "Split")
        if terms is None or not self._picks_columns(node):
            return None
        others = [self.constant(x) for x in node.inputs]
        picked: dict[Any, Any] = {
            key: self._apply(tensor, [*others[:place], matrix, *others[place + 1 :]]) for key, matrix in terms.items()
        }
        return None if any(matrix is None for matrix in picked.values()) else picked

    def _product(self, node: Node) -> Terms | None:
        x, matrix = node.inputs[0], self.constant(node.inputs[1])
        if matrix is None or matrix.ndim != 2 or node.attrs["transpose_a"]:
            return None
        is_joined = x.op == "ConcatV2" and number(x.node.inputs[-1]) in (1, -1)
        return {tuple(x.node.inputs[:-1]) if is_joined else (x,): matrix.T if node.attrs["transpose_b"] else matrix}

    def _picks_columns(self, node: Node) -> bool:
        if node.op in ("Split", "SplitV"):
            return number(node.inputs[0 if node.op == "Split" else 2]) in (1, -1)
        if node.op != "StridedSlice":
            return False
        attrs, steps = node.attrs, self.constant(node.inputs[3])
        keeps_rows = attrs["ellipsis_mask"] == 1 or (
            attrs["begin_mask"] & attrs["end_mask"] & 1 and not attrs["ellipsis_mask"]
        )
        keeps_rank = not attrs["new_axis_mask"] and not attrs["shrink_axis_mask"]
        return bool(keeps_rows and keeps_rank and steps is not None and steps.tolist() == [1, 1])


def added(a: Terms, b: Terms) -> Terms | None:
    width = max(matrix.shape[1] for matrix in (*a.values(), *b.values()))
    total: Terms = {}
    for key, matrix in (*a.items(), *b.items()):
        if matrix.shape[1] not in (1, width) or len(total.get(key, matrix)) != len(matrix):
            return None
        wide = np.broadcast_to(matrix, (len(matrix), width))
        total[key] = total[key] + wide if key in total else wide
    return total
