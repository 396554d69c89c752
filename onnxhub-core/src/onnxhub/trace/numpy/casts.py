"""`astype`, with the parsing of numbers and the writing of them as strings."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import STRING
from onnxhub.ir.types import DType
from onnxhub.ml.text import parsing
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.trace.numpy.arrays import MOMENT, WHOLE, Array, gaps_of, with_gaps
from onnxhub.trace.paths import refuse, require
from onnxhub.trace.symbolic import helper

_LARGEST_EXACT = 1e16
"""From here on, Python writes a float with an exponent."""


@helper("cast")
def cast(x: Array, wanted: DType) -> Array:
    x.read({"U": STRING, "O": STRING, "M": MOMENT}.get(wanted.kind))
    if wanted == STRING:
        return x.typed(storage="object", categories=None) if x.dtype == STRING else x.copy()
    if wanted.kind == "U":
        return filled_strings(as_strings(x), "nan")
    if x.dtype.kind in "Mm":
        return _from_times(x, wanted)
    if wanted.kind not in "biuf":
        refuse(f"a cast from {x.dtype} to {wanted} cannot be traced")
    if x.dtype == STRING:
        return _parsed(x, wanted)
    value = x.value
    if value.dtype.kind == "f" and wanted.kind in "iu":
        require(abs(value) < np.inf, "a missing or infinite value cannot become an integer")
    return Array(value.astype(wanted))


def filled_strings(x: Array, fill: str) -> Array:
    gaps = gaps_of(x)
    return x if gaps is None else Array.whole(x.op.Where(gaps, fill, x.read()), x.logical)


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
    gaps = op.IsNaN(value)
    is_whole = op.Equal(op.Floor(value), value) & (abs(value) < _LARGEST_EXACT)
    digits = op.Where(is_whole, value, 0).astype(np.int64).astype(STRING)
    if "Int" in str(x.logical.storage):
        return with_gaps(digits, gaps)
    if x.logical.storage == WHOLE.storage:
        return with_gaps(digits + op.Where(any_true(gaps), ".0", ""), gaps)

    # No op writes a fraction as Python does, so this is for columns that are floats only because they have gaps.
    known = x.given.values
    if known is None or (np.nan_to_num(known) % 1).any():
        refuse("a float cannot become a string as Python writes it: make it an integer first")
    op.hint(value, np.unique(np.nan_to_num(known)).astype(np.int64))
    require(is_whole | gaps, "only a whole number can become a string")
    return with_gaps(digits + ".0", gaps)


def _parsed(x: Array, wanted: DType) -> Array:
    texts, gaps = x.read(), gaps_of(x)
    if wanted.kind == "b":
        refuse("a cast from strings to bool cannot be traced: compare them, or map them with a dict")
    if wanted.kind == "f":
        numbers, valid = parsing.parse_floats(texts)
        require(valid if gaps is None else valid | gaps, "a string is no number")
        return with_gaps(numbers.astype(wanted), gaps)
    numbers, valid = parsing.parse_integers(texts)
    require(valid if gaps is None else valid & ~gaps, "a string is missing, or is no whole number")
    return Array(numbers.astype(wanted))


def _from_times(x: Array, wanted: DType) -> Array:
    if wanted.kind == x.dtype.kind:
        unit, _ = np.datetime_data(wanted)
        if unit in ("Y", "M", "W"):
            refuse(f"a cast to {wanted} cannot be traced")
        step = 1 if unit in ("generic", "ns") else _microseconds(unit)
        floored = (Array(x.read()) // step * step).read()
        return with_gaps(floored, gaps_of(x), x.logical).typed(storage=None if unit == "generic" else wanted.name)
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
