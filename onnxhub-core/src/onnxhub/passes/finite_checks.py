"""Leaves few checks for gaps and infinities, of the many that a pipeline's steps make.

- A check goes if its value is finite whatever the input, as a one-hot code is.
- It goes if a later check would catch the same values.
- Checks move forward through the linear steps after them, to where they merge and stand in no fusion's way. A sum that
  overflows then counts as infinite. So they stay put in a graph that itself makes huge numbers, as `nan_to_num` does.

Integer kernels lose a NaN, so in a graph that will be quantised no check is left to what comes after a product.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from onnxhub.ir.annotations import ANCHOR, GUARD, Check
from onnxhub.ir.graphs import known, made_by, remove_unused
from onnxhub.ir.guards import guard_nodes
from onnxhub.ir.schemas import attributes_of
from onnxhub.passes.rewiring import constant

_HUGE = 1e30
_MOVES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Neg", "Concat", "Cast")
_SCALINGS = ("Add", "Sub", "Mul", "Div")
_PRODUCTS = ("MatMul", "Gemm")
_KEEP_FINITE = (
    *_MOVES,
    *_PRODUCTS,
    *("Add", "Sub", "Mul", "Sum", "ReduceSum", "Abs", "Max", "Min", "Where"),
    *("Gather", "GatherElements", "ScatterElements", "Slice", "Expand", "ConstantOfShape", "LabelEncoder"),
)


def merge_finite_checks(graph: ir.Graph, *, through_products: bool = True) -> None:
    checks = {node: rule.check for node, _, rule in guard_nodes(graph) if rule.check in _CAUGHT_BY}
    if not checks:
        return
    flow = _Flow(graph, through_products)
    finite = _always_finite(graph)
    for node, check in list(checks.items()):
        if node.inputs[0] in finite or flow.is_caught_later(node, check):
            _drop(node)
            del checks[node]
    if not _makes_huge_numbers(graph):
        for check in _CAUGHT_BY:
            flow.move_forward([node for node in checks if checks[node] is check], check, finite)
    remove_unused(graph)


_CAUGHT_BY = {Check.FINITE: (Check.FINITE,), Check.NO_INFINITY: (Check.FINITE, Check.NO_INFINITY)}


def _drop(guard: ir.Node) -> None:
    guard.outputs[0].replace_all_uses_with(constant(np.zeros(0, np.int64)))
    guard.replace_input_with(0, None)


def _is_float(value: ir.Value | None) -> bool:
    return value is not None and value.dtype is not None and value.dtype.is_floating_point()


def _is_finite_constant(value: ir.Value | None) -> bool:
    array = known(value)
    return array is not None and bool(np.isfinite(array).all())


def _always_finite(graph: ir.Graph) -> set[ir.Value | None]:
    """The computed floats that come from integers, strings and finite tables alone."""
    finite: set[ir.Value | None] = set()
    for node in graph:
        if node.op_type not in _KEEP_FINITE or not _is_float(node.outputs[0]):
            continue
        operands = [] if node.op_type == "LabelEncoder" else list(filter(_is_float, node.inputs))
        if all(x in finite or _is_finite_constant(x) for x in operands) and _has_finite_attributes(node):
            finite.add(node.outputs[0])
    return finite


def _has_finite_attributes(node: ir.Node) -> bool:
    arrays = [np.asarray(value) for name, value in attributes_of(node).items() if not name.startswith("keys")]
    return all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f")


def _makes_huge_numbers(graph: ir.Graph) -> bool:
    bounds = [known(x) for node in graph if node.op_type in ("Where", "Clip", "Min", "Max") for x in node.inputs]
    sizes = [np.abs(array).astype(float) for array in bounds if array is not None and array.dtype.kind == "f"]
    return any(((size > _HUGE) & (size < np.inf)).any() for size in sizes)


@dataclass(frozen=True)
class _Flow:
    """Where the gaps and infinities of a value go."""

    graph: ir.Graph
    through_products: bool

    def passes_on(self, node: ir.Node, place: int, check: Check) -> Check | None:
        """The check of the node's result that catches all which `check` catches in its operand, if there is one."""
        if node.domain or ANCHOR.get(node) or node.graph is not self.graph or not _is_float(node.outputs[0]):
            return None
        name = node.op_type
        if name in _MOVES:
            return check
        if name == "Where":
            test = made_by(node.inputs[0], "IsNaN")
            fills_gaps = place == 2 and test is not None and test.inputs[0] is node.inputs[2]
            return check if fills_gaps and check is Check.NO_INFINITY else None
        if name in _SCALINGS and place == 0 and _is_finite_constant(node.inputs[1]):
            makes_nan = name == "Mul" and not np.all(known(node.inputs[1]))
            return Check.FINITE if makes_nan else check
        if name in ("Add", "Sub", "Mul", "Sum") or (name in _PRODUCTS and place == 0 and self.through_products):
            return Check.FINITE
        return None

    def is_caught_later(self, guard: ir.Node, check: Check) -> bool:
        """Whether another guard rejects all that this one does."""
        pending = [(guard.inputs[0], check)]
        seen = set(pending)
        for value, needed in pending:
            assert value is not None
            for reader, place in value.uses():
                if rule := GUARD.get(reader):
                    if reader is not guard and reader.graph is self.graph and rule.check in _CAUGHT_BY[needed]:
                        return True
                elif (later := self.passes_on(reader, place, needed)) and (reader.outputs[0], later) not in seen:
                    seen.add((reader.outputs[0], later))
                    pending.append((reader.outputs[0], later))
        return False

    def move_forward(self, guards: list[ir.Node], check: Check, finite: set[ir.Value | None]) -> None:
        """Each guard goes on to a result, if the result's check fails for nothing but what the guards catch."""
        guard_of = {guard.inputs[0]: guard for guard in guards}
        covered = finite | set(guard_of)
        for node in self.graph:
            places = [
                place
                for place, x in enumerate(node.inputs)
                if x in guard_of and self.passes_on(node, place, check) is check
            ]
            if not places or not _is_linear(node):
                continue
            if all(x in covered or _is_finite_constant(x) for x in filter(_is_float, node.inputs)):
                first, *others = (guard_of.pop(x) for x in dict.fromkeys(node.inputs[place] for place in places))
                for other in others:
                    _drop(other)
                first.replace_input_with(0, node.outputs[0])
                guard_of[node.outputs[0]] = first
                covered.add(node.outputs[0])


def _is_linear(node: ir.Node) -> bool:
    """Whether finite operands of an everyday size give a finite result. A negation gains nothing."""
    if node.op_type == "Cast":
        x, result = node.inputs[0], node.outputs[0]
        assert x is not None and x.dtype is not None and result.dtype is not None
        return result.dtype.bitwidth >= x.dtype.bitwidth
    if node.op_type in ("Mul", "Div", *_PRODUCTS):
        factors = known(node.inputs[1])
        return factors is not None and (node.op_type != "Div" or bool(factors.all()))
    return node.op_type not in ("Where", "Neg")
