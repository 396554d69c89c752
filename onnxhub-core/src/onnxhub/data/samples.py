"""The user's sample in whatever form it came, as plain arrays."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.data.feeds import GraphInputs, RowError, by_position, width_of
from onnxhub.data.missing import is_missing
from onnxhub.data.readers.batches import Key, Request
from onnxhub.data.readers.files import read_batches
from onnxhub.data.sparse import as_dense
from onnxhub.data.times import TIME, as_shown, with_offsets, zone_name
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface
from onnxhub.ir.packing import Packing
from onnxhub.ir.types import STRING, Array, DType, TensorType
from onnxhub.options import TableFormat

_DENSE_ITEMS = 1 << 24
"""How much of a sparse sample is made dense, unless all of it is needed."""
_MOST_SIZES = 16
_TYPED_FILES = (".npy", ".npz", ".parquet", ".pq")
_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


class Sample:
    """`arrays` holds a frame's columns or a dict's arrays by name, or else arrays by position.

    A missing string is None and a missing number NaN.
    """

    def __init__(self, given: Any, *, whole: bool = False, table_format: TableFormat | None = None) -> None:
        self.path = Path(given) if isinstance(given, str | os.PathLike) else None
        self.given = given
        """What the user gave."""
        self.sparse = hasattr(given, "toarray")
        self.library = _library_of(given)
        self.categories: dict[Key, Array] = {}
        """For each column of a categorical type, its categories in order."""
        self.zones: dict[Key, str] = {}
        """The time zone of each column that has one. Its array holds the time as the clocks show it."""
        self.nones: set[Key] = set()
        """The columns in which a missing value was None, not NaN."""
        self.notes: Sequence[str] = ()
        """What a file's reader has to say."""
        self.free_axes: Sequence[int] = ()
        """For a network's rows of several sizes, of which this sample is the first: the axes on which they differ."""
        self._exact: dict[Key, Array] = {}
        self._format = table_format or TableFormat()
        if self.sparse:
            rows = None if whole else max(1, _DENSE_ITEMS // given.shape[1])
            given = given.tocsr()[:rows].toarray()
        self._arrays: dict[Any, Array] | None = None if self.path else self._read(given)

    @property
    def arrays(self) -> dict[Any, Array]:
        """The columns by name, or else the arrays by position."""
        return self._load(Request()) if self._arrays is None else self._arrays

    @property
    def flat(self) -> bool:
        """Whether it is one vector."""
        return list(self.arrays) == [0] and self.arrays[0].ndim == 1

    @property
    def width(self) -> int:
        """The number of columns."""
        return width_of(self.arrays)

    def dtypes(self, names: Sequence[str] | None, width: int) -> list[DType | None]:
        """The type of each of a model's columns. None where the sample lacks it or, being a text file, cannot tell."""
        if self._arrays is None:
            self._load(Request(names or ()))
        if names and any(isinstance(key, str) for key in self.arrays):
            columns = [self.arrays.get(name) for name in names]
        else:
            columns = [*self._by_position(width, names)]
        return [None if column is None else self._shown_dtype(column) for column in columns]

    def feeds(self, inputs: Mapping[str, TensorType], metadata: Mapping[str, str]) -> dict[str, Array]:
        """The arrays for these inputs of a graph with this metadata."""
        return feeds_of(self, GraphInputs(inputs, Interface.read(metadata)))

    def _shown_dtype(self, column: Array) -> DType | None:
        if self.path and self.path.suffix.lower() not in _TYPED_FILES:
            return column.dtype if column.dtype.kind == "M" else None
        return None if all(map(is_missing, column.flat)) else column.dtype

    def _load(self, request: Request) -> dict[Any, Array]:
        assert self.path is not None
        batches = list(read_batches(self.path, dataclasses.replace(request, format=self._format)))
        if not batches:
            raise OnnxHubError(f"{self.path} has no rows")
        self.notes = batches[0].notes
        self.zones.update({name: zone_name(zone) for name, zone in batches[0].zones.items()})
        self._arrays, self._exact = {}, {}
        for key in batches[0].columns:
            parts = [batch.columns[key] for batch in batches]
            array = as_array(parts[0] if len(parts) == 1 else np.concatenate(parts))
            self._arrays[key] = _typed_objects(array) if array.dtype == STRING else as_shown(array)
            if self._arrays[key].dtype != array.dtype:
                self._exact[key] = array
        return self._arrays

    def _by_position(self, width: int, names: Sequence[str] | None) -> list[Array]:
        """The columns of an array of objects each get their own type."""
        columns = by_position(self.arrays, width, named=bool(names))
        if any(key in self.nones for key in self.arrays):
            self.nones.update(names or [f"x{place}" for place in range(width)])
        return [_typed_objects(column) if column.dtype == STRING else column for column in columns]

    def _read(self, given: Any) -> dict[Any, Array]:
        if isinstance(given, list) and given and isinstance(given[0], Mapping):
            keys = {key: None for row in given for key in row}
            given = {key: [row.get(key) for row in given] for key in keys}
        if isinstance(given, tuple):
            given = dict(enumerate(given))
        if isinstance(given, Mapping):
            return {key: self._column(key, values) for key, values in given.items()}
        if self.library in ("numpy", "builtins") or not hasattr(given, "columns"):
            return {0: self._column(0, given)}
        if self.library == "pandas":
            return {str(label): self._column(str(label), values) for label, values in given.items()}
        import narwhals  # slow to import

        frame = narwhals.from_native(given, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        return {name: self._column(name, frame[name].to_native()) for name in frame.columns}

    def _column(self, key: Key, values: Any) -> Array:
        if _library_of(values) in _FRAME_LIBRARIES and not hasattr(values, "columns"):
            values = self._from_series(key, values)
        array = as_array(values)
        if not array.ndim and array.dtype == object and not isinstance(array.item(), str | bytes):
            kind = type(values).__name__
            raise OnnxHubError(f"the sample is a {kind}: give a frame, an array, a list of texts or a path")
        if array.dtype.kind == "M":
            return array.astype("datetime64[us]")
        if array.dtype.kind not in "OUST":
            return array
        array = array.astype(object)
        if type(None) in set(map(type, array.flat)):
            self.nones.add(key)
        typed = _typed_objects(array)
        if typed.dtype.kind == "f" and int in set(map(type, array.flat)):
            self._exact[key] = array
        return typed

    def _from_series(self, key: Key, native: Any) -> Any:
        if isinstance(native_dtype := getattr(native, "dtype", None), np.dtype) and native_dtype.kind in "biuf":
            return native.to_numpy()  # far quicker, for thousands of columns
        import narwhals  # slow to import

        series = narwhals.from_native(native, series_only=True, pass_through=True)
        if not isinstance(series, narwhals.Series):
            return native
        dtype = series.dtype
        is_pandas = series.implementation.is_pandas()
        if dtype in (narwhals.Categorical, narwhals.Enum):
            levels = list(native.cat.categories if is_pandas else series.drop_nulls().unique().sort())
            are_strings = any(isinstance(level, str) for level in levels)
            self.categories[key] = np.array(levels, object if are_strings else None)
        if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
            self.zones[key] = zone_name(dtype.time_zone)
            clocks = series.dt.replace_time_zone(None).to_numpy().astype(TIME)
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy().astype(TIME)
            self._exact[key] = with_offsets(clocks, clocks - utc)
            return clocks
        if dtype.is_numeric() or dtype == narwhals.Boolean:
            may_be_missing = series.null_count() or (is_pandas and not isinstance(native.dtype, np.dtype))
            if dtype.is_integer() and may_be_missing:
                self._exact[key] = np.fromiter(series.to_list(), object, len(series))
            if dtype != narwhals.Float32 and (may_be_missing or dtype == narwhals.Decimal):
                series = series.cast(narwhals.Float64)
            return series.to_numpy()
        if dtype.is_temporal():
            return series.to_numpy()
        return np.fromiter(series.to_list(), object, len(series))


def rows_of_several_sizes(given: object) -> list[Sample]:
    """If it is a list of arrays that differ in shape, as sequences do: a sample for each of the first shapes."""
    if not isinstance(given, list) or not all(hasattr(row, "shape") or isinstance(row, list) for row in given):
        return []
    try:
        rows = {row.shape: row for row in map(np.asarray, given)}
    except ValueError:
        return []
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or any(row.dtype.kind not in "biuf" for row in rows.values()):
        return []
    samples = [Sample(row[None]) for row in list(rows.values())[:_MOST_SIZES]]
    samples[0].free_axes = [axis for axis, sizes in enumerate(zip(*rows, strict=True), 1) if len(set(sizes)) > 1]
    return samples


def feeds_of(sample: Sample, graph: GraphInputs) -> dict[str, Array]:
    """A file is read again, now that the types of its columns are known."""
    if packing := Packing.read(graph.interface, graph.every_input):
        inputs = packing.unpacked(graph.every_input, graph.interface)
        return packing.pack(feeds_of(sample, GraphInputs(inputs, graph.interface)))
    if sample.path:
        sample._load(graph.request(sample._format))
    elif sample.sparse and graph.interface.stored_zeros != "zero":
        return graph.feeds({0: as_dense(sample.given.tocsr()[: len(sample.arrays[0])], graph.interface)})
    return graph.feeds(exact_columns(sample, graph.interface.zones))


def exact_columns(sample: Sample, zones: Mapping[str, str]) -> dict[Key, Array]:
    """The arrays, with what their plain types leave out: the offsets of times, and the digits of nullable integers."""
    columns = dict(sample.arrays)
    for key, exact in sample._exact.items():
        is_in_the_models_zone = key in sample.zones and sample.zones[key] == zones.get(str(key))
        if not is_in_the_models_zone:
            columns[key] = exact
    return columns


def _library_of(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]


def _typed_objects(array: Array) -> Array:
    """Numbers, with NaN for each missing value, or else objects with None."""
    items = array.ravel().tolist()
    if set(map(type, items)) <= {str}:
        return array
    items = list(map(_plain_item, items))
    present = [item for item in items if item is not None]
    if present and all(isinstance(item, int | float | np.number | np.bool_) for item in present):
        return np.array([np.nan if item is None else item for item in items]).reshape(array.shape)
    return np.fromiter(items, object, len(items)).reshape(array.shape)


def _plain_item(item: object) -> object:
    if isinstance(item, bytes):
        return item.decode()
    return None if is_missing(item) else item


def as_array(values: Any, *, pad: bool = True) -> Array:
    """A column of lists or vectors becomes a matrix. With `pad`, short rows of texts are padded with None."""
    is_objects = isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    if not is_objects and not isinstance(values, list):
        return np.asarray(values)
    types = set(map(type, values))
    if not any(issubclass(kind, list | tuple | np.ndarray) or hasattr(kind, "toArray") for kind in types):
        return np.asarray(values, object if any(issubclass(kind, str) for kind in types) else None)
    rows = list(map(_as_row, values))
    width = max(map(len, rows))
    has_texts = any(isinstance(item, str) for row in rows for item in row)
    are_tokens = pad and all(isinstance(item, str) or is_missing(item) for row in rows for item in row)
    for place, (cell, row) in enumerate(zip(values, rows, strict=True)):
        if len(row) < width and not are_tokens and not is_missing(cell):
            raise RowError(place, f"{len(row)} values", "a list", f"where another row has {width}")
    return np.array([[*row, *[None] * (width - len(row))] for row in rows], object if has_texts else None)


def _as_row(cell: Any) -> Any:
    if hasattr(cell, "toArray"):  # a vector of another library
        return cell.toArray()
    if is_missing(cell):
        return []
    return cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
