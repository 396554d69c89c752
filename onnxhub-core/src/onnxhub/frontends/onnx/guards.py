"""Turns the nodes that fail in one of our own files back into guards, which are then written for the new target.

Such a node's name is the cause (see `opsets/guards.py`). Once it counts as passed, the rest of the old form is
constant, and falls away.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub.frontends.onnx.graph import Graph, Node
from onnxhub.frontends.onnx.table import Result
from onnxhub.ir import Builder, Value
from onnxhub.ir.annotations import OUT_OF_DOMAIN
from onnxhub.ir.graphs import made_by
from onnxhub.ir.types import BOOL, INT64
from onnxhub.ir.values import Inputs


def raised(op: Builder, node: Node, inputs: Inputs, attributes: Mapping[str, Any]) -> Result:
    """The node's output, if it is part of a guard."""
    if node.title == "If" and _only_names_causes(attributes["then_branch"].graph, attributes["else_branch"].graph):
        results: list[Value] = attributes["then_branch"]()
        return results
    if not _is_named_after_a_cause(node):
        return None
    x, operand = inputs[0], inputs[-1]
    assert x is not None and operand is not None
    if operand.const is not None:
        return None
    if node.title == "Gather" and x.const is not None and not attributes.get("axis"):
        return _checked_gather(op, x, operand, node.path)
    if node.title == "Compress" and x.const is not None and x.shape == operand.shape == (1,):
        _reject(op, ~operand, node.path)
        return x
    if node.title == "Slice" and _ends_by_its_step(inputs):
        _reject(op, operand < 1, node.path)
        return x
    return None


def _is_named_after_a_cause(node: Node) -> bool:
    return node.title in ("Compress", "Gather", "Slice") and ": " in node.path


def _ends_by_its_step(inputs: Inputs) -> bool:
    """Whether a Slice takes all rows by a step of 1, and else fails on a step of 0."""
    if len(inputs) != 5 or (end := inputs[2]) is None or (step := inputs[4]) is None:
        return False
    product = made_by(end.raw, "Mul")
    return product is not None and step.raw in product.inputs


def _only_names_causes(then_branch: Graph, else_branch: Graph) -> bool:
    """Whether the If is the one that only a faulty batch enters."""
    passes_one = [array.tolist() for array in else_branch.constants.values()] in ([], [[1]])
    does_nothing = all(node.title == "Identity" for node in else_branch.nodes) and passes_one
    gives_a_step = [str(then_branch.types.get(name)) for name in then_branch.outputs] == ["int64[1]"]
    return does_nothing and gives_a_step and any(map(_is_named_after_a_cause, then_branch.nodes))


def _checked_gather(op: Builder, table: Value, indices: Value, cause: str) -> Value:
    assert table.const is not None
    length = len(table.const)
    if length == 1 and indices.shape == ():
        for faults in _counted(op, indices):
            _reject(op, faults, cause)
        return op.constant(table.const[0, ...])
    places = indices.astype(INT64)
    _reject(op, (places < -length) | (places >= length), cause)
    return op.Gather(table, indices)


def _counted(op: Builder, count: Value) -> list[Value]:
    """The faults that a count adds up. They keep their rows, so a target that cannot fail marks only those."""
    if count.dtype == BOOL:
        return [count]
    maker = made_by(count.raw, "Add", "Concat", "ReduceSum", "Cast")
    if maker is not None and count.dtype == np.int32:
        read = maker.inputs[:1] if maker.op_type == "ReduceSum" else maker.inputs
        return [faults for raw in read if raw is not None for faults in _counted(op, op.writer.wrap(raw))]
    return [~op.Equal(count.astype(INT64), 0)]


def _reject(op: Builder, faults: Value, cause: str) -> None:
    with op.writer.on_behalf_of(""):
        op.require(~faults, cause.removesuffix(OUT_OF_DOMAIN), domain=cause.endswith(OUT_OF_DOMAIN))
