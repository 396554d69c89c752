"""Turns the input's columns into one float32 matrix, so that every split is a test of a column against a border."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Table, Value
from onnxhub.ml import check_feature_count
from onnxhub.ml.text import cityhash64
from onnxhub_catboost.counters import counter_bins
from onnxhub_catboost.model import Above, Model, OneHot


@dataclass(frozen=True)
class Features:
    """Split `i` holds where `matrix[:, columns[i]] > borders[i]`, and for NaN if `missing_holds[i]`."""

    matrix: Value
    columns: Array
    borders: Array
    missing_holds: Array


def build_features(op: Builder, model: Model, x: Table) -> Features:
    check_feature_count(len(model.names), x.width)
    numbers = _numbers(model, x) if model.numeric else None
    blocks = [] if numbers is None else [numbers]
    # Columns that no tree reads are inputs too, since CatBoost asks for them.
    texts = [_category_text(op, x, feature.column) for feature in model.categorical]
    if model.one_hots or model.counters:
        hashes = _hashes(op, op.Concat(*texts, axis=1))
        if model.one_hots:
            blocks.append(_are_equal(op, hashes, model.one_hots).astype(np.float32))
        if model.counters:
            blocks.append(_counters(op, model, x, hashes))
    if not blocks:
        raise UnsupportedError("its trees read no feature")

    borders = [feature.borders for feature in model.numeric]
    borders += [np.array([0.5])] * len(model.one_hots)
    borders += [np.arange(len(counter.borders)) + 0.5 for counter in model.counters]
    columns = np.repeat(np.arange(len(borders)), [len(array) for array in borders])
    largest = [index for index, feature in enumerate(model.numeric) if feature.missing_is_largest]
    matrix = op.Concat(*blocks, axis=1)
    return Features(matrix, columns, np.concatenate(borders).astype(np.float32), np.isin(columns, largest))


def _numbers(model: Model, x: Table) -> Value:
    numbers = x.select([feature.column for feature in model.numeric]) if model.categorical else x
    numbers.allow_gaps()
    return numbers.matrix(np.float32)


def _category_text(op: Builder, x: Table, column: int) -> Value:
    """The text that CatBoost hashes, `[N, 1]`. For a number that is its decimal digits."""
    dtype = x.dtypes[column]
    if dtype is None or dtype == STRING:
        return x.column(column, STRING)
    title = repr(x.names[column]) if x.names else column
    if dtype.kind not in "biuf":
        raise UnsupportedError(f"the categorical column {title} is of type {dtype}: it must hold strings or integers")
    values = x.column(column)
    if dtype.kind == "f":
        op.require(op.Equal(op.Floor(values), values), f"the categorical column {title} holds a fraction or NaN")
    return values.astype(np.uint64 if dtype == np.uint64 else np.int64).astype(STRING)


def _hashes(op: Builder, texts: Value) -> Value:
    """The low half of each text's CityHash as a signed number, in int64. Each distinct text is hashed once."""
    distinct, _, places = op.node("Unique", op.Reshape(texts, [-1]), outputs=3)
    low = op.BitwiseAnd(cityhash64(distinct).astype(np.int64), 2**32 - 1)
    signed = op.Where(low < 2**31, low, low - 2**32)
    return op.Gather(signed, op.Reshape(places, op.Shape(texts))).refine(texts.shape)


def _are_equal(op: Builder, hashes: Value, tests: Sequence[OneHot]) -> Value:
    return op.Equal(op.Gather(hashes, [test.feature for test in tests], axis=1), [test.value for test in tests])


def _are_above(op: Builder, model: Model, numbers: Value, tests: Sequence[Above]) -> Value:
    values = op.Gather(numbers, [test.feature for test in tests], axis=1)
    above = values > np.array([test.border for test in tests], np.float32)
    missing_holds = np.array([model.numeric[test.feature].missing_is_largest for test in tests])
    if missing_holds.any():
        return above | (op.IsNaN(values) & missing_holds)
    return above


def _counters(op: Builder, model: Model, x: Table, hashes: Value) -> Value:
    combinations = [counter.statistics.combination for counter in model.counters]
    above = sorted({test for combination in combinations for test in combination.above})
    one_hots = sorted({test for combination in combinations for test in combination.one_hots})
    parts = [hashes]
    if above:
        parts.append(_are_above(op, model, _numbers(model, x), above).astype(np.int64))
    if one_hots:
        parts.append(_are_equal(op, hashes, one_hots).astype(np.int64))

    place_of_above = {test: place for place, test in enumerate(above, len(model.categorical))}
    place_of_one_hot = {test: place for place, test in enumerate(one_hots, len(model.categorical) + len(above))}
    places = [
        [
            *combination.categories,
            *(place_of_above[test] for test in combination.above),
            *(place_of_one_hot[test] for test in combination.one_hots),
        ]
        for combination in combinations
    ]
    return counter_bins(op, model.counters, op.Concat(*parts, axis=1), places)
