"""Guards make a graph fail where the source raises, as on an unknown category.

ONNX has no op that raises. So a guard is a Gather that goes out of range, and whose node name is the message. Its
result feeds the shape of the first output, so that no clean-up can drop it.
"""

import functools
from collections.abc import Sequence

from onnxhub.ir.annotations import ANCHOR, GUARD
from onnxhub.ir.types import INT64, TensorType
from onnxhub.ir.values import Value
from onnxhub.ir.writer import Writer


def add_guard(writer: Writer, faults: Value, message: str) -> None:
    """Reads a table of one zero at the count of faults, which is out of range unless there are none."""
    table = writer.op.constant([[0]])
    (zero,) = writer.emit("Gather", "", [table, faults], {}, [TensorType(INT64, (1,))])
    node = zero.raw.producer()
    # Lowering may have put casts behind the Gather.
    while node and node.op_type != "Gather" and node.inputs[0]:
        node = node.inputs[0].producer()
    if node:
        GUARD.set(node, message)
    writer.block.guards.append(zero)


def set_outputs(writer: Writer, results: Sequence[Value]) -> None:
    """Makes the results the outputs of the block that is being written, and ties its guards to the first tensor."""
    graph = writer.block.graph
    outputs = list(results)
    if writer.block.guards:
        first = next(index for index, x in enumerate(outputs) if not x.type.sequence)
        outputs[first] = _anchored(writer, outputs[first])
    for x in outputs:
        node = x.raw.producer()
        # An output must be made in its own graph, and can be only one output.
        if node is None or node.graph is not graph or x.raw.is_graph_output():
            (x,) = writer.emit("Identity", "", [x], {}, [x.type])
        graph.outputs.append(x.raw)


def _anchored(writer: Writer, x: Value) -> Value:
    """`x`, reshaped to its own shape plus the zeros that the guards give."""
    if x.shape == ():  # A scalar, such as a loop's condition, has no dim to add the zeros to.
        return writer.op.Gather(_anchored(writer, writer.op.Unsqueeze(x, [0])), 0)
    zero = functools.reduce(writer.op.Add, writer.block.guards)
    # To Reshape, a zero means that the dim stays.
    same_shape = [0] * len(x.shape) if x.shape else writer.op.Shape(x)
    (anchored,) = writer.emit("Reshape", "", [x, zero + same_shape], {}, [x.type])
    if node := anchored.raw.producer():
        ANCHOR.set(node, True)
    return anchored
