"""Stages that join, cross and pick columns. They carry the attribute names that VectorSlicer goes by."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Sparse, Table, Value
from onnxhub_spark.columns import Attribute, Field, Filled, is_dense, joined_entries, vector
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Read, Step, Width, Wiring, converts, each


def _joins(width: Width) -> Wiring:
    return lambda stage: [
        Step(stage, [Read(name, "numbers") for name in stage["inputCols"]], [(stage["outputCol"], width)])
    ]


def _named(read: Read, column: Field) -> list[Attribute]:
    if not column.is_vector:
        return [replace(column.attributes[0], name=read.name)]
    return [replace(a, name=f"{read.name}_{i if a.name is None else a.name}") for i, a in enumerate(column.attributes)]


def _side_by_side(op: Builder, columns: Sequence[Field]) -> Table:
    """Imputed columns that are neighbours are filled in one go."""
    tables = []
    for is_filled, run in itertools.groupby(columns, lambda column: isinstance(column.recipe, Filled)):
        if is_filled:
            recipes: list[Any] = [column.recipe for column in run]
            x = op.Concat(*(recipe.x for recipe in recipes), axis=1)
            tables.append(Table([op.Where(op.IsNaN(x), np.array([recipe.value for recipe in recipes]), x)]))
        else:
            tables += (column.table() for column in run)
    return Table.concat(tables)


@converts("VectorAssembler", wiring=_joins("sum"))
def assembler(op: Builder, step: Step, *columns: Field) -> Field:
    """Spark checks the scalars, and lets NaN in a vector pass."""
    named = list(zip(step.reads, columns, strict=True))
    numbers = {read.name: c.number for read, c in named if not c.is_vector and c.may_be_nan}
    if numbers:
        step.invalid(op.IsNaN(op.Concat(*numbers.values(), axis=1)), f"null or NaN in {', '.join(numbers)}"[:200])
    return Field(
        _side_by_side(op, columns),
        lambda: [attribute for pair in named for attribute in _named(*pair)],
        lacks_nan=not any(c.may_be_nan and (c.is_vector or step.keeps_invalid) for c in columns),
    )


def _hint_steps(stage: Stage) -> list[Step]:
    return [Step(stage, [Read(stage["inputCol"], "vector", stage["size"])], [(stage["inputCol"], stage["size"])])]


@converts("VectorSizeHint", wiring=_hint_steps)
def size_hint(op: Builder, step: Step, column: Field) -> Field:
    return vector(column.table(step.stage["size"]), column.describe)


def _rewriter_steps(stage: Stage) -> list[Step]:
    return [Step(stage, [Read(stage.value("vectorCol"), "vector")], [(stage.value("vectorCol"), "sum")])]


@converts("VectorAttributeRewriter", wiring=_rewriter_steps)
def attribute_rewriter(op: Builder, step: Step, column: Field) -> Field:
    """RFormula's own stage, which names the items after the formula's terms."""
    changes = step.stage.value("prefixesToRewrite")

    def renamed(name: str) -> str:
        return functools.reduce(lambda text, change: text.replace(*change), changes, name)

    return vector(column.table(), lambda: [replace(a, name=a.name and renamed(a.name)) for a in column.attributes])


def _picked(column: Field, places: Sequence[int]) -> Field:
    table = column.table(max(column.width, max(places, default=0) + 1))
    if not places:
        raise UnsupportedError("it selects no feature")

    def describe() -> list[Attribute]:
        attributes = column.attributes
        return [attributes[place] for place in places]

    return Field(table.select(places), describe, lacks_nan=column.lacks_nan)


@converts("VectorSlicer", wiring=each("vector", gives=lambda s: len(s.get("indices", ())) + len(s.get("names", ()))))
def slicer(op: Builder, step: Step, column: Field) -> Field:
    names = step.stage.get("names", ())
    places = {attribute.name: place for place, attribute in enumerate(column.attributes if names else ())}
    if lacking := [name for name in names if name not in places]:
        raise UnsupportedError(
            f"no stage names an item {lacking[0]!r}, and a table's metadata is not saved: use indices"
        )
    return _picked(column, [*step.stage.get("indices", ()), *(places[name] for name in names)])


@converts(
    *("ChiSqSelectorModel", "UnivariateFeatureSelectorModel", "VarianceThresholdSelectorModel"),
    wiring=each("vector", gives=lambda stage: len(stage.value("selectedFeatures"))),
)
def selector(op: Builder, step: Step, column: Field) -> Field:
    return _picked(column, sorted(step.stage.value("selectedFeatures")))


def _factor(op: Builder, step: Step, read: Read, column: Field) -> Table:
    """The column with each nominal item one-hot encoded."""
    table, parts = column.table(), []
    counts = [len(attribute.levels or ()) for attribute in column.attributes]
    for is_nominal, run in itertools.groupby(range(len(counts)), lambda place: counts[place] > 1):
        if not is_nominal:
            parts.append(table.select(list(run)))
        for place in run if is_nominal else ():
            if index := column.index(counts[place]):
                codes = index.x
            else:
                known = (x := table.column(place)) < counts[place]
                step.rows.forbid(~known, f"{read.name} holds no index of its categories")
                codes = op.Where(known, x, counts[place]).astype(np.int64)
            parts.append(Table([Sparse(codes, None, counts[place])]))
    return Table.concat(parts)


def _outer(op: Builder, a: Any, b: Any, combine: Any) -> Value:
    return op.Flatten(combine(a[:, :, None], b[:, None, :]), axis=1)


def _crossed(op: Builder, first: Table, second: Table) -> Table:
    width = first.width * second.width
    if is_dense(first) and is_dense(second):
        return Table([_outer(op, first.matrix(), second.matrix(), op.Mul).refine((None, width))])
    a, b = joined_entries(op, first), joined_entries(op, second)
    indices = _outer(
        op, a.indices, b.indices, lambda i, j: op.Where((i < a.width) & (j < b.width), i * b.width + j, width)
    )
    return Table([Sparse(indices, op.Where(indices < width, _outer(op, a.values, b.values, op.Mul), 0), width)])


@converts("Interaction", wiring=_joins(None))
def interaction(op: Builder, step: Step, *columns: Field) -> Field:
    named = list(zip(step.reads, columns, strict=True))

    def describe() -> list[Attribute]:
        names = [
            [f"{a.name}{end}" for a in _named(*pair) for end in [f"_{level}" for level in a.levels or ()] or [""]]
            for pair in named
        ]
        return [Attribute(":".join(parts)) for parts in itertools.product(*names)]

    factors = [_factor(op, step, *pair) for pair in named]
    return vector(functools.reduce(lambda later, earlier: _crossed(op, earlier, later), reversed(factors)), describe)
