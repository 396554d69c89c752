"""Keeps the empty text apart from a missing value, though a tensor of strings has only `""` for both.

A lookup that tests for a missing value has `MISSING_STRING` among its keys, and `""` too unless that is a text to it.
So the graph shows what each input needs:

- If `""` is missing to a test, the empty text is spelled `EMPTY_STRING`, which the test takes for any other text.
- If `""` is a text to a test, a missing value is spelled `MISSING_STRING`.
- Whatever else reads such an input gets `""` in place of both.
- An input that is taken apart or hashed, and never tested, takes no missing value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from onnxhub.interface import EMPTY_STRING, MISSING_STRING, Spelling
from onnxhub.ir import Builder, Value
from onnxhub.ir.graphs import known, needed_nodes
from onnxhub.ir.schemas import attributes_of
from onnxhub.ir.types import type_of
from onnxhub.ml.lookups import lookup

_MOVES = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Where"),
    *("Concat", "Split", "Slice", "Gather", "GatherElements", "GatherND", "Compress"),
}
"""Ops that hand strings on as they are."""


@dataclass
class _Readers:
    """All that the strings of one input reach."""

    tests: list[set[str]] = field(default_factory=list)
    """The keys of each test for a missing value."""
    lookups: list[set[str]] = field(default_factory=list)
    """The keys of each other lookup or comparison."""
    takes_apart: bool = False
    plain: list[tuple[ir.Node, int]] = field(default_factory=list)
    """The operands to which a reserved spelling would not be the same as `""`."""
    outputs: list[ir.Value] = field(default_factory=list)


def settle_spellings(op: Builder) -> None:
    """For the string inputs that the front end has listed in the interface."""
    interface = op.context.interface
    if not interface.spellings or op.context.original.has_settled_strings:
        return
    needed = needed_nodes(op.graph)
    operands: dict[ir.Value, dict[tuple[ir.Node, int], None]] = defaultdict(dict)
    outputs = set()
    for x in op.inputs:
        name = x.raw.name or ""
        if name not in interface.spellings:
            continue
        readers = _readers_of(x.raw, needed, interface.missing_string or MISSING_STRING)
        takes_gaps = interface.spellings[name].missing is not None
        spelling = _spelling(readers, interface.missing_string, is_one_column=(x.shape or ())[1:] in ((), (1,)))
        if takes_gaps:
            interface.spellings[name] = spelling
        elif spelling.empty:
            readers = _readers_of(_with_empty_texts_spelled(op, x), needed, MISSING_STRING)
        if spelling != spelling.unreserved():
            outputs.update(readers.outputs)
            for node, place in readers.plain:
                operands[_operand(node, place)][node, place] = None
    _decode_operands(op, operands)
    for place, value in enumerate(list(op.graph.outputs)):
        if value in outputs:
            # Each output needs a value of its own.
            (own,) = op.writer.append("Identity", "", [_decoded(op, value)], [], [type_of(value)])
            op.graph.outputs[place] = own.raw


def _with_empty_texts_spelled(op: Builder, x: Value) -> ir.Value:
    """Takes the place of an input in which the front end knows that nothing is missing."""
    uses = list(x.raw.uses())
    with op.writer.before(op.graph[0]):
        spelled = op.Where(lookup(op, x, [""], [1], 0).astype(bool), EMPTY_STRING, x)
    for node, place in uses:
        node.replace_input_with(place, spelled.raw)
    return spelled.raw


def _decode_operands(op: Builder, operands: Mapping[ir.Value, Iterable[tuple[ir.Node, int]]]) -> None:
    """Each value is decoded once, right after it has been made. An input has no producer."""
    successors = dict(zip([None, *op.graph], op.graph, strict=False))
    for value, uses in operands.items():
        with op.writer.before(successors[value.producer()]):
            decoded = _decoded(op, value)
        for node, place in uses:
            node.replace_input_with(place, decoded.raw)


def _spelling(readers: _Readers, marker: str, *, is_one_column: bool) -> Spelling:
    if not readers.tests:
        # A plugin may test for the missing string by itself, and a matrix may hold categories beside texts.
        may_be_missing = any(marker in keys or not is_one_column for keys in readers.lookups)
        return Spelling(None if readers.takes_apart and not may_be_missing else marker)
    if marker:
        return Spelling(marker)
    means_missing = ["" in keys for keys in readers.tests]
    return Spelling("" if all(means_missing) else MISSING_STRING, EMPTY_STRING if any(means_missing) else "")


def _readers_of(given: ir.Value, needed: set[ir.Node], sign_of_a_test: str) -> _Readers:
    readers = _Readers()
    pending, seen = [given], {given}
    while pending:
        value = pending.pop()
        if value.is_graph_output():
            readers.outputs.append(value)
        for node, place in value.uses():
            if node not in needed or node.op_type in ("Shape", "Size"):
                continue
            # What a body moves may leave it as a result, and is not followed.
            if node.op_type in _MOVES and node.graph is given.graph:
                pending += [result for result in node.outputs if result not in seen]
                seen.update(node.outputs)
                continue
            keys = _keys_of(node)
            if keys is not None and sign_of_a_test in keys:
                readers.tests.append(keys)
                continue
            if keys is None:
                readers.takes_apart = True
            else:
                readers.lookups.append(keys)
            if keys is None or "" in keys:
                readers.plain.append((node, place))
    return readers


def _keys_of(node: ir.Node) -> set[str] | None:
    """The strings that a node tells from all others, if that is all it does."""
    if node.op_type == "LabelEncoder" and "keys_strings" in node.attributes:
        return set(attributes_of(node)["keys_strings"])
    if node.op_type != "Equal":
        return None
    for operand in node.inputs:
        if (constant := known(operand)) is not None:
            return {key.decode() if isinstance(key, bytes) else key for key in constant.ravel().tolist()}
    return None


def _operand(node: ir.Node, place: int) -> ir.Value:
    value = node.inputs[place]
    assert value is not None
    return value


def _decoded(op: Builder, value: ir.Value) -> Value:
    x = op.writer.wrap(value)
    is_reserved = lookup(op, x, [EMPTY_STRING, MISSING_STRING], [1, 1], 0).astype(bool)
    return op.Where(is_reserved, "", x)
