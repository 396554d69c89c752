"""Reads from a turn's graph how it changes a value that the loop carries, so that most loops need no Loop."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import onnx_ir as ir

from onnxhub.ir import Builder, Value
from onnxhub.trace.values.scalars import zero_of


class Increase(NamedTuple):
    """What a turn adds to a number, or to the end of a string."""

    amount: Value
    additions: int
    """The most that it makes on any path. Floats would be rounded differently if several were summed first."""


class Recurrences:
    def __init__(self, op: Builder, carried: Collection[Value]) -> None:
        """`carried` are the values before a turn, whose nodes must have been built by now."""
        self._op = op
        self._dependent = {x.raw for x in carried}
        later, unseen = [], {x.raw.producer() for x in carried}
        for node in reversed(op.writer.block.graph):
            if not unseen:
                break
            unseen.discard(node)
            later.append(node)
        for node in reversed(later):
            if any(x in self._dependent for x in _reads(node)):
                self._dependent.update(node.outputs)

    def is_fresh(self, after: Value) -> bool:
        """Whether it owes nothing to earlier turns."""
        return after.raw not in self._dependent

    def increase(self, before: Value, after: Value) -> Increase | None:
        """If the turn only adds to the value, by amounts that owe nothing to earlier turns."""
        if before.dtype.kind == "b":
            return None
        zero = zero_of(self._op, before.dtype)
        known: dict[ir.Value | None, Increase | None] = {before.raw: Increase(zero, 0)}
        pending: list[ir.Value | None] = [after.raw]
        while pending:
            raw = pending[-1]
            node = None if raw is None or raw not in self._dependent else raw.producer()
            earlier = [] if raw in known or node is None else [x for x in node.inputs if x in self._dependent]
            if unknown := [x for x in earlier if x not in known]:
                pending += unknown
                continue
            if raw not in known:
                known[raw] = None if node is None else self._of_node(node, [known.get(x) for x in node.inputs])
            pending.pop()
        return known[after.raw]

    def _of_node(self, node: ir.Node, increases: list[Increase | None]) -> Increase | None:
        """The increase at a node's output, from those at its inputs."""
        op = self._op
        free = [None if x is None or x in self._dependent else op.writer.wrap(x) for x in node.inputs]
        if node.op_type == "Where" and free[0] is not None and increases[1] and increases[2]:
            amount = op.Where(free[0], increases[1].amount, increases[2].amount)
            return Increase(amount, max(increases[1].additions, increases[2].additions))
        if node.op_type not in ("Add", "Sub", "StringConcat"):
            return None
        if node.op_type == "Add" and free[0] is not None:
            free, increases = free[::-1], increases[::-1]
        if increases[0] is None or free[1] is None:
            return None
        added = -free[1] if node.op_type == "Sub" else free[1]
        earlier = increases[0]
        if earlier.additions:
            added = earlier.amount + added
        return Increase(added, earlier.additions + 1)


def _reads(node: ir.Node) -> list[ir.Value | None]:
    """A node's inputs, and those of all nodes in its bodies."""
    bodies = [
        attribute.as_graph() for attribute in node.attributes.values() if attribute.type == ir.AttributeType.GRAPH
    ]
    return [*node.inputs, *(x for body in bodies for inner in body for x in _reads(inner))]
