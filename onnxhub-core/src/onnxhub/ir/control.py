"""If, Loop and Scan, whose bodies are Python functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnxhub.ir.graphs import discard
from onnxhub.ir.guards import set_outputs
from onnxhub.ir.types import BOOL, INT64, Dim, TensorType, widened
from onnxhub.ir.values import Operand, Value, known_items
from onnxhub.ir.writer import Block, Writer

Branch = Callable[[], Sequence[Operand]]


@dataclass(frozen=True)
class Step:
    """What one turn of a loop gives: the next state, values to stack, and whether to go on."""

    state: Sequence[Value] = ()
    scanned: Sequence[Value] = ()
    condition: Value | None = None


def subgraph(
    writer: Writer, input_types: Sequence[TensorType], body: Callable[..., Sequence[Operand]]
) -> tuple[ir.Graph, list[TensorType]]:
    """Builds `body(*inputs)` as a graph of its own. Gives that, and the types of its outputs."""
    op = writer.op
    graph = ir.Graph([], [], nodes=[], name="body")
    with writer.inside(Block(graph)):
        inputs = [op.input(None, given) for given in input_types]
        results = [op.constant(x) for x in body(*inputs)]
        set_outputs(writer, results)
    return graph, [x.type for x in results]


def if_(writer: Writer, condition: Value, then: Branch, otherwise: Branch) -> list[Value]:
    """`Builder.if_`. A constant condition needs no If."""
    op = writer.op
    if condition.const is not None:
        branch = then if condition.const.item() else otherwise
        return [op.constant(x) for x in branch()]
    then_graph, then_types = subgraph(writer, [], then)
    else_graph, else_types = subgraph(writer, [], otherwise)
    types = _common_types(then_types, else_types, "a result of If")
    return op.node("If", condition, then_branch=then_graph, else_branch=else_graph, outputs=types)


def loop(
    writer: Writer,
    body: Callable[..., Step],
    state: Sequence[Operand],
    trips: Value | int | None,
    condition: Value | None,
    keeps_shape: bool,
) -> list[Value]:
    """`Builder.loop`."""
    op = writer.op
    start = [op.constant(x) for x in state]
    count = None if trips is None else op.Reshape(op.constant(trips, INT64), [])
    may_stop_early = condition is not None

    def turn(index: Value, going: Value, *current: Value) -> list[Value]:
        nonlocal may_stop_early
        step = body(index, *current)
        if step.condition is not None:
            may_stop_early = True
            going = op.Reshape(step.condition, [])
        return [going, *step.state, *step.scanned]

    state_types = [x.type for x in start]
    while True:
        input_types = [TensorType(INT64, ()), TensorType(BOOL, ()), *state_types]
        graph, (_, *result_types) = subgraph(writer, input_types, turn)
        looser = _common_types(state_types, result_types[: len(start)], "a state of Loop")
        if keeps_shape or looser == state_types:
            break
        discard(graph)
        state_types = looser

    length = None if may_stop_early else _trip_count(count)
    going = op.constant(True) if condition is None else op.Reshape(condition, [])
    types = [*state_types, *_stacked(length, result_types[len(start) :])]
    return op.node("Loop", count, going, *start, body=graph, outputs=types)


def scan(
    writer: Writer, body: Callable[..., Step], state: Sequence[Operand], sequences: Sequence[Value]
) -> list[Value]:
    """`Builder.scan`."""
    op = writer.op
    start = [op.constant(x) for x in state]

    def turn(*current: Value) -> list[Value]:
        step = body(*current)
        if step.condition is not None:
            raise TypeError("a Scan cannot stop early: use op.loop")
        return [*step.state, *step.scanned]

    state_types = [x.type for x in start]
    item_types = [TensorType(x.dtype, x.dims[1:]) for x in sequences]
    graph, result_types = subgraph(writer, [*state_types, *item_types], turn)
    types = [*state_types, *_stacked(sequences[0].dims[0], result_types[len(start) :])]
    return op.node("Scan", *start, *sequences, body=graph, num_scan_inputs=len(sequences), outputs=types)


def _common_types(first: Sequence[TensorType], second: Sequence[TensorType], what: str) -> list[TensorType]:
    """For each pair, the type that covers both."""
    types = []
    for a, b in zip(first, second, strict=True):
        if (a.dtype, a.sequence) != (b.dtype, b.sequence):
            raise TypeError(f"{what} is {a} on one side and {b} on the other")
        types.append(widened(a, b))
    return types


def _trip_count(count: Value | None) -> Dim:
    """The number of turns as a size or a symbol, if it is known."""
    if count is None or (known := known_items(count)) is None:
        return None
    turns: Dim = known.item()
    if isinstance(turns, int) and turns < 0:
        return None
    return turns


def _stacked(length: Dim, types: Sequence[TensorType]) -> list[TensorType]:
    """The types with one more axis in front."""
    return [TensorType(t.dtype, None if t.shape is None else (length, *t.shape)) for t in types]
