"""Matches a table's columns to a graph's inputs, and gives each its type."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnxhub.data.clock import read_clock
from onnxhub.data.missing import missing_among
from onnxhub.data.readers.batches import Key, Request
from onnxhub.data.times import WITH_OFFSET, as_shown
from onnxhub.data.values import BadValueError, as_numbers, as_strings, as_times
from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface
from onnxhub.ir.types import STRING, Array, TensorType, dtype_name
from onnxhub.options import TableFormat


class RowError(OnnxHubError):
    """A value that an input cannot take. `row` counts from 0."""

    def __init__(self, row: int, found: str, column: str, advice: str) -> None:
        super().__init__(f"row {row + 1} of the sample has {found} in {column}, {advice}")
        self.row = row
        self.cause = f"{found} in {column}, {advice}"


@dataclass(frozen=True)
class GraphInputs:
    """A graph's inputs, with what its interface says of them."""

    every_input: Mapping[str, TensorType]
    interface: Interface
    categories: Mapping[Key, Collection[object]] = field(default_factory=dict)
    """What the model knows in each column. In a text file, a word such as `NA` is missing unless it is one of them."""

    @functools.cached_property
    def types(self) -> dict[str, TensorType]:
        """Of the inputs that a table supplies."""
        return {name: given for name, given in self.every_input.items() if name not in self.interface.clocks}

    @property
    def features(self) -> list[str]:
        """The names of the columns that the model was fitted on, if it had any."""
        return self.interface.feature_names or []

    @functools.cached_property
    def is_one_matrix(self) -> bool:
        """Whether the only input holds all columns."""
        return len(self.types) == 1 and next(iter(self.types)) not in self.features

    @property
    def column_names(self) -> list[str]:
        """Those that a table must have, unless it matches by position."""
        return self.features if self.is_one_matrix and self.features else list(self.types)

    def columns_of(self, name: str) -> list[Key]:
        """The names and the positions that the columns of one input may have in a table."""
        if not self.is_one_matrix:
            is_positional = not self.features and name == f"x{name[1:]}" and name[1:].isdecimal()
            return [name, int(name[1:])] if is_positional else [name]
        return [*self.features] or [name, *range(self._width or 1)]

    def request(self, table_format: TableFormat) -> Request:
        """What a reader must know to read a file for these inputs."""
        strings = [name for name, given in self.types.items() if given.dtype == STRING]
        return Request(
            names=self.column_names,
            texts=[key for name in strings for key in self.columns_of(name)],
            categories=self.categories,
            literals=[key for name in strings if not self._takes_gaps(name) for key in self.columns_of(name)],
            width=self._width,
            needs_names=bool(self.features),
            format=table_format,
            defaults=self.record_defaults,
        )

    @property
    def record_defaults(self) -> dict[str, object]:
        """What stands for each key that a record leaves out, if the model takes records as a DictVectorizer does."""
        if self.interface.absent_keys != "zero":
            return {}
        return {name: None if given.dtype == STRING else 0.0 for name, given in self.types.items()}

    def feeds(self, columns: Mapping[Key, Array]) -> dict[str, Array]:
        """`columns` are by name, or else by position. A missing string is None, and a missing number NaN."""
        arrays = dict(self._match(columns))
        times = {name: arrays[name] for name in self.interface.datetimes if name in self.types}
        arrays.update(self._clock_times(times).items())
        feeds = {name: self._as_feed(name, arrays[name], given) for name, given in self.types.items()}
        if not any(array.size for array in feeds.values()):
            raise OnnxHubError("the sample has no rows: give one with rows, or none at all")
        clocks = read_clock(self.interface.clocks)
        return feeds | {name: time for name, time in clocks.items() if name in self.every_input}

    def without_gaps(self, columns: Mapping[Key, Array]) -> tuple[Mapping[Key, Array], dict[int, str]]:
        """The columns with a stand-in for each gap that no feed can hold, and the cause for each row that had one."""
        arrays = dict(self._match(columns))
        causes: dict[int, str] = {}
        for name, given in self.types.items():
            if self._takes_gaps(name) or not arrays[name].ndim or not (gaps := missing_among(arrays[name])).any():
                continue
            if given.dtype == STRING:
                arrays[name] = np.where(gaps, np.array("", object), arrays[name])
                cause = f"{name} is missing, and the model needs a text"
            else:
                arrays[name] = np.where(gaps, 0, arrays[name])
                advice = f"if the source takes gaps there, convert with --inputs {name}=float64"
                cause = f"{name} is missing, and the file takes {dtype_name(given.dtype)}: {advice}"
            causes = dict.fromkeys(np.nonzero(gaps)[0].tolist(), cause) | causes
        return arrays, causes

    @property
    def _width(self) -> int:
        if not self.is_one_matrix:
            return len(self.features or self.types)
        width = (*(next(iter(self.types.values())).shape or ()), 1, 1)[1]
        return width if isinstance(width, int) else 0

    def _takes_gaps(self, name: str) -> bool:
        dtype = self.types[name].dtype
        if dtype == STRING:
            return self.interface.spelling(name).missing is not None
        return dtype.kind not in "biu" or name in self.interface.datetimes

    def _clock_times(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        times = {}
        for name, array in arrays.items():
            with self._naming_the_row(name, array):
                times[name] = as_times(array)
        zones = self.interface.zones
        _check_offsets({name: array for name, array in times.items() if name not in zones})
        return {name: as_shown(array, zones.get(name)) for name, array in times.items()}

    def _match(self, columns: Mapping[Key, Array]) -> Mapping[Key, Array]:
        types, features = self.types, self.features
        if all(name in columns for name in types):
            return columns
        first = next(iter(types))
        if any(isinstance(key, str) for key in columns) and self._matches_by_name(columns):
            if lacking := [name for name in self.column_names if name not in columns]:
                noun = "column" if len(lacking) == 1 else "columns"
                raise OnnxHubError(
                    f"the sample lacks the {noun} {', '.join(map(repr, lacking[:10]))}, "
                    f"which the model reads: it has {', '.join(map(repr, list(columns)[:20]))}"
                )
            return {first: _stacked([columns[name] for name in features])}

        arrays = list(columns.values())
        # A table's only column may hold vectors, and a bare matrix is then that column.
        holds_vectors = len(types) == len(features) == 1 and (types[first].shape or ())[1:] not in ((), (1,))
        if self.is_one_matrix or holds_vectors:
            return {first: arrays[0] if len(arrays) == 1 else _stacked(arrays)}
        if len(arrays) == len(types) and not (features and len(arrays) == 1):
            return dict(zip(types, arrays, strict=True))
        if len(arrays) != 1 and 0 in columns:
            raise OnnxHubError(
                f"the sample has {len(arrays)} arrays, and the model takes {len(types)}: {', '.join(types)}"
            )
        titles = features or [f"x{place}" for place in range(width_of(columns))]
        if not types.keys() <= set(titles):
            titles = list(types)
        return dict(zip(titles, by_position(columns, len(titles), named=bool(features)), strict=True))

    def _matches_by_name(self, columns: Mapping[Key, Array]) -> bool:
        """A model that recorded no names takes a table by position."""
        if self.features:
            return True
        if self.is_one_matrix:
            return False
        are_positions = all(len(self.columns_of(name)) == 2 for name in self.types)
        return not are_positions or bool(columns.keys() & self.types.keys())

    def _as_feed(self, name: str, array: Array, wanted: TensorType) -> Array:
        with self._naming_the_row(name, array):
            if wanted.dtype == STRING:
                feed = as_strings(array, self.interface.spelling(name))
            else:
                feed = as_numbers(array, wanted.dtype, name)
        extra_axes = 0 if wanted.shape is None else feed.ndim - len(wanted.shape)
        if extra_axes == -1 and feed.ndim == 1:
            feed = feed[:, None]
        elif extra_axes == 1 and np.size(feed, -1) == 1:
            feed = feed[..., 0]
        if not wanted.admits(TensorType(wanted.dtype, feed.shape)):
            is_too_wide = feed.ndim == 2 and len(wanted.shape or ()) == 1
            advice = ": give only the model's column, or in `run` name the others with --keep" if is_too_wide else ""
            raise OnnxHubError(
                f"the sample gives {name} the shape {list(feed.shape)}, and the model takes {wanted}{advice}"
            )
        return feed

    @contextlib.contextmanager
    def _naming_the_row(self, name: str, array: Array) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            row, offset = divmod(error.place, np.atleast_1d(array)[:1].size)
            column = name
            if self.is_one_matrix and array.ndim == 2 and array.shape[1] > 1:
                column = self.features[offset] if offset < len(self.features) else f"column {offset + 1}"
            raise RowError(row, error.found, column, error.advice) from None


def width_of(columns: Mapping[Key, Array]) -> int:
    """The number of columns, where a matrix counts for all of its own."""
    return sum(array.shape[1] if array.ndim == 2 else 1 for array in columns.values())


def by_position(columns: Mapping[Key, Array], width: int, *, named: bool) -> list[Array]:
    """Each single column. `named` says whether the model has names of its own."""
    if width_of(columns) != width:
        why = "" if named or 0 in columns else ": it was fitted without names, so columns match by position"
        raise OnnxHubError(f"the sample has {width_of(columns)} columns, and the model takes {width}{why}")
    return [column for array in columns.values() for column in (array.T if array.ndim == 2 else [array])]


def _check_offsets(times: Mapping[str, Array]) -> None:
    """With no zone to turn them into, times with two offsets would be as far apart as their clocks."""
    offsets = {name: array["offset"].ravel() for name, array in times.items() if array.dtype == WITH_OFFSET}
    for (one, ours), (other, theirs) in itertools.combinations(offsets.items(), 2):
        if ours.size == theirs.size and (rows := np.flatnonzero(np.abs(ours - theirs) > np.timedelta64(0, "us"))).size:
            advice = "and the model knows no time zone: give both with one offset, or with none"
            raise RowError(int(rows[0]), f"another offset than that of {one}", other, advice)


def _stacked(columns: Sequence[Array]) -> Array:
    """Times among numbers become microseconds."""
    if not all(column.dtype == WITH_OFFSET for column in columns):
        columns = list(map(as_shown, columns))
    return np.column_stack([column.view(np.int64) if column.dtype.kind == "M" else column for column in columns])
