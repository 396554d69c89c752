"""Tree ensembles. Each of Core ML's six comparisons becomes the one that core's forests have."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.ml import Tree, both_classes, logistic, tree_sum
from onnxhub_coreml.classic.preprocessing import matrix, width
from onnxhub_coreml.classic.support_vectors import check_size
from onnxhub_coreml.messages import Message, choice, listed
from onnxhub_coreml.steps import classify

_AT_MOST, _BELOW, _AT_LEAST, _ABOVE, _EQUAL, _UNEQUAL, _LEAF = range(7)
_TRANSFORMS = ("NoTransform", "SoftMax", "Logistic", "SoftMaxWithZeroClassReference")
_NODE_FIELDS = {
    "nodeId": "i8",
    "nodeBehavior": "i8",
    "branchFeatureIndex": "i8",
    "branchFeatureValue": "f8",
    "trueChildNodeId": "i8",
    "falseChildNodeId": "i8",
    "missingValueTracksTrueChild": "?",
}


def regressor(op: Builder, model: Message, *features: Value) -> Value:
    """The transformed sums, `[N, dimensions]`."""
    sums = _sums(op, model.treeEnsemble, matrix(op, features))
    transform = choice("postEvaluationTransform", model.postEvaluationTransform, _TRANSFORMS)
    if transform == "NoTransform":
        return sums
    if transform == "Logistic":
        return logistic(op, sums)
    if transform == "SoftMaxWithZeroClassReference":
        raise UnsupportedError(f"the format gives no formula for its postEvaluationTransform {transform}")
    return op.Softmax(sums, axis=1)


def classifier(op: Builder, model: Message, *features: Value) -> tuple[Value, Value]:
    """A single score is the probability of the second class."""
    scores = regressor(op, model, *features)
    transform = _TRANSFORMS[model.postEvaluationTransform]
    is_single = width(scores) == 1
    if transform == ("SoftMax" if is_single else "Logistic"):
        raise UnsupportedError(f"its postEvaluationTransform {transform} gives no probabilities from {scores.type}")
    return classify(op, both_classes(op, scores) if is_single else scores, listed(model))


def _sums(op: Builder, ensemble: Message, x: Value) -> Value:
    base = np.array(ensemble.basePredictionValue)
    if not len(base) or len(base) != ensemble.numPredictionDimensions or not ensemble.nodes:
        raise ValueError("it has no trees, or no base value for each dimension")
    messages = list(ensemble.nodes)
    read = operator.attrgetter(*_NODE_FIELDS)
    nodes = np.array([read(node) for node in messages], list(_NODE_FIELDS.items()))
    behaviours, features = nodes["nodeBehavior"], nodes["branchFeatureIndex"]
    if unknown := set(behaviours.tolist()).difference(range(_LEAF + 1)):
        raise UnsupportedError(f"its nodeBehavior {min(unknown)} is not supported")
    if ((behaviours != _LEAF) & ((features < 0) | (features >= width(x)))).any():
        raise ValueError(f"a split's feature is outside its {width(x)} columns")

    # Core ML compares in float32 if that holds every threshold, and coremltools relies on it for XGBoost.
    with np.errstate(over="ignore"):
        narrow = nodes["branchFeatureValue"].astype(np.float32)
    dtype = np.float32 if np.array_equal(narrow, nodes["branchFeatureValue"]) else np.float64
    x = _with_equality_columns(op, x.astype(dtype), nodes)
    is_strict = np.isin(behaviours, (_BELOW, _AT_LEAST))
    all_strict = bool((is_strict | (behaviours == _LEAF)).all())
    if not all_strict:
        thresholds = nodes["branchFeatureValue"]
        thresholds[is_strict] = np.nextafter(thresholds[is_strict].astype(dtype), dtype(-np.inf))

    places = defaultdict(list)
    for place, node in enumerate(messages):
        places[node.treeId].append(place)
    check_size(len(nodes) * len(base))
    trees = [_tree(nodes[own], [messages[place] for place in own], len(base)) for own in places.values()]
    for tree in trees:
        tree.check(width(x))
    return tree_sum(op, x, trees, dtype=dtype, strict=all_strict, outputs=len(base)) + base


def _with_equality_columns(op: Builder, x: Value, nodes: Array) -> Value:
    """Adds a column for each test of equality: 0 where it holds, else 1, or NaN. Rewrites the nodes to read those."""
    tests = np.flatnonzero(np.isin(nodes["nodeBehavior"], (_EQUAL, _UNEQUAL)))
    if not len(tests):
        return x
    pairs = np.column_stack([nodes["branchFeatureIndex"][tests], nodes["branchFeatureValue"][tests]])
    distinct, places = np.unique(pairs, axis=0, return_inverse=True)
    nodes["branchFeatureIndex"][tests] = width(x) + places.ravel()
    nodes["branchFeatureValue"][tests] = 0.5
    read = x[:, distinct[:, 0].astype(np.int64)]
    differs = (~op.Equal(read, distinct[:, 1].astype(x.dtype))).astype(x.dtype)
    return op.Concat(x, op.Where(op.IsNaN(read), read, differs), axis=1)


def _tree(nodes: Array, messages: Sequence[Message], dimensions: int) -> Tree:
    is_branch = nodes["nodeBehavior"] != _LEAF
    children = np.r_[nodes["trueChildNodeId"][is_branch], nodes["falseChildNodeId"][is_branch]]
    is_child = np.isin(nodes["nodeId"], children)
    order = np.argsort(is_child, kind="stable")  # the root comes first
    nodes, is_branch = nodes[order], is_branch[order]
    place_of = {node: place for place, node in enumerate(nodes["nodeId"].tolist())}
    if (~is_child).sum() != 1 or len(place_of) != len(nodes):
        raise ValueError("a tree has no single root, or repeats a nodeId")

    if_true, if_false = np.full(len(nodes), -1), np.full(len(nodes), -1)
    if_true[is_branch] = [place_of[node] for node in nodes["trueChildNodeId"][is_branch].tolist()]
    if_false[is_branch] = [place_of[node] for node in nodes["falseChildNodeId"][is_branch].tolist()]
    is_turned = np.isin(nodes["nodeBehavior"], (_AT_LEAST, _ABOVE, _UNEQUAL))
    leaves = {place: messages[order[place]].evaluationInfo for place in np.flatnonzero(~is_branch).tolist()}
    target, values = _leaf_values(leaves, len(nodes), dimensions)
    return Tree(
        left=np.where(is_turned, if_false, if_true),
        right=np.where(is_turned, if_true, if_false),
        feature=np.where(is_branch, nodes["branchFeatureIndex"], 0),
        threshold=nodes["branchFeatureValue"].copy(),
        values=values,
        missing_left=nodes["missingValueTracksTrueChild"] != is_turned,
        target=target,
    )


def _leaf_values(leaves: dict[int, Sequence[Message]], count: int, dimensions: int) -> tuple[int, Array]:
    """The first dimension that a tree adds to, and each node's values from there to the last."""
    entries = [(place, entry.index, entry.value) for place, leaf in leaves.items() for entry in leaf]
    places, indices, amounts = (np.array(column) for column in zip(*entries or [(0, 0, 0.0)], strict=True))
    first, last = int(indices.min()), int(indices.max())
    if first < 0 or last >= dimensions:
        raise ValueError(f"a leaf's evaluationIndex is outside its {dimensions} dimensions")
    values = np.zeros((count, last + 1 - first))
    np.add.at(values, (places, indices - first), amounts)
    return first, values
