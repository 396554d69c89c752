"""Maps from keys to values, and missing values."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.interface import MISSING_STRING
from onnxhub.ir import STRING, Array, Builder, Table, TensorType, Value
from onnxhub.ir.columns import TypedBlock
from onnxhub.ir.schemas import as_array
from onnxhub.ir.types import FLOAT32, FLOAT64, INT64


def missing_string(op: Builder) -> str:
    """The string that stands for a missing one in the graph."""
    return op.options.missing_string or ""


def missing_keys(op: Builder) -> list[str]:
    """The keys with which a lookup finds a missing string. `frontends/spellings.py` knows such a lookup by them."""
    return [op.options.missing_string] if op.options.missing_string else ["", MISSING_STRING]


def is_missing_text(op: Builder, x: Value) -> Value:
    """Like `is_missing`, for a string input in which `""` is the empty text."""
    return lookup(op, x, missing_keys(op)[-1:], [1], 0).astype(bool)


def is_missing(op: Builder, x: Value) -> Value:
    """Where `x` is NaN or the missing string."""
    if x.dtype == STRING and isinstance(x, TypedBlock) and x.gaps is not None:
        return x.gaps[:, None] if x.gaps.const is None else op.full(op.Shape(x), False, bool)
    if x.dtype == STRING:
        keys = missing_keys(op)
        return lookup(op, x, keys, [1] * len(keys), 0).astype(bool)
    return op.IsNaN(x) if x.dtype.kind == "f" else op.full(op.Shape(x), False, bool)


def lookup(op: Builder, x: Value, keys: Any, values: Any = None, default: Any = -1) -> Value:
    """For each item of `x`, the value of the first equal key, or else `default`. NaN equals NaN.

    Without `values` it gives the key's position. Values may be rows, which adds an axis.
    """
    given = _keys_for(x, keys)
    table = np.arange(len(given)) if values is None else as_array(values)
    if table.dtype != INT64 or table.ndim != 1:
        rest = np.broadcast_to(as_array(default, table.dtype), (1, *table.shape[1:]))
        return op.Gather(np.concatenate([table, rest]), lookup(op, x, given, default=len(given)))
    if x.dtype != STRING:
        whole = x.dtype.kind in "biu" and given.dtype.kind in "biu"
        fits = x.dtype == FLOAT32 and np.array_equal(given.astype(FLOAT32), given, equal_nan=True)
        x = x.astype(INT64 if whole else FLOAT32 if fits else FLOAT64)
        given = given.astype(x.dtype)
    if not given.size:
        return op.full(op.Shape(x), default, INT64)
    if x.dtype == STRING:
        first = np.sort(list(dict(zip(given[::-1], range(len(given))[::-1], strict=True)).values()))
    else:
        first = np.sort(np.unique(given, return_index=True)[1])
    name = {STRING: "keys_strings", INT64: "keys_int64s", FLOAT32: "keys_floats", FLOAT64: "keys_tensor"}[x.dtype]
    attributes = {name: given[first], "values_int64s": table[first], "default_int64": default}
    return op.LabelEncoder(x, outputs=[TensorType(INT64, x.shape)], **attributes)


def _keys_for(x: Value, keys: Any) -> Array:
    given = np.asarray(keys, dtype=object if x.dtype == STRING else None)
    if x.dtype == STRING:
        try:
            return as_array(given, STRING)
        except TypeError:
            raise UnsupportedError("its input is strings and its keys are not") from None
    given = np.array(given.tolist()) if given.dtype == object else given
    if given.size and given.dtype.kind in "OUS":
        raise UnsupportedError("its keys are strings and its input is not")
    return given


def category_codes(op: Builder, x: Table, column: int, values: Any, *, unseen: float | None) -> Value:
    """A categorical column's codes as float32 `[N, 1]`, with NaN for a missing value.

    `values` are the categories in the order of their codes. Any other gets the code `unseen`, or fails if that is None.
    """
    texts, name = any(isinstance(value, str) for value in values), x.names[column] if x.names else column
    if texts and missing_string(op) in values:
        raise UnsupportedError(
            f"{missing_string(op)!r} is a category of {name!r}: name another string with --missing-string"
        )
    given = x.column(column, like=STRING if texts else FLOAT64)
    op.hint(given, values, categorical=True)
    gaps: list[Any] = missing_keys(op) if texts else [np.nan]
    known = np.array([*range(len(values)), *[np.nan] * len(gaps)], FLOAT32)
    codes = lookup(op, given, [*values, *gaps], known, -1 if unseen is None else unseen)
    if unseen is None:
        op.require(~(codes < 0), f"unknown category in {name}")
    return codes
