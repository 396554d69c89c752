"""TreeEnsemble as the older TreeEnsembleRegressor, or as tensor ops where there is no ai.onnx.ml.

The older op compares and sums in float32. To give float64's answers all the same, it is fed each value's rank among
the thresholds, and asked only which leaves a row reaches.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub.ir import Array, Table, TensorType, Value
from onnxhub.ir.ensembles import EQ, LEQ, LT, Ensemble, rounded
from onnxhub.ir.schemas import ML
from onnxhub.ir.types import FLOAT32
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.rules.lookups import count_below
from onnxhub.opsets.table import lowering


@lowering("TreeEnsemble", below=5)
def tree_ensemble(op: Lowerer, x: Value, **attributes: Any) -> Value:
    trees, dtype = Ensemble.read(attributes), x.dtype
    cast = x.raw.producer()
    if cast and cast.op_type == "Cast" and cast.inputs[0] and op.writer.wrap(cast.inputs[0]).dtype == FLOAT32:
        x = op.writer.wrap(cast.inputs[0])
        trees = replace(trees, threshold=rounded(trees.threshold, FLOAT32, trees.mode == LT))
    if (trees.mode == EQ).any():
        x, trees = _without_codes(op, x, trees)
    if trees.sets:
        x, trees = _without_sets(op, x, trees)
    if not op.plan.version(ML):
        return _summed(op, _walked(op, x, trees), trees)
    if x.dtype != FLOAT32:
        x, trees = _ranked(op, x, trees)
    if dtype == FLOAT32:
        return _regressor(op, x, trees, None)
    return _summed(op, _regressor(op, x, trees, len(trees.roots)).astype(np.int64), trees)


def _without_codes(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    """Adds a column for each code that a split asks for: 0 where a row has it, and else 1."""
    nodes, (feature, mode, threshold) = trees.mode == EQ, map(np.copy, (trees.feature, trees.mode, trees.threshold))
    asked, column = np.unique(np.c_[feature[nodes], threshold[nodes].astype(np.int64)], axis=0, return_inverse=True)
    extra = ~op.Equal(op.Gather(x.astype(np.int32), asked[:, 0], axis=1), asked[:, 1])
    feature[nodes], mode[nodes], threshold[nodes] = column.ravel() + Table.of(x).width, LEQ, 0.5
    return op.Concat(x, extra.astype(x.dtype), axis=1), replace(trees, feature=feature, mode=mode, threshold=threshold)


def _without_sets(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    """Adds a column for each distinct set: 0 for a member, 1 for any other value, and NaN for NaN."""
    keys = [(int(trees.feature[node]), tuple(members.astype(int).tolist())) for node, members in trees.sets.items()]
    columns = {key: column for column, key in enumerate(dict.fromkeys(keys))}
    top = max(max(members) for _, members in columns) + 1
    table = np.ones((len(columns), top + 3), x.dtype)  # for -1 and below, 0 to top and above, and NaN
    table[:, -1] = np.nan
    for row, (_, members) in zip(table, columns, strict=True):
        row[np.array(members) + 1] = 0
    features, places = np.unique([feature for feature, _ in columns], return_inverse=True)
    read = op.Gather(x, features, axis=1)
    codes = (op.Where(op.IsNaN(read), top + 1, op.Clip(read, -1, top)) + 1).astype(np.int64)
    extra = op.take(
        op.constant(table.ravel()), op.Gather(codes, places, axis=1) + np.arange(len(columns)) * (top + 3), 0
    )
    nodes, (feature, mode, threshold) = list(trees.sets), map(np.copy, (trees.feature, trees.mode, trees.threshold))
    feature[nodes], mode[nodes], threshold[nodes] = np.array([columns[key] for key in keys]) + x.dims[1], LEQ, 0.5
    return op.Concat(x, extra, axis=1), replace(trees, feature=feature, mode=mode, threshold=threshold, sets={})


def _ranked(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    limits = np.where(trees.mode == LT, np.nextafter(trees.threshold, -np.inf), trees.threshold)
    used, feature = np.unique(trees.feature, return_inverse=True)
    tables, ranks = [], np.zeros(len(limits), FLOAT32)
    for nodes in np.split(np.argsort(feature, kind="stable"), np.cumsum(np.bincount(feature))[:-1]):
        table, ranks[nodes] = np.unique(limits[nodes], return_inverse=True)
        tables.append(table)
    x = op.Gather(x, used, axis=1)
    # A NaN has rank zero, and dividing that by zero brings it back.
    ranked = count_below(op, x, tables).astype(FLOAT32) / (~op.IsNaN(x)).astype(FLOAT32)
    return ranked, replace(trees, feature=feature, threshold=ranks, mode=np.full_like(trees.mode, LEQ))


def _owners(trees: Ensemble) -> Array:
    """The tree of each split. A tree's splits stand together, root first."""
    return np.searchsorted(trees.roots, np.arange(len(trees.mode)), side="right") - 1


def _regressor(op: Lowerer, x: Value, trees: Ensemble, columns: int | None) -> Value:
    """With `columns`, one for each tree, it gives the index of the leaf that is reached and not the sum."""
    owner, splits = _owners(trees), len(trees.mode)
    children = np.concatenate([trees.yes, trees.no])
    leaves = ~children[children < 0]
    tree = np.concatenate([owner, np.tile(owner, 2)[children < 0]])
    order = np.argsort(tree, kind="stable")
    number = np.empty_like(order)
    number[order] = np.arange(len(order)) - np.searchsorted(tree[order], tree[order])
    children[children < 0] = splits + np.arange(len(leaves))

    def listed(of_splits: Array, of_leaves: Any = 0) -> Array:
        return np.concatenate([of_splits, np.full(len(leaves), of_leaves, of_splits.dtype)])[order]

    by_tree = np.argsort(tree[splits:], kind="stable")
    return op.old(
        "TreeEnsembleRegressor",
        x,
        outputs=[TensorType(FLOAT32, (x.dims[0], columns or trees.outputs))],
        n_targets=columns or trees.outputs,
        nodes_treeids=tree[order],
        nodes_nodeids=number[order],
        nodes_featureids=listed(trees.feature),
        nodes_modes=listed(np.where(trees.mode == LT, "BRANCH_LT", "BRANCH_LEQ"), "LEAF"),
        nodes_values=listed(trees.threshold),
        nodes_truenodeids=listed(number[children[:splits]]),
        nodes_falsenodeids=listed(number[children[splits:]]),
        nodes_missing_value_tracks_true=listed(trees.missing_yes),
        target_treeids=tree[splits:][by_tree],
        target_nodeids=number[splits:][by_tree],
        target_ids=(tree[splits:] if columns else trees.target[leaves])[by_tree],
        target_weights=(leaves if columns else trees.weight[leaves])[by_tree],
    )[0]


def _walked(op: Lowerer, x: Value, trees: Ensemble) -> Value:
    """The leaf that each row reaches in each tree, `[N, trees]`. All rows and trees go down one level at a time."""
    splits, leaves = len(trees.mode), len(trees.weight)
    sides = np.stack([trees.no, trees.yes], axis=1)
    # A leaf comes after the splits, and leads to itself.
    following = np.concatenate(
        [np.where(sides < 0, splits + ~sides, sides).ravel(), np.repeat(splits + np.arange(leaves), 2)]
    )

    steps, strict, level = op.constant(following), trees.mode == LT, trees.roots
    tables = {
        name: op.constant(np.concatenate([table, np.zeros(leaves, table.dtype)]))
        for name, table in {
            "feature": trees.feature,
            "limit": trees.threshold,
            "strict": strict.astype(FLOAT32),
            "missing": trees.missing_yes.astype(FLOAT32),
        }.items()
    }
    nodes = op.Expand(trees.roots, op.vector(op.size(x, 0), len(trees.roots)))
    while level.size:
        read = {name: op.take(table, nodes, 0) for name, table in tables.items()}
        value = op.GatherElements(x, read["feature"], axis=1)
        yes = value < read["limit"] if strict.all() else value <= read["limit"]
        if strict.any() and not strict.all():
            yes = (value < read["limit"]) | (yes & (read["strict"] < 0.5))
        yes = (yes & ~op.IsNaN(value)) | (op.IsNaN(value) & (read["missing"] > 0.5))
        nodes = op.take(steps, nodes * 2 + yes.astype(np.int64), 0)
        level = np.unique(sides[level][sides[level] >= 0])
    return nodes - splits


def _summed(op: Lowerer, leaves: Value, trees: Ensemble) -> Value:
    weights = op.take(op.constant(trees.weight), leaves, 0)
    if trees.outputs == 1:
        return op.ReduceSum(weights, [1])
    children, owner = np.concatenate([trees.yes, trees.no]), np.tile(_owners(trees), 2)
    feeds = np.zeros((len(trees.roots), trees.outputs), trees.weight.dtype)
    feeds[owner[children < 0], trees.target[~children[children < 0]]] = 1
    if (feeds.sum(axis=1) == 1).all():
        return weights @ feeds
    spread = np.zeros((len(trees.weight), trees.outputs), trees.weight.dtype)
    spread[np.arange(len(spread)), trees.target] = trees.weight
    return op.ReduceSum(op.take(op.constant(spread), leaves, 0), [1], keepdims=0)
