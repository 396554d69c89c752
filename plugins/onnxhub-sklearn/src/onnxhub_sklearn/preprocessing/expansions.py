"""Polynomial and spline features."""

import itertools
import math
import warnings
from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub.ir import Array, Builder, Table, Value
from onnxhub.maths import count_reached, remainder
from onnxhub.ml import stored_entries, stored_where
from onnxhub_sklearn.estimators import ask, converts
from onnxhub_sklearn.maths.intervals import per_interval
from onnxhub_sklearn.maths.rows import clip, each_row, side_by_side


@converts(preprocessing.PolynomialFeatures)
def polynomial_features(op: Builder, model: Any, table: Table) -> Table:
    x = table.matrix()
    features = _polynomial(model, x, x)
    if not table.sparse:
        return Table([features])

    def is_stored() -> Value:
        stored = stored_entries(table).astype(x.dtype)
        # Above degree 3 SciPy multiplies, and it drops the products that are 0.
        factors = stored if model._max_degree <= 3 else x
        return ~op.Equal(_polynomial(model, stored, factors), 0)

    return Table([stored_where(features, is_stored)], sparse=True)


def _polynomial(model: Any, linear: Value, x: Value) -> Value:
    """The bias, the terms of degree 1 as they are given, and then the products of the columns of `x`."""
    width = model.n_features_in_
    choose = itertools.combinations if model.interaction_only else itertools.combinations_with_replacement
    blocks = [each_row(x, np.ones(1, x.dtype))] if model.include_bias else []
    terms = x
    places: dict[tuple[int, ...], int] = {(column,): column for column in range(width)}
    for degree in range(1, model._max_degree + 1):
        if degree > 1:
            # Each term is its first factor times a term of the degree before, in that order of rounding.
            factors: list[tuple[int, ...]] = list(choose(range(width), degree))
            if not factors:
                break
            terms = terms[:, [places[term[1:]] for term in factors]] * x[:, [term[0] for term in factors]]
            places = {term: place for place, term in enumerate(factors)}
        if degree >= model._min_degree:
            blocks.append(linear if degree == 1 else terms)
    return side_by_side(blocks)


@converts(preprocessing.SplineTransformer)
def spline_transformer(op: Builder, model: Any, table: Table) -> Table:
    given = table.matrix()
    x = given.astype(np.float64)
    knots = [_base_knots(model, column) for column in range(len(model.bsplines_))]
    low, high = np.array([column[[0, -1]] for column in knots]).T
    if model.extrapolation == "periodic":
        x = low + op.Where(high > low, remainder(op, x - low, op.constant(high - low, x.dtype)), 0)
    elif model.extrapolation == "error":
        op.hint(given, np.linspace(low, high, 9))
        op.require(~((x < low) | (x > high)), "a value lies beyond the spline's knots")
    elif model.extrapolation == "constant" and getattr(model, "handle_missing", None) == "zeros":
        x = clip(x, low - 1 - abs(low), high + 1 + abs(high))  # it then takes an infinity too
    # The pieces are: below the knots, each half between two knots, the last knot itself, and above it. A half is
    # expanded about its own knot, so that a spline which dies away there keeps its digits and its sign.
    starts = [np.insert(column, range(1, len(column)), column[:-1] + np.diff(column) / 2) for column in knots]
    piece = count_reached(op, x, [np.r_[column, np.nextafter(column[-1], np.inf)] for column in starts])
    step = np.where(high > low, high - low, 1) / 16
    origins = [
        np.r_[column[0] - margin, column.repeat(2)[1:], column[-1] + margin]
        for column, margin in zip(knots, step, strict=True)
    ]
    offset = (x - per_interval(piece, origins))[..., None]
    tables = _taylor_series(model, origins)
    basis = per_interval(piece, [series[:, -1] for series in tables])
    for power in reversed(range(tables[0].shape[1] - 1)):
        basis = basis * offset + per_interval(piece, [series[:, power] for series in tables])
    if getattr(model, "handle_missing", None) == "zeros":
        basis = op.Where(op.IsNaN(given)[..., None], 0, basis)
    features = op.Reshape(basis, [0, model.n_features_out_])
    if not model.sparse_output:
        return Table([features.astype(given.dtype)])

    def is_stored() -> Value:
        # A spline that starts or ends at a knot is 0 there, and stored all the same.
        points = [np.r_[ends[0], column, ends[-1]] for ends, column in zip(origins, starts, strict=True)]
        in_piece = per_interval(piece, _stored_splines(model, points)) & ~op.IsNaN(given)[..., None]
        if model.extrapolation == "linear":  # where a straight line crosses 0, nothing is stored
            in_piece &= ((x >= low) & (x <= high))[..., None] | ~op.Equal(basis, 0)
        return op.Reshape(in_piece, [0, model.n_features_out_])

    return Table([stored_where(features, is_stored)], sparse=True)


def _stored_splines(model: Any, points: list[Array]) -> list[Array]:
    """For each column, `[points, splines]`: whether the sparse result has an entry there."""
    count = max(map(len, points))
    rows = np.stack([np.resize(column, count) for column in points], axis=1)
    if model.extrapolation == "error":
        rows = np.clip(rows, [column[1] for column in points], [column[-2] for column in points])
    with warnings.catch_warnings(action="ignore"):
        entries = model.transform(rows)
    entries.data[:] = 1
    is_stored = entries.toarray().astype(bool).reshape(count, len(points), -1)
    return [is_stored[: len(column), position] for position, column in enumerate(points)]


def _base_knots(model: Any, column: int) -> Array:
    """Those between which the features are splines.

    With linear extrapolation and a degree under 2, scikit-learn counts the degree up as it goes through the columns,
    and so extrapolates the later ones from knots further in. Its own answers show whether this release does.
    """
    spline = model.bsplines_[column]
    skipped = (model.degree, min(model.degree + column, 2))
    knots, further_in = (np.unique(spline.t[count : len(spline.t) - count]) for count in skipped)
    if model.extrapolation != "linear" or model.degree > 1 or len(knots) < 2 or not len(further_in):
        return knots
    middles = knots[:-1] + np.diff(knots) / 2
    answers = ask(model, "transform", np.repeat(middles[:, None], len(model.bsplines_), axis=1))
    own = answers.reshape(len(middles), len(model.bsplines_), -1)[:, column]
    return knots if np.allclose(own, spline(middles)[:, : own.shape[1]]) else further_in


def _taylor_series(model: Any, origins: list[Array]) -> list[Array]:
    """For each column, `[pieces, powers, splines]` about each piece's origin."""
    kept = model.n_features_out_ // len(origins)
    tables = []
    for spline, points in zip(model.bsplines_, origins, strict=True):
        if spline.t[0] == spline.t[-1]:  # the column was constant, and has no spline but zero
            tables.append(np.zeros((len(points), max(2, model.degree + 1), kept)))
            continue
        # At a knot SciPy takes the piece to the right, so the one to the left comes from the mirror image.
        mirror = type(spline)(-spline.t[::-1], spline.c[::-1], spline.k)
        from_left = np.isin(np.arange(len(points)), range(2, len(points) - 1, 2))[:, None]
        series = [
            np.where(from_left, mirror(-points, power) * (-1) ** power, spline(points, power, extrapolate=True))
            / math.factorial(power)
            for power in range(model.degree + 1)
        ]
        # Beyond a repeated end knot, SciPy may answer zero and yet give slopes.
        series = [part * series[0].any(axis=1, keepdims=True) for part in series]
        tables.append(np.stack([*series, *[0 * series[0]] * (model.degree == 0)], axis=1)[..., :kept])
    if model.extrapolation in ("constant", "linear"):
        # Outside the knots each feature is a straight line, which two of the model's own answers fix.
        for side, other in ((0, -1), (-1, 0)):
            start = np.array([points[side] for points in origins])
            outward = start - [points[other] for points in origins]
            near, far = ask(model, "transform", np.stack([start, start + outward])).reshape(2, -1, kept)
            for position, table in enumerate(tables):
                table[side] = 0
                table[side, :2] = near[position], (far[position] - near[position]) / outward[position]
    return tables
