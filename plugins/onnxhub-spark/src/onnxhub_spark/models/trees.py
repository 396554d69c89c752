"""Decision trees, forests and boosted trees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Array, Builder, Sparse, Table, Value
from onnxhub.ml import Tree, tree_sum
from onnxhub_spark.columns import Field, scalar, spans, vector
from onnxhub_spark.models.classifiers import classifier
from onnxhub_spark.models.labels import classified, two_classes
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Results, Step, converts, predicts

_MOST_CATEGORIES = 1 << 24
_VOTING = ("DecisionTreeClassificationModel", "RandomForestClassificationModel")


@dataclass(frozen=True)
class _Saved:
    """A tree whose values are its leaves' predictions, with what else Spark keeps for each node."""

    tree: Tree
    weight: float
    counts: Array
    """Each class's weight, or else the weight, the sum and the sum of squares of the labels."""


def _width(stage: Stage) -> int:
    return int(stage.metadata["numFeatures"])


def _tree(stage: Stage, nodes: list[dict[str, Any]], weight: float) -> _Saved:
    nodes.sort(key=lambda node: node["id"])
    left, right, values, counts = (
        np.array([node[name] for node in nodes]) for name in ("leftChild", "rightChild", "prediction", "impurityStats")
    )
    splits = [node["split"] for node in nodes]
    thresholds, sets = np.zeros(len(nodes)), {}
    for at in np.flatnonzero(left >= 0).tolist():
        given, count = splits[at]["leftCategoriesOrThreshold"], splits[at]["numCategories"]
        if count > _MOST_CATEGORIES:
            raise ValueError(f"a split claims {count} categories")
        if count < 0:
            (thresholds[at],) = given
        elif len(given) <= count // 2:
            sets[at] = np.array(given, np.int64)
        else:
            # Spark tests for the smaller side, so an unseen value goes to the larger one.
            sets[at] = np.setdiff1d(np.arange(count), given)
            left[at], right[at] = right[at], left[at]
    visits = counts.sum(axis=1) if stage.kind in _VOTING else counts[:, 0]
    features = np.array([split["featureIndex"] for split in splits])
    tree = Tree(left, right, features, thresholds, values, sets=sets, visits=visits)
    try:
        tree.check(_width(stage))
    except OnnxHubError as error:
        raise ValueError(str(error)) from error
    return _Saved(tree, weight, counts)


def _read(stage: Stage) -> list[_Saved]:
    if stage.kind.startswith("DecisionTree"):
        return [_tree(stage, stage.rows(), 1)]
    groups = defaultdict(list)
    for row in stage.rows():
        groups[row["treeID"]].append(row["nodeData"])
    # Releases name these columns differently.
    ids, _, weights = (column.to_pylist() for column in stage.table("treesMetadata").columns)
    if sorted(ids) != sorted(groups) or len(ids) != stage.metadata["numTrees"]:
        raise ValueError("some of its trees are missing")
    return [_tree(stage, groups[key], weight) for key, weight in sorted(zip(ids, weights, strict=True))]


def _features(op: Builder, column: Field, trees: Sequence[_Saved]) -> Table:
    """A value that is no category must be in no set. The runtime would cut it to a whole number."""
    is_unchecked = np.zeros(column.width, bool)
    is_unchecked[[saved.tree.feature[at] for saved in trees for at in saved.tree.sets]] = True
    if is_unchecked.any():  # A stage that gives an item levels has made it an index.
        is_unchecked &= [attribute.levels is None for attribute in column.attributes]
    blocks, parts = [], column.table().parts(np.float64)
    for x, span in zip(parts, spans(parts), strict=True):
        if (own := is_unchecked[span]).any() and not isinstance(x, Sparse):
            x = op.Where((op.Equal(op.Floor(x), x) & (x >= 0) & (x <= _MOST_CATEGORIES)) | ~own, x, np.nan)
        blocks.append(x)
    return Table(blocks)


class _Forest:
    def __init__(self, op: Builder, stage: Stage, column: Field) -> None:
        self.op, self.trees, self.is_single = op, _read(stage), stage.kind.startswith("DecisionTree")
        self.x = _features(op, column, self.trees)

    def total(self, values: Callable[[_Saved], Array], *, apart: bool = False) -> Value:
        trees = [replace(saved.tree, values=values(saved), target=i * apart) for i, saved in enumerate(self.trees)]
        return tree_sum(self.op, self.x, trees, dtype=np.float64)

    def margin(self) -> Value:
        return self.total(lambda saved: saved.tree.values * saved.weight)

    def leaves(self) -> Field:
        """Nodes are saved in preorder, which is how Spark numbers the leaves too."""
        places = self.total(lambda saved: np.cumsum(saved.tree.left < 0) - 1.0, apart=True)
        return scalar(places) if self.is_single else vector(places)


def _shares(saved: _Saved) -> Array:
    totals = saved.counts.sum(axis=1, keepdims=True)
    return np.asarray(saved.counts / np.where(totals, totals, 1))


def _variances(saved: _Saved) -> Array:
    count, total, squares = saved.counts.T
    count = np.where(count, count, 1)
    return np.asarray((squares - total * total / count) / count)


@classifier(*_VOTING, takes=_width, more=("leaf",))
def voting_trees(op: Builder, stage: Stage, column: Field) -> Results:
    forest = _Forest(op, stage, column)
    raw = forest.total((lambda saved: saved.counts) if forest.is_single else _shares)
    return classified(op, stage, raw, raw / op.ReduceSum(raw, [1]), may_be_nan=False) | {"leaf": forest.leaves}


@classifier("GBTClassificationModel", takes=_width, more=("leaf",))
def boosted_classifier(op: Builder, stage: Stage, column: Field) -> Results:
    stage.choice("lossType", "logistic")
    forest = _Forest(op, stage, column)
    return two_classes(op, stage, forest.margin(), link=lambda raw: op.Sigmoid(raw * 2)) | {"leaf": forest.leaves}


@converts(
    *("DecisionTreeRegressionModel", "RandomForestRegressionModel", "GBTRegressionModel"),
    wiring=predicts(_width, "variance", "leaf"),
)
def regression_trees(op: Builder, step: Step, column: Field) -> Results:
    column.table(step.reads[0].width)
    forest = _Forest(op, step.stage, column)
    count = len(forest.trees) if step.stage.kind.startswith("RandomForest") else 1
    return {
        "prediction": lambda: scalar(forest.margin() / count),
        "variance": lambda: scalar(forest.total(_variances)),
        "leaf": forest.leaves,
    }
