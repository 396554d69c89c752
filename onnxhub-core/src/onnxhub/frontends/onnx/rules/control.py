"""If, Loop, Scan and SequenceMap. A body comes as a function that builds its nodes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.table import Result, rebuilding
from onnxhub.ir import Builder, Step, TensorType, Value

if TYPE_CHECKING:
    from onnxhub.frontends.onnx.replay import Body


@rebuilding("If")
def if_(op: Builder, node: Node, condition: Value, then_branch: "Body", else_branch: "Body") -> Result:
    return op.if_(condition, then_branch, else_branch)


@rebuilding("Loop")
def loop(
    op: Builder, node: Node, trips: Value | None, condition: Value | None = None, *state: Value, body: "Body"
) -> Result:
    def as_stated(x: Value, name: str) -> Value:
        """The turn and the condition may be vectors of one."""
        stated = body.graph.types.get(name)
        return x[None] if stated is not None and len(stated.shape or ()) == 1 else x

    def turn(index: Value, *current: Value) -> Step:
        index_name, going_name = body.graph.inputs[:2]
        again, *results = body(as_stated(index, index_name), as_stated(op.constant(True), going_name), *current)
        always_goes_on = again.const is not None and again.const.all()
        return Step(results[: len(state)], results[len(state) :], None if always_goes_on else again)

    always_starts = condition is None or (condition.const is not None and condition.const.all())
    return op.loop(turn, state, trips=trips, condition=None if always_starts else condition)


@rebuilding("Scan")
def scan(
    op: Builder,
    node: Node,
    *inputs: Value,
    body: "Body",
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Value]:
    """Other axes and directions are brought to the plain one, which every opset can say."""
    state, sequences = inputs[:-num_scan_inputs], list(inputs[-num_scan_inputs:])
    for place, axis in enumerate(scan_input_axes):
        sequences[place] = _moved(op, sequences[place], axis, 0)
    for place, is_backward in enumerate(scan_input_directions):
        sequences[place] = sequences[place][::-1] if is_backward else sequences[place]

    def turn(*current: Value) -> Step:
        results = body(*current)
        return Step(results[: len(state)], results[len(state) :])

    results = op.scan(turn, state, sequences)
    for place, is_backward in enumerate(scan_output_directions, len(state)):
        results[place] = results[place][::-1] if is_backward else results[place]
    for place, axis in enumerate(scan_output_axes, len(state)):
        results[place] = _moved(op, results[place], 0, axis)
    return results


def _moved(op: Builder, x: Value, source: int, destination: int) -> Value:
    if source == destination:
        return x
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return op.Transpose(x, perm=order)


@rebuilding("SequenceMap")
def sequence_map(op: Builder, node: Node, *inputs: Value, body: "Body") -> Result:
    def turn(index: Value, *done: Value) -> Step:
        results = body(*(op.SequenceAt(x, index) if x.type.sequence else x for x in inputs))
        pairs = zip(done, results, strict=True)
        return Step([op.SequenceInsert(sequence, x, outputs=[sequence.type]) for sequence, x in pairs])

    dtypes = [body.graph.types[name].dtype for name in body.graph.outputs]
    empty = [op.SequenceEmpty(dtype=dtype, outputs=[TensorType(dtype, sequence=True)]) for dtype in dtypes]
    return op.loop(turn, empty, trips=op.SequenceLength(inputs[0]))
