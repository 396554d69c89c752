"""A model as LightGBM's text format describes it, checked and held as arrays."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Array
from onnxhub.ml import BoosterLibrary, Tree
from onnxhub.plugins import read_json
from onnxhub_lightgbm.old_forests import leaves_hold_answers

LIGHTGBM = BoosterLibrary("LightGBM", "lightgbm", trial="import lightgbm; lightgbm.Booster(model_str=content.decode())")

_END_OF_TREES, _END_OF_TREES_BEFORE_2_2 = "\nend of trees", "\nfeature importances:"
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


@dataclass(frozen=True)
class Formula:
    """A leaf of a linear tree."""

    constant: float
    features: Array
    weights: Array


@dataclass(frozen=True)
class Model:
    objective: str
    """With its settings, as in `binary sigmoid:1`."""
    outputs: int
    averages: bool
    names: Sequence[str]
    trees: Sequence[Tree]
    """A split at which zero counts as missing reads feature `len(names) + i`. Leaves come after the splits."""
    formulas: Sequence[Formula]
    """For linear trees, one for each leaf of each tree."""
    categorical: Sequence[int]
    """The features that are split by sets. In the training frame they may have been plain integers."""
    levels: Sequence[Sequence[Any]]
    """The categories of each categorical column of the training frame. The file does not say which those were."""
    highest_codes: Sequence[float]
    """For each feature, its highest value in training if that may have been a category's code. Else infinity."""
    has_link: bool = True
    """False for a random forest of a release up to 2.2.2, whose `predict` ignored the objective."""

    def up_to(self, rounds: int) -> Model:
        """The model of the first rounds alone."""
        trees = self.trees[: rounds * self.outputs]
        leaves = sum(int((tree.left < 0).sum()) for tree in trees)
        return replace(self, trees=trees, formulas=self.formulas[:leaves])


def read_model(text: str, title: object) -> Model:
    with LIGHTGBM.reading(title):
        return _model(text)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n") if line)


def _numbers(fields: Mapping[str, str], key: str, dtype: type = np.int64) -> Array:
    return np.array(fields[key].split(), dtype)


def _model(text: str) -> Model:
    body, end, tail = text.partition(_END_OF_TREES)
    is_v2 = "\nversion=v2\n" in body
    is_before_2_2 = is_v2 and not end
    if is_before_2_2:
        body, end, tail = text.partition(_END_OF_TREES_BEFORE_2_2)
    if not end:
        raise ValueError("it is cut short")
    header, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    names, outputs = header["feature_names"].split(" "), int(header["num_tree_per_iteration"])
    if len(names) != int(header["max_feature_idx"]) + 1 or not 0 < outputs <= len(blocks) or len(blocks) % outputs:
        raise ValueError("its counts of features, classes and trees do not agree")
    trees, formulas = [], []
    linear = any(fields.get("is_linear") == "1" for fields in blocks)
    for index, fields in enumerate(blocks):
        try:
            trees.append(_tree(fields, len(names), index % outputs))
            formulas += _formulas(fields, len(names)) if linear else []
        except (OnnxHubError, ValueError, IndexError) as error:
            raise ValueError(f"in tree {index}, {error}") from None
    ranges = header["feature_infos"].split(" ")
    if len(ranges) != len(names):
        raise ValueError("its features' names and ranges differ in number")
    objective, averages = header.get("objective", "custom"), "average_output" in header
    is_old_forest = averages and is_v2 and (is_before_2_2 or leaves_hold_answers(objective, blocks, tail))
    return Model(
        objective=objective,
        outputs=outputs,
        averages=averages,
        has_link=not is_old_forest,
        names=names,
        trees=trees,
        formulas=formulas,
        categorical=_categorical_features(tail, ranges),
        levels=_levels(tail),
        highest_codes=[_highest_code(text) for text in ranges],
    )


def _categorical_features(tail: str, ranges: Sequence[str]) -> list[int]:
    if stated := re.search(r"^\[categorical_feature: ([\d,]+)\]", tail, re.MULTILINE):
        return [index for index in sorted(map(int, stated[1].split(","))) if index < len(ranges)]
    return [index for index, text in enumerate(ranges) if text != "none" and not text.startswith("[")]


def _levels(tail: str) -> list[list[Any]]:
    stated = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
    lists = read_json(stated[1], "its list of categories") if stated else None
    return [list(values) for values in lists or ()]


def _highest_code(values: str) -> float:
    """A feature's values are stated as `[LOW:HIGH]`, as codes with colons between, or as `none` if it is unused."""
    if values == "none":
        return -1
    numbers = [float(number) for number in values.strip("[]").split(":")]
    is_negative = values.startswith("[") and numbers[0] < 0
    if is_negative or not all(number.is_integer() for number in numbers):
        return np.inf
    return max(numbers)


def _tree(fields: Mapping[str, str], features: int, target: int) -> Tree:
    values, threshold = (_numbers(fields, key, np.float64) for key in ("leaf_value", "threshold"))
    left, right, feature, kind = (
        _numbers(fields, key) for key in ("left_child", "right_child", "split_feature", "decision_type")
    )
    splits = len(values) - 1
    if any(len(array) != splits for array in (left, right, feature, kind, threshold)):
        raise ValueError("its arrays differ in length")
    if ((feature < 0) | (feature >= features)).any():
        raise ValueError(f"a split's feature is out of range: the model has {features} features")
    by_set, missing = (kind & _CATEGORICAL).astype(bool), kind >> 2 & 3
    # Where training saw nothing missing, NaN counts as zero.
    missing_left = np.where(missing == _NOTHING_MISSING, threshold >= 0, kind & _DEFAULT_LEFT > 0) & ~by_set
    sets = {}
    if by_set.any():
        bounds, words = _numbers(fields, "cat_boundaries"), _numbers(fields, "cat_threshold").astype("<u4")
        for node in np.flatnonzero(by_set).tolist():
            bits = words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]]
            sets[node] = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little"))

    def with_leaves(array: Array, fill: int) -> Array:
        return np.concatenate([array, np.full(splits + 1, fill, array.dtype)])

    visits = np.array(f"{fields.get('internal_count', '')} {fields.get('leaf_count', '')}".split(), np.float64)
    tree = Tree(
        with_leaves(np.where(left < 0, splits + ~left, left), -1),
        with_leaves(np.where(right < 0, splits + ~right, right), -1),
        with_leaves(feature + features * ((missing == _ZERO_MISSING) & ~by_set), 0),
        with_leaves(threshold, 0),
        np.concatenate([np.zeros(splits), values]),
        with_leaves(missing_left, 0),
        sets,
        target,
        visits if len(visits) == 2 * splits + 1 else None,
    )
    tree.check(2 * features)
    return tree


def _formulas(fields: Mapping[str, str], features: int) -> list[Formula]:
    values = _numbers(fields, "leaf_value", np.float64)
    if fields.get("is_linear") != "1":
        return [Formula(value, np.zeros(0, np.int64), np.zeros(0)) for value in values]
    constants, weights = (_numbers(fields, key, np.float64) for key in ("leaf_const", "leaf_coeff"))
    counts, used = _numbers(fields, "num_features"), _numbers(fields, "leaf_features")
    if not (
        len(constants) == len(counts) == len(values)
        and counts.sum() == len(used) == len(weights)
        and (counts >= 0).all()
    ):
        raise ValueError("its leaves' formulas differ in length")
    if ((used < 0) | (used >= features)).any():
        raise ValueError("a leaf's feature is out of range")
    return list(map(Formula, constants, *(np.split(array, np.cumsum(counts)[:-1]) for array in (used, weights))))
