"""Removes the Transposes in which spatial converters wrap their ops.

One sweep runs forward, and carries each Transpose past the nodes that do not mind the order of axes:

- Two Transposes in a row become one, or none.
- An elementwise node, Concat, Pad, Slice, a reduction and the like is rewritten to act before the Transpose.
- That happens only if its other operands can follow for free: constants, values transposed the same way, and
  values with one long axis beside the batch.
- A Transpose that is left, and moves only axes of length 1, becomes a Reshape.
"""

from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.ir.annotations import GUARD
from onnxhub.ir.graphs import known, made_by
from onnxhub.passes.rewiring import constant, hand_over, node_beside, operand, set_operand

Permutation = tuple[int, ...]

_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater
    GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul
    Neg Not Or Pow PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan
    Tanh ThresholdedRelu Where Xor
"""
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
_DEFAULT_AXIS = {"Softmax": -1, "LogSoftmax": -1}


def move_transposes(graph: ir.Graph) -> None:
    """Edits the graph and its subgraphs in place."""
    for inner in (graph, *graph.subgraphs()):
        _Sweep(inner).run()


def _inverse(perm: Sequence[int]) -> Permutation:
    return tuple(int(axis) for axis in np.argsort(perm))


def _is_identity(perm: Sequence[int]) -> bool:
    return all(place == axis for place, axis in enumerate(perm))


def _without(perm: Permutation, dropped: Sequence[int]) -> Permutation:
    """The permutation that is left when these axes of the untransposed value go."""
    return _inverse(_inverse([axis for axis in perm if axis not in dropped]))


def _permuted(shape: ir.Shape | None, perm: Sequence[int]) -> ir.Shape | None:
    return None if shape is None else ir.Shape([shape[axis] for axis in perm])


def _pending(value: ir.Value | None) -> tuple[ir.Value, Permutation] | None:
    """The value and the permutation of which this one is the Transpose."""
    node = made_by(value, "Transpose")
    if node is None or "perm" not in node.attributes or node.inputs[0] is None:
        return None
    return node.inputs[0], tuple(node.attributes["perm"].as_ints())


class _Sweep:
    """Each rule gets a node and the permutation on its data. If it can, it rewrites the node and returns the
    permutation that its results now lack."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self.transposed: dict[tuple[ir.Value, Permutation], ir.Value] = {}
        self.rules: dict[str, Callable[[ir.Node, Permutation], Permutation | None]] = {
            **dict.fromkeys(_ELEMENTWISE.split(), self.elementwise),
            **{f"Reduce{name}": self.reduction for name in _REDUCTIONS.split()},
            **dict.fromkeys(("ArgMax", "ArgMin", "Gather", "Split", "Softmax", "LogSoftmax"), self.along_axis),
            **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), self.quantisation),
            "Concat": self.concat,
            "Pad": self.pad,
            "Slice": self.slice,
            "Squeeze": self.squeeze,
        }

    def run(self) -> None:
        for node in list(self.graph):
            if node.domain or GUARD.get(node) is not None:
                continue
            if node.op_type == "Transpose":
                self.merge(node)
            elif node.op_type == "Shape":
                self.shape(node)
            elif rule := self.rules.get(node.op_type):
                data = node.inputs if rule in (self.elementwise, self.concat) else node.inputs[:1]
                pending = next(filter(None, map(_pending, data)), None)
                if pending and (lacking := rule(node, pending[1])) is not None:
                    self.transpose_results(node, lacking)
        for node in reversed(list(self.graph)):
            if made_by(node.outputs[0], "Transpose"):
                if node.outputs[0].uses() or node.outputs[0].is_graph_output():
                    self.to_reshape(node)
                else:
                    self.graph.remove(node, safe=True)

    def merge(self, node: ir.Node) -> None:
        result = node.outputs[0]
        if (outer := _pending(result)) is None:
            return
        source, perm = outer
        if inner := _pending(source):
            source, perm = inner[0], tuple(inner[1][axis] for axis in perm)
            node.replace_input_with(0, source)
            node.attributes["perm"] = ir.AttrInt64s("perm", perm)
        same = source if _is_identity(perm) else self.transposed.setdefault((source, perm), result)
        if same is result:
            return
        for reader, place in list(result.uses()):
            reader.replace_input_with(place, same)
        if result.is_graph_output():
            node.op_type = "Identity"
            node.attributes.clear()
            node.replace_input_with(0, same)

    def transpose_results(self, node: ir.Node, perm: Permutation) -> None:
        if _is_identity(perm):
            return
        for result in node.outputs:
            after = node_beside(node, "Transpose", [result], perm=perm)
            after.outputs[0].shape, result.shape = result.shape, _permuted(result.shape, _inverse(perm))
            self.graph.insert_after(node, after)
            hand_over(result, after.outputs[0])
            after.replace_input_with(0, result)
            self.transposed[result, perm] = after.outputs[0]

    def can_follow(self, value: ir.Value | None, perm: Permutation) -> bool:
        if value is None or ((pending := _pending(value)) and pending[1] == perm):
            return True
        if value.shape is None or len(value.shape) > len(perm):
            return False
        if all(dim == 1 for dim in value.shape) or (value, _inverse(perm)) in self.transposed:
            return True
        if known(value) is not None:
            return value.dtype != ir.DataType.STRING
        return len(value.shape) == len(perm) and _keeps_order(value.shape, _inverse(perm))

    def follow(self, node: ir.Node, place: int, perm: Permutation) -> None:
        """Gives the node its operand as it would be before the permutation."""
        value, back = node.inputs[place], _inverse(perm)
        if (pending := _pending(value)) and pending[1] == perm:
            node.replace_input_with(place, pending[0])
        elif value is None or value.shape is None or all(dim == 1 for dim in value.shape):
            return
        elif (array := known(value)) is not None:
            array = array.reshape((1,) * (len(perm) - array.ndim) + array.shape)
            set_operand(node, place, constant(array.transpose(back)))
        else:
            if (value, back) not in self.transposed:
                before = node_beside(node, "Transpose", [value], perm=back)
                before.outputs[0].shape = _permuted(value.shape, back)
                self.graph.insert_before(node, before)
                self.transposed[value, back] = before.outputs[0]
            node.replace_input_with(place, self.transposed[value, back])

    def elementwise(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        if not all(self.can_follow(value, perm) for value in node.inputs):
            return None
        for place in range(len(node.inputs)):
            self.follow(node, place, perm)
        return perm

    def quantisation(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        scale = node.inputs[1]
        if scale is None or scale.shape is None or len(scale.shape):
            return None
        return self.elementwise(node, perm)

    def concat(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        if self.elementwise(node, perm) is None:
            return None
        node.attributes["axis"] = ir.AttrInt64("axis", perm[node.attributes["axis"].as_int()])
        return perm

    def along_axis(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        axis = perm[node.attributes.get_int("axis", _DEFAULT_AXIS.get(node.op_type, 0)) or 0]
        keeps = node.attributes.get_int("keepdims", 1)
        if node.op_type == "Gather":
            indices = node.inputs[1]
            if indices is None or indices.shape is None or len(indices.shape) > 1:
                return None
            if len(perm) == 2 and axis == 1:
                return None  # Whole rows are copied far faster than single items.
            keeps = len(indices.shape)
        elif node.op_type in _DEFAULT_AXIS and axis != len(perm) - 1 and not self.is_turned_back(node):
            return None  # Runtimes transpose for a softmax on any axis but the last.
        node.attributes["axis"] = ir.AttrInt64("axis", axis)
        self.follow(node, 0, perm)
        return perm if keeps else _without(perm, [axis])

    @staticmethod
    def is_turned_back(node: ir.Node) -> bool:
        return any(reader.op_type == "Transpose" for reader in node.successors())

    def move_axes(
        self, node: ir.Node, place: int, perm: Permutation, default: Sequence[int] | None
    ) -> list[int] | None:
        """Maps the operand that lists axes, and takes the data from before the permutation."""
        axes = default if operand(node, place) is None else known(operand(node, place))
        if axes is None or not len(axes):
            return None
        moved = [perm[axis] for axis in axes]
        like = operand(node, place) or node.inputs[1]  # A Slice wants one dtype for all its numbers.
        is_narrow = like is not None and like.dtype == ir.DataType.INT32
        set_operand(node, place, constant(np.array(moved, np.int32 if is_narrow else np.int64)))
        self.follow(node, 0, perm)
        return moved

    def reduction(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        if (axes := self.move_axes(node, 1, perm, None)) is None:
            return None
        return perm if node.attributes.get_int("keepdims", 1) else _without(perm, axes)

    def squeeze(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        axes = self.move_axes(node, 1, perm, None)
        return None if axes is None else _without(perm, axes)

    def slice(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        starts = known(node.inputs[1])
        return None if self.move_axes(node, 3, perm, None if starts is None else range(len(starts))) is None else perm

    def pad(self, node: ir.Node, perm: Permutation) -> Permutation | None:
        pads = known(node.inputs[1])
        if pads is None or operand(node, 3) is not None:
            return None if self.move_axes(node, 3, perm, range(len(perm))) is None else perm
        set_operand(node, 1, constant(pads.reshape(2, -1)[:, _inverse(perm)].ravel()))
        self.follow(node, 0, perm)
        return perm

    def shape(self, node: ir.Node) -> None:
        if (pending := _pending(node.inputs[0])) is None:
            return
        axes = pending[1][node.attributes.get_int("start") : node.attributes.get_int("end")]
        result = node.outputs[0]
        picked = node_beside(node, "Gather", [result, constant(np.array(axes, np.int64))])
        picked.outputs[0].shape, result.shape = result.shape, ir.Shape([len(pending[1])])
        self.graph.insert_after(node, picked)
        hand_over(result, picked.outputs[0])
        picked.replace_input_with(0, result)
        node.attributes.clear()
        node.replace_input_with(0, pending[0])

    def to_reshape(self, node: ir.Node) -> None:
        pending = _pending(node.outputs[0])
        if pending is None or (shape := pending[0].shape) is None or not _keeps_order(shape, pending[1]):
            return
        # In a Reshape, 0 copies the dim that is in the same place.
        dims = [
            dim if isinstance(dim := shape[axis], int) else 0 if axis == place else None
            for place, axis in enumerate(pending[1])
        ]
        if None not in dims and 0 not in list(shape):
            node.op_type = "Reshape"
            node.attributes.clear()
            set_operand(node, 1, constant(np.array(dims, np.int64)))


def _keeps_order(shape: ir.Shape, perm: Permutation) -> bool:
    """Whether the permutation leaves the data where it lies in memory."""
    long_axes = [axis for axis in perm if shape[axis] != 1]
    return long_axes == sorted(long_axes)
