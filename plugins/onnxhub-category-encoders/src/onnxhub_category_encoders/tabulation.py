"""Asks an encoder what it gives for each category, so the rules for rare, unknown and missing values are its own."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from onnxhub import UnsupportedError
from onnxhub.ir import Array


@dataclass(frozen=True)
class Encoding:
    """What becomes of one column. A row of codes is None where the encoder raises."""

    names: list[Hashable]
    categories: Array
    codes: Array
    """`[categories, names]`."""
    missing: Array | None
    unknown: Array | None


def tabulate(encoder: Any) -> tuple[dict[Hashable, Encoding], list[Hashable]]:
    """The encoding of each column, and the names of all the encoder's outputs in their order."""
    known = {column: _categories(encoder, column) for column in encoder.cols}
    longest = max(map(len, known.values()), default=1)
    all_known = _transformed(encoder, {column: np.resize(values, longest) for column, values in known.items()})
    missing = _single_rows(encoder, known, dict.fromkeys(known, np.nan))
    unknown = _single_rows(encoder, known, {column: _stranger(values) for column, values in known.items()})

    encodings = {}
    for column, categories in known.items():
        names = [name for name in _output_names(encoder, column) if name in all_known]
        codes = all_known[names].to_numpy()[: len(categories)]
        encodings[column] = Encoding(
            names, categories, codes, _row(missing[column], names), _row(unknown[column], names)
        )
    return encodings, list(all_known.columns)


def _row(frame: pd.DataFrame | None, names: list[Hashable]) -> Array | None:
    if frame is None:
        return None
    return np.asarray(frame[names].to_numpy()[0])


def _single_rows(
    encoder: Any, known: Mapping[Hashable, Array], values: Mapping[Hashable, object]
) -> dict[Hashable, pd.DataFrame | None]:
    """For each column: a transformed row in which it has its value, or None if the encoder rejects that."""
    usual = {column: categories[:1] for column, categories in known.items()}

    def attempt(*columns: Hashable) -> pd.DataFrame | None:
        try:
            return _transformed(encoder, usual | {column: np.array([values[column]], object) for column in columns})
        except ValueError:
            return None

    together = attempt(*known)
    if together is not None:
        return dict.fromkeys(known, together)
    return {column: attempt(column) for column in known}


def _transformed(encoder: Any, columns: Mapping[Hashable, Array]) -> pd.DataFrame:
    count = max(map(len, columns.values()), default=1)
    frame = pd.DataFrame({name: columns.get(name, np.zeros(count)) for name in encoder.feature_names_in_})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return encoder.transform(frame, override_return_df=True)


def _mapping_of(encoder: Any, column: Hashable) -> Any:
    """An encoder keeps its mappings in a dict by column, or in a list."""
    mappings = getattr(encoder, "mapping", None) or {}
    if isinstance(mappings, Mapping):
        return mappings.get(column)
    return next((item["mapping"] for item in mappings if item["col"] == column), None)


def _categories(encoder: Any, column: Hashable) -> Array:
    """The values that training saw in a column, less the missing one."""
    if parts := getattr(encoder, "encoder_list", None):
        return _categories(parts[0], column)
    mapping = _mapping_of(getattr(encoder, "ordinal_encoder", None) or encoder, column)
    if mapping is None:
        raise UnsupportedError(f"it has no mapping for its column {column!r}")
    # Rare values are grouped first, and the mapping then knows only their group's name.
    grouped = getattr(encoder, "min_group_lumping_", {}).get(column, {})
    values = [value for value in pd.DataFrame(mapping).index if value not in grouped.values()] + list(grouped)
    present = [value for value in values if not pd.isna(value)]
    if not present:
        raise UnsupportedError(f"its column {column!r} held only missing values in training: drop that column")
    return np.array(present, object)


def _stranger(categories: Array) -> object:
    """A value of the same type that is none of the categories."""
    if all(isinstance(category, int | float | np.number | np.bool_) for category in categories):
        taken = set(categories)
        return next(number for number in range(len(taken) + 1) if number not in taken)
    return "?" * (1 + max(len(str(category)) for category in categories))


def _output_names(encoder: Any, column: Hashable) -> list[Hashable]:
    if quantiles := getattr(encoder, "quantiles", None):
        return [f"{column}_{round(quantile * 100)}" for quantile in quantiles]
    mapping = _mapping_of(encoder, column)
    # Some keep a frame of statistics, and still give one column.
    if isinstance(mapping, pd.DataFrame) and list(mapping.columns) != ["sum", "count"]:
        return list(mapping.columns)
    return [column]
