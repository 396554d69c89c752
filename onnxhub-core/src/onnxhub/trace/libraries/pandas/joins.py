"""`concat` of columns, and `merge` and `join` with a table that was learnt in `fit`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub import ml
from onnxhub.ir import Value
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.pandas.dummies import side_by_side
from onnxhub.trace.libraries.pandas.frames import Frame
from onnxhub.trace.libraries.pandas.lookups import picked, places_of_keys
from onnxhub.trace.libraries.pandas.series import Series
from onnxhub.trace.libraries.parameters import Axis
from onnxhub.trace.rules import rule
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows

if TYPE_CHECKING:
    import pandas as pd


@rule("pandas.concat")
def _concat(objs: Sequence[Any], axis: Axis = 0, sort: bool = False) -> Frame:
    if axis not in (1, "columns"):
        mixes_rows("concat")
    return side_by_side([x.to_frame() if isinstance(x, Series) else x for x in objs])


def _listed(keys: object) -> list[object]:
    return list(keys) if isinstance(keys, list | tuple) else [keys]


def _matching_rows(frame: Frame, labels: Sequence[Hashable], keys: pd.DataFrame) -> Value:
    """For each row, that of the table which has its keys, or else the table's length."""
    if keys.duplicated().any():
        refuse("it merges with a table in which a key stands twice, and so adds rows: drop the duplicates in fit")
    if len(labels) == 1:
        return places_of_keys(frame[labels[0]].values, keys.iloc[:, 0].tolist())
    # Several keys are looked up as one number, made of each key's place among its known values.
    code: Any = 0
    codes = np.zeros(len(keys), np.int64)
    for position, label in enumerate(labels):
        places, levels = keys.iloc[:, position].factorize(use_na_sentinel=False)
        code = places_of_keys(frame[label].values, levels.tolist()) + code * (len(levels) + 1)
        codes = places + codes * (len(levels) + 1)
    return ml.lookup(code.op, code, codes, default=len(codes))


@rule("pandas.merge", "pandas.DataFrame.merge")
def _merge(
    left: Frame,
    right: pd.DataFrame | pd.Series,
    how: str = "inner",
    on: Any = None,
    left_on: object = None,
    right_on: object = None,
    *,
    right_index: bool = False,
    suffixes: tuple[str | None, str | None] = ("_x", "_y"),
    validate: str | None = None,
) -> Frame:
    if isinstance(right, Symbolic) or not isinstance(left, Frame):
        mixes_rows("merge with anything but a fitted table on the right")
    if how != "left":
        refuse(f"a merge with how={how!r} drops or adds rows, but a file gives one answer for each row: use how='left'")
    if right.ndim == 1:
        right = right.to_frame()
    if on is None and left_on is None:
        on = [label for label in left.labels if label in right.columns]
    left_keys, right_keys = _listed(left_on or on), _listed(right_on or on)
    if right_index:
        keys = right.index.to_frame(index=False)
    elif not set(right_keys) <= set(right.columns):
        keys = right.index.to_frame(index=False)[right_keys]
    else:
        keys = right[right_keys]
        right = right.drop(columns=[key for key, other in zip(right_keys, left_keys, strict=True) if key == other])

    rows = _matching_rows(left, left_keys, keys)
    shared = [label for label in right.columns if label in left.labels]
    merged = left.rebuilt(left.table, [_suffixed(label, shared, suffixes[0]) for label in left.labels])
    for label, column in right.items():
        merged[_suffixed(label, shared, suffixes[1])] = picked(rows, [*column.tolist(), None])
    return merged


def _suffixed(label: Hashable, shared: Sequence[Hashable], suffix: str | None) -> object:
    return f"{label}{suffix}" if suffix and label in shared else label


@rule("pandas.DataFrame.join")
def _join(
    frame: Frame, other: object, on: object = None, how: str = "left", lsuffix: str = "", rsuffix: str = ""
) -> Frame:
    if on is None:
        return _concat([frame, *_listed(other)], axis=1)
    return _merge(frame, other, how, left_on=on, right_index=True, suffixes=(lsuffix, rsuffix))
