"""`get_dummies`. The batch decides which columns it makes, so those are made only as the code asks for them by name."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from onnxhub.ir import STRING, Table, Value
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.pandas.frames import Frame
from onnxhub.trace.libraries.pandas.series import Accessor, Series
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array, is_missing
from onnxhub.trace.values.symbolic import mixes_rows


def _refuse_open(*_: object) -> NoReturn:
    """For all that needs to know which columns there are."""
    refuse(
        "get_dummies makes a column for each value in the batch, so a row's answer would depend on the others: "
        "keep the columns in fit, and follow it with reindex(columns=..., fill_value=0)"
    )


def _number_in(label: str) -> float:
    """NaN, which equals no value, if it is none."""
    try:
        return float({"True": "1", "False": "0"}.get(label, label))
    except ValueError:
        return float("nan")


@dataclass(frozen=True, eq=False)
class Family:
    """The dummies of one column."""

    prefix: str | None
    """What their labels start with. Without one, a label is the value itself."""
    values: Array
    dummy_na: bool
    dtype: Any

    def has(self, label: Any) -> bool:
        return self.prefix is None or (isinstance(label, str) and label.startswith(self.prefix))

    def dummy(self, label: Any) -> object:
        """The column that has this label."""
        value = label if self.prefix is None else label.removeprefix(self.prefix)
        if self.dummy_na and str(value) == "nan":
            return is_missing(self.values).astype(self.dtype)
        if isinstance(value, str) and not self.values.is_open and self.values.dtype != STRING:
            value = _number_in(value)
        return (self.values == value).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Tags(Family):
    """The dummies of texts that each list several values."""

    separator: str

    def has(self, label: Any) -> bool:
        return isinstance(label, str) and self.separator not in label

    def dummy(self, label: Any) -> object:
        if not label:
            refuse("str.get_dummies cannot be traced for the empty tag: leave it out of the columns")
        enclosed = self.separator + Series(self.values).fillna("") + self.separator
        return enclosed.str.contains(self.separator + label + self.separator, regex=False).astype(self.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class _OpenColumns(Accessor):
    """`frame.columns`, which can only be asked whether it has a label."""

    frame: OpenFrame

    def __contains__(self, label: object) -> bool:
        return label in self.frame

    __iter__ = entries = attribute = length = _refuse_open  # type: ignore[assignment]

    def for_one_row(self) -> _OpenColumns:
        return self


class OpenFrame(Frame):
    """A frame that has dummies of any value, beside its own columns."""

    as_table = keys = mapped = _refuse_open  # type: ignore[assignment]

    def __init__(self, frame: Frame, families: Sequence[Family]) -> None:
        super().__init__(frame.table, frame.labels)
        self.families = list(families)

    def any_value(self) -> Value:
        return self.families[0].values.any_value()

    @property
    def columns(self) -> _OpenColumns:
        return _OpenColumns(self)

    def __contains__(self, label: Hashable) -> bool:
        return label in self.labels or any(family.has(label) for family in self.families)

    def picked(self, labels: Sequence[Hashable]) -> Table:
        """A dummy comes from the family with the longest prefix that fits."""
        closed = Frame(self.table, self.labels)
        for label in labels:
            families = [family for family in self.families if family.has(label)]
            if families and label not in self.labels:
                closed[label] = max(families, key=lambda family: len(family.prefix or "")).dummy(label)
        return closed.picked(labels)

    def fillna(self, value: object = None, *, method: str | None = None, inplace: bool = False) -> Any:
        closed = Frame(self.table, self.labels).fillna(value, method=method)
        return self._result(OpenFrame(closed, self.families), inplace)

    def astype(self, dtype: object, copy: object = None) -> OpenFrame:
        closed = Frame(self.table, self.labels)
        families = [replace(family, dtype=dtype) for family in self.families]
        return OpenFrame(closed.astype(dtype) if self.labels else closed, families)


def side_by_side(frames: Sequence[Frame]) -> Frame:
    """`pd.concat(frames, axis=1)`. It has the dummies of all."""
    table = Table.concat([frame.table for frame in frames])
    joined = Frame(table, [label for frame in frames for label in frame.labels])
    families = [family for frame in frames if isinstance(frame, OpenFrame) for family in frame.families]
    return OpenFrame(joined, families) if families else joined


def tag_dummies(texts: Series, separator: str, dtype: object) -> Frame:
    """`series.str.get_dummies`."""
    tags = Tags(prefix=None, values=texts.values, dummy_na=False, dtype=dtype, separator=separator)
    return OpenFrame(Frame(Table([]), []), [tags])


@rule("pandas.get_dummies")
def _get_dummies(
    data: Frame | Series,
    prefix: Any = None,
    prefix_sep: str = "_",
    dummy_na: bool = False,
    columns: Any = None,
    *,
    drop_first: bool = False,
    dtype: object = None,
) -> object:
    def dummies(column: Series, name: Hashable) -> Any:
        start = None if name is None else f"{name}{prefix_sep}"
        family = Family(start, column.values, dummy_na, dtype or bool)
        frame = OpenFrame(Frame(Table([]), []), [family])
        if column.values.logical.categories is None:
            if drop_first:
                mixes_rows("get_dummies with drop_first, on a column without fixed categories,")
            return frame
        levels = [*column.values.logical.categories.tolist(), *[float("nan")] * dummy_na][drop_first:]
        if start is None:
            return frame[levels]
        return frame[[f"{start}{level}" for level in levels]]

    if isinstance(data, Series):
        return dummies(data, prefix)
    if columns is None:
        columns = data.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"]).keys()
    if isinstance(prefix, Mapping):
        prefix = [prefix[label] for label in columns]
    names = [prefix] * len(columns) if isinstance(prefix, str) else prefix or columns
    encoded = [dummies(data[label], name) for label, name in zip(columns, names, strict=True)]
    return side_by_side([data.drop(columns=list(columns)), *encoded])
