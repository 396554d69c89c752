"""What the encoders share: finding their columns, and putting their result together."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import check_feature_count, is_missing


def input_places(encoder: Any, x: Table) -> dict[Hashable, int]:
    """Each column's position, by the encoder's name for it. In an array those names are numbers."""
    if getattr(encoder, "feature_names", None) is not None:
        raise UnsupportedError("it was saved by a category_encoders before 2.6, and lacks its columns: fit it again")
    if getattr(encoder, "feature_names_out_", None) is None:
        raise UnsupportedError(f"this {type(encoder).__name__} is not fitted: call fit before you save it")
    if not hasattr(encoder, "feature_names_in_"):
        raise UnsupportedError("it does not record its columns, and its outputs do not show them: fit it again")
    check_feature_count(len(encoder.feature_names_in_), x.width)
    return {name: position for position, name in enumerate(encoder.feature_names_in_)}


def named(table: Table, names: Iterable[Hashable]) -> Table:
    return Table(table.blocks, [str(name) for name in names])


def assembled(encoder: Any, x: Table, encoded: Sequence[Table], names: Sequence[Hashable]) -> Table:
    """The columns of these names, from the encoded ones or else from the input."""
    result = named(x, encoder.feature_names_in_).assign(Table.concat(encoded)).subset(names)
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
