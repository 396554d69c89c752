"""`frame.loc`, `frame.iloc`, `frame.at` and `frame.iat`."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.pandas.frames import Frame, operand_part
from onnxhub.trace.libraries.pandas.series import Accessor
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import unmasked
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.scalars import Text
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows


class _Indexer(Accessor):
    """`frame.loc` and `frame.iloc`, for all rows or those of a mask."""

    is_indexed_by_row = True

    def __init__(self, frame: Frame, by_position: bool) -> None:
        self._frame, self._by_position = frame, by_position

    def store_by_name(self, name: Text, value: object) -> None:
        self._frame.store_by_name(name, value)

    def _keys(self, key: object) -> tuple[Any, object]:
        """The mask for the rows, or None for all, and the label or the list of labels."""
        rows, columns, *_ = *parts_of(key), slice(None)
        if not isinstance(rows, Symbolic) and not (isinstance(rows, slice) and rows == slice(None)):
            mixes_rows("picking some rows")
        labels = self._frame.columns.to_series()
        if self._by_position or isinstance(columns, slice) or np.asarray(columns).dtype == bool:
            columns = (labels.iloc if self._by_position else labels.loc)[columns]
        if np.ndim(columns):
            columns = list(columns)
        mask = rows if isinstance(rows, Symbolic) else None
        return mask, columns

    def __getitem__(self, key: object) -> Any:
        mask, columns = self._keys(key)
        if mask is None:
            return self._frame[columns]
        return self._frame[columns][mask]

    def __setitem__(self, key: object, new: object) -> None:
        mask, columns = self._keys(key)
        if mask is None:
            self._frame[columns] = new
            return
        for position, label in enumerate(columns if isinstance(columns, list) else [columns]):
            part = operand_part(unmasked(new, mask), position)
            self._frame[label] = where(mask, part, self._frame.get(label, np.nan))


@rule("pandas.DataFrame.loc", "pandas.DataFrame.at", is_attribute=True)
def _by_label(frame: Frame) -> _Indexer:
    return _Indexer(frame, by_position=False)


@rule("pandas.DataFrame.iloc", "pandas.DataFrame.iat", is_attribute=True)
def _by_position(frame: Frame) -> _Indexer:
    return _Indexer(frame, by_position=True)
