"""Indexers and encoders."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, Value
from onnxhub.ml import lookup, missing_string
from onnxhub_spark.columns import ASK, Attribute, Field, indices, scalar, vector
from onnxhub_spark.java import double_text
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Read, Step, converts, each, pairs

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.(0|\d*[1-9])(E-?\d+)?|NaN|-?Infinity")
_UNKNOWN = "__unknown"
_NULL_CATEGORY, _ALL_CATEGORIES = -1, 2**31 - 1


def _indexer_steps(stage: Stage) -> list[Step]:
    """Spark casts the column to strings, so the labels show what it was."""
    groups = stage.value("labelsArray") if "labelsArray" in stage.table().column_names else [stage.value("labels")]
    steps = []
    for (name, output), labels in zip(pairs(stage), groups, strict=True):
        floats, integers = (all(map(form.fullmatch, labels)) for form in (_FLOAT, _INTEGER))
        fitted_as: Any = "float" if floats else "integer" if integers else None
        read = Read(name, "scalar", likely="float64" if floats else "string", fitted_as=fitted_as)
        steps.append(Step(stage, [read], [(output, 1)], labels))
    return steps


def _keys(labels: list[str], x: Value, name: str) -> Any:
    if x.dtype == STRING:
        return labels
    if x.dtype.kind != "b" and all(map((_FLOAT if x.dtype.kind == "f" else _INTEGER).fullmatch, labels)):
        return np.array(labels).astype(x.dtype if x.dtype.kind == "f" else np.int64)
    raise UnsupportedError(f"{name} holds {x.dtype}, and was fitted with labels such as {labels[0]!r}: {ASK}")


@converts("StringIndexerModel", wiring=_indexer_steps)
def string_indexer(op: Builder, step: Step, column: Field) -> Field:
    labels, name, x = step.detail, step.reads[0].name, column.scalar
    if x.dtype == STRING and missing_string(op) in labels:
        raise UnsupportedError(
            f"{missing_string(op)!r} is a label of {name}, and stands for null: name another with --missing-string"
        )
    index = lookup(op, x, _keys(labels, x, name), default=len(labels))
    if column.null is not None and x.dtype != STRING:
        index = op.Where(column.null, len(labels), index)
    step.invalid(index >= len(labels), f"unseen label or null in {name}")
    levels = [*labels, *[_UNKNOWN] * step.keeps_invalid]
    return indices(index, len(levels), lambda: levels)


@converts("IndexToString", wiring=each("number"))
def index_to_string(op: Builder, step: Step, column: Field) -> Field:
    labels = step.stage.get("labels") or column.attributes[0].levels
    if not labels:
        raise UnsupportedError("its labels are in the table's metadata, which is not saved: set its `labels`")
    if index := column.index(len(labels)):
        return scalar(op.Gather(np.array([*labels, ""], STRING), index.x))
    x = column.number
    known = (x > -1) & (x < len(labels))
    op.hint(x, np.arange(len(labels)))
    step.rows.forbid(~known, f"unseen index in {step.reads[0].name}")
    return scalar(op.Gather(np.array(labels, STRING), op.Where(known, x, 0).astype(np.int64)))


def _one_hot_steps(stage: Stage) -> list[Step]:
    extra = (stage["handleInvalid"] == "keep") - bool(stage["dropLast"])
    sized = zip(pairs(stage), stage.value("categorySizes"), strict=True)
    return [Step(stage, [Read(name, "number")], [(output, size + extra)], size) for (name, output), size in sized]


@converts("OneHotEncoderModel", wiring=_one_hot_steps)
def one_hot(op: Builder, step: Step, column: Field) -> Field:
    x, size = column.number, step.detail
    width: Any = step.writes[0][1]
    levels = column.attributes[0].levels
    if given := column.index(size):
        index = given.x
    else:
        known = (x >= 0) & (x < size)
        if levels is None:
            op.hint(x, np.arange(min(size, 1000)))
        step.invalid(~known, f"unseen value in {step.reads[0].name}")
        index = op.Where(known, x, size).astype(np.int64)

    def describe() -> list[Attribute]:
        return [Attribute(str(name)) for name in [*(levels or range(size)), "invalidValues"][:width]]

    return replace(
        vector(Sparse(index if width >= size else op.Min(index, width), None, width), describe), lacks_nan=True
    )


@converts("VectorIndexerModel", wiring=each("vector", lambda stage: stage.value("numFeatures")))
def vector_indexer(op: Builder, step: Step, column: Field) -> Field:
    table = column.table(step.reads[0].width)
    maps = {place: dict(items) for place, items in step.stage.value("categoryMaps")}
    indexed = {}
    for place, codes in maps.items():
        index = lookup(op, table.column(place), np.array(list(codes), float), list(codes.values()), len(codes))
        step.invalid(index >= len(codes), f"unseen value in item {place} of {step.reads[0].name}")
        indexed[place] = index.astype(np.float64)

    def describe() -> list[Attribute]:
        found = [Attribute(attribute.name) for attribute in column.attributes]
        for place, codes in maps.items():
            levels = [*map(double_text, sorted(codes, key=codes.__getitem__)), *[_UNKNOWN] * step.keeps_invalid]
            # Spark calls a feature with two values binary, not nominal.
            found[place] = Attribute(found[place].name, None if len(levels) == 2 and not step.keeps_invalid else levels)
        return found

    return vector(table.with_columns(indexed), describe)


def _target_steps(stage: Stage) -> list[Step]:
    rows = sorted(stage.rows(), key=lambda row: row["index"])
    return [
        Step(stage, [Read(name, "number", nullable=True)], [(output, 1)], row)
        for (name, output), row in zip(pairs(stage), rows, strict=True)
    ]


@converts("TargetEncoderModel", wiring=_target_steps)
def target_encoder(op: Builder, step: Step, column: Field) -> Field:
    keys, counts, stats = (np.array(step.detail[name], float) for name in ("categories", "counts", "stats"))
    means = stats / counts if step.stage.choice("targetType", "binary", "continuous") == "binary" else stats
    (overall,) = means[keys == _ALL_CATEGORIES]
    weights = counts / (counts + step.stage["smoothing"])
    real = keys != _ALL_CATEGORIES
    codes = (weights * means + (1 - weights) * overall)[real]
    index = lookup(op, column.number, np.where(keys == _NULL_CATEGORY, np.nan, keys)[real], default=len(codes))
    step.invalid(index >= len(codes), f"unseen value in {step.reads[0].name}")
    return scalar(op.Gather(np.append(codes, overall), index))
