"""Decision trees, forests, bagging and AdaBoost."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree._tree import NODE_DTYPE

from onnxhub.ir import Array
from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule, use_legacy_class


def with_fields(nodes: Array, dtype: np.dtype[np.void], **new_names: str) -> Array:
    """A structured array in another layout. Fields that it lacks are zero."""
    fields = {new_names.get(name, name): nodes[name] for name in nodes.dtype.names or ()}
    if unknown := fields.keys() - set(dtype.names or ()):
        raise NoRuleError(f"no rule accounts for the {', '.join(sorted(unknown))} of its nodes")
    result = np.zeros(nodes.shape, dtype)
    for name, values in fields.items():
        result[name] = values
    return result


@rule("Tree", before="1.3")
def nodes_gain_a_side_for_missing_values(tree: Record) -> None:
    tree.state["nodes"] = with_fields(tree.state["nodes"], NODE_DTYPE)


@rule("DecisionTreeClassifier", before="1.4", having="tree_")
def leaves_hold_shares_instead_of_counts(classifier: Record) -> None:
    tree = classifier.state["tree_"].state
    totals = tree["values"].sum(axis=2, keepdims=True)
    tree["values"] = tree["values"] / np.where(totals == 0, 1, totals)


@rule("Tree", before="1.10")
def nodes_may_split_on_categories(tree: Record) -> None:
    nodes = tree.state["nodes"] = with_fields(tree.state["nodes"], NODE_DTYPE)
    nodes["split_kind"] = np.where(nodes["left_child"] < 0, -1, 0)
    no_categories = np.broadcast_to(np.intp(-1), tree.args[0])
    tree.args = (*tree.args, no_categories)


@rule("BaseDecisionTree", before="1.10", having="tree_")
@rule("BaseForest", before="1.10", having="estimators_")
def features_may_be_categorical(model: Record) -> None:
    model.state["is_categorical_"] = None


renamed("BaseEnsemble", before="1.2", base_estimator="estimator", base_estimator_="estimator_")
renamed("BaseEnsemble", before="1.4", _estimator="estimator_")


@rule("IsolationForest", before="0.21", having="estimators_")
def small_leaves_get_their_exact_path_lengths(forest: Record) -> None:
    if forest.state["max_samples_"] <= 2:
        raise NoRuleError("it was fitted on samples of two rows or fewer")
    lengths = []
    for counts in _node_field(forest, "n_node_samples"):
        others = np.maximum(counts - 1.0, 1)
        estimate = 2 * (np.log(others) + np.euler_gamma) - 2 * others / counts
        lengths.append(np.where(counts <= 1, 1.0, estimate))
    forest.state["_average_path_length_per_tree"] = lengths


@rule("IsolationForest", before="0.22", having="estimators_")
def outliers_are_told_by_the_offset_alone(forest: Record) -> None:
    if forest.state["behaviour"] == "old":
        use_legacy_class(forest)


@rule("IsolationForest", before="1.3", having="estimators_")
def path_lengths_are_stored(forest: Record) -> None:
    below = [_average_path_length(counts) for counts in _node_field(forest, "n_node_samples")]
    forest.state.setdefault("_average_path_length_per_tree", below)
    children = zip(_node_field(forest, "left_child"), _node_field(forest, "right_child"), strict=True)
    forest.state["_decision_path_lengths"] = [_depths(left, right) for left, right in children]


def _node_field(forest: Record, name: str) -> list[Array]:
    return [member.state["tree_"].state["nodes"][name] for member in forest.state["estimators_"]]


def _depths(left: Array, right: Array) -> NDArray[np.int64]:
    """How many nodes lie on the way to each node, itself included. Parents come before their children."""
    depths = np.ones(len(left), np.int64)
    for node in np.flatnonzero(left >= 0):
        depths[[left[node], right[node]]] = depths[node] + 1
    return depths


@rule("AdaBoostClassifier", before="0.22", having="estimator_weights_")
def probabilities_come_from_the_scores(booster: Record) -> None:
    if booster.state["algorithm"] == "SAMME":
        booster.state["averages_probabilities"] = True


@rule("AdaBoostClassifier", before="1.3.1", having="estimator_weights_")
def a_vote_also_counts_against_the_other_classes(booster: Record) -> None:
    if booster.state["algorithm"] == "SAMME":
        use_legacy_class(booster)


@rule("AdaBoostClassifier", before="1.6", having="estimator_weights_")
def samme_r_is_removed(booster: Record) -> None:
    if booster.state.get("algorithm") == "SAMME.R":
        use_legacy_class(booster)
