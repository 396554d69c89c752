"""Decision trees and forests."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.ensemble._iforest import _average_path_length

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Sparse, Table, Value
from onnxhub.ml import Tree, explained_by, rounding_noise, tree_contributions, tree_sum
from onnxhub_sklearn import shap_values
from onnxhub_sklearn.estimators import RELEASE, converts, passed_on
from onnxhub_sklearn.maths.rounding import NoisyThresholds, say_it_hangs_on_rounding
from onnxhub_sklearn.maths.rows import as_vector
from onnxhub_sklearn.predictors.categorical_trees import left_categories, with_codes
from onnxhub_sklearn.predictors.labels import by_probability, for_each_target, outlier_answers


def read_tree(estimator: Any, values: Array | None = None, target: int = 0, features: Array | None = None) -> Tree:
    """`values` replace the leaves' own, and `features` are the columns that the tree was given."""
    fitted = estimator.tree_
    # scikit-learn would follow a damaged tree out of its memory, so each is checked before it is run.
    if not 0 < fitted.node_count <= fitted.capacity or (fitted.children_left < -1).any():
        raise OnnxHubError("one of its trees is damaged: save the model again")
    found = Tree(
        fitted.children_left,
        fitted.children_right,
        fitted.feature if features is None else features[np.maximum(fitted.feature, 0)],
        fitted.threshold,
        fitted.value.reshape(fitted.node_count, -1) if values is None else values,
        fitted.missing_go_to_left.astype(bool),
        sets=left_categories(fitted),
        target=target,
        visits=fitted.weighted_n_node_samples,
    )
    found.check(fitted.n_features if features is None else int(features.max()) + 1)
    return found


def sum_of(op: Builder, x: Table, trees: Sequence[Tree], dtype: Any = np.float32) -> Value:
    """`tree_sum`, for columns that may be a rounding away from scikit-learn's."""
    return tree_sum(op, x, _as_walked(op, x, trees, dtype), dtype=dtype)


def contributions_of(
    op: Builder,
    x: Table,
    trees: Sequence[Tree],
    first: Array | float = 0.0,
    dtype: Any = np.float32,
    features: Array | None = None,
) -> Value:
    """The SHAP values of `first` plus the trees' sum, in shap's layout, and then the expected value."""
    lack = "" if importlib.util.find_spec("shap") else "shap is not installed: pip install shap"
    if dtype is np.float32 and any(t.sets for t in trees):
        lack = "shap knows no categorical split of these trees"
    explained_by(op, shap_values.contributions, lack=lack)
    found = tree_contributions(op, x, _as_walked(op, x, trees, dtype), dtype=dtype, features=features)
    found = found + np.pad(np.reshape(first, (-1, 1)), [(0, 0), (x.width, 0)])
    return found[:, 0] if found.dims[1] == 1 else op.Transpose(found, perm=[0, 2, 1])


def _as_walked(op: Builder, x: Table, trees: Sequence[Tree], dtype: Any) -> Sequence[Tree]:
    """The trees, changed so that these columns reach the leaves that scikit-learn's do."""
    if x.sparse and RELEASE < (1, 10):
        # The code that walked a sparse matrix knew no side for NaN.
        trees = [dataclasses.replace(t, missing_left=None) for t in trees]
    # Only histograms compare in float64, and have thresholds on the data. The others lie halfway between two values.
    if dtype is np.float64 and (shares := rounding_noise(x)).any():
        features = np.concatenate([np.where(t.left >= 0, t.feature, -1) for t in trees])
        thresholds = np.concatenate([t.threshold for t in trees])
        noisy = NoisyThresholds(shares, features, thresholds)
        moved = np.split(thresholds + noisy.margins, np.cumsum([len(t.left) for t in trees])[:-1])
        trees = [dataclasses.replace(t, threshold=threshold) for t, threshold in zip(trees, moved, strict=True)]
        if noisy.crowded:
            say_it_hangs_on_rounding(op)
    return trees


def leaves_of(op: Builder, x: Table, members: Sequence[Any]) -> Value:
    """The number of the node that each row ends in, `[N, members]`."""
    return node_numbers(op, x, [read_tree(member) for member in members])


def node_numbers(op: Builder, x: Table, trees: Sequence[Tree], dtype: Any = np.float32) -> Value:
    numbered = [dataclasses.replace(t, values=np.arange(len(t.left)), target=place) for place, t in enumerate(trees)]
    return sum_of(op, x, numbered, dtype).astype(np.int64)


@converts(
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    "imblearn.ensemble._forest.BalancedRandomForestClassifier",
)
def forest(op: Builder, model: Any, x: Table) -> Answers:
    x = with_codes(op, model, x)
    x.allow_gaps()
    is_forest = hasattr(model, "estimators_")
    members = model.estimators_ if is_forest else [model]

    def leaves() -> Value:
        numbers = leaves_of(op, x, members)
        return numbers if is_forest else numbers[:, 0]

    def contributions() -> Value:
        if is_classifier(model) and model.n_outputs_ > 1:
            raise UnsupportedError("contributions need a classifier of one target: fit one for each")
        trees = [read_tree(member) for member in members]
        return contributions_of(op, x, [dataclasses.replace(t, values=t.values / len(trees)) for t in trees])

    return passed_on(_mean_of(op, model, x, members), leaves=leaves, contributions=contributions)


def _mean_of(op: Builder, model: Any, x: Table, members: Sequence[Any]) -> Answers:
    mean = sum_of(op, x, [read_tree(member) for member in members]) / len(members)
    if not is_classifier(model):
        return Answers(predict=as_vector(mean))
    if model.n_outputs_ == 1:
        return by_probability(model.classes_, lambda: mean)
    most = max(map(len, model.classes_))
    return for_each_target(
        model.classes_, [mean[:, i * most : i * most + len(c)] for i, c in enumerate(model.classes_)]
    )


@converts(ensemble.RandomTreesEmbedding)
def trees_embedding(op: Builder, model: Any, x: Table) -> Answers:
    trees, width = [], 0
    for target, (member, leaves) in enumerate(zip(model.estimators_, model.one_hot_encoder_.categories_, strict=True)):
        columns = np.zeros(member.tree_.node_count)
        columns[leaves] = width + np.arange(len(leaves))
        trees.append(read_tree(member, columns, target))
        width += len(leaves)
    hot = Table([Sparse(sum_of(op, x, trees).astype(np.int64), None, width)], sparse=model.sparse_output)
    return Answers(transform=hot, leaves=lambda: leaves_of(op, x, model.estimators_))


@converts(ensemble.IsolationForest)
def isolation_forest(op: Builder, model: Any, x: Table) -> Answers:
    parts = (
        model.estimators_,
        model.estimators_features_,
        model._decision_path_lengths,
        model._average_path_length_per_tree,
    )
    trees = [
        read_tree(member, depths + below - 1.0, features=None if model._max_features == x.width else features)
        for member, features, depths, below in zip(*parts, strict=True)
    ]
    depths: Value = as_vector(sum_of(op, x, trees))
    usual = len(trees) * _average_path_length([model._max_samples])[0]
    answers = outlier_answers(-(2.0 ** (depths / -usual if usual else depths * 0 - 1)), model.offset_)
    return passed_on(answers, leaves=lambda: node_numbers(op, x, trees))
