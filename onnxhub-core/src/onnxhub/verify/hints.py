"""Finds what is worth trying for each input column: thresholds, categories, words and ranges in the graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import onnx_ir as ir

from onnxhub.ir.annotations import HINTS
from onnxhub.ir.schemas import array_of, attributes_of
from onnxhub.ir.types import Array

Role = Literal["edge", "category", "typical", "word", "low", "high"]
EVERY = -1
"""Stands for all columns."""

_MOST = 20_000
_PASSING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Clip", "Floor", "Round", "Transpose")
_COMPARING = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
_INVERSES: dict[str, Callable[..., Any]] = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide, "Div": np.multiply}
_UNARY_INVERSES: dict[str, Callable[..., Any]] = {"Log": np.exp, "Exp": np.log, "Sqrt": np.square, "Neg": np.negative}


@dataclass(frozen=True)
class Clue:
    role: Role
    columns: Array
    values: Array
    imputed: bool = False
    """Whether it was traced through a step that fills in missing values."""
    categorical: bool = False


@dataclass
class Clues:
    """All that was found for one input."""

    found: list[Clue] = field(default_factory=list)
    _pools: dict[Role, dict[int, Array]] = field(default_factory=dict)

    @property
    def levels(self) -> list[Any]:
        """The categories in order, if the source wants a column of a categorical type."""
        return next((clue.values.tolist() for clue in self.found if clue.categorical), [])

    def is_text(self, column: int) -> bool:
        return any(c.role == "word" and not c.imputed and np.isin(c.columns, (column, EVERY)).any() for c in self.found)

    def pool(self, role: Role, column: int) -> Array:
        if role not in self._pools:
            self._pools[role] = {}
            if clues := [clue for clue in self.found if clue.role == role]:
                columns, values = (np.concatenate([getattr(c, side) for c in clues]) for side in ("columns", "values"))
                order = np.argsort(columns, kind="stable")
                keys, starts = np.unique(columns[order], return_index=True)
                self._pools[role] = dict(zip(keys.tolist(), np.split(values[order], starts[1:]), strict=True))
        parts = [self._pools[role][key] for key in (column, EVERY) if key in self._pools[role]]
        return np.concatenate(parts) if parts else np.zeros(0)


def gather_clues(graph: ir.Graph) -> dict[str, Clues]:
    pending: dict[ir.Value, list[Clue]] = defaultdict(list)
    for node in reversed(graph):
        for value, clue in _sources(node):
            if value.const_value is None and clue.values.size:
                pending[value].append(_thinned(clue))
        for value in node.outputs:
            for clue in _merged([*pending.pop(value, ()), *_hinted(value)]):
                with np.errstate(all="ignore"):
                    for source, earlier in _traced(node, clue):
                        if source is not None and source.const_value is None and earlier.values.size:
                            pending[source].append(earlier)
    return {value.name or "": Clues([*pending[value], *_hinted(value)]) for value in graph.inputs}


def _merged(clues: list[Clue]) -> list[Clue]:
    """Keeps the work bounded where many readers, or many paths, lead to one value."""
    if len(clues) < 8:
        return clues
    groups = defaultdict(list)
    for clue in clues:
        groups[clue.role, clue.imputed, clue.categorical, clue.values.dtype.kind].append(clue)
    return [
        _thinned(
            replace(
                group[0],
                columns=np.concatenate([c.columns for c in group]),
                values=np.concatenate([c.values for c in group]),
            )
        )
        for group in groups.values()
    ]


def _thinned(clue: Clue) -> Clue:
    if len(clue.values) <= _MOST or clue.categorical:
        return clue
    kept = np.random.default_rng(0).choice(len(clue.values), _MOST, replace=False)
    return replace(clue, columns=clue.columns[kept], values=clue.values[kept])


def _width(value: ir.Value | None) -> int | None:
    if value is None or value.shape is None or len(value.shape) not in (1, 2):
        return None
    last = value.shape[-1] if len(value.shape) == 2 else 1
    return last if isinstance(last, int) else None


def _spread(role: Role, values: Any, width: int | None = None) -> Clue:
    """A clue from whole rows of this width, or from a flat list that holds for every column."""
    array = np.asarray(values)
    array = array.astype(object) if array.dtype.kind in "US" else array
    by_column = width is not None and array.ndim == 2 and array.shape[1] == width
    columns = np.tile(np.arange(width or 0), len(array)) if by_column else np.full(array.size, EVERY)
    return Clue(role, columns, array.ravel())


def _hinted(value: ir.Value) -> Iterator[Clue]:
    for hint in HINTS.get(value):
        role: Role = "category" if hint.categorical or hint.values.dtype.kind != "f" else "typical"
        if hint.values.size or hint.categorical:
            yield _thinned(replace(_spread(role, hint.values, _width(value)), categorical=hint.categorical))
        if hint.words:
            yield _thinned(_spread("word", np.array(hint.words, dtype=object)))
        if hint.bounds:
            yield from (_spread("low", [hint.bounds[0]]), _spread("high", [hint.bounds[1]]))


def _constant(value: ir.Value | None) -> Array | None:
    tensor = None if value is None else value.const_value
    return None if tensor is None or tensor.size > _MOST else array_of(tensor)


def beside(values: Array) -> Array:
    """The values, then their neighbours below, then those above."""
    if values.dtype.kind != "f":
        return np.concatenate([values, values - 1, values + 1])
    near = np.concatenate([values, *(np.nextafter(values, values.dtype.type(end)) for end in (-np.inf, np.inf))])
    # What is smaller may become zero on the way: frameworks flush subnormal numbers, or cast to float32.
    tiny = values.dtype.type(max(float(np.finfo(values.dtype).tiny), 1e-30))
    return np.where((near != 0) & (np.abs(near) < tiny) & np.tile(values == 0, 3), np.copysign(tiny, near), near)


def _sources(node: ir.Node) -> Iterator[tuple[Any, Clue]]:
    name, inputs = node.op_type, node.inputs
    if name == "TreeEnsemble":
        features, splits = map(attributes_of(node).__getitem__, ("nodes_featureids", "nodes_splits"))
        stride = len(features) // 2000 + 1
        yield inputs[0], Clue("edge", np.tile(features[::stride], 3), beside(splits[::stride]))
    elif name == "LabelEncoder":
        keys = next(value for key, value in attributes_of(node).items() if key.startswith("keys_"))
        yield inputs[0], _spread("category", np.array(keys, dtype=object if isinstance(keys[0], str) else None))
    elif name in _COMPARING:
        for x, other in (inputs, inputs[::-1]):
            if (values := _constant(other)) is not None and values.dtype.kind != "b":
                clue = _spread("category" if values.dtype == object else "edge", np.atleast_2d(values), _width(x))
                yield x, clue if values.dtype == object else Clue("edge", np.tile(clue.columns, 3), beside(clue.values))
    elif name == "Gather" and inputs[0] is not None and inputs[0].const_value is not None:
        yield inputs[1], _spread("low", [0])
        yield inputs[1], _spread("high", [inputs[0].const_value.shape.numpy()[node.attributes.get_int("axis", 0)] - 1])
    elif name in ("Div", "Mul") and _constant(inputs[1]) is not None and _width(inputs[0]):
        # What has been scaled is mostly of the size of one.
        yield node.outputs[0], _spread("typical", [-1.5, 0.0, 1.5])


def _explicit(clue: Clue, width: int) -> Clue:
    every = clue.columns == EVERY
    if not every.any():
        return clue
    shared = clue.values[every] if width == 1 else clue.values[every][: max(3, _MOST // width)]
    columns = np.concatenate([clue.columns[~every], np.repeat(np.arange(width), len(shared))])
    return replace(clue, columns=columns, values=np.concatenate([clue.values[~every], np.tile(shared, width)]))


def _traced(node: ir.Node, clue: Clue) -> Iterator[tuple[ir.Value | None, Clue]]:
    name, x, width = node.op_type, node.inputs[0] if node.inputs else None, _width(node.outputs[0])
    numeric, axis = clue.values.dtype.kind in "iuf", node.attributes.get_int("axis", 0)
    bound = clue.role in ("low", "high")
    if name in _PASSING and not (bound and name == "Clip"):
        if x is not None and (x.dtype == ir.DataType.STRING) == (clue.values.dtype == object):
            yield x, clue if width and _width(x) == width else replace(clue, columns=np.full(len(clue.values), EVERY))
    elif name == "Where" and not bound:
        yield from ((side, replace(clue, imputed=True)) for side in node.inputs[1:] if _width(side) == width)
    elif name in _UNARY_INVERSES and numeric and not bound:
        yield x, replace(clue, values=_UNARY_INVERSES[name](clue.values.astype(float)))
    elif not width or len(node.outputs[0].shape or ()) > 2:
        return
    elif name == "Concat" and axis in (1, -1) and all(widths := [_width(part) or 0 for part in node.inputs]):
        clue = _explicit(clue, width)
        for part, start, size in zip(node.inputs, np.cumsum([0, *widths]), widths, strict=False):
            inside = (clue.columns >= start) & (clue.columns < start + size)
            yield part, replace(clue, columns=clue.columns[inside] - start, values=clue.values[inside])
    elif name == "Gather" and axis == 1 and _width(x) and (indices := _constant(node.inputs[1])) is not None:
        clue = _explicit(clue, width)
        yield x, replace(clue, columns=indices.ravel()[clue.columns] % (_width(x) or 1))
    elif name in _INVERSES and numeric and _width(x) == width and (operand := _constant(node.inputs[1])) is not None:
        flips = bound and name in ("Mul", "Div") and (operand <= 0).any()
        if operand.size in (1, width) and not flips:
            clue = _explicit(clue, width) if operand.size > 1 else clue
            values = _INVERSES[name](clue.values.astype(float), operand.ravel()[clue.columns % operand.size])
            yield x, replace(clue, values=values)
