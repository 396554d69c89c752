"""What the encoders share: finding their columns, and putting their result together."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import check_feature_count, is_missing


def input_places(encoder: Any, x: Table) -> dict[Hashable, int]:
    """Each column's position, by the encoder's name for it. In an array those names are numbers."""
    if getattr(encoder, "n_features_in_", None) is None:
        raise UnsupportedError(f"this {type(encoder).__name__} is not fitted: call fit before you save it")
    if not hasattr(encoder, "feature_names_in_"):
        raise UnsupportedError(
            "it does not record its columns, and its outputs do not show them: "
            "set its feature_names_in_ to their names, and save it again"
        )
    check_feature_count(len(encoder.feature_names_in_), x.width)
    return {name: position for position, name in enumerate(_names_in_order(encoder, x))}


def _names_in_order(encoder: Any, x: Table) -> list[Hashable]:
    """An encoder finds a frame's columns by name. An old one has not recorded their order."""
    by_text = {str(name): name for name in encoder.feature_names_in_}
    if x.names is not None and set(x.names) == by_text.keys():
        return [by_text[name] for name in x.names]
    return list(encoder.feature_names_in_)


def with_input_names(encoder: Any, x: Table) -> Any:
    """An encoder that has recorded none takes those of its input."""
    if hasattr(encoder, "feature_names_in_") or not hasattr(encoder, "n_features_in_") or x.names is None:
        return encoder
    completed = copy.copy(encoder)
    completed.feature_names_in_ = list(x.names)
    return completed


def named(table: Table, names: Iterable[Hashable]) -> Table:
    return Table(table.blocks, [str(name) for name in names])


def assembled(encoder: Any, x: Table, encoded: Sequence[Table], names: Sequence[Hashable]) -> Table:
    """The columns of these names, from the encoded ones or else from the input."""
    result = named(x, _names_in_order(encoder, x)).assign(Table.concat(encoded)).subset(names)
    return result if encoder.return_df else result.replace(names=None)


def require_present(op: Builder, values: Value, column: Hashable) -> None:
    op.require(~is_missing(op, values), f"column {column!r} holds a missing value")


def column_text(x: Table, position: int, column: Hashable) -> Value:
    """`str(value)` for a column of strings or integers, `[N, 1]`."""
    dtype = x.dtypes[position]
    if dtype is None or dtype == STRING:
        return x.column(position, STRING)
    if dtype.kind not in "iu":
        raise UnsupportedError(f"it reads the column {column!r} as text, and that is {dtype}: give strings or integers")
    return x.column(position).astype(np.int64).astype(STRING)
