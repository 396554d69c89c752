"""Makes a guard against unknown keys one op in place of five.

Where an output needs the lookup's codes anyway, they pass through a Gather that an unknown key sends out of range.
No clean-up can drop that, so it needs no counting of faults and no anchor.
If the codes only index a table, that Gather serves.
"""

import numpy as np
import onnx_ir as ir

from onnxhub.ir.annotations import GUARD, PATH
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.schemas import ML, attributes_of
from onnxhub.passes.rewiring import constant, node_beside, only_reader


def inline_guards(graph: ir.Graph) -> None:
    for guard in [node for node in graph if GUARD.get(node) is not None]:
        if (test := _test_of_codes(guard)) is None or (codes := test.inputs[0]) is None:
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
        else:
            length = int(values.max()) + 1
            checked = node_beside(guard, "Gather", [constant(np.arange(length)), codes])
            checked.outputs[0].shape = codes.shape
            graph.insert_after(lookup, checked)
            for reader, place in readers:
                reader.replace_input_with(place, checked.outputs[0])
        lookup.attributes["default_int64"] = ir.AttrInt64("default_int64", length)
        PATH.set(checked, f"{PATH.get(guard)}: {GUARD.get(guard)}")
        guard.outputs[0].replace_all_uses_with(constant(np.zeros(1, np.int64)))


def _length_of_table(reader: ir.Node) -> int:
    """That of the constant vector which this node indexes, or else 0."""
    table = known(reader.inputs[0]) if reader.op_type == "Gather" else None
    return len(table) if table is not None and table.ndim == 1 else 0


def _test_of_codes(guard: ir.Node) -> ir.Node | None:
    """The node `codes < 0`, if that is all that the guard counts."""
    node: ir.Node | None = guard
    for op_type, place in (("ReduceSum", 1), ("Cast", 0), ("Less", 0)):
        value = None if node is None else node.inputs[place]
        node = made_by(value, op_type) if value is not None and only_reader(value) else None
    limit = None if node is None else known(node.inputs[1])
    return node if limit is not None and limit.shape == () and limit == 0 else None
