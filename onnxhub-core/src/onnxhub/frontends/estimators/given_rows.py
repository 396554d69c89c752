"""The user's sample as it was given, since rows rebuilt from the graph's feeds would share the graph's guesses."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub.data.samples import Sample
from onnxhub.frontends.estimators.inputs import InputColumns
from onnxhub.frontends.estimators.layout import Layout


def rows_as_given(sample: Sample, rows: slice, columns: InputColumns, layout: Layout) -> object:
    """A copy of these rows, or None if the sample is not in the form that the model takes."""
    given = sample.given
    if columns.stated:
        return None  # the user has asked for other types than the sample's
    if layout.records:
        is_records = isinstance(given, list) and all(isinstance(row, Mapping) for row in given)
        return copy.deepcopy(given[rows]) if is_records else None
    if columns.named:
        return _frame_rows(sample.library, given, rows, columns)
    if sample.sparse:
        return given.tocsr()[rows].copy()
    if columns.op.options.sparse_input:
        return None
    if isinstance(given, np.ndarray) and given.ndim == (1 if columns.flat else 2):
        return given[rows].copy()
    if columns.flat and sample.library == "pandas" and given.ndim == 1:
        return given.iloc[rows].copy()
    return None


def _frame_rows(library: str, frame: Any, rows: slice, columns: InputColumns) -> object:
    """The model's columns, in its order."""
    if library not in ("pandas", "polars") or type(frame).__name__ != "DataFrame":
        return None
    labels = {str(label): label for label in frame.columns}
    if not labels.keys() >= set(columns.names):
        return None
    wanted = [labels[name] for name in columns.names]
    if library == "polars":
        return frame[rows].select(wanted)
    return frame.iloc[rows][wanted].copy()
