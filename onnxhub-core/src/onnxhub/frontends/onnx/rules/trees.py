"""The tree models of ai.onnx.ml, as our own forests."""

from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.forest_lists import numbers, read_node_list, read_split_list
from onnxhub.frontends.onnx.forests import Forest
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules.scores import TRANSFORMS, as_rows, both_scores, classes_of, predictions, transformed
from onnxhub.frontends.onnx.table import Result, raising, rebuilding
from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.types import FLOAT32, FLOAT64
from onnxhub.ml.heads import best_label, label_at

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
"""In the order in which TreeEnsemble numbers them."""
_ROUNDING = 1e-5
"""Of a sum of weights in float32, as a share of the largest that it can be."""


def _compared(x: Value) -> Value:
    return as_rows(x).astype(FLOAT64 if x.dtype == FLOAT64 else FLOAT32)


def _sums(op: Builder, x: Value, forest: Forest, targets: int) -> Value:
    """In the dtype of `x`.

    Equal weights are counted, so that a tie stays one in whatever order the trees add up. In onnxruntime, half of the
    votes can come to just over or under 0.5, depending on its threads and on the size of the batch.
    """
    if not 0 < targets <= limits.COLUMNS:
        raise ValueError(f"it has {targets:,} targets, and the limit is {limits.COLUMNS:,}")
    weights = forest.vote_weight.astype(x.dtype)
    distinct = np.unique(weights[weights != 0])
    unit = float(distinct[0]) if len(distinct) == 1 and np.isfinite(distinct[0]) else 1
    return replace(forest, vote_weight=weights / unit).sums(op, x, targets) * unit


def _aggregated(op: Builder, x: Value, forest: Forest, targets: int, aggregate: str) -> Value:
    if aggregate == "SUM":
        return _sums(op, x, forest, targets)
    if aggregate == "AVERAGE":
        return _sums(op, x, forest, targets) / len(forest.roots)
    if aggregate not in _AGGREGATES:
        raise ValueError(f"its aggregate_function {aggregate!r} is none of {', '.join(_AGGREGATES)}")
    is_distinct = len(np.unique(forest.vote_leaf * targets + forest.vote_target)) == len(forest.vote_leaf)
    if not is_distinct or not forest.reaches_always(targets).all():
        raise UnsupportedError(f"the {aggregate} of trees converts only if each leaf has one weight for each target")
    apart = replace(forest, vote_target=forest.tree_of_node[forest.vote_leaf] * targets + forest.vote_target)
    by_tree = op.Reshape(_sums(op, x, apart, len(forest.roots) * targets), [0, len(forest.roots), targets])
    return op.node(f"Reduce{aggregate.title()}", by_tree, [1], keepdims=0)[0]


@rebuilding("ai.onnx.ml.TreeEnsemble")
def ensemble(op: Builder, node: Node, x: Value, n_targets: int, **attributes: Any) -> Value:
    aggregate = _AGGREGATES[attributes.get("aggregate_function", 1)]
    scores = _aggregated(op, _compared(x), read_split_list(attributes), n_targets, aggregate)
    return predictions(op, scores, TRANSFORMS[attributes.get("post_transform", 0)]).astype(x.dtype)


@raising("ai.onnx.ml.TreeEnsembleRegressor", below=5)
def regressor(op: Builder, node: Node, x: Value, n_targets: int, **attributes: Any) -> Value:
    aggregate = attributes.get("aggregate_function", "SUM")
    scores = _aggregated(op, _compared(x), read_node_list(attributes, "target"), n_targets, aggregate)
    if (base := numbers(attributes, "base_values")).size:
        scores = scores + base.reshape(n_targets)
    return predictions(op, scores, attributes.get("post_transform", "NONE")).astype(FLOAT32)


@raising("ai.onnx.ml.TreeEnsembleClassifier", below=5)
def classifier(op: Builder, node: Node, x: Value, **attributes: Any) -> Result:
    forest, classes = read_node_list(attributes, "class"), classes_of(attributes)
    base, transform = numbers(attributes, "base_values"), attributes.get("post_transform", "NONE")
    if len(classes) < 2:
        raise UnsupportedError("a classifier of one class cannot be converted")
    if len(classes) == 2:
        label, scores = _two_classes(op, _compared(x), forest, classes, base, transform)
        return [label, scores.astype(FLOAT32)]

    # The runtime picks only among the classes that some leaf of the row has a weight for.
    is_always_scored = base.size or forest.reaches_always(len(classes)).any(axis=0).all()
    if not is_always_scored and forest.vote_weight.min(initial=0) < 0:
        raise UnsupportedError("its weights may be negative, and a row may reach none for some class")
    scores = _sums(op, _compared(x), forest, len(classes))
    if base.size:
        scores = scores + base.reshape(len(classes))
    best_two, _ = op.node("TopK", scores, [2], axis=1)
    op.doubt(best_two[:, 0] - best_two[:, 1] < abs(best_two[:, 0]) * _ROUNDING)
    return [best_label(op, scores, classes), transformed(op, scores, transform).astype(FLOAT32)]


def _two_classes(op: Builder, x: Value, forest: Forest, classes: Array, base: Array, transform: str) -> list[Value]:
    """The label and the scores. Writers mostly give all weights to the first class, and mean the second's score."""
    voted = set(forest.vote_target.tolist())
    are_probabilities = len(voted) == 1 and forest.vote_weight.min() >= 0
    limit = 0.5 if are_probabilities else 0
    if voted == {0} and base.size < 2:
        second = _sums(op, x, forest, 1) + base.sum()
        scores = both_scores(op, second, transform, is_margin=not are_probabilities)
    else:
        second, scores = _two_scores(op, x, forest, base, has_second=1 in voted)
        scores = transformed(op, scores, transform)
    if len(voted) > 1:
        op.notice(f"the label of {op.writer.path} is onnxruntime's, which asks only if the second score is positive")
        if classes.dtype != object:
            classes = np.arange(2)
    op.doubt(abs(second[:, 0] - limit) < _ROUNDING)
    return [label_at(op, second[:, 0] > limit, classes), scores]


def _two_scores(op: Builder, x: Value, forest: Forest, base: Array, *, has_second: bool) -> tuple[Value, Value]:
    """The score that decides the label, and both scores, for the rarer forms."""
    is_dropped_by_the_runtime = has_second and base.size == 2 and 0 not in forest.vote_target
    if is_dropped_by_the_runtime or (has_second and not forest.reaches_always(2)[:, 1].any()):
        raise UnsupportedError("onnxruntime does not score two classes with these weights as the standard says")
    sums = _sums(op, x, forest, 2)
    if not has_second:
        first = sums[:, :1] + base.reshape(2)[0]
        return first, op.Concat(first, first * 0, axis=1)
    if base.size == 2:
        second = sums[:, :1] + base[1]
        return second, op.Concat(-second, second, axis=1)
    return sums[:, 1:], sums + np.array([base.sum() if 0 in forest.vote_target else 0, 0])
