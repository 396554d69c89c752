"""SQL's operators and functions, by sqlglot's names. Where ANSI mode raises is for `faults` to say."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.maths import cbrt, expm1, log1p, sign
from onnxhub.ml import lookup
from onnxhub.ml.text import characters, join, lower, matches, replace_characters
from onnxhub_spark.columns import any_of
from onnxhub_spark.java import as_text
from onnxhub_spark.sql.terms import Context, Term, half_up

FUNCTIONS: dict[str, Callable[..., Term]] = {}
TEXT_FUNCTIONS = ("lower", "upper", "concat", "dpipe", "like", "length", "trim", "startswith", "endswith", "contains")
_CASTS = {"double": "f8", "float": "f4", "bigint": "i8", "int": "i4", "smallint": "i2", "tinyint": "i1"}


def function(*names: str) -> Callable[[Callable[..., Term]], Callable[..., Term]]:
    def add(given: Callable[..., Term]) -> Callable[..., Term]:
        FUNCTIONS.update(dict.fromkeys(names, given))
        return given

    return add


def _of(x: Value, *arguments: Term, unless: Value | None = None) -> Term:
    """A result that is null where any argument is."""
    unless = None if unless is None or (unless.const is not None and not unless.const.any()) else unless
    return Term(x, any_of(unless, *(argument.missing for argument in arguments)))


def _as_decimal(c: Context, term: Term, precision: int, scale: int) -> Term:
    if precision > 38:
        precision, scale = 38, max(38 - (precision - scale), min(scale, 6))
    values = half_up(c.op, term.values, scale) if scale < 16 else term.values
    return replace(term, values=values, decimal=(precision, scale))


def _arithmetic(name: str, c: Context, a: Term, b: Term) -> Term:
    x, y = c.alike([a, b])
    result = _of(getattr(c.op, name)(x.number, y.number), a, b)
    if not x.decimal or a.untyped or b.untyped:
        return result
    if name == "Mul":
        return _as_decimal(c, result, a.digits[0] + b.digits[0] + 1, a.digits[1] + b.digits[1])
    return _as_decimal(c, result, x.decimal[0] + 1, x.decimal[1])


FUNCTIONS.update({name.lower(): functools.partial(_arithmetic, name) for name in ("Add", "Sub", "Mul")})


@function("div", "safedivide")
def divide(c: Context, a: Term, b: Term) -> Term:
    result = _of(a.double / b.double, a, b, unless=c.op.Equal(b.double, 0))
    if not (a.is_exact and b.is_exact and (a.decimal or b.decimal)):
        return result
    scale = max(6, a.digits[1] + b.digits[0] + 1)
    return _as_decimal(c, result, a.digits[0] - a.digits[1] + b.digits[1] + scale, scale)


def _divisor(c: Context, b: Term) -> Value:
    """The processor traps on division by 0, and on the least integer by -1."""
    return c.op.Where(c.op.Equal(b.number, 0) | c.op.Equal(b.values, -1), 1, b.values)


@function("intdiv")
def quotient(c: Context, a: Term, b: Term) -> Term:
    if a.values.dtype.kind != "i" or b.values.dtype.kind != "i":
        raise UnsupportedError("DIV takes integers: give the column's type with --inputs or --sample")
    x, y = a.values.astype(np.int64), Term(b.values.astype(np.int64))
    return _of(c.op.Where(c.op.Equal(y.values, -1), -x, x / _divisor(c, y)), a, b, unless=c.op.Equal(y.values, 0))


@function("mod")
def remainder(c: Context, a: Term, b: Term) -> Term:
    a, b = c.alike([a, b])
    if a.decimal:
        unit = 10.0 ** a.decimal[1]
        rest = c.op.Mod(c.op.Round(a.values * unit), c.op.Round(b.values * unit), fmod=1) / unit
    elif a.number.dtype.kind == "f":
        rest = c.op.Mod(a.values, b.values, fmod=1)
    else:
        rest = a.values - a.values / _divisor(c, b) * _divisor(c, b)
    return replace(_of(rest, a, b, unless=c.op.Equal(b.values, 0)), decimal=a.decimal)


@function("pmod")
def positive_remainder(c: Context, a: Term, b: Term) -> Term:
    rest = remainder(c, a, b)
    lifted = remainder(c, _arithmetic("Add", c, rest, b), b)
    return replace(rest, values=c.op.Where(rest.values < 0, lifted.values, rest.values))


_REAL: dict[str, Callable[[Any, Value], Value]] = {
    **{
        name.lower(): functools.partial(lambda n, op, x: getattr(op, n)(x), name)
        for name in ("Exp", "Sqrt", "Sin", "Cos", "Tanh", "Atan", "Asin", "Acos")
    },
    "tan": lambda op, x: op.Tan(x),
    "sign": sign,
    "cbrt": cbrt,
    "expm1": expm1,
    "rint": lambda op, x: op.Round(x),
    "degrees": lambda op, x: x * (180 / np.pi),
    "radians": lambda op, x: x * (np.pi / 180),
}
FUNCTIONS.update({name: functools.partial(lambda f, c, a: _of(f(c.op, a.double), a), f) for name, f in _REAL.items()})
FUNCTIONS.update(
    {
        "neg": lambda c, a: replace(a, values=-a.number, untyped=False),
        "abs": lambda c, a: replace(a, values=abs(a.number), untyped=False),
        "pi": lambda c: Term(c.op.constant(np.pi, np.float64)),
        "ln": lambda c, a: _of(c.op.Log(a.double), a, unless=a.double <= 0),
        "log1p": lambda c, a: _of(log1p(c.op, a.double), a, unless=a.double <= -1),
        "floor": lambda c, a: a if a.values.dtype.kind == "i" else cast(c, _of(c.op.Floor(a.double), a), "bigint"),
        "ceil": lambda c, a: a if a.values.dtype.kind == "i" else cast(c, _of(c.op.Ceil(a.double), a), "bigint"),
        "isnull": lambda c, a: Term(a.is_null),
        "isnotnull": lambda c, a: Term(~a.is_null),
        "isnan": lambda c, a: Term(c.op.IsNaN(a.double) & ~a.is_null),
        "nanvl": lambda c, a, b: choose(c, [(_of(c.op.IsNaN(a.double), a), b)], a),
        "not": lambda c, a: _of(~a.truth, a),
        "if": lambda c, test, a, b: choose(c, [(test, a)], b),
        "nvl2": lambda c, test, a, b: choose(c, [(Term(~test.is_null), a)], b),
        "nullif": lambda c, a, b: replace(a, missing=any_of(a.missing, equal(c, a, b).truth)),
        "coalesce": lambda c, *terms: choose(c, [(Term(~a.is_null), a) for a in terms[:-1]], terms[-1]),
        "neq": lambda c, a, b: _of(~equal(c, a, b).values, a, b),
        "gt": lambda c, a, b: less(c, b, a),
        "lte": lambda c, a, b: _of(~less(c, b, a).values, a, b),
        "gte": lambda c, a, b: _of(~less(c, a, b).values, a, b),
        "between": lambda c, a, low, high: both(c, FUNCTIONS["gte"](c, a, low), FUNCTIONS["lte"](c, a, high)),
        "in": lambda c, a, *keys: functools.reduce(functools.partial(either, c), (equal(c, a, key) for key in keys)),
        "nullsafeneq": lambda c, a, b: Term(~same(c, a, b).values),
        "greatest": lambda c, *terms: functools.reduce(lambda a, b: _better(c, a, b, less(c, a, b)), terms),
        "least": lambda c, *terms: functools.reduce(lambda a, b: _better(c, a, b, less(c, b, a)), terms),
    }
)


@function("pow")
def power(c: Context, a: Term, b: Term) -> Term:
    x, y = a.double, b.double
    if y.const is not None and np.isfinite(y.const).all():
        return _of(x**y, a, b)
    # C gives 1 here, and Java NaN.
    return _of(c.op.Where(c.op.Equal(abs(x), 1) & ~(abs(y) < np.inf), np.nan, x**y), a, b)


def _logarithm(op: Builder, x: Value, base: Value, at_power: Callable[[float, float], float]) -> Value:
    """floor(log2(n)) hangs on the last digit at each power of the base, so there Java's answers come from a table."""
    y = op.Log(x) / op.Log(base)
    if base.const is None or not 2 <= (radix := base.const.item()) < 2**63:
        return y
    powers = [radix**exponent for exponent in range(int(64 / math.log2(radix)) + 1)]
    known = lookup(op, x, powers, [at_power(number, radix) for number in powers], np.nan)
    return op.Where(op.IsNaN(known), y, known)


@function("log")
def logarithm(c: Context, base: Term, a: Term) -> Term:
    y = _logarithm(c.op, c.rows(a.double), base.double, math.log)
    return _of(y, base, a, unless=(a.double <= 0) | (base.double <= 0))


@function("log_10")
def decimal_logarithm(c: Context, a: Term) -> Term:
    y = _logarithm(c.op, c.rows(a.double), c.op.constant(10, np.float64), lambda x, _: math.log10(x))
    return _of(y, a, unless=a.double <= 0)


def _rounded_integer(op: Builder, x: Value, zeros: int) -> Value:
    """A float64 would lose the digits of a large one."""
    if zeros > 18:
        raise UnsupportedError("it rounds an integer to over 18 zeros")
    wide, unit = x.astype(np.int64), int(10**zeros)
    kept = wide / unit * unit
    return (kept + (wide - kept) / (unit // 2) * unit).astype(x.dtype)


@function("round")
def rounded(c: Context, a: Term, digits: Term | None = None) -> Term:
    scale = 0 if digits is None else int(digits.constant)
    if a.number.dtype.kind == "i":
        return a if scale >= 0 else replace(a, values=_rounded_integer(c.op, a.values, -scale))
    kept = a.decimal and (
        a.decimal[0] - a.decimal[1] + 1 + max(0, min(scale, a.decimal[1])),
        max(0, min(scale, a.decimal[1])),
    )
    return replace(a, values=half_up(c.op, a.double, scale).astype(a.number.dtype), decimal=kept, untyped=False)


@function("eq")
def equal(c: Context, a: Term, b: Term) -> Term:
    """In Spark, NaN equals NaN and is above every number."""
    a, b = c.alike([a, b])
    found = c.op.Equal(a.values, b.values)
    return _of(found | (c.op.IsNaN(a.values) & c.op.IsNaN(b.values)) if a.values.dtype.kind == "f" else found, a, b)


@function("lt")
def less(c: Context, a: Term, b: Term) -> Term:
    a, b = c.alike([a, b])
    if a.values.dtype.kind not in "if":
        raise UnsupportedError("ONNX can order only numbers")
    x, y = a.values, b.values
    return _of(~(x >= y) & ~c.op.IsNaN(x) if x.dtype.kind == "f" else x < y, a, b)


@function("nullsafeeq", "is")
def same(c: Context, a: Term, b: Term) -> Term:
    return Term(a.is_null if b.untyped else equal(c, a, b).truth | (a.is_null & b.is_null))


@function("or")
def either(c: Context, a: Term, b: Term) -> Term:
    holds, null = a.truth | b.truth, any_of(a.missing, b.missing)
    return Term(holds, None if null is None else null & ~holds)


@function("and")
def both(c: Context, a: Term, b: Term) -> Term:
    null = any_of(a.missing, b.missing)
    return Term(a.truth & b.truth, None if null is None else null & (a.values | a.is_null) & (b.values | b.is_null))


def _where(condition: Value, a: Value, b: Value) -> Value:
    return (condition & a) | (~condition & b) if a.dtype.kind == "b" else condition.op.Where(condition, a, b)


def choose(c: Context, branches: Sequence[Sequence[Term]], otherwise: Term) -> Term:
    """The value of the first branch whose test is true."""
    *values, result = c.alike([*(value for _, value in branches), otherwise])
    for (test, _), value in zip(reversed(branches), reversed(values), strict=True):
        may_be_null = value.missing is not None or result.missing is not None
        null = _where(test.truth, value.is_null, result.is_null) if may_be_null else None
        result = replace(result, values=_where(test.truth, value.values, result.values), missing=null)
    return result


def _better(c: Context, a: Term, b: Term, b_wins: Term) -> Term:
    """Nulls are passed over."""
    return choose(c, [(Term(b_wins.truth | a.is_null), b)], a)


def _saturated(op: Builder, x: Value, dtype: Any) -> Value:
    """As int64. Java gives 0 for NaN, and the nearest int or long for what is out of range."""
    limits = np.iinfo(dtype)
    is_above, is_below = x >= float(limits.max), x <= float(limits.min)
    whole = op.Where(is_above | is_below | op.IsNaN(x), 0, x).astype(np.int64)
    return op.Where(is_above, limits.max, op.Where(is_below, limits.min, whole))


def cast(c: Context, a: Term, name: str, sizes: Sequence[int] = ()) -> Term:
    op, x = c.op, a.values
    if name in ("text", "varchar", "char"):
        return _of(as_text(x), a)
    if x.dtype == STRING or name not in (*_CASTS, "boolean", "decimal"):
        raise UnsupportedError(f"a cast {'from a string' if x.dtype == STRING else f'to {name}'} has no converter")
    if name == "boolean":
        return _of(~op.Equal(x.astype(np.float64), 0), a)
    if name == "decimal":
        precision, scale = (*sizes, 0)[:2] if sizes else (10, 0)
        x = half_up(op, x.astype(np.float64), scale)
        return replace(_of(x, a, unless=~(abs(x) < 10.0 ** (precision - scale))), decimal=(precision, scale))
    dtype = np.dtype(_CASTS[name])
    if dtype.kind == "i" and x.dtype.kind == "f":
        # A decimal wraps around, where a float stops at the limit.
        x = _saturated(op, x.astype(np.float64), np.promote_types(dtype, np.int64 if a.decimal else np.int32))
    return _of(x.astype(dtype), a)


def _on_texts(c: Context, a: Term, change: Callable[[Value], Value]) -> Term:
    return _of(change(c.op.Squeeze(c.rows(a.text), [1]))[:, None], a)


@functools.cache
def _upper_case() -> dict[str, str]:
    return {letter: letter.upper() for letter in map(chr, range(0x20000)) if letter.upper() != letter}


def _lengths(texts: Value) -> Value:
    op, letters = texts.op, characters(texts)
    ones = op.full(op.Shape(letters.rows), 1, np.int64)
    return op.ScatterElements(op.full([letters.count], 0, np.int64), letters.rows, ones, reduction="add").astype(
        np.int32
    )


def _trimmed(texts: Value) -> Value:
    op = texts.op
    letters = characters(texts).padded()
    solid = (~op.Equal(letters, " ") & ~op.Equal(letters, "")).astype(np.int64)
    inside = (op.CumSum(solid, 1) > 0) & (op.CumSum(solid, 1, reverse=1) > 0)
    return join(op.Where(inside, letters, "")).refine(texts.shape)


def _matching(a: Term, pattern: str) -> Term:
    return _of(matches(a.text, f"(?s:{pattern})"), a)


@function("like")
def like(c: Context, a: Term, pattern: Term) -> Term:
    pieces = re.findall(r"\\.|.", str(pattern.constant), re.S)
    return _matching(a, "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces))


@function("concat", "dpipe")
def concat(c: Context, *terms: Term) -> Term:
    return _of(functools.reduce(c.op.StringConcat, (as_text(term.values) for term in terms)), *terms)


FUNCTIONS.update(
    {
        "lower": lambda c, a: _on_texts(c, a, lower),
        "upper": lambda c, a: _on_texts(c, a, lambda texts: replace_characters(texts, _upper_case())),
        "length": lambda c, a: _on_texts(c, a, _lengths),
        "trim": lambda c, a: _on_texts(c, a, _trimmed),
        "startswith": lambda c, a, b: _matching(a, f"{re.escape(str(b.constant))}.*"),
        "endswith": lambda c, a, b: _matching(a, f".*{re.escape(str(b.constant))}"),
        "contains": lambda c, a, b: _matching(a, f".*{re.escape(str(b.constant))}.*"),
    }
)
