"""The user's sample in whatever form it came, and the feeds that a graph takes from it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.data.clock import read_clock
from onnxhub.data.files import read_sample
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import STRING, Array, DType, TensorType, dtype_name

_FEWEST_MICROSECONDS = 2.5e12
_DENSE_ITEMS = 1 << 24
"""How much of a sparse sample is made dense, unless all of it is needed."""


class Sample:
    """`arrays` holds a frame's columns or a dict's arrays by name, or else arrays by position.

    A missing string is None and a missing number NaN.
    """

    def __init__(self, given: Any, *, whole: bool = False) -> None:
        self.path = Path(given) if isinstance(given, str | os.PathLike) else None
        self.given = given
        """What the user gave."""
        self.sparse = hasattr(given, "toarray")
        self.library = type(given).__module__.partition(".")[0]
        self.categories: dict[str, Array] = {}
        """For each column of a categorical type, its categories in order."""
        self.zones: dict[str, str] = {}
        """The time zone of each column that has one. Its array holds the time as the clocks show it."""
        self.nones: set[str] = set()
        """The columns in which a missing value was None, not NaN."""
        if self.sparse:
            given = given.tocsr()[: None if whole else max(1, _DENSE_ITEMS // given.shape[1])].toarray()
        self._arrays: dict[Any, Array] | None = None if self.path else self._read(given)

    @property
    def arrays(self) -> dict[Any, Array]:
        return self._load() if self._arrays is None else self._arrays

    @property
    def flat(self) -> bool:
        return list(self.arrays) == [0] and self.arrays[0].ndim == 1

    @property
    def width(self) -> int:
        return sum(array.shape[1] if array.ndim == 2 else 1 for array in self.arrays.values())

    def dtypes(self, names: Sequence[str] | None, width: int) -> list[DType | None]:
        """The type of each of a model's columns. None where the sample lacks it or, being a text file, cannot tell."""
        if self._arrays is None:
            self._load(names or ())
        if names and any(isinstance(key, str) for key in self.arrays):
            found = [self.arrays.get(name) for name in names]
        else:
            found = [*self._by_position(width, names)]
        if self.path and self.path.suffix.lower() not in (".npy", ".npz", ".parquet", ".pq"):
            return [a.dtype if a is not None and a.dtype.kind == "M" else None for a in found]
        return [None if a is None or all(map(_is_missing, a.flat)) else a.dtype for a in found]

    def feeds(self, inputs: Mapping[str, TensorType], metadata: Mapping[str, str]) -> dict[str, Array]:
        """The arrays for these inputs of a graph with this metadata."""
        clock = {name: time for name, time in read_clock(metadata).items() if name in inputs}
        inputs = {name: given for name, given in inputs.items() if name not in clock}
        features, missing = listed(metadata, "feature_names"), metadata.get("missing_string", "")
        texts = [name for name, given in inputs.items() if given.dtype == STRING]
        if self.path:
            every = features or [key for key in self.arrays if isinstance(key, str)]
            self._load(features or inputs, every if len(inputs) == len(texts) == 1 and texts[0] not in every else texts)
        arrays = self._match(inputs, features)
        for name in inputs.keys() & set(listed(metadata, "datetime_columns") or ()):
            _check_times(name, arrays[name])
        feeds = {name: _as_feed(name, arrays[name], given, missing) for name, given in inputs.items()}
        if not any(array.size for array in feeds.values()):
            raise OnnxHubError("the sample has no rows: give one with rows, or none at all")
        return feeds | clock

    def _load(self, names: Collection[str] = (), texts: Collection[str] = ()) -> dict[Any, Array]:
        assert self.path is not None
        found = read_sample(self.path, names=names, text_columns=texts)
        self._arrays = {key: _as_array(a) for key, a in (found if isinstance(found, dict) else {0: found}).items()}
        return self._arrays

    def _match(self, inputs: Mapping[str, TensorType], features: Sequence[str] | None) -> dict[str, Array]:
        arrays, (first, *others) = self.arrays, inputs
        if all(name in arrays for name in inputs):
            return arrays
        named = any(isinstance(key, str) for key in arrays)
        # A table's only column may hold vectors, and a bare matrix is then that column.
        vectors = not named and len(features or ()) == 1 and (inputs[first].shape or ())[1:] not in ((), (1,))
        whole = not others and (vectors or first not in (features or ()))
        positions = [f"x{i}" for i in range(len(arrays))]
        if named and not features and others and list(inputs) == positions and not arrays.keys() & inputs.keys():
            # A model that recorded no names, as scikit-learn's did not before 1.0, takes a frame by position.
            return dict(zip(positions, self._by_position(len(positions), None), strict=True))
        if named and (features or not whole):
            if lacking := [name for name in (features if whole and features else inputs) if name not in arrays]:
                raise OnnxHubError(
                    f"the sample lacks the column{'s' * (len(lacking) > 1)} {', '.join(map(repr, lacking[:10]))}, "
                    f"which the model reads: it has {', '.join(map(repr, list(arrays)[:20]))}"
                )
            return {first: _stacked([arrays[name] for name in features or ()])}
        if whole:
            return {first: next(iter(arrays.values())) if len(arrays) == 1 else _stacked(list(arrays.values()))}
        if len(arrays) == len(inputs) and not (features and len(arrays) == 1):
            return dict(zip(inputs, arrays.values(), strict=True))
        if len(arrays) != 1:
            raise OnnxHubError(
                f"the sample has {len(arrays)} arrays, and the model takes {len(inputs)}: {', '.join(inputs)}"
            )
        titles = features or [f"x{i}" for i in range(self.width)]
        titles = titles if set(inputs) <= set(titles) else list(inputs)
        return dict(zip(titles, self._by_position(len(titles), features), strict=True))

    def _by_position(self, width: int, names: Sequence[str] | None) -> list[Array]:
        if self.width != width:
            why = "" if names or 0 in self.arrays else ": it was fitted without names, so columns match by position"
            raise OnnxHubError(f"the sample has {self.width} columns, and the model takes {width}{why}")
        columns = [column for array in self.arrays.values() for column in (array.T if array.ndim == 2 else [array])]
        titles = names or [f"x{i}" for i in range(width)]
        had_none = set(self.nones)
        typed = list(map(self._plain, titles, columns))
        # Every gap is None by now, so only the first reading knows whether it was.
        self.nones = had_none | (set(titles) if any(key in had_none for key in self.arrays) else set())
        return typed

    def _read(self, given: Any) -> dict[Any, Array]:
        if isinstance(given, list) and given and isinstance(given[0], Mapping):
            given = {key: [row.get(key) for row in given] for key in {key: None for row in given for key in row}}
        if isinstance(given, Mapping | tuple):
            pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
            return {key: self._plain(key, values) for key, values in pairs}
        if self.library == "pandas" and hasattr(given, "columns"):
            return {str(key): self._plain(str(key), given.iloc[:, i]) for i, key in enumerate(given.columns)}
        if self.library in ("numpy", "builtins") or not hasattr(given, "columns"):
            return {0: self._plain(0, given)}
        import narwhals

        frame = narwhals.from_native(given, pass_through=True)
        frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        return {name: self._plain(name, frame[name].to_native()) for name in frame.columns}

    def _plain(self, key: Any, values: Any) -> Array:
        if type(values).__module__.partition(".")[0] in ("pandas", "polars", "pyarrow") and not hasattr(
            values, "columns"
        ):
            values = self._from_series(key, values)
        array = _as_array(values)
        if not array.ndim and array.dtype == object and not isinstance(array.item(), str | bytes):
            raise OnnxHubError(
                f"the sample is a {type(values).__name__}: give a frame, an array, a list of texts or a path"
            )
        if array.dtype.kind == "M":
            return array.astype("datetime64[us]")
        if array.dtype.kind not in "OUST":
            return array
        items = array.astype(object).ravel().tolist()
        if any(item is None for item in items):
            self.nones.add(key)
        items = [None if _is_missing(item) else item.decode() if isinstance(item, bytes) else item for item in items]
        present = [item for item in items if item is not None]
        if present and all(isinstance(item, int | float | np.number | np.bool_) for item in present):
            return np.array([np.nan if item is None else item for item in items]).reshape(array.shape)
        return np.fromiter(items, object, len(items)).reshape(array.shape)

    def _from_series(self, key: Any, native: Any) -> Any:
        import narwhals

        series = narwhals.from_native(native, series_only=True, pass_through=True)
        if not isinstance(series, narwhals.Series):
            return native
        dtype = series.dtype
        if dtype in (narwhals.Categorical, narwhals.Enum):
            levels = native.cat.categories if series.implementation.is_pandas() else series.drop_nulls().unique().sort()
            self.categories[key] = np.array(list(levels), object if any(isinstance(v, str) for v in levels) else None)
        if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
            self.zones[key] = dtype.time_zone
            return series.dt.replace_time_zone(None).to_numpy()
        if dtype.is_numeric() or dtype == narwhals.Boolean:
            nullable = series.implementation.is_pandas() and not isinstance(native.dtype, np.dtype)
            if dtype != narwhals.Float32 and (nullable or series.null_count() or dtype == narwhals.Decimal):
                series = series.cast(narwhals.Float64)
            return series.to_numpy()
        if dtype.is_temporal():
            return series.to_numpy()
        return np.fromiter(series.to_list(), object, len(series))


def listed(metadata: Mapping[str, str], key: str) -> list[Any] | None:
    """A list in a file's metadata. Another writer may use the same key for something else."""
    try:
        found = json.loads(metadata.get(key, "null"))
    except ValueError:
        return None
    return found if isinstance(found, list) else None


def _check_times(name: str, array: Array) -> None:
    """As microseconds, a spreadsheet's day numbers or seconds since 1970 would all fall in January 1970."""
    early = array.dtype.kind in "iuf" and array.size and 0 < np.abs(array).max() < _FEWEST_MICROSECONDS
    if odd := [item for item in array.ravel()[:1000].tolist() if early or isinstance(item, str)]:
        raise OnnxHubError(
            f"the sample has the {'number' if early else 'text'} {odd[0]!r} in {name}, where the model takes a "
            "datetime: write it as 2025-01-31 14:00, or as microseconds since 1970"
        )


def _as_array(values: Any) -> Array:
    """A column whose cells are lists or vectors becomes a matrix. Short rows are padded with None."""
    is_column = isinstance(values, list) or (
        isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    )
    if not is_column:
        return np.asarray(values)
    rows = [cell.toArray() if hasattr(cell, "toArray") else cell for cell in values]
    if not any(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return np.asarray(values, object if any(isinstance(cell, str) for cell in rows) else None)
    rows = [[] if _is_missing(row) else row for row in rows]
    width = max(map(len, rows))
    has_texts = any(isinstance(item, str) for row in rows for item in row)
    return np.array([[*row, *[None] * (width - len(row))] for row in rows], object if has_texts else None)


def _is_missing(item: Any) -> bool:
    return (
        item is None
        or (isinstance(item, float | np.floating) and item != item)
        or type(item).__name__ in ("NAType", "NaTType")
    )


def _stacked(columns: Sequence[Array]) -> Array:
    return np.column_stack([c.view(np.int64) if c.dtype.kind == "M" else c for c in columns])


def _as_feed(name: str, array: Array, wanted: TensorType, missing: str) -> Array:
    if wanted.dtype == STRING:
        items = [missing if _is_missing(item) else str(item) for item in array.ravel().tolist()]
        feed = np.array(items, dtype=object).reshape(array.shape)
    else:
        feed = _as_numbers(name, array, wanted.dtype)
    extra = 0 if wanted.shape is None else feed.ndim - len(wanted.shape)
    if extra == -1 and feed.ndim == 1:
        feed = feed[:, None]
    elif extra == 1 and np.size(feed, -1) == 1:
        feed = feed[..., 0]
    if not wanted.admits(TensorType(wanted.dtype, feed.shape)):
        raise OnnxHubError(f"the sample gives {name} the shape {list(feed.shape)}, and the model takes {wanted}")
    return feed


def _as_numbers(name: str, array: Array, dtype: DType) -> Array:
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]").view(np.int64)
    if array.dtype == STRING:
        if texts := [item for item in array.flat if isinstance(item, str)]:
            odd = next((text for text in texts if not text.lstrip("+-").replace(".", "", 1).isdigit()), texts[0])
            raise OnnxHubError(f"the sample has the text {odd!r} in {name}, where the model takes {dtype_name(dtype)}")
        array = np.array([np.nan if item is None else item for item in array.flat]).reshape(array.shape)
    with np.errstate(all="ignore"):
        feed = array.astype(dtype, copy=False)
    if dtype.kind in "biu" and (odd_items := array[feed != array]).size:
        raise OnnxHubError(
            f"the sample has {odd_items[0]} in {name}, where the model takes {dtype}: "
            f"correct it, or convert with --inputs {name}=float64"
        )
    return feed
