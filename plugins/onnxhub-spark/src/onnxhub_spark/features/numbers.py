"""Stages that work on one number at a time."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from onnxhub.columns import Column
from onnxhub.ir import Builder
from onnxhub.maths import count_reached
from onnxhub_spark.columns import Field, Filled, indices, mapped, vector
from onnxhub_spark.java import double_text
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Step, converts, each


@converts("Binarizer", wiring=each("numbers"))
def binarizer(op: Builder, step: Step, column: Field) -> Field:
    stage = step.stage
    limit = float(stage["thresholds"][step.detail] if "thresholds" in stage.params else stage["threshold"])
    if not column.is_vector:
        return indices(column.number > limit, 2)
    if limit < 0:
        # Spark starts from ones here and clears what is at or below the limit, so NaN stays one.
        return vector((~(column.matrix() <= limit)).astype(np.float64))
    return vector(mapped(column.table(), lambda x: (x > limit).astype(np.float64)))


@converts("Bucketizer", wiring=each("number"))
def bucketizer(op: Builder, step: Step, column: Field) -> Field:
    stage, x, name = step.stage, column.number, step.reads[0].name
    splits = np.array(stage["splitsArray"][step.detail] if "inputCols" in stage.params else stage["splits"], float)
    index = count_reached(op, x, splits[1:-1])
    if ((splits[1:-1] == 0) & ~np.signbit(splits[1:-1])).any():
        # Java's binary search puts -0.0 below 0.0.
        index = index - (op.Equal(x, 0) & (1 / x < 0)).astype(np.int64)
    if np.isfinite(splits[[0, -1]]).any():
        op.hint(x, bounds=(splits[0], splits[-1]))
        step.rows.forbid((x < splits[0]) | (x > splits[-1]), f"{name} is outside the splits")
    if column.may_be_nan:
        missing = op.IsNaN(x)
        step.invalid(missing if column.null is None or step.drops_rows else missing & ~column.null, f"NaN in {name}")
        index = op.Where(missing, len(splits) - 1, index) if step.keeps_invalid else index
    ranges = [", ".join(ends) for ends in itertools.pairwise(map(double_text, splits))]
    buckets = indices(index, len(ranges) + step.keeps_invalid, lambda: ranges)
    if column.null is None:
        return buckets
    return Field(Column(op.Where(column.null, np.nan, buckets.number), column.null), buckets.describe)


def _imputer_wiring(stage: Stage) -> list[Step]:
    """With another `missingValue`, Spark fills a null and keeps a NaN. The file's NaN then stands for null."""
    nullable = not np.isnan(float(stage["missingValue"]))
    steps = each("number")(stage)
    return [replace(step, reads=[replace(step.reads[0], nullable=nullable)]) for step in steps]


@converts("ImputerModel", wiring=_imputer_wiring)
def imputer(op: Builder, step: Step, column: Field) -> Field:
    x, name, missing = column.number, step.reads[0].name, float(step.stage["missingValue"])
    surrogate = step.stage.value(name)
    is_gap = op.IsNaN(x) if np.isnan(missing) else op.IsNaN(x) | op.Equal(x, missing)
    if column.scalar.dtype.kind == "f" and surrogate % 1:
        op.notice(
            "Imputer cuts its fill value to a whole number in an integer column: name those with --integer-columns"
        )
    filled = op.Where(is_gap, np.array(surrogate).astype(column.scalar.dtype), column.scalar)
    recipe = Filled(x, surrogate) if np.isnan(missing) and filled.dtype == np.float64 else None
    return Field(Column(filled), recipe=recipe, lacks_nan=not np.isnan(surrogate))
