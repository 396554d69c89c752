"""Finds the inputs whose rows a graph pairs, so that they must be equally many."""

from collections.abc import Iterable

import numpy as np

from onnxhub_tf.graph.nodes import Node, Tensor, origin
from onnxhub_tf.graph.program import Program

_NONE: frozenset[str] = frozenset()


def paired_inputs(program: Program) -> set[frozenset[str]]:
    """Groups of inputs that meet row by row. An op that is not known to keep them apart is taken to pair them."""
    rows = {entry.node: frozenset([name]) for name, entry in program.inputs.items()}
    for node in program.graph.nodes:
        if node not in rows:
            rows[node] = _NONE.union(*(rows.get(source, _NONE) for source in _paired_sources(node)))
    return set(rows.values())


def _paired_sources(node: Node) -> Iterable[Node]:
    """The nodes whose rows the rows of this one's result follow."""
    captured = [capture for block in node.blocks for capture in block.captures]
    return [*(tensor.node for tensor in _paired_operands(node)), *captured]


def _paired_operands(node: Node) -> list[Tensor]:
    operands = node.inputs
    if node.op == "MatMul" and node.attrs.get("transpose_b") and not node.attrs.get("transpose_a"):
        return operands[:1]
    if node.op == "SparseReshape":  # the other operands are shapes
        return operands[:1]
    if node.op == "Transpose" and _starts_with_zero(operands[1:]) is False:
        return []
    if node.op == "ConcatV2" and _starts_with_zero(operands[-1:]):
        return []
    if node.op == "GatherV2" and not node.attrs.get("batch_dims") and _starts_with_zero(operands[2:]):
        return operands[1:2]
    if node.op == "Einsum":
        terms = str(node.attrs.get("equation")).partition("->")[0].split(",")
        return [operand for operand, term in zip(operands, terms, strict=False) if term[:1] == terms[0][:1]]
    return operands


def _starts_with_zero(operands: list[Tensor]) -> bool | None:
    """Of the first of these, an axis or an order of axes. None if it is no constant."""
    value = origin(operands[0]).constant if operands else None
    if value is None or not value.size:
        return None
    return bool(np.ravel(value)[0] == 0)
