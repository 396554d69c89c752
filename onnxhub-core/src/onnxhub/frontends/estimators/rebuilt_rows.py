"""Puts the graph's feeds back into the frame, array, sparse matrix or dicts that an estimator takes."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub.frontends.estimators.inputs import InputColumns
from onnxhub.frontends.estimators.layout import Layout
from onnxhub.interface import Spelling
from onnxhub.ir import STRING, Array
from onnxhub.verify.batches import count_rows
from onnxhub.verify.hint_tracing import gather_hints


class RowBuilder:
    def __init__(self, columns: InputColumns, layout: Layout, library: str, sparse: bool) -> None:
        self.columns = columns
        self.layout = layout
        self.library = library
        self.sparse = sparse
        self.sample = columns.op.context.sample
        self.interface = columns.op.context.interface
        self.hints = gather_hints(columns.op.graph)

    def rows(self, feeds: Mapping[str, Array]) -> object:
        rows = self._rows(feeds)
        if self.columns.flat and self.sample is not None and self.sample.library == "pandas" and self.sample.flat:
            return importlib.import_module("pandas").Series(
                rows, dtype=object if self.sample.given.dtype == object else None
            )
        return rows

    def _rows(self, feeds: Mapping[str, Array]) -> object:
        columns = self.columns
        matrix = feeds.get(columns.whole_name)
        if not columns.named and matrix is not None and matrix.dtype != STRING:
            return importlib.import_module("scipy.sparse").csr_matrix(matrix) if self.sparse else matrix.copy()
        arrays = self._arrays(feeds)
        if self.layout.records:
            return _records(arrays)
        if columns.named:
            return self._polars_frame(arrays) if self.library == "polars" else self._pandas_frame(arrays)
        if columns.flat:
            return next(iter(arrays.values()))
        return np.column_stack([array.astype(object) for array in arrays.values()])

    def _arrays(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Each of the model's columns, in its order."""
        count = count_rows(dict(feeds))
        read = {}
        for name, positions in self.columns.inputs.items():
            matrix = feeds[name].reshape(count, -1)
            for offset, position in enumerate(positions):
                if matrix.dtype == STRING:
                    read[position] = self._strings(position, matrix[:, offset], self.interface.spelling(name))
                else:
                    read[position] = self._numbers(position, matrix[:, offset])
        titles = enumerate(self.columns.names)
        return {title: read[position] if position in read else self._filler(title, count) for position, title in titles}

    def _numbers(self, position: int, values: Array) -> Array:
        """A frame that is fed as one matrix gets its columns' own types back, where they hold the values."""
        dtype = self.columns.dtypes[position]
        if dtype is None:
            return values.copy()
        if dtype.kind == "M":
            return values.astype("datetime64[us]")
        with np.errstate(invalid="ignore"):
            own: Array = values.astype(dtype)
        return own if np.array_equal(own, values) else values.copy()

    def _strings(self, position: int, values: Array, spelling: Spelling) -> Array:
        had_none = self.sample is not None and self.columns.names[position] in self.sample.nones
        texts = values.copy()
        texts[values == spelling.empty] = ""
        if spelling.missing is not None:
            texts[values == spelling.missing] = None if had_none or self.library == "polars" else np.nan
        return texts

    def _filler(self, title: str, count: int) -> Array:
        """For a column that the graph never reads, but that the source wants to see."""
        known = None if self.sample is None else self.sample.arrays.get(title)
        if known is None or not len(known):
            return np.zeros(count)
        return np.repeat(known[:1], count)

    def _levels(self) -> dict[str, Sequence[object]]:
        """The categories of each column that must be of a categorical type."""
        levels: dict[str, Sequence[object]] = {title: list(known) for title, known in self.columns.levels.items()}
        for name, positions in self.columns.inputs.items():
            if hinted := self.hints[name].levels:
                levels.update({self.columns.names[position]: hinted for position in positions})
        return levels

    def _polars_frame(self, arrays: Mapping[str, Array]) -> object:
        polars = importlib.import_module("polars")
        frame = polars.DataFrame(
            {title: a.tolist() if a.dtype == STRING else a for title, a in arrays.items()}, nan_to_null=True
        )
        return frame.cast(
            {title: polars.Categorical for title in self._levels() if frame.schema[title] == polars.String}
        )

    def _pandas_frame(self, arrays: Mapping[str, Array]) -> object:
        pandas = importlib.import_module("pandas")
        levels = self._levels()
        own_dtypes = self._pandas_dtypes()
        series: dict[str, object] = {}
        texts: dict[str, Array] = {}
        for title, array in arrays.items():
            if not any(title in kind for kind in (levels, own_dtypes, self.layout.objects)):
                (texts if array.dtype == STRING else series)[title] = array  # far quicker than a Series
                continue
            if title in levels:
                column = pandas.Series(_categorical(pandas, array, levels[title], own_dtypes.get(title)))
            else:
                column = _with_dtype(pandas.Series(array, dtype=array.dtype), own_dtypes.get(title))
            if title in self.layout.objects:
                column = column.astype(object).where(column.notna(), self.layout.objects[title])
            series[title] = column
        if not texts:
            return pandas.DataFrame(series)
        objects = pandas.DataFrame(np.column_stack(list(texts.values())), columns=list(texts), dtype=object)
        return pandas.concat([pandas.DataFrame(series, objects.index), objects], axis=1)[list(arrays)]

    def _pandas_dtypes(self) -> dict[str, object]:
        """The sample's types that the feeds lack, such as nullable integers, and the zones and units of times."""
        if self.sample is None or self.sample.library != "pandas" or self.sample.given.ndim != 2:
            return {}
        dtypes = self.sample.given.dtypes.items()
        return {str(label): dtype for label, dtype in dtypes if not isinstance(dtype, np.dtype) or dtype.kind == "M"}


def _with_dtype(series: Any, dtype: object) -> Any:
    """A pandas Series in the sample's type, if that holds its values."""
    if dtype is None:
        return series
    if getattr(dtype, "kind", "") in ("i", "u", "b") and series.dtype.kind == "f" and np.isinf(series).any():
        raise ValueError(f"a column of {dtype} holds no infinity")
    with contextlib.suppress(Exception):  # a fraction is no Int64, and a zone may lack an hour
        if zone := getattr(dtype, "tz", None):
            return series.dt.tz_localize(zone)
        return series.astype(dtype)
    return series


def _categorical(pandas: Any, values: Array, levels: Sequence[object], like: object) -> object:
    """Known categories keep their codes and their type, and unseen ones come after them."""
    are_whole = all(isinstance(level, int | np.integer) for level in levels)
    known = {level: level for level in levels}
    items: list[object] = []
    for item in values.tolist():
        if item is None or item != item:
            items.append(None)
        elif item in known:  # 1.0 is True to Python, and not to pandas
            items.append(known[item])
        elif are_whole and not item % 1:
            items.append(int(item))
        else:
            items.append(item)
    categories = [item for item in dict.fromkeys([*levels, *items]) if item is not None]
    return pandas.Categorical(items, categories, ordered=getattr(like, "ordered", False))


def _records(arrays: Mapping[str, Array]) -> list[dict[str, object]]:
    records: list[dict[str, object]] = [{} for _ in next(iter(arrays.values()))]
    for key, array in arrays.items():
        for record, value in zip(records, array, strict=True):
            if array.dtype != STRING or isinstance(value, str):
                record[key] = value
    return records
