"""Lets a guard against unknown keys be one op, in place of five.

Where an output needs the lookup's codes anyway, they pass through a Gather that an unknown key sends out of range, and
that is named after the cause. If the codes only index a table, that Gather serves, and a narrow one-hot code is read
from such a table. Not every runtime fails there, so the guard stays, but as one that lowering can check together with
all its like.
"""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from onnxhub.ir.annotations import GUARD, PATH, Check
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.guards import guard_nodes
from onnxhub.ir.schemas import ML, attributes_of
from onnxhub.ir.types import type_of
from onnxhub.passes.rewiring import constant, hand_over, node_beside, only_reader

_NARROW = 32
"""The widest one-hot code that is read from a table."""


def inline_guards(graph: ir.Graph) -> None:
    for guard, faults, rule in guard_nodes(graph):
        if (test := _test_of_codes(faults)) is None or (codes := test.inputs[0]) is None:
            continue
        lookup, readers = codes.producer(), [use for use in codes.uses() if use.node is not test]
        if lookup is None or (lookup.domain, lookup.op_type) != (ML, "LabelEncoder") or not readers:
            continue
        values = np.asarray(attributes_of(lookup).get("values_int64s", -1))
        # A reader in a body may never run, and one that takes the shape alone may be folded away.
        always = any(use.node.graph is graph and use.node.op_type not in ("Shape", "Size") for use in readers)
        if not always or codes.is_graph_output() or values.min() < 0 or values.max() > 2 * values.size:
            continue
        if lookup.attributes.get_int("default_int64", -1) >= 0:
            continue
        if len(readers) == 1 and (length := _length_of_table(readers[0].node)):
            checked = readers[0].node
        elif len(readers) == 1 and values.max() < (length := _width_of_one_hot(readers[0].node, codes)) <= _NARROW:
            checked = _read_from_identity(readers[0].node, codes, length)
        else:
            length = int(values.max()) + 1
            checked = node_beside(guard, "Gather", [constant(np.arange(length)), codes])
            checked.outputs[0].shape = codes.shape
            graph.insert_after(lookup, checked)
            for reader, place in readers:
                reader.replace_input_with(place, checked.outputs[0])
        # This is out of range even after an old opset's lowering has counted it back from the end.
        lookup.attributes["default_int64"] = ir.AttrInt64("default_int64", -2 * length - 1)
        PATH.set(checked, rule.node_name(PATH.get(guard)))
        GUARD.set(guard, replace(rule, check=Check.KNOWN_CODES))
        guard.replace_input_with(0, codes)


def _length_of_table(reader: ir.Node) -> int:
    """That of the constant vector which this node indexes, or else 0."""
    table = known(reader.inputs[0]) if reader.op_type == "Gather" else None
    return len(table) if table is not None and table.ndim == 1 else 0


def _width_of_one_hot(reader: ir.Node, codes: ir.Value) -> int:
    """That of the one-hot code which this node and a Cast make of a column of codes, or else 0."""
    if reader.op_type != "Equal" or (type_of(codes).shape or ())[1:] != (1,):
        return 0
    places, cast = known(reader.inputs[1]), only_reader(reader.outputs[0])
    if places is None or cast is None or cast.op_type != "Cast":
        return 0
    return places.size if np.array_equal(places, np.arange(places.size)) else 0


def _read_from_identity(equal: ir.Node, codes: ir.Value, width: int) -> ir.Node:
    """Puts a Gather of the identity's rows in the place of an Equal and its Cast, and returns it."""
    (cast,) = equal.outputs[0].consumers()
    one_hot = cast.outputs[0]
    gather = node_beside(cast, "Gather", [constant(np.eye(width, dtype=type_of(one_hot).dtype)), codes])
    gather.outputs[0].shape = ir.Shape([*(type_of(codes).shape or ()), width])
    flatten = node_beside(cast, "Flatten", [gather.outputs[0]], axis=1)
    flatten.outputs[0].shape = one_hot.shape
    cast.append([gather, flatten])
    hand_over(one_hot, flatten.outputs[0])
    return gather


def _test_of_codes(faults: ir.Value) -> ir.Node | None:
    """The node `codes < 0`, if that is what makes the faults, and for the guard alone."""
    node = made_by(faults, "Less") if only_reader(faults) else None
    limit = None if node is None else known(node.inputs[1])
    return node if limit is not None and limit.shape == () and limit == 0 else None
