"""Imputers, and the encoders of categorical columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
from feature_engine import encoding, imputation, preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, Table, Value
from onnxhub.ml import encode_categories, fill_missing, is_missing, missing_string
from onnxhub_feature_engine.dates import is_missing_date
from onnxhub_feature_engine.frames import Frame, edits


@edits(
    imputation.ArbitraryNumberImputer,
    imputation.CategoricalImputer,
    imputation.EndTailImputer,
    imputation.MeanMedianImputer,
)
def imputer(op: Builder, model: Any, frame: Frame) -> None:
    for name, fill in model.imputer_dict_.items():
        if isinstance(fill, str):
            frame[name] = fill_missing(op, frame.column(name, STRING), fill)
            continue
        frame.table([name]).allow_gaps()
        column = frame.column(name)
        if column.dtype == STRING:
            raise UnsupportedError(f"it fills the strings of {name!r} with the number {fill}: give it a string")
        if column.dtype.kind == "f":
            frame[name] = fill_missing(op, column, float(fill))


@edits(imputation.AddMissingIndicator)
def missing_indicator(op: Builder, model: Any, frame: Frame) -> None:
    for name in model.variables_:
        dtype = frame.table([name]).dtypes[0]
        if dtype is not None and dtype.kind == "M":
            frame[f"{name}_na"] = is_missing_date(frame, name).astype(np.int8)
        else:
            frame.table([name]).allow_gaps()
            frame[f"{name}_na"] = is_missing(op, frame.column(name)).astype(np.int8)


def _encoded(
    frame: Frame, name: Hashable, known: Iterable[object], codes: npt.ArrayLike, unknown: npt.ArrayLike | None
) -> Value:
    column, categories = frame.table([name]), np.array(list(known), object)
    # Numbers that RareLabelEncoder has put beside a word are held as their text.
    if column.dtypes[0] == STRING:
        categories = np.array([value if pd.isna(value) else str(value) for value in categories], object)
    return encode_categories(frame.op, column, 0, categories, codes, unknown)


def _check_missing(model: Any, frame: Frame, name: Hashable) -> None:
    """Call it after the column has been encoded, which settles an input's type."""
    if getattr(model, "missing_values", "raise") == "raise":
        frame.require_present([name])


@edits(
    encoding.CountFrequencyEncoder,
    encoding.DecisionTreeEncoder,
    encoding.MeanEncoder,
    encoding.OrdinalEncoder,
    encoding.WoEEncoder,
)
def mapping_encoder(op: Builder, model: Any, frame: Frame) -> None:
    for name, mapping in model.encoder_dict_.items():
        unknown = model._unseen if model.unseen == "encode" else np.nan
        codes = np.array([*mapping.values(), unknown])
        codes[np.isnan(codes)] = unknown  # a category with no rows counts as unseen
        if model.unseen == "raise":
            encoded = _encoded(frame, name, mapping, np.array(list(mapping.values())), None)
        else:
            encoded = _encoded(frame, name, mapping, codes[:-1], unknown)
        _check_missing(model, frame, name)
        frame[name] = encoded


@edits(encoding.OneHotEncoder)
def one_hot_encoder(op: Builder, model: Any, frame: Frame) -> None:
    for name in model.variables_:
        if known := model.encoder_dict_[name]:
            slots = _encoded(frame, name, known, np.arange(len(known)), len(known))
            frame.require_present([name])
            block = Sparse(slots, None, len(known), np.dtype(np.int64))
            frame.assign([f"{name}_{category}" for category in known], Table([block]))
    frame.drop(model.variables_)


@edits(encoding.RareLabelEncoder)
def rare_label_encoder(op: Builder, model: Any, frame: Frame) -> None:
    for name in model.variables_:
        frequent = [value for value in model.encoder_dict_[name] if not pd.isna(value)]
        labels = [*frequent, model.replace_with]
        if any(isinstance(label, str) for label in labels):
            table = np.array([*map(str, labels), missing_string(op)], object)
        else:
            table = np.array([*labels, np.nan])
        if not frequent:
            frame.column(name, table.dtype)  # no category tells an input's type
        places = _encoded(frame, name, [*frequent, np.nan], [*range(len(frequent)), len(labels)], len(frequent))
        _check_missing(model, frame, name)
        frame[name] = op.Gather(table, places)


def _only_known(op: Builder, frame: Frame, name: Hashable, categories: pd.Index) -> Value:
    """The column with a missing value in place of any other than these categories."""
    is_known = _encoded(frame, name, categories, np.arange(len(categories)), -1) >= 0
    column = frame.column(name)
    if column.dtype == STRING:
        return op.Where(is_known, column, missing_string(op))
    return op.Where(is_known, column.astype(np.float64), np.nan)


@edits(preprocessing.MatchCategories)
def match_categories(op: Builder, model: Any, frame: Frame) -> None:
    for name, categories in model.category_dict_.items():
        frame[name] = _only_known(op, frame, name, categories)
        _check_missing(model, frame, name)


@edits(preprocessing.MatchVariables)
def match_variables(op: Builder, model: Any, frame: Frame) -> None:
    """A file's inputs are the training columns already, so only the checks and the types are left to do."""
    if model.missing_values == "raise":
        dtypes = frame.table().dtypes
        if any(dtype is None for dtype in dtypes):
            raise UnsupportedError("it checks every column for missing values, and so needs their types: give --sample")
        frame.require_present(model.feature_names_in_)
    if not model.match_dtypes:
        return
    for name, dtype in model.dtype_dict_.items():
        if isinstance(dtype, pd.CategoricalDtype):
            frame[name] = _only_known(op, frame, name, dtype.categories)
        elif isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            frame[name] = frame.column(name, dtype).astype(dtype)
