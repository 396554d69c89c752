"""Loop and Scan on old opsets. Their bodies are lowered already, and are edited in place."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import TensorType, Value
from onnxhub.ir.types import set_type
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import lowering


@lowering("Scan", below=9)
def scan(op: Lowerer, *inputs: Value, body: ir.Graph, num_scan_inputs: int, **others: Sequence[int]) -> list[Value]:
    """As a Loop. Scan had a batch axis at opset 8, and did not exist before."""
    if any(any(values) for values in others.values()):
        raise UnsupportedError(f"Scan with {' and '.join(others)} is not available")
    state, sequences = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    items = [body.inputs.pop() for _ in sequences][::-1]
    turn = _insert_input(op, body, 0, TensorType(np.int64, ()))
    with op.writer.before(body[0]):
        for raw, sequence in zip(items, sequences, strict=True):
            raw.replace_all_uses_with(op.take(sequence, turn, 0).raw)
    condition = _insert_input(op, body, 1, TensorType(bool, ()))
    _insert_output(op, body, 0, condition)
    return op.node("Loop", op.size(sequences[0], 0), op.constant(True), *state, body=body, outputs=op.results)


@lowering("Loop", below=11)
def loop(op: Lowerer, trips: Value | None, condition: Value, *state: Value, body: ir.Graph) -> list[Value]:
    """A Loop needed some state, and the first runtimes count its turns in a vector of one."""
    turn = _insert_input(op, body, 0, TensorType(np.int64, (1,)))
    with op.writer.before(body[0]):
        (scalar,) = op.old("Squeeze", turn, axes=[0], outputs=[TensorType(np.int64, ())])
        body.inputs.pop(1).replace_all_uses_with(scalar.raw)
    if state:
        return op.old("Loop", trips, condition, *state, body=body)
    idle = op.constant([0], np.float32)
    _insert_output(op, body, 1, _insert_input(op, body, 2, idle.type))
    return op.old("Loop", trips, condition, idle, body=body, outputs=[idle.type, *op.results])[1:]


def _insert_input(op: Lowerer, body: ir.Graph, place: int, given: TensorType) -> Value:
    raw = ir.Value()
    set_type(raw, given)
    body.inputs.insert(place, raw)
    return op.writer.wrap(raw)


def _insert_output(op: Lowerer, body: ir.Graph, place: int, x: Value) -> None:
    """Passes one of the body's inputs on."""
    with op.writer.before(body[0]):
        (copy,) = op.old("Identity", x, outputs=[x.type])
        body.outputs.insert(place, copy.raw)
