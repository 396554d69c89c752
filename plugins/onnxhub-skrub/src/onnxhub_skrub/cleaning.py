"""The transformers that clean one column, or change its type."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import skrub
from skrub._clean_categories import CleanCategories
from skrub._clean_null_strings import CleanNullStrings
from skrub._duration_to_float import DurationToFloat
from skrub._table_vectorizer import PassThrough
from skrub._to_str import ToStr

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import lookup, missing_string
from onnxhub.ml.text import matches
from onnxhub.trace import trace
from onnxhub_skrub.parts import as_texts, check_fitted
from onnxhub_skrub.plugin import registry


@registry.converter(PassThrough, skrub.ToCategorical, takes="tables")
def unchanged(op: Builder, model: Any, x: Table) -> Table:
    """A graph holds a categorical column as its values."""
    return x


@registry.converter(skrub.Drop, takes="tables")
def drop(op: Builder, model: Any, x: Table) -> Table:
    return Table([], names=[])


@registry.converter(skrub.DropUninformative, takes="tables")
def drop_uninformative(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "drop_")
    if model.drop_:
        return Table([], names=[])
    return x


def _holds_text(x: Table) -> bool:
    """An input whose type is still open is taken to be as in training, where these transformers accept only text."""
    (dtype,) = x.dtypes
    return dtype is None or dtype == STRING


def _replaced(x: Table, column: Value) -> Table:
    return x.replace(blocks=[column])


@registry.converter(CleanNullStrings, takes="tables")
def clean_null_strings(op: Builder, model: Any, x: Table) -> Table:
    if not _holds_text(x):
        return x
    texts = x.column(0, STRING)
    is_null = (lookup(op, texts, list(model.null_strings_)) >= 0) | matches(texts, r"\s*")
    return _replaced(x, op.Where(is_null, missing_string(op), texts))


@registry.converter(ToStr, CleanCategories, takes="tables")
def to_text(op: Builder, model: Any, x: Table) -> Table:
    return _replaced(x, as_texts(op, x))


@registry.converter(skrub.ToFloat, takes="tables")
def to_float(op: Builder, model: Any, x: Table) -> Table:
    if x.dtypes[0] != STRING:
        return _replaced(x, x.matrix(np.float32))

    def parsed(texts: Any) -> Any:
        if model.parentheses:
            texts = texts.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        if model.thousand:
            texts = texts.str.replace(model.thousand, "", regex=False)
        if model.decimal != ".":
            texts = texts.str.replace(model.decimal, ".", regex=False)
        return pd.to_numeric(texts, errors="coerce")

    return _replaced(x, trace(parsed, x).matrix(np.float32))


@registry.converter(skrub.ToDatetime, takes="tables")
def to_datetime(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "format_")
    if model.output_time_zone_ not in (None, "UTC"):
        raise UnsupportedError(f"its dates are in the zone {model.output_time_zone_}: convert them to UTC beforehand")
    if model.format_ is None or x.dtypes[0] != STRING:
        x.column(0, "datetime64[us]")  # settles an input's type
        return x
    return trace(lambda texts: pd.to_datetime(texts, format=model.format_, errors="coerce"), x).replace(flat=True)


@registry.converter(DurationToFloat, takes="tables")
def duration_to_float(op: Builder, model: Any, x: Table) -> Table:
    return _replaced(x, trace(lambda durations: durations.dt.total_seconds(), x).matrix(np.float32))
