"""Puts the part of a table's graph that splits texts into a Loop over groups of rows, as ml/text/groups.py forms them.

That part runs from each tokeniser until only plain nodes are left, which take and give a small row for each text.

It holds only for graphs that answer each row by itself. Within one, a value with a row for each text may still depend
on the batch, as a row's number or a place in a flat vector does. So only plain nodes may lead to the Loop, or from it.
"""

from __future__ import annotations

from collections.abc import Iterable

import onnx_ir as ir

from onnxhub.ir import Value
from onnxhub.ir.annotations import ANCHOR, GUARD
from onnxhub.ir.graphs import inner_nodes
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.types import STRING, type_of
from onnxhub.ml.text.groups import by_groups
from onnxhub.passes.cuts import LARGE_ROW_BYTES, Cut, ForSomeRows, cut_round, holds_rows, reads, row_bytes, rows_of

_TOKENISERS = ("Tokenizer", "StringSplit")
_ROWS_OF_A_GROUP = "group"


def in_text_groups(graph: ir.Graph) -> ir.Graph | None:
    """None if it splits no texts, or gives rows of no fixed size, which are as long as the longest in any case."""
    rows = rows_of(graph)
    tokenisers = {node for node in graph if _splits_texts(node)}
    if rows is None or not tokenisers:
        return None
    following = _from(graph, tokenisers)
    own_rows = _own_rows(graph, rows)
    grouped = _grouped(graph, following, own_rows, rows) | tokenisers
    cut = cut_round(graph, grouped, following - grouped, can_enter=own_rows.__contains__)
    # A Loop cannot join results of no fixed size.
    if not all(holds_rows(raw, rows) and row_bytes(raw) for raw in cut.results):
        return None
    texts = [raw for raw in cut.given if type_of(raw).dtype == STRING]
    if not texts or not cut.results:
        return None
    return cut.rebuilt(graph, lambda outer: _by_groups(outer, cut, texts, rows))


def _splits_texts(node: ir.Node) -> bool:
    inner = inner_nodes(node)
    return any(each.op_type in _TOKENISERS for each in (node, *inner))


def _from(graph: ir.Graph, first: Iterable[ir.Node]) -> set[ir.Node]:
    """These nodes, and all that depend on them."""
    found = set(first)
    for node in graph:
        if any(raw.producer() in found for raw in reads(node)):
            found.add(node)
    return found


def _own_rows(graph: ir.Graph, rows: str) -> set[ir.Value]:
    """The values in which each row comes from the same row of the inputs alone."""
    found = {raw for raw in graph.inputs if holds_rows(raw, rows)}
    for node in graph:
        if node.op_type != "CumSum" and not _splits_texts(node) and found.issuperset(reads(node)):
            found.update(raw for raw in node.outputs if holds_rows(raw, rows))
    return found


def _grouped(graph: ir.Graph, following: set[ir.Node], own_rows: set[ir.Value], rows: str) -> set[ir.Node]:
    """Of the nodes that follow the tokenisers: those that are not plain, and all that lead to them."""

    def is_small_row(raw: ir.Value) -> bool:
        return holds_rows(raw, rows) and 0 < row_bytes(raw) < LARGE_ROW_BYTES

    def is_plain(node: ir.Node) -> bool:
        takes_rows = all(raw in own_rows or (raw.producer() in following and is_small_row(raw)) for raw in reads(node))
        gives_rows = GUARD.get(node) is not None or all(holds_rows(raw, rows) for raw in node.outputs)
        return takes_rows and gives_rows

    grouped = {node for node in following if not ANCHOR.get(node) and not is_plain(node)}
    for node in reversed(graph):
        if node in grouped:
            grouped.update(following.intersection(raw.producer() for raw in reads(node)))
    return grouped


def _by_groups(outer: Rewriter, cut: Cut, texts: list[ir.Value], rows: str) -> list[Value]:
    op = outer.op

    def one_group(start: Value, stop: Value) -> list[Value]:
        inner = ForSomeRows(op, rows, _ROWS_OF_A_GROUP)
        given = [op.Slice(outer.value(raw), start, stop, [0]).refine(inner.type(raw).shape) for raw in cut.given]
        return cut.answers(outer, inner, given)

    return by_groups([outer.value(raw) for raw in texts], one_group, [type_of(raw).dtype for raw in cut.results])
