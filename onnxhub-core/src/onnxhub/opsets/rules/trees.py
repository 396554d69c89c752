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
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.lookups import count_below
from onnxhub.opsets.table import lowering


@lowering("TreeEnsemble", below=5)
def tree_ensemble(op: Lowerer, x: Value, **attributes: Any) -> Value:
    trees, dtype = Ensemble.read(attributes), x.dtype
    if (narrow := _float32_source(op, x)) is not None:
        x = narrow
        trees = replace(trees, threshold=rounded(trees.threshold, FLOAT32, trees.mode == LT))
    if (trees.mode == EQ).any():
        x, trees = _without_codes(op, x, trees)
    if trees.sets:
        x, trees = without_sets(op, x, trees)
    if not op.plan.version(ML):
        return _sum_of_leaves(op, _leaves_by_walking(op, x, trees), trees)
    if x.dtype != FLOAT32:
        x, trees = _ranked(op, x, trees)
    if dtype == FLOAT32:
        return _regressor(op, x, trees, gives_leaves=False)
    leaves = _regressor(op, x, trees, gives_leaves=True).astype(np.int64)
    return _sum_of_leaves(op, leaves, trees)


def _float32_source(op: Lowerer, x: Value) -> Value | None:
    """The float32 value that `x` is a cast of, if any."""
    cast = x.raw.producer()
    if cast is None or cast.op_type != "Cast" or cast.inputs[0] is None:
        return None
    source = op.writer.wrap(cast.inputs[0])
    return source if source.dtype == FLOAT32 else None


def _reading_flags(trees: Ensemble, splits: Array, columns: Array) -> Ensemble:
    """The trees, in which each of these splits says yes where its new column is 0."""
    feature, mode, threshold = trees.feature.copy(), trees.mode.copy(), trees.threshold.copy()
    feature[splits] = columns
    mode[splits] = LEQ
    threshold[splits] = 0.5
    return replace(trees, feature=feature, mode=mode, threshold=threshold)


def _without_codes(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    """Adds a column for each code that a split asks for: 0 where a row has it, and else 1."""
    splits = np.flatnonzero(trees.mode == EQ)
    pairs = np.column_stack([trees.feature[splits], trees.threshold[splits].astype(np.int64)])
    distinct, column = np.unique(pairs, axis=0, return_inverse=True)
    features, codes = distinct[:, 0], distinct[:, 1]
    flags = ~op.Equal(op.Gather(x.astype(np.int32), features, axis=1), codes)
    trees = _reading_flags(trees, splits, Table.of(x).width + column.ravel())
    return op.Concat(x, flags.astype(x.dtype), axis=1), trees


def without_sets(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    """Adds a column for each distinct set: 0 for a member, 1 for any other value, and NaN for NaN."""
    tests = [(int(trees.feature[split]), tuple(members.astype(int).tolist())) for split, members in trees.sets.items()]
    columns = {test: column for column, test in enumerate(dict.fromkeys(tests))}

    # A row of the table has an item for -1 and below, for each number up to `top` and above, and for NaN.
    top = max(max(members) for _, members in columns) + 1
    table = np.ones((len(columns), top + 3), x.dtype)
    table[:, -1] = np.nan
    for row, (_, members) in zip(table, columns, strict=True):
        row[np.array(members) + 1] = 0
    row_starts = np.arange(len(columns)) * table.shape[1]

    features, feature_of_column = np.unique([feature for feature, _ in columns], return_inverse=True)
    values = op.Gather(x, features, axis=1)
    items = (op.Where(op.IsNaN(values), top + 1, op.Clip(values, -1, top)) + 1).astype(np.int64)
    flags = op.take(op.constant(table.ravel()), op.Gather(items, feature_of_column, axis=1) + row_starts, 0)

    new_columns = Table.of(x).width + np.array([columns[test] for test in tests])
    trees = _reading_flags(trees, np.array(list(trees.sets)), new_columns)
    return op.Concat(x, flags, axis=1), replace(trees, sets={})


def _ranked(op: Lowerer, x: Value, trees: Ensemble) -> tuple[Value, Ensemble]:
    """Puts its rank among the feature's thresholds in place of each value and threshold. float32 holds those."""
    limits = np.where(trees.mode == LT, np.nextafter(trees.threshold, -np.inf), trees.threshold)
    used, feature = np.unique(trees.feature, return_inverse=True)
    splits_by_feature = np.split(np.argsort(feature, kind="stable"), np.cumsum(np.bincount(feature))[:-1])
    tables, ranks = [], np.zeros(len(limits), FLOAT32)
    for splits in splits_by_feature:
        table, ranks[splits] = np.unique(limits[splits], return_inverse=True)
        tables.append(table)
    ranks[(trees.mode == LT) & np.isneginf(trees.threshold)] = -1  # nothing is below that, not even itself
    x = op.Gather(x, used, axis=1)
    # A NaN has rank zero, and dividing that by zero brings it back.
    ranked = count_below(op, x, tables).astype(FLOAT32) / (~op.IsNaN(x)).astype(FLOAT32)
    return ranked, replace(trees, feature=feature, threshold=ranks, mode=np.full_like(trees.mode, LEQ))


def _owners(trees: Ensemble) -> Array:
    """The tree of each split. A tree's splits stand together, root first."""
    return np.searchsorted(trees.roots, np.arange(len(trees.mode)), side="right") - 1


def _regressor(op: Lowerer, x: Value, trees: Ensemble, *, gives_leaves: bool) -> Value:
    """A TreeEnsembleRegressor that gives the sums, or else the index of the leaf that is reached in each tree."""
    # The old op has one list of nodes. Here the splits come first, and then a leaf for each child that is one.
    split_count = len(trees.mode)
    children = np.concatenate([trees.yes, trees.no])
    is_leaf = children < 0
    leaves = ~children[is_leaf]
    children[is_leaf] = split_count + np.arange(len(leaves))
    tree_of_leaf = np.tile(_owners(trees), 2)[is_leaf]
    tree_of_node = np.concatenate([_owners(trees), tree_of_leaf])

    # It wants them listed tree by tree, and numbered within each tree.
    order = np.argsort(tree_of_node, kind="stable")
    listed_trees = tree_of_node[order]
    node_ids = np.empty_like(order)
    node_ids[order] = np.arange(len(order)) - np.searchsorted(listed_trees, listed_trees)
    leaf_order = np.argsort(tree_of_leaf, kind="stable")

    def listed(of_splits: Array, of_leaves: int | str = 0) -> Array:
        return np.concatenate([of_splits, np.full(len(leaves), of_leaves, of_splits.dtype)])[order]

    if gives_leaves:
        width, targets, weights = len(trees.roots), tree_of_leaf, leaves
    else:
        width, targets, weights = trees.outputs, trees.target[leaves], trees.weight[leaves]
    return op.old(
        "TreeEnsembleRegressor",
        x,
        outputs=[TensorType(FLOAT32, (x.dims[0], width))],
        n_targets=width,
        nodes_treeids=listed_trees,
        nodes_nodeids=node_ids[order],
        nodes_featureids=listed(trees.feature),
        nodes_modes=listed(np.where(trees.mode == LT, "BRANCH_LT", "BRANCH_LEQ"), "LEAF"),
        nodes_values=listed(trees.threshold),
        nodes_truenodeids=listed(node_ids[children[:split_count]]),
        nodes_falsenodeids=listed(node_ids[children[split_count:]]),
        nodes_missing_value_tracks_true=listed(trees.missing_yes),
        target_treeids=tree_of_leaf[leaf_order],
        target_nodeids=node_ids[split_count:][leaf_order],
        target_ids=targets[leaf_order],
        target_weights=weights[leaf_order],
    )[0]


def _leaves_by_walking(op: Lowerer, x: Value, trees: Ensemble) -> Value:
    """The leaf that each row reaches in each tree, `[N, trees]`. All rows and trees go down one level at a time."""
    split_count, leaf_count = len(trees.mode), len(trees.weight)
    children = np.stack([trees.no, trees.yes], axis=1)
    # A leaf is numbered after the splits, and leads to itself.
    after_splits = np.where(children < 0, split_count + ~children, children).ravel()
    after_leaves = np.repeat(split_count + np.arange(leaf_count), 2)
    successors = op.constant(np.concatenate([after_splits, after_leaves]))

    def by_node(of_splits: Array) -> Value:
        return op.constant(np.concatenate([of_splits, np.zeros(leaf_count, of_splits.dtype)]))

    strict = trees.mode == LT
    columns = (trees.feature, trees.threshold, strict.astype(FLOAT32), trees.missing_yes.astype(FLOAT32))
    tables = [by_node(column) for column in columns]
    nodes = op.Expand(trees.roots, op.vector(op.size(x, 0), len(trees.roots)))
    level = trees.roots
    while level.size:
        feature, limit, is_strict, missing_yes = (op.take(table, nodes, 0) for table in tables)
        value = op.GatherElements(x, feature, axis=1)
        yes = value < limit if strict.all() else value <= limit
        if strict.any() and not strict.all():
            yes = (value < limit) | (yes & (is_strict < 0.5))
        yes = (yes & ~op.IsNaN(value)) | (op.IsNaN(value) & (missing_yes > 0.5))
        nodes = op.take(successors, nodes * 2 + yes.astype(np.int64), 0)
        below = children[level]
        level = np.unique(below[below >= 0])
    return nodes - split_count


def _sum_of_leaves(op: Lowerer, leaves: Value, trees: Ensemble) -> Value:
    """`[N, outputs]` from the leaf that each row reaches in each tree."""
    weights = op.take(op.constant(trees.weight), leaves, 0)
    if trees.outputs == 1:
        return op.ReduceSum(weights, [1])
    children = np.concatenate([trees.yes, trees.no])
    is_leaf = children < 0
    adds_to = np.zeros((len(trees.roots), trees.outputs), trees.weight.dtype)
    adds_to[np.tile(_owners(trees), 2)[is_leaf], trees.target[~children[is_leaf]]] = 1
    if (adds_to.sum(axis=1) == 1).all():  # each tree adds to one output
        return weights @ adds_to
    rows = np.zeros((len(trees.weight), trees.outputs), trees.weight.dtype)
    rows[np.arange(len(rows)), trees.target] = trees.weight
    return op.ReduceSum(op.take(op.constant(rows), leaves, 0), [1], keepdims=0)
