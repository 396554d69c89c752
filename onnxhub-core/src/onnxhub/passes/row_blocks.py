"""Makes a graph work through a table in blocks of rows, where one row alone needs a large tensor.

The nodes from the first large tensor on stand twice in an If: as they are for a few rows, and in a Loop over blocks for
more. Both share the weights. It holds only for graphs that answer each row by itself.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnxhub.ir import Builder, Step, TensorType, Value
from onnxhub.ir.annotations import ANCHOR
from onnxhub.ir.graphs import all_nodes, bodies
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import STRING, Dim, type_of

_LARGE_ROW_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 24
"""For the largest tensor of one block."""
_MOST_OPERANDS = 256
"""A join of more columns stays outside. A body's load time grows with the square of the outer values it reads."""
_LEAST_GAIN = 4
"""The outputs are held whole in any case, so the largest tensor must be this many times their size."""


@dataclass(frozen=True)
class _Cut:
    """The graph in three parts. `inside` reads the rows of `given`, and what comes after reads its `results`."""

    before: list[ir.Node]
    inside: list[ir.Node]
    after: list[ir.Node]
    given: list[ir.Value]
    results: list[ir.Value]


def in_row_blocks(graph: ir.Graph) -> ir.Graph | None:
    """None if it would not help."""
    rows = next(iter(type_of(graph.inputs[0]).shape or ()), None)
    largest = max((_row_bytes(value) for node in graph for value in node.outputs), default=0)
    if not isinstance(rows, str) or largest < max(_LARGE_ROW_BYTES, _LEAST_GAIN * sum(map(_row_bytes, graph.outputs))):
        return None
    cut = _cut(graph, rows)
    if not cut.given or not all(_holds_rows(value, rows) and _row_bytes(value) for value in cut.results):
        return None

    op = Builder()
    rewriter = Rewriter(op)
    rewriter.values.update({raw: op.input(raw.name, type_of(raw)) for raw in graph.inputs})
    rewriter.copy(cut.before)
    results = _by_blocks(rewriter, cut, rows, size=max(1, _BLOCK_BYTES // largest))
    for raw, x in zip(cut.results, results, strict=True):
        rewriter.values[raw] = x.refine(type_of(raw).shape)
    rewriter.copy(cut.after)
    return finish(op, [rewriter.value(raw) for raw in graph.outputs], [raw.name for raw in graph.outputs])


def _row_bytes(value: ir.Value) -> int:
    """Zero unless exactly one dim is free."""
    given = type_of(value)
    sizes = [dim for dim in given.shape or () if isinstance(dim, int)]
    if len(sizes) != len(given.shape or ()) - 1:
        return 0
    return math.prod(sizes) * given.dtype.itemsize


def _holds_rows(value: ir.Value, rows: Dim) -> bool:
    shape = type_of(value).shape
    return bool(shape and shape[0] == rows and rows not in shape[1:])


def _reads(node: ir.Node) -> Iterator[ir.Value]:
    """The computed values of the main graph that a node or its bodies read."""
    for reader in (node, *(inner for body in bodies(node) for inner in all_nodes(body))):
        for value in reader.inputs[:1] if ANCHOR.get(reader) else reader.inputs:
            if value is not None and value.const_value is None and value.graph is node.graph:
                yield value


def _cut(graph: ir.Graph, rows: Dim) -> _Cut:
    blocked: set[ir.Node | None] = set()
    after: set[ir.Node | None] = set()
    for node in graph:
        producers = {value.producer() for value in _reads(node)}
        is_large = max(map(_row_bytes, node.outputs)) >= _LARGE_ROW_BYTES and len(node.inputs) <= _MOST_OPERANDS
        # Labels are looked up afterwards, since old runtimes cannot stack strings. Trees are not written twice.
        ends_it = type_of(node.outputs[0]).dtype == STRING or node.op_type == "TreeEnsemble"
        if producers & after or (producers & blocked and ends_it):
            after.add(node)
        elif producers & blocked or (is_large and not ends_it):
            blocked.add(node)

    # What they read and is no table of rows, such as the number of rows, is computed again for each block.
    inside = set(blocked)
    given: dict[ir.Value, None] = {}
    for node in reversed(graph):
        for value in _reads(node) if node in inside else ():
            if _holds_rows(value, rows) and value.producer() not in blocked:
                given[value] = None
            else:
                inside.add(value.producer())
    needed = dict.fromkeys([*(value for node in graph if node in after for value in _reads(node)), *graph.outputs])
    return _Cut(
        before=[node for node in graph if node not in blocked and node not in after],
        inside=[node for node in graph if node in inside],
        after=[node for node in graph if node in after],
        given=list(given),
        results=[value for value in needed if value.producer() in blocked],
    )


def _by_blocks(outer: Rewriter, cut: _Cut, rows: Dim, size: int) -> list[Value]:
    op = outer.op
    whole = [outer.value(raw) for raw in cut.given]
    count = op.size(whole[0], 0)

    def answers(rewriter: Rewriter, given: Sequence[Value]) -> list[Value]:
        rewriter.values = outer.values | dict(zip(cut.given, given, strict=True))
        rewriter.copy(cut.inside)
        return [rewriter.value(raw) for raw in cut.results]

    def one_block(index: Value) -> Step:
        # The last block is filled up with the last row, since a Loop stacks results of one shape.
        picks = op.Min(index * size + op.Range(0, size, 1), count - 1)
        return Step(scanned=answers(_ForBlock(op, rows, size), [op.Gather(x, picks) for x in whole]))

    def all_blocks() -> list[Value]:
        stacks = op.loop(one_block, trips=(count + (size - 1)) / size)
        return [op.Reshape(stack, [-1, *stack.dims[2:]])[:count] for stack in stacks]

    return op.if_(count <= size, lambda: answers(Rewriter(op), whole), all_blocks)


class _ForBlock(Rewriter):
    """In a block, the number of rows is fixed."""

    def __init__(self, op: Builder, rows: Dim, size: int) -> None:
        super().__init__(op)
        self.rows = rows
        self.size = size

    def type(self, raw: ir.Value) -> TensorType:
        given = type_of(raw)
        shape = None if given.shape is None else [self.size if dim == self.rows else dim for dim in given.shape]
        return TensorType(given.dtype, shape, sequence=given.sequence)
