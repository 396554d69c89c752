"""The one nullable column, with the operators under which a missing value spreads."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.columns.ufuncs import PREDICATES, elementwise
from onnxhub.ir import Builder, Value
from onnxhub.ir.columns import PLAIN, LogicalType

MOMENT = np.dtype("datetime64[us]")
DURATION = np.dtype("timedelta64[us]")


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row. Its operators are NumPy's, and a result is missing where an operand is.

    `==` is identity, as for a Value: use `equals`.
    """

    values: Value
    """`[N]` or `[N, 1]`, with anything where a value is missing. Times are int64 microseconds."""
    missing: Value | None = None
    """bool, of the same shape, or None if no value can be missing."""
    type: LogicalType = PLAIN

    @property
    def op(self) -> Builder:
        """The builder of the graph that the column is part of."""
        return self.values.op

    def filled(self, fill: Any) -> Value:
        """The values, with `fill` in place of each missing one."""
        return self.values if self.missing is None else self.op.Where(self.missing, fill, self.values)

    def equals(self, other: Any) -> Column:
        """Whether each value equals the other's."""
        return _apply(np.equal, self, other)

    def __add__(self, other: Any) -> Column:
        return _apply(np.add, self, other)

    def __sub__(self, other: Any) -> Column:
        return _apply(np.subtract, self, other)

    def __rsub__(self, other: Any) -> Column:
        return _apply(np.subtract, other, self)

    def __mul__(self, other: Any) -> Column:
        return _apply(np.multiply, self, other)

    def __floordiv__(self, other: Any) -> Column:
        return _apply(np.floor_divide, self, other)

    def __mod__(self, other: Any) -> Column:
        return _apply(np.remainder, self, other)

    def __lt__(self, other: Any) -> Column:
        return _apply(np.less, self, other)

    def __le__(self, other: Any) -> Column:
        return _apply(np.less_equal, self, other)

    def __gt__(self, other: Any) -> Column:
        return _apply(np.greater, self, other)

    def __ge__(self, other: Any) -> Column:
        return _apply(np.greater_equal, self, other)

    def __and__(self, other: Any) -> Column:
        return _apply(np.logical_and, self, other)

    def __or__(self, other: Any) -> Column:
        return _apply(np.logical_or, self, other)

    def __invert__(self) -> Column:
        return Column(~self.values, self.missing)

    __radd__ = __add__
    __rmul__ = __mul__


def any_of(masks: Iterable[Value | None]) -> Value | None:
    """Where any of the masks is true. None stands for nowhere."""
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(Value.__or__, present) if present else None


def choose(condition: Column, chosen: Any, other: Any) -> Column:
    """`chosen` where the condition holds, and else `other`. Each is a column or a constant of one type."""
    op, holds = condition.op, condition.filled(False)
    sides = [x if isinstance(x, Column) else Column(op.constant(x)) for x in (chosen, other)]
    first, second = sides
    missing = any_of(
        [
            None if first.missing is None else holds & first.missing,
            None if second.missing is None else ~holds & second.missing,
        ]
    )
    logical = next((x.type for x in sides if x.type is not PLAIN), PLAIN)
    return Column(op.Where(holds, first.values, second.values), missing, logical)


def _apply(ufunc: np.ufunc, *operands: Any) -> Column:
    columns = [x for x in operands if isinstance(x, Column)]
    dtype = np.result_type(*(x.values.dtype if isinstance(x, Column) else x for x in operands))
    if dtype.kind == "b" and ufunc.__name__ not in PREDICATES:
        dtype = np.dtype(np.int64)
    values = [x.values.astype(dtype) if isinstance(x, Column) else x for x in operands]
    return Column(elementwise(ufunc, *values), any_of(x.missing for x in columns))
