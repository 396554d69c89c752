"""Loop and Scan on old opsets. Their bodies are lowered already, and are edited in place."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import TensorType, Value
from onnxhub.ir.types import set_type, type_of
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering


def _new_input(op: Lowerer, body: ir.Graph, place: int, given: TensorType) -> Value:
    set_type(raw := ir.Value(), given)
    body.inputs.insert(place, raw)
    return op.writer.wrap(raw)


def _passed_on(op: Lowerer, body: ir.Graph, place: int, x: Value) -> None:
    with op.writer.before(body[0]):
        body.outputs.insert(place, op.old("Identity", x, outputs=[x.type])[0].raw)


@lowering("Scan", below=9)
def scan(op: Lowerer, *inputs: Value, body: ir.Graph, num_scan_inputs: int, **others: Any) -> list[Value]:
    """Scan had a batch axis at opset 8, and did not exist before."""
    if any(any(value) for value in others.values()):
        raise UnsupportedError(f"Scan with {' and '.join(others)} is not available")
    state, sequences = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    items = [body.inputs.pop() for _ in sequences][::-1]
    turn = _new_input(op, body, 0, TensorType(np.int64, ()))
    with op.writer.before(body[0]):
        for raw, sequence in zip(items, sequences, strict=True):
            raw.replace_all_uses_with(op.take(sequence, turn, 0).raw)
    _passed_on(op, body, 0, _new_input(op, body, 1, TensorType(bool, ())))
    return op.node("Loop", op.size(sequences[0], 0), op.constant(True), *state, body=body, outputs=op.results)


def _misaligns_integers(body: ir.Graph) -> bool:
    """onnxruntime 0.1.4 packs a Loop's buffers end to end. After one of smaller items, int64 arithmetic may crash."""
    made = [(node.op_type, type_of(node.outputs[0])) for node in body]
    vectors = [(name, given.dtype) for name, given in made if set(given.shape or ()) - {1}]
    computes = any(name in ("Add", "Sub", "Mul") and dtype == np.int64 for name, dtype in vectors)
    return computes and any(dtype.itemsize < 8 for _, dtype in vectors)


@lowering("Loop", below=11)
def loop(op: Lowerer, trips: Value | None, going: Value, *state: Value, body: ir.Graph) -> list[Value]:
    """A Loop needed some state, and the first runtimes count its turns in a vector of one."""
    if op.plan.has("simple bodies") and _misaligns_integers(body):
        raise UnsupportedError("a Loop that computes vectors of indices is not available")
    turn = _new_input(op, body, 0, TensorType(np.int64, (1,)))
    with op.writer.before(body[0]):
        body.inputs.pop(1).replace_all_uses_with(
            op.old("Squeeze", turn, axes=[0], outputs=[TensorType(np.int64, ())])[0].raw
        )
    spare = [] if state else [op.constant([0], np.float32)]
    for x in spare:
        _passed_on(op, body, 1, _new_input(op, body, 2, x.type))
    results = op.old("Loop", trips, going, *spare, *state, body=body, outputs=[*(x.type for x in spare), *op.results])
    return results[len(spare) :]
