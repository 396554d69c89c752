"""Finds probe hints in a graph, and traces each back through the steps before it to the inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import onnx_ir as ir

from onnxhub.interface import EMPTY_STRING, MISSING_STRING
from onnxhub.ir.annotations import EDGE_TEXTS, HINTS
from onnxhub.ir.graphs import made_by
from onnxhub.ir.schemas import array_of, attributes_of
from onnxhub.ir.types import Array
from onnxhub.verify.hints import EVERY, InputHints, ProbeHint, Role, beside

Found: TypeAlias = Iterator[tuple[ir.Value | None, ProbeHint]]
"""Hints, each with the value that it is about."""

_MOST_VALUES = 20_000
_MOST_THRESHOLDS = 2_000
"""Of one tree ensemble, unless the caller chooses its splits."""
_MERGED_FROM = 8
_PASSING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Clip", "Floor", "Round", "Transpose")
_COMPARING = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
_INVERSES = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide, "Div": np.multiply}
_UNARY_INVERSES = {"Log": np.exp, "Exp": np.log, "Sqrt": np.square, "Neg": np.negative}


def gather_hints(graph: ir.Graph, splits: Mapping[ir.Node, Array] | None = None) -> dict[str, InputHints]:
    """The hints for each input. `splits` chooses the splits of each tree ensemble, and then none is left out."""
    pending: dict[ir.Value, list[ProbeHint]] = defaultdict(list)

    def keep(found: Found) -> None:
        for value, hint in found:
            if value is not None and value.const_value is None and hint.values.size:
                pending[value].append(hint)

    def bounded(hint: ProbeHint) -> ProbeHint:
        return hint if splits is not None and hint.role == "threshold" else _thinned(hint)

    for node in reversed(graph):
        keep(_thresholds_of_trees(node, splits) if node.op_type == "TreeEnsemble" else _implied(node))
        for value in node.outputs:
            for hint in _merged([*pending.pop(value, ()), *_stated(value)]):
                with np.errstate(all="ignore"):
                    keep(_traced(node, value, bounded(hint)))
    return {value.name or "": InputHints([*pending[value], *_stated(value)]) for value in graph.inputs}


def _merged(hints: list[ProbeHint]) -> list[ProbeHint]:
    """Keeps the work bounded where many readers, or many paths, lead to one value."""
    if len(hints) < _MERGED_FROM:
        return hints
    groups = defaultdict(list)
    for hint in hints:
        groups[hint.role, hint.categorical, hint.values.dtype.kind].append(hint)
    merged = []
    for group in groups.values():
        columns = np.concatenate([hint.columns for hint in group])
        values = np.concatenate([hint.values for hint in group])
        merged.append(_thinned(replace(group[0], columns=columns, values=values), 16 * _MOST_VALUES))
    return merged


def _thinned(hint: ProbeHint, most: int = _MOST_VALUES) -> ProbeHint:
    if len(hint.values) <= most or hint.categorical:
        return hint
    return hint.where(np.random.default_rng(0).choice(len(hint.values), most, replace=False))


def _width(value: ir.Value | None) -> int | None:
    """The number of columns of a matrix or a vector, if it is known."""
    if value is None or value.shape is None or len(value.shape) not in (1, 2):
        return None
    if len(value.shape) == 1:
        return 1
    last = value.shape[1]
    return last if isinstance(last, int) else None


def _constant(value: ir.Value | None) -> Array | None:
    if value is None or value.const_value is None or value.const_value.size > _MOST_VALUES:
        return None
    return array_of(value.const_value)


def _stated(value: ir.Value) -> Iterator[ProbeHint]:
    """What converters have said with `op.hint`."""
    if texts := EDGE_TEXTS.get(value):
        yield ProbeHint.of("edge", np.array(texts, object))
    for hint in HINTS.get(value):
        if hint.are_thresholds:
            yield _thinned(ProbeHint.of("threshold", beside(hint.values), _width(value)))
            continue
        role: Role = "category" if hint.categorical or hint.values.dtype.kind != "f" else "typical"
        if hint.values.size or hint.categorical:
            yield _thinned(replace(ProbeHint.of(role, hint.values, _width(value)), categorical=hint.categorical))
        if hint.words:
            yield _thinned(ProbeHint.of("word", np.array(hint.words, dtype=object)))
        if hint.bounds:
            yield ProbeHint.of("low", [hint.bounds[0]])
            yield ProbeHint.of("high", [hint.bounds[1]])


def _thresholds(columns: Array, values: Array) -> ProbeHint:
    return ProbeHint("threshold", np.tile(columns, 3), beside(values))


def _thresholds_of_trees(node: ir.Node, splits: Mapping[ir.Node, Array] | None) -> Found:
    attributes = attributes_of(node)
    features = np.asarray(attributes["nodes_featureids"])
    if splits is None:
        chosen = np.arange(0, len(features), len(features) // _MOST_THRESHOLDS + 1)
    else:
        chosen = splits.get(node, np.zeros(0, int))
    values = attributes["nodes_splits"][chosen]
    # Trees that sum in float64 may still compare in float32, where nearer neighbours would round back.
    with np.errstate(over="ignore"):
        if _is_widened(node.inputs[0]) or np.array_equal(values.astype(np.float32), values):
            values = values.astype(np.float32)
    yield node.inputs[0], _thresholds(features[chosen], values)


def _is_widened(value: ir.Value | None) -> bool:
    """Whether it is a cast of float32."""
    cast = made_by(value, "Cast")
    if cast is None or cast.inputs[0] is None:
        return False
    return cast.inputs[0].dtype == ir.DataType.FLOAT


def _implied(node: ir.Node) -> Found:
    """What a node's constants say of its input."""
    name = node.op_type
    if name == "LabelEncoder":
        keys = next(value for key, value in attributes_of(node).items() if key.startswith("keys_"))
        hint = ProbeHint.of("category", np.array(keys, object if isinstance(keys[0], str) else None))
        if hint.values.dtype == object:
            hint = hint.where((hint.values != MISSING_STRING) & (hint.values != EMPTY_STRING))
        yield node.inputs[0], hint
    elif name in _COMPARING:
        yield from _compared(node.inputs[0], _constant(node.inputs[1]))
        yield from _compared(node.inputs[1], _constant(node.inputs[0]))
    elif name == "Gather" and node.inputs[0] is not None and (table := node.inputs[0].const_value) is not None:
        size = table.shape.numpy()[node.attributes.get_int("axis", 0)]
        yield node.inputs[1], ProbeHint.of("low", [0])
        yield node.inputs[1], ProbeHint.of("high", [size - 1])
    elif name in ("Div", "Mul") and _constant(node.inputs[1]) is not None and _width(node.inputs[0]):
        # What has been scaled is mostly of the size of one.
        yield node.outputs[0], ProbeHint.of("typical", [-1.5, 0.0, 1.5])


def _compared(x: ir.Value | None, values: Array | None) -> Found:
    if values is None or values.dtype.kind == "b":
        return
    hint = ProbeHint.of("category", np.atleast_2d(values), _width(x))
    yield x, hint if values.dtype == object else _thresholds(hint.columns, hint.values)


def _traced(node: ir.Node, output: ir.Value, hint: ProbeHint) -> Found:
    """What a hint about a node's output says of its inputs."""
    if node.op_type == "Split":
        return _through_split(node, output, hint)
    rule = _RULES.get(node.op_type)
    return rule(node, hint) if rule else iter(())


def _is_bound(hint: ProbeHint) -> bool:
    return hint.role in ("low", "high")


def _table_width(node: ir.Node) -> int:
    """The number of columns of the output, or 0 if it is no table."""
    return _width(node.outputs[0]) or 0


def _by_column(hint: ProbeHint, width: int) -> ProbeHint:
    """The hint with what holds for every column spelled out for each."""
    for_all = hint.columns == EVERY
    if not for_all.any():
        return hint
    shared = hint.values[for_all]
    if width > 1:
        shared = shared[: max(3, _MOST_VALUES // width)]
    columns = np.concatenate([hint.columns[~for_all], np.repeat(np.arange(width), len(shared))])
    return replace(hint, columns=columns, values=np.concatenate([hint.values[~for_all], np.tile(shared, width)]))


def _through_move(node: ir.Node, hint: ProbeHint) -> Found:
    x = node.inputs[0]
    if x is None or (node.op_type == "Clip" and _is_bound(hint)):
        return
    if (x.dtype == ir.DataType.STRING) != (hint.values.dtype == object):
        return
    if _width(x) == _table_width(node):
        yield x, hint
    else:
        yield x, replace(hint, columns=np.full(len(hint.values), EVERY))


def _through_where(node: ir.Node, hint: ProbeHint) -> Found:
    if _is_bound(hint):
        return
    for side in node.inputs[1:]:
        if _width(side) == _width(node.outputs[0]):
            yield side, hint


def _through_function(node: ir.Node, hint: ProbeHint) -> Found:
    if hint.values.dtype.kind in "iuf" and not _is_bound(hint):
        yield node.inputs[0], replace(hint, values=_UNARY_INVERSES[node.op_type](hint.values.astype(float)))


def _through_concat(node: ir.Node, hint: ProbeHint) -> Found:
    widths = [_width(part) or 0 for part in node.inputs]
    if not _table_width(node) or node.attributes.get_int("axis") not in (1, -1) or not all(widths):
        return
    hint = _by_column(hint, _table_width(node))
    order = np.argsort(hint.columns, kind="stable")
    starts = np.cumsum([0, *widths])
    cuts = np.searchsorted(hint.columns[order], starts)
    for index, part in enumerate(node.inputs):
        inside = hint.where(order[cuts[index] : cuts[index + 1]])
        yield part, replace(inside, columns=inside.columns - starts[index])


def _through_split(node: ir.Node, output: ir.Value, hint: ProbeHint) -> Found:
    widths = [_width(part) or 0 for part in node.outputs]
    if _width(node.inputs[0]) and node.attributes.get_int("axis") == 1 and all(widths):
        place = node.outputs.index(output)
        hint = _by_column(hint, widths[place])
        yield node.inputs[0], replace(hint, columns=hint.columns + sum(widths[:place]))


def _through_gather(node: ir.Node, hint: ProbeHint) -> Found:
    x = node.inputs[0]
    indices = _constant(node.inputs[1])
    if _table_width(node) and node.attributes.get_int("axis") == 1 and (width := _width(x)) and indices is not None:
        hint = _by_column(hint, _table_width(node))
        yield x, replace(hint, columns=indices.ravel()[hint.columns] % width)


def _through_arithmetic(node: ir.Node, hint: ProbeHint) -> Found:
    x = node.inputs[0]
    width = _table_width(node)
    operand = _constant(node.inputs[1])
    if hint.values.dtype.kind not in "iuf" or _width(x) != width or operand is None or operand.size not in (1, width):
        return
    if _is_bound(hint) and node.op_type in ("Mul", "Div") and (operand <= 0).any():
        return  # the bound would change sides
    if operand.size > 1:
        hint = _by_column(hint, width)
    inverse = _INVERSES[node.op_type]
    yield x, replace(hint, values=inverse(hint.values.astype(float), operand.ravel()[hint.columns % operand.size]))


_RULES: dict[str, Callable[[ir.Node, ProbeHint], Found]] = {
    **dict.fromkeys(_PASSING, _through_move),
    **dict.fromkeys(_UNARY_INVERSES, _through_function),
    **dict.fromkeys(_INVERSES, _through_arithmetic),
    "Concat": _through_concat,
    "Gather": _through_gather,
    "Where": _through_where,
}
