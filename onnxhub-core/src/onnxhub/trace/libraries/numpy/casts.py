"""`astype`, with the parsing of numbers and the writing of them as strings."""

from __future__ import annotations

import contextlib

import numpy as np

from onnxhub.columns import decimals
from onnxhub.columns.column import MOMENT
from onnxhub.ir import STRING
from onnxhub.ir.types import DType, DTypeLike
from onnxhub.ml.text import parsing, substring
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.trace.flow.state import is_tracing, refuse, running
from onnxhub.trace.values.arrays import TOO_MANY_DIGITS, WHOLE, Array, gaps_of, with_gaps
from onnxhub.trace.values.row_checks import limit, require

_LARGEST_EXACT = 1e16
"""From here on, Python writes a float with an exponent."""


def cast(x: Array, dtype: DTypeLike) -> Array:
    """`x.astype(dtype)`. An input that has no type yet takes the one that the cast implies."""
    wanted = np.dtype(dtype)
    x.read({"U": STRING, "O": STRING, "M": MOMENT}.get(wanted.kind))
    if wanted == STRING:
        if x.dtype == STRING:
            return x.typed(storage="object", categories=None)
        return x.copy()
    if wanted.kind == "U":
        return _cut_to(wanted, filled_strings(as_strings(x), "nan"))
    if x.dtype.kind in "Mm":
        return _from_times(x, wanted)
    if wanted.kind not in "biuf":
        refuse(f"a cast from {x.dtype} to {wanted} cannot be traced")
    if x.dtype == STRING:
        return _parsed(x, wanted)
    value = x.value
    if value.dtype.kind == "f" and wanted.kind in "iu":
        require(abs(value) < np.inf, "a missing or infinite value cannot become an integer")
        check_whole(x)
    if is_tracing() and wanted == value.dtype:
        _typed_by_batch().discard(value.raw)
    return Array(value.astype(wanted))


def _cut_to(dtype: DType, texts: Array) -> Array:
    """A type such as `U3` keeps only so many characters."""
    width = dtype.itemsize // np.dtype("U1").itemsize
    if not width:
        return texts
    op, whole = texts.op, texts.read()
    cut = substring(op.Reshape(whole, [-1]), None, width)
    return Array.whole(op.Reshape(cut, op.Shape(whole)).refine(whole.shape))


def check_whole(x: Array) -> None:
    """For an operation in which the last digits of an integer matter."""
    if x.holds_integers and x.logical is not WHOLE and x.dtype.kind == "f":
        limit(~(abs(x.read()) >= decimals.EXACT_INTEGERS), TOO_MANY_DIGITS)


def as_limits() -> contextlib.AbstractContextManager[None]:
    """For the guards of a parser, which mark what it cannot read."""
    if is_tracing():
        return running().guards_as_limits()
    return contextlib.nullcontext()


def filled_strings(x: Array, fill: str) -> Array:
    """The strings, with `fill` for each missing one."""
    gaps = gaps_of(x)
    if gaps is None:
        return x
    return Array.whole(x.op.Where(gaps, fill, x.read()), x.logical)


def _typed_by_batch() -> set[object]:
    found: set[object] = running().shared.setdefault(_typed_by_batch, set())
    return found


def note_type_by_batch(before: Array, after: Array) -> Array:
    """Integers of which some are replaced by floats stay integers in a batch in which none is. Gives `after` back."""
    if not is_tracing() or after.dtype.kind != "f" or after.holds_integers:
        return after
    if before.dtype.kind in "iu" or before.read().raw in _typed_by_batch():
        _typed_by_batch().add(after.read().raw)
    return after


def as_strings(x: Array) -> Array:
    """`str` of each value. A missing one stays missing."""
    value, op = x.read(), x.op
    if x.dtype == STRING:
        return x.typed(storage=None, categories=None)
    if x.dtype == bool:
        return with_gaps(op.Where(value, "True", "False"), gaps_of(x))
    if x.dtype.kind in "iu":
        return Array.whole(value.astype(STRING))
    if x.dtype.kind != "f":
        refuse("writing a time as a string cannot be traced this way: use strftime")
    if is_tracing() and value.raw in _typed_by_batch():
        refuse("pandas makes this column one of floats or of integers by the batch: call astype(float) or astype(int)")
    gaps = op.IsNaN(value)
    is_whole = op.Equal(op.Floor(value), value) & (abs(value) < _LARGEST_EXACT)
    digits = op.Where(is_whole, value, 0).astype(np.int64).astype(STRING)
    check_whole(x)
    if "Int" in str(x.logical.storage):
        return with_gaps(digits, gaps)
    if x.logical.storage == WHOLE.storage:
        return with_gaps(digits + op.Where(any_true(gaps), ".0", ""), gaps)

    if value.dtype != np.float64 or value.rank != 1:
        refuse("only a column of float64 can become strings as Python writes them: round it, or make it an integer")
    written = decimals.shortest(abs(value))
    limit(written.fits, "a number is too large or too small to be written as a text")
    return with_gaps(op.Where(decimals.is_negative(value), "-", "") + written.texts, gaps)


def _parsed(x: Array, wanted: DType) -> Array:
    """Numbers from strings. A string that is none raises."""
    texts, gaps = x.read(), gaps_of(x)
    if wanted.kind == "b":
        refuse("a cast from strings to bool cannot be traced: compare them, or map them with a dict")
    if wanted.kind == "f":
        with as_limits():
            numbers, valid = parsing.parse_floats(texts)
        require(valid if gaps is None else valid | gaps, "a string is no number")
        return with_gaps(numbers.astype(wanted), gaps)
    with as_limits():
        numbers, valid = parsing.parse_integers(texts)
    if gaps is not None:
        valid = valid & ~gaps
    require(valid, "a string is missing, or is no whole number")
    return Array(numbers.astype(wanted))


def _from_times(x: Array, wanted: DType) -> Array:
    """Times in another unit, or as the integers that NumPy holds."""
    if wanted.kind == x.dtype.kind:
        unit, _ = np.datetime_data(wanted)
        if unit in ("Y", "M", "W"):
            refuse(f"a cast to {wanted} cannot be traced")
        step = 1 if unit in ("generic", "ns") else _microseconds(unit)
        floored = (Array(x.read()) // step * step).read()
        storage = None if unit == "generic" else wanted.name
        return with_gaps(floored, gaps_of(x), x.logical).typed(storage=storage)
    if wanted != np.int64 or (x.logical.zone or "UTC").upper() != "UTC":
        refuse(f"a cast from {x.logical.storage or x.dtype} to {wanted} cannot be traced")
    # The integer counts in the column's own unit.
    unit = (x.logical.storage or "[us").partition("[")[2].rstrip("]").partition(",")[0]
    counts = Array(x.read())
    scaled: Array = counts * 1000 if unit == "ns" else counts // _microseconds(unit)
    gaps = gaps_of(x)
    return Array(x.op.Where(gaps, x.read(), scaled.read()))


def _microseconds(unit: str) -> int:
    return int(np.array(1, f"timedelta64[{unit}]") / np.timedelta64(1, "us"))
