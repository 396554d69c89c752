"""Makes a graph work through a table in blocks of rows, where one row alone needs a large tensor.

The nodes from the first large tensor on stand twice in an If: as they are for a few rows, and in a Loop over blocks for
more. Both share the weights. It holds only for graphs that answer each row by itself.
"""

from __future__ import annotations

import onnx_ir as ir

from onnxhub.ir import Step, Value
from onnxhub.ir.graphs import inner_nodes
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.types import STRING, Dim, type_of
from onnxhub.passes.cuts import LARGE_ROW_BYTES, Cut, ForSomeRows, cut_round, holds_rows, reads, row_bytes, rows_of

_BLOCK_BYTES = 1 << 24
"""For the largest tensor of one block."""
_MOST_OPERANDS = 256
"""A join of more columns stays outside. A body's load time grows with the square of the outer values it reads."""
_LEAST_GAIN = 4
"""The outputs are held whole in any case, so the largest tensor must be this many times their size."""


def in_row_blocks(graph: ir.Graph) -> ir.Graph | None:
    """None if it would not help."""
    rows = rows_of(graph)
    largest = max((row_bytes(value) for node in graph for value in node.outputs), default=0)
    if rows is None or largest < max(LARGE_ROW_BYTES, _LEAST_GAIN * sum(map(row_bytes, graph.outputs))):
        return None
    cut = _cut(graph, rows)
    if not cut.given or not all(holds_rows(value, rows) and row_bytes(value) for value in cut.results):
        return None
    size = max(1, _BLOCK_BYTES // largest)
    return cut.rebuilt(graph, lambda outer: _by_blocks(outer, cut, rows, size))


def _cut(graph: ir.Graph, rows: Dim) -> Cut:
    blocked: set[ir.Node | None] = set()
    after: set[ir.Node | None] = set()
    for node in graph:
        producers = {value.producer() for value in reads(node)}
        is_large = max(map(row_bytes, node.outputs)) >= LARGE_ROW_BYTES and len(node.inputs) <= _MOST_OPERANDS
        # Labels are looked up afterwards, since old runtimes cannot stack strings. Trees are not written twice.
        ends_it = type_of(node.outputs[0]).dtype == STRING or _holds_trees(node)
        if producers & after or (producers & blocked and ends_it):
            after.add(node)
        elif producers & blocked or (is_large and not ends_it):
            blocked.add(node)
    return cut_round(graph, blocked, after, can_enter=lambda value: holds_rows(value, rows))


def _holds_trees(node: ir.Node) -> bool:
    return any(part.op_type == "TreeEnsemble" for part in (node, *inner_nodes(node)))


def _by_blocks(outer: Rewriter, cut: Cut, rows: Dim, size: int) -> list[Value]:
    op = outer.op
    whole = [outer.value(raw) for raw in cut.given]
    count = op.size(whole[0], 0)

    def one_block(index: Value) -> Step:
        # The last block is filled up with the last row, since a Loop stacks results of one shape.
        picks = op.Min(index * size + op.Range(0, size, 1), count - 1)
        return Step(scanned=cut.answers(outer, ForSomeRows(op, rows, size), [op.Gather(x, picks) for x in whole]))

    def all_blocks() -> list[Value]:
        stacks = op.loop(one_block, trips=(count + (size - 1)) / size)
        return [op.Reshape(stack, [-1, *stack.dims[2:]])[:count] for stack in stacks]

    return op.if_(count <= size, lambda: cut.answers(outer, Rewriter(op), whole), all_blocks)
