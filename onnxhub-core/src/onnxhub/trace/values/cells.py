"""From a column to the value that code gets for one of its rows, and back."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxhub.columns.column import DURATION, any_of
from onnxhub.columns.decimals import EXACT_INTEGERS
from onnxhub.ir import STRING, Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ml import is_missing_value
from onnxhub.ml.lookups import is_missing_text
from onnxhub.ml.text import Tokens, strings
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition, constant
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.values.arrays import TOO_MANY_DIGITS, WHOLE, Array, gaps_of, lane_array, with_gaps
from onnxhub.trace.values.choices import Choice, cases_of, select
from onnxhub.trace.values.entries import Run, present
from onnxhub.trace.values.lists import flattened
from onnxhub.trace.values.merging import by_value
from onnxhub.trace.values.scalars import Moment, Number, Scalar, Text, as_scalar, number, scalar_kind
from onnxhub.trace.values.symbolic import Symbolic, class_name
from onnxhub.trace.values.unknown import Unknown


@dataclass
class StringGaps:
    """At an input, `""` is a missing string. It is the empty text instead where the code cannot take a missing one."""

    handed_out: dict[Value, Condition] = field(default_factory=dict)
    """For each input's strings, the rows for which the code got a missing value."""
    texts_only: list[Value] = field(default_factory=list)

    @classmethod
    def of_trace(cls) -> StringGaps:
        found: StringGaps = running().shared.setdefault(cls, cls())
        return found


def broadcast(function: Callable[..., Any], *operands: object) -> Any:
    """An elementwise function of arrays, whose result is of the same kind as the largest operand."""
    leader = max((x for x in operands if isinstance(x, Symbolic)), key=lambda x: x.priority)
    if not isinstance(leader, Scalar):
        return leader.mapped(function, *operands)
    lanes = innermost(x.lanes for x in operands if isinstance(x, Scalar))
    with running().arrays_on(lanes):
        result = function(*(lane_array(x, lanes) if isinstance(x, Scalar) else x for x in operands))
    return cell_of(result, lanes, is_numpy=True)


def lists_of(tokens: Tokens, gaps: Value | None = None) -> Array:
    """A column of lists."""
    return Array(strings.row_totals(tokens), LogicalType(items=tokens), gaps)


def tokens_of(lists: Array) -> Tokens:
    """The items of a column of lists."""
    assert isinstance(lists.logical.items, Tokens)
    return lists.logical.items


def list_of(tokens: Tokens, lanes: Lanes) -> list[object]:
    """One lane's list."""
    items = lanes.items(tokens.rows)
    made: list[object] = running().heap.adopt([Run(items, (scalar_of(tokens.values, items),))])
    return made


def scalar_of(value: Value, lanes: Lanes, *, is_numpy: bool = False) -> object:
    """One lane's string or number."""
    if value.dtype == STRING:
        return Text(value, lanes)
    return number(value, lanes, is_numpy=constant(is_numpy))


def cell_of(column: Array, lanes: Lanes | None = None, *, is_numpy: bool = False, missing: object = ...) -> object:
    """What code gets for one row of a vector. `missing` is what it gets in a gap, if not the usual."""
    trace = running()
    lanes = lanes or trace.rows
    if column.logical.items is not None:
        cell: object = list_of(tokens_of(column), lanes)
    elif column.dtype.kind in "Mm":
        kind = "Timedelta" if column.dtype == DURATION else "Timestamp"
        if "pandas" not in sys.modules:
            kind = "datetime"
        cell = Moment(column.read(), lanes, kind, column.logical.zone)
    else:
        cell = _plain_cell(column, lanes, is_numpy)
    is_float = isinstance(cell, Number) and cell.is_float
    gaps = None if is_float and missing is ... else gaps_of(column)
    if gaps is None:
        return cell
    if isinstance(cell, Text) and column.gaps is None:
        known = StringGaps.of_trace()
        if any(texts.raw is cell.value.raw for texts in known.texts_only):
            gaps = is_missing_text(trace.op, cell.value)
        else:
            known.handed_out[cell.value] = trace.test(gaps, lanes)
    if missing is ...:
        missing = _missing_value(column)
    return select(trace.test(gaps, lanes), missing, cell)


def _plain_cell(column: Array, lanes: Lanes, is_numpy: bool) -> object:
    """One row's string or number. Python's own numbers have 64 bits."""
    value = column.read()
    if not is_numpy and value.dtype.kind in "iuf":
        value = value.astype(np.float64 if value.dtype.kind == "f" else np.int64)
    cell = scalar_of(lanes.sized(value), lanes, is_numpy=is_numpy)
    if isinstance(cell, Number) and cell.is_float and column.holds_integers:
        return replace(cell, is_int=~running().test(value.op.IsNaN(value), lanes))
    return cell


def _missing_value(column: Array) -> object:
    """NaT, NA, None or NaN: what a gap of this column holds in pandas."""
    pandas = sys.modules.get("pandas")
    if pandas and column.logical.time is not None:
        return pandas.NaT
    if pandas and column.is_nullable:
        return pandas.NA
    return None if column.given.has_nones else np.nan


def is_gap(x: object) -> bool:
    """Whether it is a constant that stands for a missing value."""
    return not isinstance(x, Symbolic | Choice | Unknown | list | tuple | dict | np.ndarray) and is_missing_value(x)


def column_of(cell: object, lanes: Lanes | None = None) -> Array:
    """The column whose rows have this value. It may be a list of strings or numbers."""
    trace = running()
    op, lanes = trace.op, lanes or trace.rows
    cases = list(cases_of(by_value(cell)).values())
    kept = [case for case in cases if not is_gap(case.value)]
    gaps = any_of(lanes.filled(case.condition.on(lanes, op)) for case in cases if is_gap(case.value))
    if not kept:
        return Array(lanes.filled(op.constant(np.float64(np.nan))))
    if len(kept) == 1 and isinstance(kept[0].value, list | tuple):
        flat = flattened(present(trace.heap.current(kept[0].value)), lanes)
        return lists_of(Tokens(column_of(flat.item, flat.lanes).value, flat.lanes.owners, lanes.count), gaps)

    column = _one_kind(kept[0].value, lanes)
    for condition, value in kept[1:]:
        mask = Array(lanes.filled(condition.on(lanes, op)))
        column = np.where(mask, _one_kind(value, lanes), column)  # type: ignore[assignment]
    if gaps is None:
        return column
    return with_gaps(column.read(), gaps, column.logical)


def _one_kind(value: object, lanes: Lanes) -> Array:
    """The column for one alternative that is not missing."""
    if isinstance(value, Unknown):
        value.refuse()
    if isinstance(value, str):
        value = str.__str__(value)
    elif isinstance(value, int | float | np.ndarray) and scalar_kind(value) is None and np.ndim(value) == 0:
        value = np.asarray(value).item()
    if scalar_kind(value) is None:
        kind = class_name(value)
        refuse(f"it gives a {kind} for a row, where a column holds numbers, strings or times")
    scalar = as_scalar(value)
    array = lane_array(scalar, lanes)
    if isinstance(scalar, Number) and scalar.is_float and scalar.is_int is ALWAYS:
        return array.typed(storage=WHOLE.storage)
    return array


def check_digits(x: Number) -> None:
    """Makes the file fail for an integer that is held as a float, and is too large for that."""
    if x.is_float and x.is_int is not NEVER and x.bound > EXACT_INTEGERS:
        trace = running()
        trace.fail_where(x.is_int & trace.test(abs(x.value) >= EXACT_INTEGERS, x.lanes), TOO_MANY_DIGITS)
