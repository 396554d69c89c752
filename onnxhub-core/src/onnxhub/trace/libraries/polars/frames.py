"""A symbolic Polars DataFrame, as a thin layer on the symbolic pandas one."""

from __future__ import annotations

from typing import Any

from onnxhub.ir import Table, Value
from onnxhub.trace.libraries.pandas.frames import Frame
from onnxhub.trace.libraries.polars.expressions import Expression, as_series, flattened
from onnxhub.trace.values.symbolic import Rows, Symbolic, drops_rows


class PolarsFrame(Symbolic):
    stands_for = "polars.DataFrame"
    priority = 2
    ndim = 2

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def attribute(self, name: str) -> Any:
        """It stands for a lazy frame too."""
        if name == "collect":
            return self.collect
        return super().attribute(name)

    def length(self) -> Rows:
        return self.frame.length()

    def any_value(self) -> Value:
        return self.frame.any_value()

    @property
    def columns(self) -> list[Any]:
        return self.frame.keys()

    def __getitem__(self, key: object) -> Any:
        picked = self.frame[key]
        return PolarsFrame(picked) if isinstance(picked, Frame) else picked

    get_column = __getitem__

    def _assigned(self, frame: Frame, expressions: object, named: dict[str, object]) -> PolarsFrame:
        """Stores the expressions' columns into the frame. All read this one, and not each other."""
        labelled = {x.label if isinstance(x, Expression) else x: x for x in flattened(expressions)}
        for label, x in (labelled | named).items():
            frame[label] = self.frame[x] if isinstance(x, str) else as_series(x, self.frame)
        return PolarsFrame(frame)

    def with_columns(self, *expressions: object, **named: object) -> PolarsFrame:
        return self._assigned(self.frame.copy(), expressions, named)

    def select(self, *expressions: object, **named: object) -> PolarsFrame:
        return self._assigned(Frame(Table([]), []), expressions, named)

    def drop(self, *columns: object) -> PolarsFrame:
        return PolarsFrame(self.frame.drop(columns=flattened(columns)))

    def rename(self, mapping: object) -> PolarsFrame:
        return PolarsFrame(self.frame.rename(columns=mapping))

    def filter(self, *conditions: object) -> None:
        drops_rows()

    def to_numpy(self) -> object:
        return self.frame.to_numpy()

    def to_pandas(self) -> Frame:
        return self.frame.copy()

    def clone(self) -> PolarsFrame:
        return PolarsFrame(self.frame.copy())

    lazy = collect = clone
