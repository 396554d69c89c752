"""Categorical columns. The graph holds their labels, and the logical type their categories."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub.ir import STRING
from onnxhub.ir import Array as Constant
from onnxhub.trace.flow.state import refuse, throw
from onnxhub.trace.libraries.numpy.elementwise import apply_ufunc, where
from onnxhub.trace.libraries.numpy.functions import is_in
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.lookups import picked, places_of_keys
from onnxhub.trace.values.arrays import Array, is_missing
from onnxhub.trace.values.constant_operands import is_text
from onnxhub.trace.values.symbolic import mixes_rows


def _constant(categories: Any) -> Constant:
    items = list(categories)
    return np.array(items, object if any(map(is_text, items)) else None)


def as_categories(x: Array, categories: object = None, ordered: bool = False) -> Array:
    """A value that is none of the categories becomes missing. Without categories, those of the batch are meant."""
    if categories is None:
        return x.copy() if x.is_open else x.typed(storage="category")
    known = _constant(categories)
    x.read(STRING if known.dtype == STRING else None)
    return where(is_in(x, known.tolist()), x, np.nan).typed(categories=known, ordered=ordered, storage="category")


def categories_of(x: Array, what: str) -> list[object]:
    """The fixed categories. `what` names the thing that needs them, for the refusal if there are none."""
    if x.logical.categories is None:
        mixes_rows(f"{what} of categories that are taken from the batch")
    return list(x.logical.categories.tolist())


def codes_of(x: Array) -> Array:
    """`series.cat.codes`, which is -1 for a missing value."""
    categories = categories_of(x, "codes")
    places = Array(places_of_keys(x, categories))
    return where(places < len(categories), places, -1)


def in_their_order(comparison: np.ufunc, *operands: object) -> Array:
    """`<` and its kin. Categories compare by their places, and not by their labels."""
    columns = [x for x in operands if isinstance(x, Array)]
    categorical = next((x for x in columns if x.logical.storage == "category"), None)
    if categorical is None:
        return apply_ufunc(comparison, *operands)
    if not categorical.logical.ordered:
        throw(TypeError("Unordered Categoricals can only compare equality or not"))
    categories = categories_of(categorical, "the order")
    if not all(_is_among(categories, x) for x in operands):
        refuse("ordered categories can be compared with one of them, or with a column of the same categories")
    places = [codes_of(x) if isinstance(x, Array) else categories.index(x) for x in operands]
    holds = apply_ufunc(comparison, *places)
    for column in columns:
        holds = holds & ~is_missing(column)
    return holds


def _is_among(categories: list[object], x: object) -> bool:
    if isinstance(x, Array):
        return x.logical.categories is not None and x.logical.categories.tolist() == categories
    return np.isscalar(x) and x in categories


def cut(x: Array, bins: Any, right: bool, labels: Any, include_lowest: bool, precision: int, ordered: bool) -> Array:
    """`pd.cut` with fixed edges. A value outside them becomes missing."""
    if np.ndim(bins) == 0:
        mixes_rows("cut with a number of bins")
    if not isinstance(bins, list | tuple | range | np.ndarray):
        refuse("cut can be traced with a list of edges")
    edges = np.asarray(bins)
    places: object = np.digitize(x, edges, right=right)
    if include_lowest:
        places = where(x == edges[0], 1, places)
    places = where(is_missing(x), 0, places).read()
    if labels is False:
        return picked(places, [None, *range(len(edges) - 1), None])
    if labels is None:
        intervals = installed.pandas().cut([], edges, right, precision=precision, include_lowest=include_lowest)
        labels = list(map(str, intervals.categories))
    categories = list(labels) if len(set(labels)) == len(labels) else sorted(set(labels))
    result = picked(places, [None, *labels, None])
    return result.typed(categories=_constant(categories), ordered=ordered, storage="category")
