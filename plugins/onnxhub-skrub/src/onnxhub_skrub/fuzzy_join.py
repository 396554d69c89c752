"""Joiner, which adds the columns of the row whose keys are nearest."""

from __future__ import annotations

import copy
import functools
from typing import Any

import numpy as np
import scipy.sparse
import skrub
from sklearn.utils.extmath import row_norms
from skrub import _dataframe, _matching

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, Step, Table, Value
from onnxhub.ml import entries, fill_missing, sparse_product
from onnxhub_skrub.joiners import in_pandas, looked_up
from onnxhub_skrub.parts import check_fitted, columns, named, transformed
from onnxhub_skrub.plugin import registry

_EUCLIDEAN = ("euclidean", "l2")
METRICS = (*_EUCLIDEAN, "cosine", "manhattan", "l1", "cityblock")
_ROUNDING = 1e-12
_ROW = "\ue000row"
"""The name of a column that numbers the fitted table's rows."""


@registry.converter(skrub.Joiner, takes="tables")
def joiner(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "vectorizer_")
    x = transformed(op, model._main_check_input, x, "check_input")
    keys = named(columns(x, model._main_key), model._aux_key)
    vectors = transformed(op, _convertible(model.vectorizer_), keys, "vectorizer")
    vectors.require_finite()
    ranks = _ranks(op, vectors, scipy.sparse.csr_matrix(model._matching.aux_), model.metric)
    distances = op.Sqrt(ranks) if model.metric in _EUCLIDEAN else ranks

    _, rows = op.node("TopK", ranks, [min(2, Table([ranks]).width)], axis=1, largest=0)
    nearest = op.GatherElements(distances, rows, axis=1)
    distance, row = nearest[:, :1], rows[:, :1]
    reference = _reference_distance(op, model._matching, distances, row)
    rescaled = op.Where(op.Equal(distance, 0), 0, distance / reference)
    is_accepted = rescaled <= float(model.max_dist_)
    if nearest.dims[1] == 2:
        # Which of two equally near rows scikit-learn finds hangs on rounding.
        op.doubt((is_accepted & (nearest[:, 1:] - distance <= distance * 1e-9))[:, 0])

    table = in_pandas(model._aux_table).reset_index(drop=True).reset_index(names=_ROW)
    parts = [x, looked_up(Table([op.Where(is_accepted, row, -1)]), table, [_ROW])]
    if model.add_match_info:
        parts.append(Table([distance, rescaled, is_accepted]))
    return named(Table.concat(parts), model.all_outputs_)


class _EmptyIfMissing:
    """Stands for the first step of the default `string_encoder`, whose code picks a branch by the column's class."""

    def transform(self, column: Any) -> Any:
        return column.fillna("")


@registry.converter(_EmptyIfMissing, takes="tables")
def empty_if_missing(op: Builder, model: Any, x: Table) -> Table:
    return x.replace(blocks=[fill_missing(op, x.column(0, STRING), "")])


def _convertible(vectorizer: Any) -> Any:
    vectorizer = copy.deepcopy(vectorizer)
    for _, encoder, _ in vectorizer[-1].transformers_:
        for place, (name, step) in enumerate(getattr(encoder, "steps", ())):
            function = getattr(step, "func", None)
            is_filler = isinstance(function, functools.partial) and function.func is _dataframe.fill_nulls
            if is_filler and step.func.keywords == {"value": ""}:
                encoder.steps[place] = (name, _EmptyIfMissing())
    return vectorizer


def _ranks(op: Builder, vectors: Table, points: Any, metric: Any) -> Value:
    """The distances, `[N, points]`. Euclidean ones are squared, as scikit-learn compares them."""
    if metric not in METRICS:
        raise UnsupportedError(f"metric={metric!r} has no converter: use one of {', '.join(METRICS)}")
    power = 2 if metric in (*_EUCLIDEAN, "cosine") else 1
    parts = vectors.parts(np.float64)
    if metric == "cosine":
        # Between vectors of length 1, it is half the squared distance. One of length 0 is at 1 from all.
        length = op.Sqrt(op.Sum(*(op.ReduceSumSquare(entries(part), [1]) for part in parts)))
        lengths = np.sqrt(np.ravel(points.power(2).sum(axis=1)))
        parts = [_divided(part, op.Where(length > 0, length, 1)) for part in parts]
        points = scipy.sparse.diags(1 / np.where(lengths, lengths, 1)) @ points

    sums, start = [], 0
    for part in parts:
        width = Table([part]).width
        sums.append(_summed_differences(op, part, points[:, start : start + width], power))
        start += width
    total = op.Sum(*sums)
    if metric == "cosine":
        return op.Where((length > 0) & (lengths > 0), total / 2, 1)
    return total


def _divided(part: Value | Sparse, divisor: Value) -> Value | Sparse:
    if isinstance(part, Sparse):
        return Sparse(part.indices, entries(part) / divisor, part.width)
    return part / divisor


def _summed_differences(op: Builder, part: Value | Sparse, points: Any, power: int) -> Value:
    """The sum of `abs(row - point) ** power`, as `[N, points]`."""

    def size(x: Value) -> Value:
        return x * x if power == 2 else abs(x)

    if isinstance(part, Value):
        dense = points.toarray()
        # A Scan needs at least one row.
        rows = op.Pad(part, [0, 0, 1, 0])
        (sums,) = op.scan(lambda row: Step(scanned=[op.ReduceSum(size(row - dense), [1], keepdims=0)]), [], [rows])
        return sums[:-1].refine((part.dims[0], len(dense)))
    # A missing key is equally far from all points, and the last bit of scikit-learn's own norms picks one.
    norms = row_norms(points, squared=True) if power == 2 else np.ravel(abs(points).sum(axis=1))
    apart = op.ReduceSum(size(entries(part)), [1]) + norms
    total = apart + sparse_product(part, points, lambda a, b: size(a - b) - size(a) - size(b))
    # Equal keys must be at distance 0 exactly.
    return op.Where(total > apart * _ROUNDING, total, 0)


def _reference_distance(op: Builder, matching: Any, distances: Value, row: Value) -> Value | float:
    """What `ref_dist` divides the distance by."""
    if isinstance(matching, _matching.RandomPairs):
        return float(matching.ref_dist_)
    if isinstance(matching, _matching.SelfJoinNeighbor):
        return op.Gather(matching._get_reference_distances(None, np.arange(matching.aux_.shape[0])), row)
    if isinstance(matching, _matching.OtherNeighbor):
        return op.TopK(distances, [matching.reference_neighbor + 1], axis=1, largest=0)[:, -1:]
    return 1.0
