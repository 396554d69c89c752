"""Encodes categories, with the rules for missing values that every encoder needs."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from onnxhub.data import missing
from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Table, Value
from onnxhub.ir.annotations import IMPUTED
from onnxhub.ir.columns import TypedBlock
from onnxhub.ml.lookups import is_missing, lookup, missing_keys, missing_string

_GAP = "\ue000 missing"
"""Stands for a missing string in a column that tells those from empty ones."""


def is_missing_value(value: object) -> bool:
    """Whether a Python object is None, NaN, or pandas's NA or NaT."""
    return missing.is_missing(value) or bool(value != value)


def fill_missing(op: Builder, x: Value, fill: str | float | Array) -> Value:
    """`x` with `fill` in place of each missing value. A later `encode_categories` knows that none is left."""
    filled = op.Where(is_missing(op, x), fill, x)
    if isinstance(fill, str):
        IMPUTED.set(filled.raw, fill)
        if isinstance(x, TypedBlock) and x.gaps is not None:
            return TypedBlock(filled, filled[:, 0], x.logical, op.constant(False))
    return filled


def encode_categories(
    op: Builder,
    x: Table,
    column: int,
    categories: Array,
    codes: npt.ArrayLike,
    unknown: npt.ArrayLike | None,
    *,
    categorical: bool = False,
) -> Value:
    """The code of each row's category in one column: `[N, 1]`, or `[N, 1, k]` if each code is a row.

    `categories` are strings, numbers or datetimes, and one of them may be missing. Any other value gets the code
    `unknown`, or makes the graph fail if that is None. `categorical` says that the source wants a column of that type.
    """
    values, keys = _values_and_keys(op, x, column, categories)
    if keys.dtype == STRING and IMPUTED.get(values.raw) != "":
        keys, codes = _with_all_missing_keys(op, categories, keys, np.asarray(codes))
    if categorical:
        op.hint(values, categorical=True)
    if unknown is not None:
        return lookup(op, values, keys, codes, unknown)
    title = f"column {x.names[column]!r}" if x.names else f"column {column}"
    message = f"{title} holds a category that the model does not know"
    table = np.asarray(codes)
    # Whole codes are looked up at once, since none is negative.
    if table.dtype == np.int64 and table.ndim == 1 and table.min(initial=0) >= 0:
        found = lookup(op, values, keys, table)
        op.require(found >= 0, message)
        return found
    places = lookup(op, values, keys)
    op.require(places >= 0, message)
    return op.Gather(table, places)


def _values_and_keys(op: Builder, x: Table, column: int, categories: Array) -> tuple[Value, Array]:
    """The column, and the categories as the graph holds them."""
    if categories.dtype.kind == "M":
        return x.column(column, "datetime64[us]"), categories.astype("datetime64[us]").astype(np.int64)
    keys = categories
    if categories.dtype.kind in "OU":
        present = [category for category in categories if not is_missing_value(category)]
        only_missing = len(categories) and not present
        if any(isinstance(category, str) for category in present) or (only_missing and x.dtypes[column] == STRING):
            values = x.column(column, STRING)
            if isinstance(values, TypedBlock) and values.gaps is not None:
                keys = np.array([_GAP if is_missing_value(item) else str(item) for item in categories], object)
                return op.Where(is_missing(op, values), _GAP, values) if values.gaps.const is None else values, keys
            return values, _string_keys(op, values, categories)
        keys = np.array([np.nan if is_missing_value(category) else category for category in categories])
    if keys.dtype.kind not in "biuf":
        raise UnsupportedError(f"its category {categories[0]!r} is neither a string nor a number")
    return x.column(column, keys.dtype if x.dtypes[column] is None else None), keys


def _with_all_missing_keys(op: Builder, categories: Array, keys: Array, codes: Array) -> tuple[Array, Array]:
    """Each spelling of a missing string gets the code of the missing category."""
    first, *others = missing_keys(op)
    places = [place for place, key in enumerate(keys) if key == first and is_missing_value(categories[place])]
    if not places or not others:
        return keys, codes
    return np.append(keys, np.array(others, object)), np.concatenate([codes, codes[places[:1] * len(others)]])


def _string_keys(op: Builder, values: Value, categories: Array) -> Array:
    """A graph has one string for all that is missing, which must not be a category of its own."""
    marker = missing_string(op)
    imputed = IMPUTED.get(values.raw)
    is_category = any(isinstance(category, str) and category == marker for category in categories)
    if is_category and imputed != marker:
        raise UnsupportedError(f"it tells {marker!r} from a missing value: choose another marker with --missing-string")
    if sum(map(is_missing_value, categories)) > 1 and imputed is None:
        raise UnsupportedError(
            "it tells None from NaN, and a file has one missing string: fit it on data with only one"
        )
    return np.array([marker if is_missing_value(category) else str(category) for category in categories], object)
