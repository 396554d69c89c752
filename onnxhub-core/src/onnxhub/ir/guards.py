"""Guards keep a graph from answering where the source raises, as on an unknown category or a gap.

Until lowering, a guard is only a note, so that passes can move, merge and drop it: a node that reads the checked value
and gives an empty vector. These vectors join the shape of the first output, so that no clean-up removes them.
`opsets/guards.py` writes the nodes that fail.
"""

from __future__ import annotations

from collections.abc import Sequence

import onnx_ir as ir

from onnxhub.ir.annotations import ANCHOR, GUARD, Check, Rule
from onnxhub.ir.types import INT64, TensorType
from onnxhub.ir.values import Value
from onnxhub.ir.writer import Guard, Writer


def add_guard(writer: Writer, x: Value, rule: Rule) -> None:
    """Notes a guard on `x` in the block that is being written. Rows that do not come this way pass it."""
    if writer.reach is not None:
        x = _on_reached_rows(x, rule.check, writer.reach)
    writer.block.guards.setdefault((x.raw, rule), Guard(x, rule, writer.path))


def _on_reached_rows(x: Value, check: Check, reach: Value) -> Value:
    reach = x.op.Reshape(reach, [-1, *[1] * (x.rank - 1)])
    return x & reach if check is Check.FAULTS else x.op.Where(reach, x, 0)


def guard_nodes(graph: ir.Graph) -> list[tuple[ir.Node, ir.Value, Rule]]:
    """The guards of a finished graph, without those of its bodies: each node, the value that it checks, and how."""
    return [(node, x, rule) for node in graph if (rule := GUARD.get(node)) and (x := node.inputs[0]) is not None]


def without_anchor(output: ir.Value) -> ir.Value:
    """An output as it was before the guards were tied to it."""
    node = output.producer()
    return (node.inputs[0] if node is not None and ANCHOR.get(node) else None) or output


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
    """`x`, reshaped to its own shape, which the guards' empty vectors join."""
    # To Reshape, a zero means that the dim stays.
    parts = [writer.op.Shape(x) if x.shape is None else writer.op.constant([0] * x.rank, INT64)]
    for guard in writer.block.guards.values():
        with writer.on_behalf_of(guard.path):
            (nothing,) = writer.emit("Shape", "", [guard.x], {"end": 0}, [TensorType(INT64, (0,))])
        GUARD.set(_node_of(nothing), guard.rule)
        parts.append(nothing)
    (shape,) = writer.emit("Concat", "", parts, {"axis": 0}, [parts[0].type])
    (anchored,) = writer.emit("Reshape", "", [x, shape], {}, [x.type])
    for made in (shape, anchored):
        ANCHOR.set(_node_of(made), True)
    return anchored


def _node_of(x: Value) -> ir.Node:
    node = x.raw.producer()
    assert node is not None
    return node
