"""A model as both of CatBoost's formats describe it, checked and held as arrays."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import Tree
from onnxhub_catboost.objective import Objective

MOST_LEVELS = 16
"""CatBoost grows no deeper symmetric tree."""
COUNTER_TYPES = ("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue", "Counter", "FeatureFreq")
MEANS = ("BinarizedTargetMeanValue", "FloatTargetMeanValue")
FREQUENCIES = ("Counter", "FeatureFreq")


class NumericFeature(NamedTuple):
    column: int
    name: str
    borders: Array
    missing_is_largest: bool


class CategoricalFeature(NamedTuple):
    column: int
    name: str


class Above(NamedTuple):
    """The test that a numeric feature is above a border."""

    feature: int
    border: float


class OneHot(NamedTuple):
    """The test that a categorical feature has the value with this hash."""

    feature: int
    value: int


class Combination(NamedTuple):
    """What a counter groups the rows by: categorical features, and the outcomes of tests."""

    categories: tuple[int, ...]
    above: tuple[Above, ...]
    one_hots: tuple[OneHot, ...]


@dataclass(frozen=True, eq=False)
class Statistics:
    """What training saw of each value of a combination."""

    combination: Combination
    kind: str
    """One of `COUNTER_TYPES`."""
    hashes: Array
    rows: Array
    """For each hash: a count for each class of the target, or a sum and a count, or one count."""
    denominator: int


class Counter(NamedTuple):
    """A numeric feature made from statistics, which CatBoost calls a CTR."""

    statistics: Statistics
    target_border: int
    prior_count: float
    prior_total: float
    shift: float
    scale: float
    borders: Array


class SymmetricTree(NamedTuple):
    splits: Array
    """The outcome of split `i` is bit `i` of the leaf's number."""
    values: Array
    """`[leaves, outputs]`."""
    weights: Array | None = None
    """For each leaf, the weight of the training rows that reached it, if the model holds that."""


class UnevenTree(NamedTuple):
    """A depthwise or leaf-wise tree."""

    nodes: Tree
    """Each node's `feature` is the number of its split, and each leaf's value is its row in `values`."""
    values: Array
    weights: Array | None = None


@dataclass(frozen=True)
class Model:
    """Splits are numbered through the numeric features' borders, then the one-hot tests, then the counters' borders."""

    numeric: Sequence[NumericFeature]
    categorical: Sequence[CategoricalFeature]
    one_hots: Sequence[OneHot]
    counters: Sequence[Counter]
    trees: Sequence[SymmetricTree | UnevenTree]
    scale: float
    bias: Array
    """One for each output."""
    objective: Objective

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @functools.cached_property
    def names(self) -> list[str]:
        """Each column's name, in the order of the input."""
        columns = [(feature.column, feature.name) for feature in self.numeric]
        columns += [(feature.column, feature.name) for feature in self.categorical]
        return [name for _, name in sorted(columns)]

    def check(self) -> None:
        """Raises `ValueError` unless every part refers only to parts that exist."""
        columns = [feature.column for feature in self.numeric] + [feature.column for feature in self.categorical]
        if not columns or sorted(columns) != list(range(len(columns))):
            raise ValueError("its features are not numbered in a row")
        if any(self.names) and len(set(self.names)) != len(self.names):
            raise ValueError("two of its features have one name")
        _check_range([test.feature for test in self.one_hots], len(self.categorical), "a one-hot feature")
        for counter in self.counters:
            self._check_counter(counter)
        borders = [feature.borders for feature in self.numeric] + [counter.borders for counter in self.counters]
        if any(np.isnan(array).any() for array in borders):
            raise ValueError("a border is not a number")
        self._check_trees(splits=len(self.one_hots) + sum(map(len, borders)))
        self.objective.check(self.outputs)

    def _check_counter(self, counter: Counter) -> None:
        combination, kind = counter.statistics.combination, counter.statistics.kind
        categories = [*combination.categories, *(test.feature for test in combination.one_hots)]
        if not combination.categories:
            raise ValueError("a counter has no categorical feature")
        _check_range(categories, len(self.categorical), "a counter's categorical feature")
        _check_range([test.feature for test in combination.above], len(self.numeric), "a counter's numeric feature")
        width = counter.statistics.rows.shape[1]
        if kind not in COUNTER_TYPES or (kind in MEANS and width != 2) or (kind in FREQUENCIES and width != 1):
            raise ValueError(f"a counter of the type {kind} has {width} statistics")
        if kind not in MEANS + FREQUENCIES:
            _check_range([counter.target_border], width, "a counter's class")

    def _check_trees(self, splits: int) -> None:
        if not self.trees:
            raise ValueError("it has no trees")
        for tree in self.trees:
            if tree.values.shape[1] != self.outputs:
                raise ValueError("its leaves and its bias differ in length")
            if tree.weights is not None and tree.weights.shape != (len(tree.values),):
                raise ValueError("its leaves and their weights differ in number")
            if isinstance(tree, SymmetricTree):
                _check_range(tree.splits, splits, "a tree's split")
            else:
                tree.nodes.check(splits)
                _check_range(tree.nodes.values[tree.nodes.left < 0], len(tree.values), "a tree's leaf")


def _check_range(numbers: Sequence[int] | Array, count: int, what: str) -> None:
    array = np.asarray(numbers)
    if ((array < 0) | (array >= count)).any():
        raise ValueError(f"{what} is out of range: there are {count}")


def count_leaves(levels: int) -> int:
    """How many leaves a symmetric tree has."""
    if not 0 <= levels <= MOST_LEVELS:
        raise ValueError(f"a tree has {levels} levels, and the limit is {MOST_LEVELS}")
    return 1 << levels


def refuse_features(names: Mapping[str, Sequence[str]]) -> NoReturn:
    """Refuses a model for its text and embedding features, given by kind."""
    listed = " and ".join(f"the {kind} features {', '.join(found)}" for kind, found in names.items() if found)
    raise UnsupportedError(
        f"the model has {listed}, which cannot be converted: make numbers of them in an earlier step of a pipeline"
    )
