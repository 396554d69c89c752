"""Chooses what stays in float32 when a graph is narrowed to float16, which is exact to 2,048 and ends at 65,504.

- An index always stays: whatever is cast to an integer or looked up, with all that it is computed from.
- Under mixed precision only the layers are narrowed, with the plain ops that follow them, and only where weights and
  values lie well inside the range. Normalisations, sums, exponentials, inputs and outputs stay.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Builder
from onnxhub.ir.graphs import all_nodes, bodies, inner_nodes, known
from onnxhub.ir.types import Array
from onnxhub.passes.precision.layers import Ranges, weights_of
from onnxhub.passes.precision.narrowing import Narrowed

FLOAT16 = np.dtype(np.float16)

_LARGEST = 4_096
"""This leaves room for values sixteen times those that were seen."""
_SMALLEST = 2.0**-10
"""Below this, a tensor's smaller items would lose their digits."""
_FOLLOWERS = frozenset(
    "Add AveragePool Clip Concat Flatten Gelu GlobalAveragePool HardSigmoid HardSwish LeakyRelu MatMul "  # noqa: SIM905
    "MaxPool Mul Pad Relu Reshape Slice Split Squeeze Sub Transpose Unsqueeze".split()
)


def to_float16(graph: ir.Graph, kept_layers: Collection[ir.Node] = ()) -> ir.Graph:
    """Narrows inputs and outputs too, unless they are indices."""
    indices = _index_values(graph)
    indices.update(value for node in all_nodes(graph) if _makes_tokens(node) for value in _inner_values(node))
    wide_nodes = {*kept_layers, *(node for node in all_nodes(graph) if indices.intersection(node.outputs))}
    wide_nodes.update(node for node in all_nodes(graph) if _takes_an_index(node))
    return Narrowed(Builder(), FLOAT16, wide_nodes, indices).run(graph)


def to_mixed_float16(graph: ir.Graph, ranges: Ranges, layers: Collection[ir.Node]) -> ir.Graph:
    """Narrows these of the `layers_for_float16`."""
    indices = _index_values(graph)
    narrow: set[ir.Node] = set()
    for node in graph:
        if node in layers or (_follows(node, narrow, ranges) and indices.isdisjoint(node.outputs)):
            narrow.add(node)
    wide_nodes = set(all_nodes(graph)) - narrow
    wide_values = {*graph.inputs, *graph.outputs, *(value for node in wide_nodes for value in node.outputs)}
    wide_values.update(value for node in wide_nodes for body in bodies(node) for value in body.inputs)
    return Narrowed(Builder(), FLOAT16, wide_nodes, wide_values).run(graph)


def layers_for_float16(graph: ir.Graph, ranges: Ranges) -> list[ir.Node]:
    """Those whose weights, inputs and outputs fit."""
    indices = _index_values(graph)
    layers = [node for node in graph if weights_of(node) is not None and indices.isdisjoint(node.outputs)]
    return [node for node in layers if _fits(node, ranges)]


def values_to_measure(graph: ir.Graph) -> list[ir.Value]:
    nodes = [node for node in graph if weights_of(node) is not None or node.op_type in _FOLLOWERS]
    values = (value for node in nodes for value in _floats(node) if value.const_value is None)
    return list(dict.fromkeys(values))


def _floats(node: ir.Node) -> list[ir.Value]:
    values = (value for value in (*node.inputs, *node.outputs) if value is not None)
    return [value for value in values if value.dtype in (ir.DataType.FLOAT, ir.DataType.DOUBLE)]


def _fits(node: ir.Node, ranges: Ranges) -> bool:
    for value in _floats(node):
        constant = known(value)
        seen: Array = np.asarray(ranges.get(value, np.inf) if constant is None else constant)
        largest = np.abs(seen).max(initial=0)
        is_minor = constant is not None and constant.ndim < 2  # such as a bias
        if not largest <= _LARGEST or (0 < largest < _SMALLEST and not (is_minor and node.op_type != "Mul")):
            return False
    return True


def _follows(node: ir.Node, narrow: Collection[ir.Node], ranges: Ranges) -> bool:
    if node.domain or node.op_type not in _FOLLOWERS or weights_of(node) is not None:
        return False
    computed = [value for value in _floats(node) if value.const_value is None and value.producer() is not node]
    return bool(computed) and all(value.producer() in narrow for value in computed) and _fits(node, ranges)


def _makes_tokens(node: ir.Node) -> bool:
    """Whether it is a Loop from texts to integers. A tokenizer's scores choose ids, however they get there."""
    inner = inner_nodes(node)
    splits_texts = any(each.op_type == "Tokenizer" for each in inner)
    return splits_texts and all(value.dtype == ir.DataType.INT64 for value in node.outputs)


def _inner_values(node: ir.Node) -> list[ir.Value]:
    inner = list(inner_nodes(node))
    given = [value for each in inner for body in bodies(each) for value in body.inputs]
    return given + [value for each in inner for value in each.outputs]


def _takes_an_index(node: ir.Node) -> bool:
    if node.op_type == "Cast":
        dtype = node.outputs[0].dtype
        return dtype is not None and dtype.is_integer() and dtype.bitwidth > 8
    return node.op_type in ("LabelEncoder", "OneHot", "Range")


def _index_values(graph: ir.Graph) -> set[ir.Value]:
    """The floats that become indices. A layer ends the search, and so does the edge of a body."""
    pending = [node.inputs[0] for node in all_nodes(graph) if _takes_an_index(node)]
    found: set[ir.Value] = set()
    while pending:
        value = pending.pop()
        if value is None or value in found or value.dtype is None or not value.dtype.is_floating_point():
            continue
        node = value.producer()
        is_edge_of_body = value.graph is not graph and (value.is_graph_input() or value.is_graph_output())
        is_plain = node is None or not (
            bodies(node) or node.op_type.startswith("Sequence") or weights_of(node) is not None
        )
        if is_plain and not is_edge_of_body and not isinstance(value.type, ir.SequenceType):
            found.add(value)
            pending += node.inputs if node else ()
    return found
