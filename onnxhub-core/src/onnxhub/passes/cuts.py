"""Cuts out a part of a table's graph, so that it can run on some of the rows at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass

import onnx_ir as ir

from onnxhub.ir import Builder, TensorType, Value
from onnxhub.ir.annotations import ANCHOR
from onnxhub.ir.graphs import inner_nodes
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import Dim, type_of

LARGE_ROW_BYTES = 1 << 14


@dataclass(frozen=True)
class Cut:
    """The graph in three parts. `inside` reads the rows of `given`, and what comes after reads its `results`."""

    before: list[ir.Node]
    inside: list[ir.Node]
    after: list[ir.Node]
    given: list[ir.Value]
    results: list[ir.Value]

    def rebuilt(self, graph: ir.Graph, middle: Callable[[Rewriter], Sequence[Value]]) -> ir.Graph:
        """A copy of the graph, in which `middle` builds the results from the copy of what comes before."""
        op = Builder()
        rewriter = Rewriter(op)
        rewriter.values.update({raw: op.input(raw.name, type_of(raw)) for raw in graph.inputs})
        rewriter.copy(self.before)
        for raw, x in zip(self.results, middle(rewriter), strict=True):
            rewriter.values[raw] = x.refine(type_of(raw).shape)
        rewriter.copy(self.after)
        return finish(op, [rewriter.value(raw) for raw in graph.outputs], [raw.name for raw in graph.outputs])

    def answers(self, outer: Rewriter, inner: Rewriter, given: Sequence[Value]) -> list[Value]:
        """Has `inner` copy the nodes inside, for these rows of the given values."""
        inner.values = outer.values | dict(zip(self.given, given, strict=True))
        inner.copy(self.inside)
        return [inner.value(raw) for raw in self.results]


def rows_of(graph: ir.Graph) -> str | None:
    """The name of the dim that counts the rows, if that is free."""
    rows = next(iter(type_of(graph.inputs[0]).shape or ()), None)
    return rows if isinstance(rows, str) else None


def row_bytes(value: ir.Value) -> int:
    """Zero unless exactly one dim is free."""
    given = type_of(value)
    sizes = [dim for dim in given.shape or () if isinstance(dim, int)]
    if len(sizes) != len(given.shape or ()) - 1:
        return 0
    return math.prod(sizes) * given.dtype.itemsize


def holds_rows(value: ir.Value, rows: Dim) -> bool:
    shape = type_of(value).shape
    return bool(shape and shape[0] == rows and rows not in shape[1:])


def reads(node: ir.Node) -> Iterator[ir.Value]:
    """The computed values of the main graph that a node or its bodies read."""
    for reader in (node, *inner_nodes(node)):
        for value in reader.inputs[:1] if ANCHOR.get(reader) else reader.inputs:
            if value is not None and value.const_value is None and value.graph is node.graph:
                yield value


def cut_round(
    graph: ir.Graph, chosen: Set[ir.Node | None], after: Set[ir.Node | None], can_enter: Callable[[ir.Value], bool]
) -> Cut:
    """`after` has the nodes that depend on the chosen ones. `can_enter` says which values may be taken in parts."""
    # What the chosen nodes read and may not be, such as the number of rows, is computed again for each part.
    inside = set(chosen)
    given: dict[ir.Value, None] = {}
    for node in reversed(graph):
        for value in reads(node) if node in inside else ():
            if can_enter(value) and value.producer() not in chosen:
                given[value] = None
            else:
                inside.add(value.producer())
    needed = dict.fromkeys([*(value for node in graph if node in after for value in reads(node)), *graph.outputs])
    return Cut(
        before=[node for node in graph if node not in chosen and node not in after],
        inside=[node for node in graph if node in inside],
        after=[node for node in graph if node in after],
        given=list(given),
        results=[value for value in needed if value.producer() in chosen],
    )


class ForSomeRows(Rewriter):
    """Copies nodes for another number of rows."""

    def __init__(self, op: Builder, rows: Dim, size: Dim) -> None:
        super().__init__(op)
        self.rows = rows
        self.size = size

    def type(self, raw: ir.Value) -> TensorType:
        given = type_of(raw)
        shape = None if given.shape is None else [self.size if dim == self.rows else dim for dim in given.shape]
        return TensorType(given.dtype, shape, sequence=given.sequence)
