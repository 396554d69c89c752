"""A model as XGBoost's document describes it, checked and held as arrays."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import Tree
from onnxhub.plugins import read_json
from onnxhub_xgboost.binary import Document
from onnxhub_xgboost.documents import version_of

_MOST_FEATURES, _MOST_OUTPUTS, _MOST_CATEGORIES = 2**26, 2**20, 2**24
_MOST_IDLE_OUTPUTS = 1024
"""Outputs that no tree adds to. A model has them only if it was trained for no round."""


@dataclass(frozen=True)
class Model:
    version: tuple[int, ...]
    objective: str
    intercept: Array
    """One for each output, before the objective's link is undone."""
    features: int
    names: Sequence[str] | None
    categories: Mapping[int, Array | None]
    """For each categorical feature, its values in the order of their codes, if the model holds them."""
    garbled: frozenset[int]
    """The features whose categories are strings that were stored beyond repair."""
    trees: Sequence[Tree]
    rounds: Sequence[int]
    """How many trees there are after 0, 1, 2 and more rounds."""
    weights: Array | None
    """A linear booster's, `[features + 1, outputs]`, with the bias last."""
    best_iteration: int | None
    estimator: str | None
    """The kind of scikit-learn estimator that saved it, if one did."""
    classes: int
    missing: float
    """The value that counts as missing besides NaN. Only estimators of 1.x saved theirs."""
    labels: Array | None
    """The names of the classes, if a classifier of 1.x saved them."""

    @property
    def release(self) -> str:
        """The release that saved it. Those before 1.0 did not say which they were."""
        return ".".join(map(str, self.version)) if self.version >= (1,) else "0.90"

    def as_booster(self) -> Model:
        """Without what an estimator has noted in it, which `Booster.predict` ignores."""
        return replace(self, estimator=None, missing=np.nan, labels=None)

    @property
    def is_multilabel(self) -> bool:
        """Whether a classifier gives a yes or no for each output. Since 1.6 it does so for a softmax of two, too."""
        return self.classes == 2 and len(self.intercept) > 1 and self.version >= (1, 6)


def read_model(document: Document) -> Model:
    """Call it within `XGBOOST.reading`."""
    with np.errstate(all="ignore"):
        return _model(document)


def _model(document: Document) -> Model:
    learner = document["learner"]
    settings, booster = learner["learner_model_param"], learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart", "gblinear"):
        raise UnsupportedError(f"XGBoost's booster {booster['name']!r} is unknown to this plugin")
    features, classes = int(settings["num_feature"]), int(settings.get("num_class", 0))
    outputs = max(classes, int(settings.get("num_target", 1)), 1)
    if not 0 < features <= _MOST_FEATURES or outputs > _MOST_OUTPUTS:
        raise ValueError(f"it states {features:,} features and {outputs:,} outputs")
    body = booster.get("gbtree", booster)["model"]
    names = [str(name) for name in learner.get("feature_names", ())] or None
    kinds = list(learner.get("feature_types", ()))
    if any(given and len(given) != features for given in (names, kinds)) or (names and len(set(names)) < features):
        raise ValueError(f"its feature names or types are not those of {features} features")
    linear = booster["name"] == "gblinear"
    trees = [] if linear else _trees(body, booster.get("weight_drop", body.get("weight_drop", ())), features, outputs)
    if not linear and outputs > sum(tree.values.shape[1] for tree in trees) + _MOST_IDLE_OUTPUTS:
        raise ValueError(f"it states {outputs:,} outputs, and has {len(trees):,} trees")
    categorical = {i for i, kind in enumerate(kinds) if kind == "c"} | {
        int(t.feature[node]) for t in trees for node in t.sets
    }
    encodings, version = body.get("cats", {}).get("enc", ()), version_of(document)
    attributes = learner.get("attributes", {})
    saver = read_json(attributes.get("scikit_learn", "{}"), "it")
    return Model(
        version=version,
        objective=str(learner["objective"]["name"]),
        intercept=np.broadcast_to(np.array(str(settings["base_score"]).strip("[]").split(","), np.float32), outputs),
        features=features,
        names=names,
        categories={i: _categories(encodings[i], version) if len(encodings) else None for i in sorted(categorical)},
        garbled=frozenset(i for i in categorical if len(encodings) and _is_garbled(encodings[i], version)),
        trees=trees,
        rounds=_rounds(body, len(trees), outputs),
        weights=np.asarray(body["weights"], np.float32).reshape(features + 1, outputs) if linear else None,
        best_iteration=int(attributes["best_iteration"]) if "best_iteration" in attributes else None,
        estimator=_estimator_kind(saver),
        classes=max(classes, 2),
        missing=missing_value(saver.get("missing")),
        labels=own_labels(saver.get("_le", {}).get("classes_"), max(classes, 2)),
    )


def _estimator_kind(saver: Mapping[str, Any]) -> str | None:
    if not saver:
        return None
    if saver.get("_estimator_type") == "classifier" or saver.get("type") in ("XGBClassifier", "XGBRFClassifier"):
        return "classifier"
    return "regressor"


def missing_value(given: float | None) -> float:
    """The value that an estimator's `missing` parameter stands for."""
    return np.nan if given is None else float(given)


def own_labels(encoded: Sequence[object] | Array | None, count: int) -> Array | None:
    """The classes of the label encoder that classifiers had up to 1.5. None if they are just 0, 1, 2 and so on."""
    if encoded is None:
        return None
    labels = np.array(np.asarray(encoded).tolist())
    if labels.ndim != 1 or labels.dtype.kind not in "biufU" or len(labels) > count:
        raise ValueError(f"its class labels are not those of {count} classes")
    if labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels))):
        return None
    # A classifier that saw one class only has two outputs all the same.
    if len(labels) == 1:
        return np.repeat(labels, count)
    if len(labels) < count:
        raise ValueError(f"its class labels are not those of {count} classes")
    return labels


def _rounds(body: Mapping[str, Any], trees: int, outputs: int) -> list[int]:
    if len(bounds := body.get("iteration_indptr", ())):
        rounds = [int(bound) for bound in bounds]
        if rounds[0] or rounds[-1] != trees or rounds != sorted(rounds):
            raise ValueError("its rounds do not add up to its trees")
        return rounds
    parallel = int(body.get("gbtree_model_param", {}).get("num_parallel_tree") or 1)
    return [*range(0, trees, outputs * max(parallel, 1)), trees]


def _categories(encoding: Mapping[str, Any], version: tuple[int, ...]) -> Array | None:
    if not len(encoding["values"]) or _is_garbled(encoding, version):
        return None
    if "offsets" not in encoding:
        return np.asarray(encoding["values"], np.int64)
    content = np.asarray(encoding["values"], np.int64).astype(np.uint8).tobytes()
    return np.array([content[a:b].decode() for a, b in itertools.pairwise(map(int, encoding["offsets"]))], object)


def _is_garbled(encoding: Mapping[str, Any], version: tuple[int, ...]) -> bool:
    """These releases count characters and store bytes, which cuts names that are not ASCII in the wrong places."""
    if "offsets" not in encoding or version >= (3, 4):
        return False
    return bool((np.asarray(encoding["values"], np.int64).astype(np.uint8) > 127).any())


def _trees(body: Mapping[str, Any], drops: Sequence[float], features: int, outputs: int) -> list[Tree]:
    trees = []
    if any(len(given) != len(body["trees"]) for given in (body["tree_info"], drops if len(drops) else body["trees"])):
        raise ValueError("its lists of trees, groups and weights differ in length")
    for index, (saved, group) in enumerate(zip(body["trees"], body["tree_info"], strict=True)):
        try:
            tree = _tree(saved, int(group), np.float32(drops[index] if len(drops) else 1))
            tree.check(features)
            if not 0 <= tree.target <= outputs - tree.values.shape[1]:
                raise ValueError(f"its output is out of range: the model has {outputs}")
        except (OnnxHubError, ValueError, IndexError) as error:
            raise ValueError(f"in tree {index}, {error}") from None
        trees.append(tree)
    if len({tree.values.shape[1] for tree in trees}) > 1:
        raise ValueError("its trees' leaves differ in size")
    return trees


def _tree(saved: Mapping[str, Any], group: int, weight: np.float32) -> Tree:
    left, right, feature = (
        np.asarray(saved[key], np.int64) for key in ("left_children", "right_children", "split_indices")
    )
    threshold, missing_left = (
        np.asarray(saved["split_conditions"], np.float32),
        np.asarray(saved["default_left"]).astype(bool),
    )
    if any(array.shape != (len(left),) for array in (left, right, feature, threshold, missing_left)):
        raise ValueError("its arrays differ in length")
    width, leaves = max(int(saved["tree_param"].get("size_leaf_vector", 1)), 1), left < 0
    if width == 1:
        values = threshold[:, None]
    elif "leaf_weights" in saved:
        values = np.asarray(saved["leaf_weights"], np.float32).reshape(-1, width)[np.where(leaves, right, 0)]
    else:
        values = np.asarray(saved["base_weights"], np.float32).reshape(-1, width)
    members = np.asarray(saved.get("categories", ()), np.int64)
    parts = zip(*(map(int, saved.get(f"categories_{key}", ())) for key in ("nodes", "segments", "sizes")), strict=True)
    sets = {node: members[start : start + size] for node, start, size in parts if not leaves[node]}
    if sets:
        if min(sets) < 0 or ((members < 0) | (members >= _MOST_CATEGORIES)).any():
            raise ValueError("a category is out of range")
        # XGBoost sends a set's members to the right.
        swap = np.isin(np.arange(len(left)), list(sets))
        left, right, missing_left = np.where(swap, right, left), np.where(swap, left, right), missing_left ^ swap
    hessians = np.asarray(saved.get("sum_hessian", ()), np.float32)
    visits = hessians if hessians.shape == left.shape else None
    return Tree(left, right, feature, threshold, values * weight, missing_left, sets, group, visits)
