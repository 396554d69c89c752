"""Values that have named fields: one row of a frame, and a list with a dict for each row."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.values.choices import Choice, one_of, select
from onnxhub.trace.values.entries import Maybe, content_of, present, split_log
from onnxhub.trace.values.local import Local, as_local
from onnxhub.trace.values.symbolic import Mutable, Symbolic


class Row(Mutable):
    """A Series or a named tuple of one row. A cell is made when it is read, so no other column becomes an input."""

    priority = 6
    ndim = 1

    def __init__(
        self, labels: Sequence[Hashable], cell: Callable[[object], object], kind: str = "pandas.Series"
    ) -> None:
        self.labels = list(labels)
        self.unchanged_cell = cell
        self.stored: dict[Any, object] = {}
        """Each store makes a new dict."""
        self.kind = kind

    @classmethod
    def of(cls, fields: dict[Any, Any]) -> Row:
        return cls(list(fields), fields.__getitem__)

    @property
    def stands_for(self) -> str:
        return self.kind

    @property
    def values(self) -> Local:
        return as_local([self.cell(label) for label in self.labels])

    def cell(self, label: Hashable) -> Any:
        """The value under a label."""
        if label in self.stored:
            return self.stored[label]
        return self.unchanged_cell(label)

    def store(self, label: object, value: object) -> None:
        """`row[label] = value`, on the running path."""
        running().heap.touch(self)
        self.stored = self.stored | {label: value}
        if label not in self.labels:
            self.labels = [*self.labels, label]

    def blended(self, condition: Condition, other: Row) -> Row:
        """A label that one side lacks is missing there, as in the frame that pandas makes of the rows."""
        blend = self.copy()
        blend.labels = list(dict.fromkeys([*self.labels, *other.labels]))
        differing = self.stored | other.stored if self.unchanged_cell == other.unchanged_cell else blend.labels
        sides = [{label: row.cell(label) for label in differing if label in row.labels} for row in (self, other)]
        nan = float("nan")
        blend.stored = {
            label: select(condition, sides[0].get(label, nan), sides[1].get(label, nan)) for label in differing
        }
        return blend


class Records(Symbolic):
    """A list that has a dict or a Series for each row."""

    stands_for = "builtins.list"

    def __init__(self, fields: dict[Any, object]) -> None:
        self.fields = fields
        """One row's values."""


def row_as_array(x: object) -> object:
    """NumPy takes one row of a frame for the array of its cells. Anything else passes."""
    return as_local(x) if isinstance(x, Row) else x


def fields_of(x: object) -> dict[object, object] | None:
    """Those of a dict or a Series of one row. A key that only some rows have is None in the others."""
    if isinstance(x, Choice):
        sides = [(case.condition, fields_of(running().heap.current(case.value))) for case in x.cases.values()]
        if any(fields is None for _, fields in sides):
            return None
        keys = dict.fromkeys(key for _, fields in sides for key in fields or ())
        return {key: one_of((holds, (fields or {}).get(key)) for holds, fields in sides) for key in keys}  # type: ignore[misc]
    if isinstance(x, Row):
        return {label: x.cell(label) for label in x.labels}
    if not isinstance(x, Symbolic | dict) and hasattr(x, "to_dict") and getattr(x, "ndim", 0) == 1:
        return dict(x.to_dict())
    if not isinstance(x, dict):
        return None
    plain, log = split_log(x)
    fields = dict(plain)
    for entry in present(log):
        pair = content_of(entry)
        if not isinstance(pair, tuple) or isinstance(pair[0], Symbolic | Choice):
            refuse("it gives a dict whose keys depend on the data: give the key as a value")
        key, value = pair
        fields[key] = select(entry.condition, value, fields.get(key)) if isinstance(entry, Maybe) else value
    return fields
