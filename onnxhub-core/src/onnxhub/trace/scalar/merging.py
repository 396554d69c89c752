"""Puts the results of all paths together again: those of `apply`, and the entries of a list that a loop has made."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml import is_missing_value
from onnxhub.ml.text import Tokens
from onnxhub.trace.numpy.arrays import Array, as_array
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.numpy.functions import column_stack, full
from onnxhub.trace.paths import Fork, Path, each, explore, is_tracing, refuse, state
from onnxhub.trace.scalar.texts import Items, lists_of, tokens_of
from onnxhub.trace.scalar.values import Scalar, cell_of
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, drops_rows, helper, holds_symbolic

Outcome = tuple[Value | None, Any]
"""A path's condition, and its result."""

_PLACEHOLDER = re.compile("\ue000aA (\\d+)\ue001")


def apply_by_row(function: Callable[[Path], Any], like: Symbolic) -> Any:
    """The column of a function's results. If those are tuples or dicts, a list or dict of columns."""
    return select(explore(lambda path: _settled(function(path), path), state().current), Rows(like))


def _settled(result: Any, path: Path) -> Any:
    """The result with arrays in place of symbolic values."""
    result = gather(result)
    if isinstance(result, Items):
        return result.values
    if isinstance(result, Scalar):
        return result.values_on(path)
    if isinstance(result, Symbolic):
        refuse("it gives a whole column for each row")
    if hasattr(result, "keys"):
        return {key: _settled(value, path) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [_settled(item, path) for item in result]
    return result.item() if isinstance(result, np.ndarray) and result.ndim == 0 else result


def select(outcomes: Sequence[Outcome], rows: Rows) -> Any:
    """For each row, the result of the path that it takes."""
    present = [(condition, result) for condition, result in outcomes if not _is_gap(result)]
    results = [result for _, result in present]
    if any(isinstance(result, Array) and result.logical.items is not None for result in results):
        return _select_lists(outcomes)
    if any(isinstance(result, dict | list) for result in results):
        return _select_parts(outcomes, results, rows)
    if not present:
        return full(rows, np.nan)
    column = present[-1][1]
    for condition, result in reversed(present[:-1]):
        assert condition is not None  # only the one path of code without branches has none
        column = where(Array(condition), result, column)
    if not isinstance(column, Array) or column.read().dims[0] == 1:
        column = full(rows, column)
    for condition, result in outcomes:
        if condition is not None and _is_gap(result):
            column = where(Array(condition), np.nan, column)
    return column


def _is_gap(result: object) -> bool:
    return not isinstance(result, Symbolic | dict | list | np.ndarray) and is_missing_value(result)


def _select_parts(outcomes: Sequence[Outcome], results: Sequence[Any], rows: Rows) -> Any:
    if all(isinstance(result, dict) for result in results):
        keys = dict.fromkeys(key for result in results for key in result)
        return {key: select([(c, r.get(key) if isinstance(r, dict) else r) for c, r in outcomes], rows) for key in keys}
    if not all(isinstance(result, list) and len(result) == len(results[0]) for result in results):
        refuse("its branches give results of different shapes")
    places = range(len(results[0]))
    return [select([(c, r[i] if isinstance(r, list) else r) for c, r in outcomes], rows) for i in places]


def _select_lists(outcomes: Sequence[Outcome]) -> Array:
    lists = [(condition, result) for condition, result in outcomes if isinstance(result, Array)]
    gaps = [condition for condition, result in outcomes if _is_gap(result) and condition is not None]
    others = [result for _, result in outcomes if not isinstance(result, Array) and not _is_gap(result)]
    if len(lists) > 1 or any(result != [] for result in others):
        refuse("only one of its branches may give a list that is not empty")
    condition, column = lists[0]
    tokens = tokens_of(column)
    if condition is not None:
        tokens = tokens.where(condition.op.Gather(condition, tokens.rows))
    return lists_of(tokens, functools.reduce(operator.or_, gaps) if gaps else None)


@helper("rows")
def rows_of(*columns: Symbolic) -> Iterator[Any]:
    """The turns of a loop over a column, or over several that are zipped."""

    def row(path: Path) -> Any:
        cells = [_row_of(as_array(column), path) for column in columns]
        return cells[0] if len(cells) == 1 else tuple(cells)

    return each(row, state().current)


def _row_of(array: Array, path: Path) -> Any:
    if array.ndim == 1:
        return cell_of(array, path)
    return [_row_of(array[:, place], path) for place in range(array.shape[1])]


@helper("gather")
def gather(x: Any) -> Any:
    """The text behind an f-string's result, and the column or list behind what a loop has made. All else stays."""
    if type(x) is str and "\ue000" in x:
        return _filled_in(x)
    if not isinstance(x, list) or not holds_symbolic(x):
        return x
    x = [gather(item) if isinstance(item, str) else item for item in x]
    paths = [_loop_path(item) for item in x]
    loop = next((path.fork for path in paths if path is not None), None)
    if loop is None:
        return x
    if len(x) == len(loop.yielded):
        return _collected(loop, list(zip(loop.yielded, x, strict=True)))
    if loop.rows is None:
        drops_rows()
    known = [path for path in paths if path is not None]
    if len(known) < len(x) or len(set(known)) < len(known):
        refuse("it builds a list in a way that cannot be traced: use one comprehension, with one entry for an item")
    return _collected(loop, list(zip(known, x, strict=True)))


@helper("drain")
def drain(items: Any) -> Any:
    """Like `gather`, for any iterable. A generator shows on which path it makes each entry, even a constant one."""
    if isinstance(items, Symbolic | str) or not isinstance(items, Iterator):
        return gather(items)
    outer = state().current
    entries = [(state().current, item) for item in items]
    if not entries or entries[0][0] is outer:
        return gather([item for _, item in entries])
    loop = entries[0][0].fork
    if any(path.fork is not loop for path, _ in entries) or loop.parent not in outer.lineage:
        refuse("it has two loops in one comprehension")
    if loop.rows is None and len(entries) != len(loop.yielded):
        drops_rows()
    return _collected(loop, entries)


@helper("by_length")
def by_length(x: Any, *, over_items: bool = False) -> Any:
    """Where a column is due: a sequence of constants that has an entry for each turn of a loop stands for one."""
    if isinstance(x, Symbolic | str | Mapping) or not hasattr(x, "__len__") or not is_tracing():
        return x
    if holds_symbolic(x) or getattr(x, "ndim", 1) == 0:
        return x
    loops = state().loops[-1:] if over_items else state().loops
    for loop in loops:
        if loop.finished and (loop.rows is not None) == over_items and len(loop.yielded) == len(x):
            entries = x.to_dict("records") if hasattr(x, "columns") else np.asarray(x, object).tolist()
            return _collected(loop, list(zip(loop.yielded, entries, strict=True)))
    return x


def _loop_path(item: Any) -> Path | None:
    """The path through a finished loop on which an entry was made."""
    if isinstance(item, list | tuple | dict):
        parts = item.values() if isinstance(item, dict) else item
        return next(filter(None, map(_loop_path, parts)), None)
    if not isinstance(item, Scalar):
        return None
    return next((path for path in reversed(item.path.lineage) if path.fork.finished), None)


def _collected(loop: Fork, entries: Sequence[tuple[Path, Any]]) -> Any:
    outcomes = [(path.condition, _settled(entry, path)) for path, entry in entries]
    if loop.rows is None:
        return _as_columns(select(outcomes, Rows(_any_column(outcomes))))
    assert loop.count is not None
    values = select(outcomes, Rows(Array(loop.rows)))
    if not isinstance(values, Array) or values.logical.items is not None:
        refuse("it builds a list of lists or tuples")
    tokens = Tokens(values.read(), loop.rows, loop.count)
    if len(entries) < len(loop.yielded):
        conditions = [condition for condition, _ in outcomes if condition is not None]
        tokens = tokens.where(functools.reduce(operator.or_, conditions))
    return Items(lists_of(tokens), loop.parent)


def _any_column(outcomes: Sequence[Outcome]) -> Array:
    """Something with one entry for each row."""
    condition, result = outcomes[0]
    if condition is not None:
        return Array(condition)
    while isinstance(result, list | dict):
        parts = list(result.values()) if isinstance(result, dict) else result
        result = next((part for part in parts if isinstance(part, Array)), parts[0])
    if not isinstance(result, Array):
        refuse("it makes a list of one constant for each row: use np.full")
    return result


def _as_columns(selected: Any) -> Any:
    """A dict of columns as a frame, and a list of them as a matrix."""
    if isinstance(selected, dict):
        return FUNCTIONS["pandas.DataFrame"](selected)
    return column_stack(selected) if isinstance(selected, list) else selected


def _filled_in(marked: str) -> Any:
    parts: list[Any] = _PLACEHOLDER.split(marked)
    if any("\ue000" in part or "\ue001" in part for part in parts):
        refuse("it calls a method on the result of an f-string: join the parts with + instead")
    parts[1::2] = [state().placeholders[int(number)]() for number in parts[1::2]]
    return functools.reduce(operator.add, [part for part in parts if isinstance(part, Scalar) or part])
