"""Hashed features and locality-sensitive hashes."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import STRING, Builder, Sparse, Value
from onnxhub.ml import linear
from onnxhub.ml.text import count_terms
from onnxhub_spark.columns import Field, joined_entries, vector
from onnxhub_spark.features.murmur import spark2_hash, spark_hash
from onnxhub_spark.java import as_text
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Read, Step, converts, each, length

_PRIME = 2038074743


@converts("HashingTF", wiring=each("tokens", gives=lambda stage: stage["numFeatures"]))
def hashing_tf(op: Builder, step: Step, column: Field) -> Field:
    tokens, width = column.tokens, step.stage["numFeatures"]
    hashes = (spark2_hash if step.stage.version < (3, 0) else spark_hash)(tokens.values)
    counts = count_terms(tokens.rows, op.Mod(hashes, width), tokens.count, width)
    return vector(Sparse(counts.indices, None, width) if step.stage["binary"] else counts)


def _hasher_steps(stage: Stage) -> list[Step]:
    reads = [Read(name, "scalar", nullable=True) for name in stage["inputCols"]]
    return [Step(stage, reads, [(stage["outputCol"], stage["numFeatures"])])]


def _category(op: Builder, step: Step, name: str, column: Field) -> Value:
    if (x := column.scalar).dtype.kind != "f":
        return as_text(x)
    is_whole = op.Equal(op.Floor(x), x) & (abs(x) < 1e7)
    fine = is_whole if column.null is None else is_whole | column.null
    op.hint(x, np.arange(5))
    op.notice(f"FeatureHasher takes only whole numbers below 10,000,000 in {name}, and the graph fails on others")
    step.rows.forbid(~fine, f"{name} is no whole number below 10,000,000")
    sign = op.Where(1 / x < 0, np.array("-", STRING), np.array("", STRING))
    return sign + as_text(op.Where(is_whole, abs(x), 0).astype(np.int64)) + ".0"


@converts("FeatureHasher", wiring=_hasher_steps)
def feature_hasher(op: Builder, step: Step, *columns: Field) -> Field:
    width, places, amounts = step.stage["numFeatures"], [], []
    shape = op.Shape(columns[0].scalar)
    for read, column in zip(step.reads, columns, strict=True):
        if column.scalar.dtype.kind in "bO" or read.name in step.stage.get("categoricalCols", ()):
            key, amount = f"{read.name}=" + _category(op, step, read.name, column), op.full(shape, 1, np.float64)
        else:
            key, amount = op.constant(np.array([[read.name]], STRING)), column.number
        place = op.Expand(op.Mod(spark_hash(key), width), shape)
        places.append(place if column.null is None else op.Where(column.null, -1, place))
        amounts.append(amount)
    terms, weights = (op.Reshape(op.Concat(*parts, axis=1), [-1]) for parts in (places, amounts))
    rows = op.Range(0, op.size(terms, 0), 1) / len(columns)
    return vector(count_terms(rows, terms, op.size(columns[0].scalar, 0), width, weights=weights))


@converts("BucketedRandomProjectionLSHModel", wiring=each("vector", length("randUnitVectors", 1), None))
def random_projection(op: Builder, step: Step, column: Field) -> Field:
    projected = linear(op, column.table(step.reads[0].width), step.stage.array("randUnitVectors").T)
    return vector(op.Floor(projected / step.stage["bucketLength"]))


@converts("MinHashLSHModel", wiring=each("vector", gives=None))
def min_hash(op: Builder, step: Step, column: Field) -> Field:
    factors, offsets = np.array(step.stage.value("randCoefficients"), np.int64).reshape(-1, 2).T
    items = joined_entries(op, column.table())
    hashes = op.Mod((items.indices[:, :, None] + 1) * factors + offsets, _PRIME).astype(np.float64)
    least = op.ReduceMin(op.Where(op.Equal(items.values, 0)[:, :, None], _PRIME, hashes), [1], keepdims=0)
    step.rows.forbid(least[:, :1] >= _PRIME, f"{step.reads[0].name} has no item that is not zero")
    return vector(least)
