"""The rows for which an expression raises in ANSI mode: a division by zero, an overflow, or a cast out of range.

Spark evaluates an argument only if it needs it, so a fault in a branch that is not taken counts for nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Value
from onnxhub_spark.columns import any_of
from onnxhub_spark.sql.terms import Context, Term

_DIVISIONS = ("div", "intdiv", "mod", "pmod")
_CASTS = ("cast", "trycast")  # sqlglot reads Spark's CAST as either
_FLOOR_OVERFLOWS_SINCE = (4, 3)
_ARITHMETIC = {"add": "Add", "sub": "Sub", "mul": "Mul"}
_TAKE_NULLS = ("greatest", "least", "nullsafeeq", "nullsafeneq", "is", "concat", "dpipe")
"""These evaluate every argument, where the others stop at the first null."""


def own_fault(c: Context, name: str, arguments: Sequence[Term], result: Term) -> Value | None:
    """Where the function itself raises."""
    bad = _bad_values(c, name, arguments, result)
    null = any_of(*(argument.missing for argument in arguments)) if bad is not None else None
    return bad if bad is None or null is None else bad & ~null


def _bad_values(c: Context, name: str, arguments: Sequence[Term], result: Term) -> Value | None:
    if name in _DIVISIONS:
        return c.op.Equal(arguments[1].double, 0)
    if name in _CASTS and result.decimal:
        # The result is null where it does not fit. NaN and the infinities become null in either mode.
        return result.is_null & (abs(arguments[0].values.astype(np.float64)) < np.inf)
    if result.values.dtype.kind != "i":
        return None
    limits = np.iinfo(result.values.dtype)
    if name in ("floor", "ceil") and arguments[0].values.dtype.kind == "f" and c.version >= _FLOOR_OVERFLOWS_SINCE:
        return abs(arguments[0].double) > float(limits.max)
    if name in ("neg", "abs"):
        return c.op.Equal(arguments[0].values, limits.min)
    if name in _CASTS and not np.can_cast(arguments[0].values.dtype, result.values.dtype):
        x = arguments[0].double
        return ~((c.op.Floor(x) <= float(limits.max)) & (c.op.Ceil(x) >= float(limits.min)))
    if name in _ARITHMETIC:
        exact: Value = getattr(c.op, _ARITHMETIC[name])(*(argument.double for argument in arguments))
        # A result that has wrapped around is off by far more than a float64's rounding.
        return abs(exact - result.double) > limits.max / 2
    return None


def evaluated_fault(name: str, arguments: Sequence[Term], faults: Sequence[Value | None]) -> Value | None:
    """Where an argument that Spark evaluates raises."""
    if all(fault is None for fault in faults):
        return None
    if name in ("if", "nvl2"):
        test = arguments[0].truth if name == "if" else ~arguments[0].is_null
        return first_taken([(test, faults[0], faults[1])], faults[2])
    pairs = list(zip(arguments, faults, strict=True))
    if name in _DIVISIONS:
        pairs.reverse()

    def before(later: Value | None, pair: tuple[Term, Value | None]) -> Value | None:
        argument, fault = pair
        return any_of(fault, _only(later, _goes_on(name, argument)))

    return functools.reduce(before, reversed(pairs), None)


def _goes_on(name: str, argument: Term) -> Value | None:
    """Where Spark evaluates the next argument after this one. None is everywhere."""
    if name in ("or", "and"):
        return ~argument.truth if name == "or" else argument.values | argument.is_null
    if name == "coalesce":
        return argument.is_null
    if name == "nanvl":
        return argument.values.op.IsNaN(argument.double) & ~argument.is_null
    return None if name in _TAKE_NULLS or argument.missing is None else ~argument.missing


def first_taken(branches: Sequence[tuple[Value, Value | None, Value | None]], otherwise: Value | None) -> Value | None:
    """For a CASE. Each branch is its test's truth, the test's fault, and its value's fault."""
    fault = otherwise
    for holds, in_test, in_value in reversed(branches):
        fault = any_of(in_test, _only(in_value, holds), _only(fault, ~holds))
    return fault


def _only(fault: Value | None, rows: Value | None) -> Value | None:
    return fault if fault is None or rows is None else fault & rows
