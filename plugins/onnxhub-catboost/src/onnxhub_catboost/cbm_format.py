"""Reads the `.cbm` format: a FlatBuffer with the trees, then one with the statistics of each combination."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import Tree
from onnxhub.plugins import FlatBuffer, FlatTable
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


# The fields of each table, in the order of their slots.
_CORE = "version trees info"
_TREES = (
    "outputs splits tree_sizes tree_starts categorical numeric one_hots counters leaf_values leaf_weights steps "
    "leaf_of_node texts estimated scale bias biases repacked_bins embeddings"
)
_PAIR = "key value"
_NUMERIC = "had_missing index column borders name missing_treatment"
_OTHER_FEATURE = "index column name"
_ONE_HOT = "feature values"
_COUNTER = "formula borders"
_FORMULA = "key target_border prior_count prior_total shift scale"
_KEY = "combination kind target_cut"
_COMBINATION = "categories above one_hots"
_STATISTICS = "key buckets blob denominator classes"


def read_cbm(content: bytes, title: object) -> Model:
    stream = io.BytesIO(content)
    if stream.read(len(MAGIC)) != MAGIC:
        raise ValueError("it does not start as a .cbm file does")
    root = _next_buffer(stream, title).root(_CORE)
    version = root.text("version")
    if version != _VERSION:
        raise UnsupportedError(f"the model is in the format {version!r}, and the plugin reads {_VERSION!r}")
    body = root.table("trees", _TREES)
    _check_feature_kinds(body)
    statistics = {}
    if counters := body.tables("counters", _COUNTER):
        buffers = (_next_buffer(stream, title) for _ in range(_next_size(stream)))
        statistics = dict(_statistics(buffer.root(_STATISTICS)) for buffer in buffers)

    outputs = body.scalar("outputs", "i")
    values = body.array("leaf_values", "<f8")
    if not 0 < outputs <= len(values):
        raise ValueError(f"it has {outputs} outputs and {len(values)} leaf values")
    bias = body.array("biases", "<f8")
    if not len(bias):
        bias = np.full(outputs, body.scalar("bias", "d", 0.0))
    return Model(
        numeric=[_numeric_feature(table) for table in body.tables("numeric", _NUMERIC)],
        categorical=[_categorical_feature(table) for table in body.tables("categorical", _OTHER_FEATURE)],
        one_hots=[
            OneHot(table.scalar("feature", "i", -1), value)
            for table in body.tables("one_hots", _ONE_HOT)
            for value in table.array("values", "<i4").tolist()
        ],
        counters=[_counter(table, statistics) for table in counters],
        trees=list(_trees(body, values.reshape(-1, outputs))),
        scale=body.scalar("scale", "d", 1.0),
        bias=bias,
        objective=read_objective({pair.text("key"): pair.text("value") for pair in root.tables("info", _PAIR)}),
    )


def _next_size(stream: io.BytesIO) -> int:
    size = stream.read(4)
    if len(size) < 4:
        raise ValueError("it is cut short")
    return int.from_bytes(size, "little")


def _next_buffer(stream: io.BytesIO, title: object) -> FlatBuffer:
    size = _next_size(stream)
    content = stream.read(size)
    if len(content) < size:
        raise ValueError("it is cut short")
    return FlatBuffer(content, str(title))


def _check_feature_kinds(body: FlatTable) -> None:
    names = {}
    for kind in ("text", "embedding"):
        features = body.tables(f"{kind}s", _OTHER_FEATURE)
        names[kind] = [table.text("name") or str(table.scalar("column", "i", -1)) for table in features]
    if any(names.values()):
        refuse_features(names)


def _numeric_feature(table: FlatTable) -> NumericFeature:
    had_missing = bool(table.scalar("had_missing", "B"))
    return NumericFeature(
        column=table.scalar("column", "i", -1),
        name=table.text("name"),
        borders=table.array("borders", "<f4"),
        missing_is_largest=had_missing and table.scalar("missing_treatment", "B") == _NAN_AS_TRUE,
    )


def _categorical_feature(table: FlatTable) -> CategoricalFeature:
    return CategoricalFeature(table.scalar("column", "i", -1), table.text("name"))


def _statistics_key(table: FlatTable) -> StatisticsKey:
    """The combination, the type of counter, and which way of cutting the target into classes was counted."""
    parts = table.table("combination", _COMBINATION)
    combination = Combination(
        categories=tuple(parts.array("categories", "<i4").tolist()),
        above=tuple(Above(*pair) for pair in parts.array("above", "<i4,<f4").tolist()),
        one_hots=tuple(OneHot(*pair) for pair in parts.array("one_hots", "<i4,<i4").tolist()),
    )
    return combination, COUNTER_TYPES[table.scalar("kind", "B")], table.scalar("target_cut", "i")


def _statistics(table: FlatTable) -> tuple[StatisticsKey, Statistics]:
    key = _statistics_key(table.table("key", _KEY))
    combination, kind, _ = key
    buckets = table.array("buckets", "B").view(_BUCKET)
    buckets = buckets[buckets["hash"] != _EMPTY_BUCKET]
    blob = table.array("blob", "B")
    if kind in MEANS:
        pairs = blob.view([("sum", "<f4"), ("count", "<i4")])
        rows = np.column_stack([pairs["sum"], pairs["count"]])
    elif kind in FREQUENCIES:
        rows = blob.view("<i4").reshape(-1, 1)
    else:
        rows = blob.view("<i4").reshape(-1, max(table.scalar("classes", "i"), 1))
    if len(buckets) > len(rows):
        raise ValueError("a counter has more values than statistics")
    denominator = table.scalar("denominator", "i")
    return key, Statistics(combination, kind, buckets["hash"], rows[buckets["row"]], denominator)


def _counter(table: FlatTable, statistics: Mapping[StatisticsKey, Statistics]) -> Counter:
    formula = table.table("formula", _FORMULA)
    key = _statistics_key(formula.table("key", _KEY))
    if key not in statistics:
        raise ValueError("it lacks the statistics of a counter")
    return Counter(
        statistics[key],
        target_border=formula.scalar("target_border", "i"),
        prior_count=formula.scalar("prior_count", "f", 0.0),
        prior_total=formula.scalar("prior_total", "f", 1.0),
        shift=formula.scalar("shift", "f", 0.0),
        scale=formula.scalar("scale", "f", 1.0),
        borders=table.array("borders", "<f4"),
    )


def _trees(body: FlatTable, values: Array) -> Iterator[SymmetricTree | UnevenTree]:
    splits, sizes = body.array("splits", "<i4"), body.array("tree_sizes", "<i4")
    if (sizes < 0).any() or sizes.sum(dtype=np.int64) != len(splits):
        raise ValueError("its trees' sizes and splits do not agree")
    ends = np.cumsum(sizes)[:-1]
    stated = body.array("leaf_weights", "<f8")
    weights = stated if len(stated) == len(values) else None
    steps = body.array("steps", "<u2,<u2").view("<u2").reshape(-1, 2)
    if len(steps):
        leaves = body.array("leaf_of_node", "<u4") // values.shape[1]
        if not len(steps) == len(leaves) == len(splits):
            raise ValueError("its nodes' arrays differ in length")
        for arrays in zip(np.split(splits, ends), np.split(steps, ends), np.split(leaves, ends), strict=True):
            yield _uneven_tree(arrays[0], arrays[1], arrays[2], values, weights)
        return
    counts = [count_leaves(size) for size in sizes.tolist()]
    if sum(counts) != len(values):
        raise ValueError("its trees' sizes and leaves do not agree")
    for own, end, count in zip(np.split(splits, ends), np.cumsum(counts), counts, strict=False):
        rows = slice(end - count, end)
        yield SymmetricTree(own, values[rows], None if weights is None else weights[rows])


def _uneven_tree(splits: Array, steps: Array, leaves: Array, values: Array, weights: Array | None) -> UnevenTree:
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
    tree = Tree(children[:, 0], children[:, 1], features, np.zeros(len(rows)), rows)
    return UnevenTree(tree, values[first : last + 1], None if weights is None else weights[first : last + 1])
