"""Reads the `.cbm` format: a FlatBuffer with the trees, then one with the statistics of each combination."""

from __future__ import annotations

import enum
import io
from collections.abc import Iterator, Mapping

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import Tree
from onnxhub_catboost.flat_tables import Buffer, FlatTable
from onnxhub_catboost.model import (
    COUNTER_TYPES,
    FREQUENCIES,
    MEANS,
    Above,
    CategoricalFeature,
    Combination,
    Counter,
    Model,
    NumericFeature,
    OneHot,
    Statistics,
    SymmetricTree,
    UnevenTree,
    count_leaves,
    refuse_features,
)
from onnxhub_catboost.objective import read_objective

MAGIC = b"CBM1"
_VERSION = "FlabuffersModel_v1"  # sic
_NAN_AS_TRUE = 2
_BUCKET = np.dtype([("hash", "<i8"), ("row", "<u4")])
_EMPTY_BUCKET = -1

StatisticsKey = tuple[Combination, str, int]


class Field(enum.IntEnum):
    """The fields of the table that holds the trees."""

    OUTPUTS = 0
    SPLITS = 1
    TREE_SIZES = 2
    CATEGORICAL = 4
    NUMERIC = 5
    ONE_HOTS = 6
    COUNTERS = 7
    LEAF_VALUES = 8
    STEPS = 10
    LEAF_OF_NODE = 11
    TEXTS = 12
    SCALE = 14
    BIAS = 15
    BIASES = 16
    EMBEDDINGS = 18


def read_cbm(content: bytes) -> Model:
    stream = io.BytesIO(content)
    if stream.read(len(MAGIC)) != MAGIC:
        raise ValueError("it does not start as a .cbm file does")
    root = _next_buffer(stream)
    if root.text(0) != _VERSION:
        raise UnsupportedError(f"the model is in the format {root.text(0)!r}, and the plugin reads {_VERSION!r}")
    body = root.table(1)
    _check_feature_kinds(body)
    statistics = {}
    if counters := body.tables(Field.COUNTERS):
        statistics = dict(_statistics(_next_buffer(stream)) for _ in range(_next_size(stream)))

    outputs = body.integer(Field.OUTPUTS)
    values = body.vector(Field.LEAF_VALUES, "<f8")
    if not 0 < outputs <= len(values):
        raise ValueError(f"it has {outputs} outputs and {len(values)} leaf values")
    bias = body.vector(Field.BIASES, "<f8")
    if not len(bias):
        bias = np.full(outputs, body.number(Field.BIAS, dtype="<f8"))
    return Model(
        numeric=[_numeric_feature(table) for table in body.tables(Field.NUMERIC)],
        categorical=[
            CategoricalFeature(table.integer(1, -1), table.text(2)) for table in body.tables(Field.CATEGORICAL)
        ],
        one_hots=[
            OneHot(table.integer(0, -1), value)
            for table in body.tables(Field.ONE_HOTS)
            for value in table.vector(1, "<i4").tolist()
        ],
        counters=[_counter(table, statistics) for table in counters],
        trees=list(_trees(body, values.reshape(-1, outputs))),
        scale=body.number(Field.SCALE, 1.0, "<f8"),
        bias=bias,
        objective=read_objective({pair.text(0): pair.text(1) for pair in root.tables(2)}),
    )


def _next_size(stream: io.BytesIO) -> int:
    size = stream.read(4)
    if len(size) < 4:
        raise ValueError("it is cut short")
    return int.from_bytes(size, "little")


def _next_buffer(stream: io.BytesIO) -> FlatTable:
    size = _next_size(stream)
    content = stream.read(size)
    if len(content) < size:
        raise ValueError("it is cut short")
    return Buffer(content).root()


def _check_feature_kinds(body: FlatTable) -> None:
    names = {
        kind: [table.text(2) or str(table.integer(1, -1)) for table in body.tables(field)]
        for kind, field in (("text", Field.TEXTS), ("embedding", Field.EMBEDDINGS))
    }
    if any(names.values()):
        refuse_features(names)


def _numeric_feature(table: FlatTable) -> NumericFeature:
    had_missing = bool(table.integer(0, dtype="u1"))
    return NumericFeature(
        column=table.integer(2, -1),
        name=table.text(4),
        borders=table.vector(3, "<f4"),
        missing_is_largest=had_missing and table.integer(5, dtype="u1") == _NAN_AS_TRUE,
    )


def _statistics_key(table: FlatTable) -> StatisticsKey:
    """The combination, the type of counter, and which way of cutting the target into classes was counted."""
    parts = table.table(0)
    combination = Combination(
        categories=tuple(parts.vector(0, "<i4").tolist()),
        above=tuple(Above(*pair) for pair in parts.vector(1, "<i4,<f4").tolist()),
        one_hots=tuple(OneHot(*pair) for pair in parts.vector(2, "<i4,<i4").tolist()),
    )
    return combination, COUNTER_TYPES[table.integer(1, dtype="u1")], table.integer(2)


def _statistics(table: FlatTable) -> tuple[StatisticsKey, Statistics]:
    key = _statistics_key(table.table(0))
    combination, kind, _ = key
    buckets = table.vector(1, np.uint8).view(_BUCKET)
    buckets = buckets[buckets["hash"] != _EMPTY_BUCKET]
    blob = table.vector(2, np.uint8)
    if kind in MEANS:
        pairs = blob.view([("sum", "<f4"), ("count", "<i4")])
        rows = np.column_stack([pairs["sum"], pairs["count"]])
    elif kind in FREQUENCIES:
        rows = blob.view("<i4").reshape(-1, 1)
    else:
        rows = blob.view("<i4").reshape(-1, max(table.integer(4), 1))
    if len(buckets) > len(rows):
        raise ValueError("a counter has more values than statistics")
    return key, Statistics(combination, kind, buckets["hash"], rows[buckets["row"]], denominator=table.integer(3))


def _counter(table: FlatTable, statistics: Mapping[StatisticsKey, Statistics]) -> Counter:
    formula = table.table(0)
    key = _statistics_key(formula.table(0))
    if key not in statistics:
        raise ValueError("it lacks the statistics of a counter")
    return Counter(
        statistics[key],
        target_border=formula.integer(1),
        prior_count=formula.number(2),
        prior_total=formula.number(3, 1.0),
        shift=formula.number(4),
        scale=formula.number(5, 1.0),
        borders=table.vector(1, "<f4"),
    )


def _trees(body: FlatTable, values: Array) -> Iterator[SymmetricTree | UnevenTree]:
    splits, sizes = body.vector(Field.SPLITS, "<i4"), body.vector(Field.TREE_SIZES, "<i4")
    if (sizes < 0).any() or sizes.sum(dtype=np.int64) != len(splits):
        raise ValueError("its trees' sizes and splits do not agree")
    ends = np.cumsum(sizes)[:-1]
    steps = body.vector(Field.STEPS, "<u2,<u2").view("<u2").reshape(-1, 2)
    if len(steps):
        leaves = body.vector(Field.LEAF_OF_NODE, "<u4") // values.shape[1]
        if not len(steps) == len(leaves) == len(splits):
            raise ValueError("its nodes' arrays differ in length")
        for arrays in zip(np.split(splits, ends), np.split(steps, ends), np.split(leaves, ends), strict=True):
            yield _uneven_tree(arrays[0], arrays[1], arrays[2], values)
        return
    counts = [count_leaves(size) for size in sizes.tolist()]
    if sum(counts) != len(values):
        raise ValueError("its trees' sizes and leaves do not agree")
    yield from map(SymmetricTree, np.split(splits, ends), np.split(values, np.cumsum(counts)[:-1]))


def _uneven_tree(splits: Array, steps: Array, leaves: Array, values: Array) -> UnevenTree:
    """A node steps forward to each child. With a step of 0 the row ends in that node's own leaf."""
    count = len(splits)
    nodes = np.arange(count)[:, None]
    stops = steps == 0
    is_leaf = stops.all(axis=1)
    if (nodes + steps >= count).any():
        raise ValueError("a node's child is out of range")
    # A node that is a leaf on one side only gets a new node for that leaf.
    is_half_leaf = stops.any(axis=1) & ~is_leaf
    new_nodes = count + np.cumsum(is_half_leaf) - 1
    children = np.where(stops, new_nodes[:, None], nodes + steps)
    children[is_leaf] = -1
    children = np.vstack([children, np.full((is_half_leaf.sum(), 2), -1)])

    own_leaves = leaves[stops.any(axis=1)].astype(np.int64)
    first, last = own_leaves.min(), own_leaves.max()
    if last - first >= count + 1:
        raise ValueError("a tree has more leaves than its nodes can reach")
    rows = np.concatenate([leaves, leaves[is_half_leaf]]).astype(np.int64) - first
    features = np.concatenate([splits, splits[is_half_leaf]])
    return UnevenTree(
        Tree(children[:, 0], children[:, 1], features, np.zeros(len(rows)), rows), values[first : last + 1]
    )
