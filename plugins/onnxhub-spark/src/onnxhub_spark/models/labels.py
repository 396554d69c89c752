"""From a model's scores to the columns that it writes: its label, probabilities and raw scores."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnxhub.ir import Builder, Table, Value
from onnxhub_spark.columns import Field, indices, scalar, vector
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Results

_ROUNDING = 1e-11


def first_best(op: Builder, scores: Value, *, may_be_nan: bool = True) -> Value:
    """The place of each row's highest score, `[N]`. As in Spark, NaN never wins, but keeps the first place."""
    stand_ins = np.where(np.arange(Table([scores]).width), -np.inf, np.inf)
    best = op.ArgMax(op.Where(op.IsNaN(scores), stand_ins, scores) if may_be_nan else scores, axis=1, keepdims=0)
    top = op.GatherElements(scores, best[:, None], axis=1)
    close = (abs(scores - top) <= abs(top) * _ROUNDING).astype(np.float32)
    op.doubt(op.ReduceSum(close, [1]) > 1)
    return best


def classified(op: Builder, stage: Stage, raw: Value, probability: Value, *, may_be_nan: bool = True) -> Results:
    def prediction() -> Field:
        count = Table([raw]).width
        if "thresholds" not in stage.params:
            return indices(first_best(op, raw, may_be_nan=may_be_nan), count)
        scaled = probability / np.array(stage["thresholds"], float)
        return indices(first_best(op, op.Where(op.IsNaN(scaled), -np.inf, scaled), may_be_nan=False), count)

    return {"prediction": prediction, "probability": lambda: vector(probability), "rawPrediction": lambda: vector(raw)}


def two_classes(
    op: Builder, stage: Stage, margin: Value, limit: float | None = None, link: Callable[[Value], Value] | None = None
) -> Results:
    """The second class wins above `limit`. Without one, the stage's `thresholds` decide, or else the margin's sign."""
    # A product is quicker than joining two narrow columns.
    raw = margin @ np.array([[-1.0, 1.0]])
    # Spark mostly takes the first probability from 1 to get the second, which is then no finer than Sigmoid's.
    probability = (link or op.Sigmoid)(raw)
    results = classified(op, stage, raw, probability) | {"margin": lambda: scalar(margin)}
    if limit is None and "thresholds" in stage.params:
        return results

    def prediction() -> Field:
        op.doubt(abs(margin - (limit or 0)) <= _ROUNDING)
        # Both read `raw`, so that the product above is the margin's only reader, and fuses with one before it.
        return indices(raw[:, 1] > limit if limit else op.ArgMax(raw, axis=1, keepdims=0), 2)

    return results | {"prediction": prediction}
