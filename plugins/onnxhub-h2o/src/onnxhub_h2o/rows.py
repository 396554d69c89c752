"""From the user's columns to the row that H2O's models read: a float for each feature, and NaN for what is missing."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Table, Value
from onnxhub.ml import encode_categories, missing_string
from onnxhub_h2o.mojo import Mojo

_ADDS_OFFSET = ("gbm", "glm", "xgboost")


def offset_name(mojo: Mojo) -> str | None:
    """The column that the model adds to its margin. H2O's scorer gives none to a multinomial model."""
    if mojo.category == "Multinomial" or mojo.algorithm not in _ADDS_OFFSET:
        return None
    return mojo.get("offset_column")


def column_names(mojo: Mojo) -> list[str]:
    return list(dict.fromkeys(filter(None, [*mojo.features, offset_name(mojo)])))


def spelled(value: object) -> str:
    """A value as the name of a level. H2O names the levels of a numeric column by their digits."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def coded_rows(mojo: Mojo, op: Builder, x: Table) -> Table:
    """Each level becomes its code. One that training did not see is missing."""
    x.allow_gaps()
    codes = {
        place: _codes(op, mojo, x, place, levels) for place, levels in enumerate(mojo.levels) if levels is not None
    }
    return x.with_columns(codes)


def _codes(op: Builder, mojo: Mojo, x: Table, place: int, levels: Sequence[str]) -> Value:
    name, dtype = mojo.features[place], x.dtypes[place]
    # H2O also finds the level `city.Oslo` for `Oslo` in the column `city`.
    codes = {level.removeprefix(f"{name}."): code for code, level in enumerate(levels)}
    codes |= {level: code for code, level in enumerate(levels)}
    if dtype is None or dtype == STRING:
        codes.pop("", None)
        if missing_string(op) in codes:
            raise UnsupportedError(f"{missing_string(op)!r} is a level of {name!r}: name another with --missing-string")
        x.column(place, STRING)
        keys: Array = np.array(list(codes), object)
    else:
        numbers = {level: value for level in codes if (value := _value_of(level, dtype.kind)) is not None}
        if not numbers:
            raise UnsupportedError(
                f"the column {name!r} is {dtype}, and its levels are texts such as {', '.join(map(repr, levels[:2]))}: "
                f"give it as strings, or use --inputs {name}=string"
            )
        keys, codes = np.array(list(numbers.values())), {level: codes[level] for level in numbers}
    return encode_categories(op, x, place, keys, np.array(list(codes.values()), np.float64), np.nan)


def _value_of(level: str, kind: str) -> float | None:
    """The value of a column of numbers or booleans that stands for this level, if one does."""
    if kind == "b":
        return {"True": True, "False": False}.get(level)
    with contextlib.suppress(ValueError):
        value = float(level) if kind == "f" else int(level)
        if spelled(value) == level and abs(value) < 2**63:
            return value
    return None


def features_of(mojo: Mojo, x: Table) -> Table:
    return x.subset(mojo.features)


def with_offset(mojo: Mojo, x: Table, margins: Value) -> Value:
    return margins if (offset := offset_of(mojo, x)) is None else margins + offset


def offset_of(mojo: Mojo, x: Table) -> Value | None:
    """`[N, 1]`. H2O's scorer fails on a row that lacks it."""
    if (name := offset_name(mojo)) is None:
        return None
    offset = x.column(name).astype(np.float64)
    x.op.require(~x.op.IsNaN(offset), f"the offset {name} is missing", domain=True)
    return offset


def level_offsets(mojo: Mojo) -> Array:
    """For a model with one-hot features: where each categorical column's start, and last, where the numbers do."""
    count = mojo.count("cats")
    are_categorical = [levels is not None for levels in mojo.levels]
    if (
        count + mojo.count("nums") != len(mojo.features)
        or sum(are_categorical) != count
        or not all(are_categorical[:count])
    ):
        raise mojo.damaged("its cats and nums do not match its columns")
    offsets = mojo.numbers("cat_offsets", count + 1)
    most = [len(levels or ()) + 1 for levels in mojo.levels[:count]]
    widths = np.diff(offsets)
    if offsets[0] or not ((widths >= 0) & (widths <= most) & (widths == np.round(widths))).all():
        raise mojo.damaged("its cat_offsets do not match its levels")
    return offsets.astype(np.int64)
