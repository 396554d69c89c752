"""Reads what `save_model(..., format="json")` writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Array
from onnxhub.ml import Tree
from onnxhub.plugins import read_json
from onnxhub_catboost.model import (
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

Json = Mapping[str, Any]
_EMPTY_BUCKET = -1


def read_document(content: bytes) -> Model:
    document = read_json(content, "it")
    features = document["features_info"]
    _check_feature_kinds(features)
    categorical = features.get("categorical_features", [])
    counters = features.get("ctrs", [])
    one_for_each_table = {counter["identifier"]: counter for counter in counters}
    statistics = {key: _statistics(counter, document["ctr_data"][key]) for key, counter in one_for_each_table.items()}

    trees: list[SymmetricTree | UnevenTree] = [_symmetric_tree(tree) for tree in document.get("oblivious_trees", [])]
    trees += [_uneven_tree(tree) for tree in document.get("trees", [])]
    if not trees:
        raise ValueError("it has no trees")
    scale, stated_bias = document.get("scale_and_bias", [1, 0])
    bias = np.zeros(trees[0].values.shape[1])
    if stated_bias:
        bias[:] = stated_bias
    return Model(
        numeric=[_numeric_feature(feature) for feature in features.get("float_features", [])],
        categorical=[CategoricalFeature(int(item["flat_feature_index"]), _name(item)) for item in categorical],
        one_hots=[
            OneHot(int(item["feature_index"]), _hash(value)) for item in categorical for value in item.get("values", [])
        ],
        counters=[_counter(counter, statistics[counter["identifier"]]) for counter in counters],
        trees=trees,
        scale=float(scale),
        bias=bias,
        objective=read_objective(document.get("model_info", {})),
    )


def _name(feature: Json) -> str:
    return str(feature.get("feature_id") or feature.get("feature_name") or "")


def _hash(value: int) -> int:
    return int(np.int32(value))


def _check_feature_kinds(features: Json) -> None:
    names = {
        kind: [_name(item) or str(item["flat_feature_index"]) for item in features.get(f"{kind}_features", [])]
        for kind in ("text", "embedding")
    }
    if any(names.values()):
        refuse_features(names)


def _numeric_feature(feature: Json) -> NumericFeature:
    return NumericFeature(
        column=int(feature["flat_feature_index"]),
        name=_name(feature),
        borders=np.array(feature.get("borders") or [], np.float32).ravel(),
        missing_is_largest=bool(feature["has_nans"]) and feature.get("nan_value_treatment") == "AsTrue",
    )


def _combination(elements: Sequence[Json]) -> Combination:
    categories, above, one_hots = [], [], []
    for element in elements:
        kind = element["combination_element"]
        if kind == "cat_feature_value":
            categories.append(int(element["cat_feature_index"]))
        elif kind == "float_feature":
            above.append(Above(int(element["float_feature_index"]), float(element["border"])))
        elif kind == "cat_feature_exact_value":
            one_hots.append(OneHot(int(element["cat_feature_index"]), _hash(element["value"])))
        else:
            raise ValueError(f"a counter has a part of the unknown kind {kind!r}")
    return Combination(tuple(categories), tuple(above), tuple(one_hots))


def _statistics(counter: Json, table: Json) -> Statistics:
    """The table is one flat list, in which each hash is followed by its statistics."""
    entries = np.array(table["hash_map"], object).reshape(-1, int(table["hash_stride"]))
    hashes = np.array([int(text) for text in entries[:, 0]], np.uint64).view(np.int64)
    is_used = hashes != _EMPTY_BUCKET
    return Statistics(
        _combination(counter["elements"]),
        kind=str(counter["ctr_type"]),
        hashes=hashes[is_used],
        rows=entries[is_used, 1:].astype(np.float64),
        denominator=int(table["counter_denominator"]),
    )


def _counter(counter: Json, statistics: Statistics) -> Counter:
    return Counter(
        statistics,
        target_border=int(counter["target_border_idx"]),
        prior_count=float(counter["prior_numerator"]),
        prior_total=float(counter["prior_denomerator"]),  # sic
        shift=float(counter["shift"]),
        scale=float(counter["scale"]),
        borders=np.array(counter["borders"], np.float32).ravel(),
    )


def _symmetric_tree(tree: Json) -> SymmetricTree:
    splits = np.array([int(split["split_index"]) for split in tree["splits"] or []], np.int64)
    values = np.array(tree["leaf_values"], np.float64).reshape(count_leaves(len(splits)), -1)
    return SymmetricTree(splits, values, _weights(tree.get("leaf_weights") or [], len(values)))


def _weights(stated: list[object], leaves: int) -> Array | None:
    return np.array(stated, np.float64) if len(stated) == leaves and None not in stated else None


def _uneven_tree(root: Json) -> UnevenTree:
    nodes: list[list[int]] = []
    values: list[object] = []
    weights: list[object] = []

    def add(node: Json) -> int:
        number = len(nodes)
        nodes.append([-1, -1, 0, len(values)])
        if "value" in node:
            values.append(node["value"])
            weights.append(node.get("weight"))
        else:
            nodes[number][:3] = add(node["left"]), add(node["right"]), int(node["split"]["split_index"])
        return number

    add(root)
    left, right, splits, rows = np.array(nodes, np.int64).T
    leaf_values = np.array(values, np.float64).reshape(len(values), -1)
    return UnevenTree(
        Tree(left, right, splits, np.zeros(len(nodes)), rows), leaf_values, _weights(weights, len(values))
    )
