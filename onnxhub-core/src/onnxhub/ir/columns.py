"""A column that knows more than its tensor says: its logical type, and which of its values are missing."""

from __future__ import annotations

from dataclasses import dataclass

from onnxhub.ir.types import Array, DType
from onnxhub.ir.values import Value


@dataclass(frozen=True, eq=False)
class LogicalType:
    """What a frame's column is, where the graph holds it as plain numbers or strings."""

    time: DType | None = None
    """A datetime or timedelta type, held as int64 microseconds."""
    zone: str | None = None
    """The time zone whose clocks show these times."""
    categories: Array | None = None
    """Those of a categorical column, in order, if they are fixed."""
    ordered: bool = False
    storage: str | None = None
    """The frame library's name for the type, if that is not the usual one: `object`, `Int64` or `category`."""
    items: object = None
    """For a column of lists, which is held as their lengths: the items of all rows."""


PLAIN = LogicalType()


class TypedBlock(Value):
    """A table's block of `[N, 1]`. Read as a plain Value, it has NaN or the missing string in each gap."""

    __slots__ = ("gaps", "is_series", "logical", "vector")

    def __init__(
        self, block: Value, vector: Value, logical: LogicalType, gaps: Value | None, is_series: bool = False
    ) -> None:
        super().__init__(block.op, block.raw, block.type, block.const)
        self.vector = vector
        """`[N]`: the values, with anything in the gaps."""
        self.logical = logical
        self.gaps = gaps
        """bool `[N]`, or a constant False if there are none. With it, the empty string is a string like any other."""
        self.is_series = is_series
        """Whether the framework would hold it as a Series, though it has no name."""
