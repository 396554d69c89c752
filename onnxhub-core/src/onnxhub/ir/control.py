"""If, Loop and Scan, whose bodies are Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import onnx_ir as ir

from onnxhub.ir.graphs import discard
from onnxhub.ir.types import BOOL, INT64, Dim, TensorType, widened
from onnxhub.ir.values import Value

if TYPE_CHECKING:
    from onnxhub.ir.builder import Builder

Branch = Callable[[], Sequence[Any]]


@dataclass(frozen=True)
class Step:
    """What one turn of a loop gives: the next state, values to stack, and whether to go on."""

    state: Sequence[Value] = ()
    scanned: Sequence[Value] = ()
    condition: Value | None = None


def subgraph(
    op: Builder, types: Sequence[TensorType], body: Callable[..., Sequence[Any]]
) -> tuple[ir.Graph, list[TensorType]]:
    from onnxhub.ir.builder import Frame  # which needs this module

    with op._writing(Frame(ir.Graph([], [], nodes=[], name="body"))) as frame:
        results = [op.constant(x) for x in body(*(op.input(None, given) for given in types))]
        op._close(results)
    return frame.graph, [x.type for x in results]


def _either(a: TensorType, b: TensorType, what: str) -> TensorType:
    if (a.dtype, a.sequence) != (b.dtype, b.sequence):
        raise TypeError(f"{what} is {a} on one side and {b} on the other")
    return widened(a, b)


def _stacked(length: Dim, types: Sequence[TensorType]) -> list[TensorType]:
    return [TensorType(t.dtype, None if t.shape is None else (length, *t.shape)) for t in types]


def if_(op: Builder, condition: Value, then: Branch, otherwise: Branch) -> list[Value]:
    if condition.const is not None:
        return [op.constant(x) for x in (then if condition.const.item() else otherwise)()]
    (first, first_types), (second, second_types) = (subgraph(op, [], branch) for branch in (then, otherwise))
    types = [_either(a, b, "a result of If") for a, b in zip(first_types, second_types, strict=True)]
    return op.node("If", condition, then_branch=first, else_branch=second, outputs=types)


def loop(
    op: Builder,
    body: Callable[..., Step],
    state: Sequence[Any],
    trips: Value | int | None,
    condition: Value | None,
    keeps_shape: bool,
) -> list[Value]:
    start = [op.constant(x) for x in state]
    count = None if trips is None else op.Reshape(op.constant(trips, INT64), [])
    stops = condition is not None

    def turn(index: Value, going: Value, *current: Value) -> list[Value]:
        nonlocal stops
        step = body(index, *current)
        stops |= step.condition is not None
        return [going if step.condition is None else op.Reshape(step.condition, []), *step.state, *step.scanned]

    types = [x.type for x in start]
    while True:
        graph, (_, *results) = subgraph(op, [TensorType(INT64, ()), TensorType(BOOL, ()), *types], turn)
        looser = [_either(a, b, "a state of Loop") for a, b in zip(types, results[: len(types)], strict=True)]
        if keeps_shape or looser == types:
            break
        discard(graph)
        types = looser
    known = None if count is None or stops else count.const if count.const is not None else count.items
    length = None if known is None or (count is not None and count.const is not None and known < 0) else known.item()
    going = op.constant(True) if condition is None else op.Reshape(condition, [])
    return op.node("Loop", count, going, *start, body=graph, outputs=[*types, *_stacked(length, results[len(types) :])])


def scan(op: Builder, body: Callable[..., Step], state: Sequence[Any], sequences: Sequence[Value]) -> list[Value]:
    start = [op.constant(x) for x in state]

    def turn(*current: Value) -> list[Value]:
        step = body(*current)
        if step.condition is not None:
            raise TypeError("a Scan cannot stop early: use op.loop")
        return [*step.state, *step.scanned]

    types = [x.type for x in start]
    graph, results = subgraph(op, [*types, *(TensorType(x.dtype, x.dims[1:]) for x in sequences)], turn)
    outputs = [*types, *_stacked(sequences[0].dims[0], results[len(types) :])]
    return op.node("Scan", *start, *sequences, body=graph, num_scan_inputs=len(sequences), outputs=outputs)
