"""From a converter's trees to the graph of their contributions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.context import Explainer
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Builder, Table, Value
from onnxhub.ir.annotations import PROBED
from onnxhub.ir.ensembles import Ensemble
from onnxhub.ir.types import FLOAT32, FLOAT64, DTypeLike
from onnxhub.ml.contributions.edges import plan_tests
from onnxhub.ml.contributions.paths import Paths, chunked, find_paths, in_chunks
from onnxhub.ml.contributions.shares import Plan, summed_shares
from onnxhub.ml.trees import Tree, count_outputs, numbered_ensemble, tree_input, tree_sum

_FIRST_OPSET = 13
"""Windows ML's runtimes, which stop before it, cannot run these Loops."""
_LEAST_SHARE = 1e-30
"""Stands for a share of zero, whose logarithm is taken."""
_STEPS_FOR_A_BATCH = 100_000_000
"""A library takes leaves times depth squared steps to explain a row. So many take it about half a second."""
_FEWEST_COMPARED_ROWS = 8


def tree_contributions(
    op: Builder,
    x: Value | Table,
    trees: Sequence[Tree],
    *,
    dtype: DTypeLike = np.float32,
    strict: bool = False,
    missing: Sequence[float] = (),
    outputs: int | None = None,
    features: Array | None = None,
) -> Value:
    """The SHAP values of what `tree_sum` gives, `[N, outputs, features + 1]`. The last of each is the mean sum.

    Every tree needs its `visits`. `features` gives each column of `x` the number of the feature that it stands for,
    where several columns stand for one. By default each column is a feature.
    """
    if any(tree.visits is None or not np.isfinite(tree.visits).all() or (tree.visits < 0).any() for tree in trees):
        raise UnsupportedError("contributions need the weight of each node in training, which this model does not hold")
    if (op.context.opset or _FIRST_OPSET) < _FIRST_OPSET:
        raise UnsupportedError(f"contributions need opset {_FIRST_OPSET} or later: choose another target, or drop them")
    table, outputs = Table.of(x), outputs or count_outputs(trees)
    features = np.arange(table.width) if features is None else np.asarray(features)
    feature_count = int(features.max()) + 1
    # Verification builds its rows from the trees' own node, which the file need not hold.
    PROBED.set(tree_sum(op, table, trees, dtype=dtype, strict=strict, missing=missing, outputs=outputs).raw, True)

    given = tree_input(op, table, trees, np.dtype(dtype), missing)
    plain, node_of_split = numbered_ensemble(trees, given.x.dtype, strict)
    ensemble, feature_of_split = given.rewired(plain), features[plain.feature]
    targets = np.array([tree.target for tree in trees])
    fractions = _fractions(trees, ensemble, node_of_split)
    paths = find_paths(ensemble, feature_of_split, fractions, np.argsort(np.argsort(targets, kind="stable")))

    nodes = ensemble.weight[paths.leaves].astype(np.int64)
    values = np.concatenate([tree.values.reshape(len(tree.left), -1) for tree in trees])[nodes]
    target_of_leaf = np.repeat(targets, [len(tree.left) for tree in trees])[nodes]
    means = np.zeros((outputs, feature_count + 1))
    reaching = paths.shares[paths.slots].prod(axis=1)
    np.add.at(means[:, -1], target_of_leaf[:, None] + np.arange(values.shape[1]), values * reaching[:, None])

    # The two edges of a tree that is one leaf belong to no feature.
    feature_of_edge = np.append(np.repeat(np.where(ensemble.yes == ensemble.no, -1, feature_of_split), 2), -1)
    slot_features = feature_of_edge[paths.slots]
    columns = np.where(slot_features < 0, -1, target_of_leaf[:, None] * (feature_count + 1) + slot_features)
    values = values.astype(FLOAT32 if values.dtype == FLOAT32 else FLOAT64)
    shares = summed_shares(op, given.x, _plan(ensemble, paths, values, columns, means.shape))
    steps = paths.slots.size * paths.slots.shape[1]
    op.context.most_probe_rows = max(_STEPS_FOR_A_BATCH // steps, _FEWEST_COMPARED_ROWS)
    return op.Reshape(shares, [0, *means.shape]) + means


def explained_by(op: Builder, ask: Callable[[Any, Any], object], *, lack: str = "") -> None:
    """Tells verification how to get the framework's own contributions: as `ask(estimator, rows)`.

    In a pipeline, it gets the last step and the rows that reach that. Under `--source-python` its file is run there by
    itself, as an opener's is. `lack` says why it cannot be called here, if so.
    """
    op.context.explainer = Explainer(ask, lack)


def _fractions(trees: Sequence[Tree], ensemble: Ensemble, node_of_split: Array) -> Array:
    """For each edge, the share of its split's data that took it."""
    visits = np.concatenate([np.asarray(tree.visits, float) for tree in trees])
    children = np.stack([ensemble.yes, ensemble.no], axis=1)
    nodes = np.empty_like(children)
    nodes[children < 0] = ensemble.weight[~children[children < 0]]
    nodes[children >= 0] = node_of_split[children[children >= 0]]
    parents = visits[node_of_split, None]
    fractions: Array = np.divide(visits[nodes], parents, out=np.zeros(nodes.shape), where=parents > 0)
    fractions[ensemble.yes == ensemble.no] = 0.5
    return fractions.ravel()


def _plan(ensemble: Ensemble, paths: Paths, values: Array, columns: Array, shape: tuple[int, ...]) -> Plan:
    """`columns` has, for each slot, the column of the flat result that its leaf's first value adds to, or else -1."""
    by_chunk = in_chunks(columns, -1)
    size = shape[0] * shape[1]
    starts = np.arange(len(by_chunk)) * (size + 1)
    pairs, pair_of_slot = np.unique((by_chunk + 1 + starts[:, None, None]).ravel(), return_inverse=True)
    chunk_of_pair, column_of_pair = np.divmod(pairs, size + 1)
    bin_of_pair = np.arange(len(pairs)) - np.searchsorted(pairs, starts)[chunk_of_pair]
    first_columns = np.full((len(by_chunk), 1, bin_of_pair.max() + 1), -1)
    first_columns[chunk_of_pair, 0, bin_of_pair] = column_of_pair - 1

    # A leaf's further values add to the same feature of the next outputs.
    all_columns = np.where(first_columns < 0, -1, first_columns + shape[1] * np.arange(values.shape[1])[:, None])
    used = np.union1d(all_columns, [-1])
    layout = np.full(size, len(used))
    layout[used[1:]] = np.arange(1, len(used))
    return Plan(
        tests=plan_tests(ensemble),
        chunks=chunked(paths),
        shares=np.maximum(paths.shares, _LEAST_SHARE),
        values=in_chunks(values, 0),
        bins=bin_of_pair[pair_of_slot].reshape(by_chunk.shape),
        totals=np.searchsorted(used, all_columns),
        layout=layout,
    )
