"""Floats in decimal, digit for digit as Python rounds and writes them.

Python works on a float's exact value, so 0.35 rounds to 0.3. `x * 10` is 3.5 and has lost that. So the product is kept
as two floats whose sum is exact (Dekker, 1971).
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from onnxhub.columns.strings import STR_METHODS
from onnxhub.ir import STRING, Value
from onnxhub.ir.graphs import made_by
from onnxhub.ml import text

_MOST_NESTED_CHOICES = 32
MOST_DECIMALS = 18
EXACT_INTEGERS = 2.0**53
"""From here on, a float lacks the last digits of an integer."""

_SPLITTER = 2.0**27 + 1
_LARGEST = 9e18
_EXACT_POWERS = 10.0 ** np.arange(23)
_BINADES = 2.0 ** np.arange(-80, 64)


class Written(NamedTuple):
    texts: Value
    fits: Value
    """Where the number is within what the graph can write."""
    digits: Value
    """The integer that the texts are made from."""


class _Scaled(NamedTuple):
    nearest: Value
    """int64: the nearest integer, and the even one of two."""
    rest: Value
    fits: Value


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each, so that their products are exact."""
    spread = x * _SPLITTER
    high = spread - (spread - x)
    return high, x - high


def _scaled(size: Value, power: Any) -> _Scaled:
    """`size * power`, exactly, for a size that is not negative."""
    op = size.op
    fits = size * power < _LARGEST
    size = op.Where(fits, size, 0.0)
    product = size * power
    (high, low), (power_high, power_low) = _halves(size), _halves(power)
    error = high * power_high - product + high * power_low + low * power_high + low * power_low

    whole = op.Round(product)
    fraction = product - whole
    rest = fraction + error
    # Where the rounded product looks like a tie, its error says which way to go.
    is_past_a_tie = (abs(fraction) >= 0.5) & (fraction * error > 0)
    step = op.Where(is_past_a_tie, fraction * 2, op.Round(rest))
    return _Scaled(whole.astype(np.int64) + step.astype(np.int64), rest - step, fits)


def rounded(x: Value, decimals: int) -> Value:
    """Python's `round(x, decimals)`, for float64."""
    op, size = x.op, abs(x)
    if decimals == 0:
        return op.Round(x)
    if decimals > 0:
        power = _EXACT_POWERS[decimals]
        result = _scaled(size, power).nearest.astype(np.float64) / power
        has_such_digits = size * power < EXACT_INTEGERS
    else:
        power = _EXACT_POWERS[-decimals]
        rest = op.Mod(size, power, fmod=1)
        is_odd = op.Mod(size, 2 * power, fmod=1) >= power
        goes_up = (rest > power / 2) | ((rest >= power / 2) & is_odd)
        result = size - rest + op.Where(goes_up, power, 0.0)
        has_such_digits = size < np.inf
    # A product keeps the sign of a zero, which onnxruntime's Where does not.
    return op.Where(has_such_digits, result, size) * op.Where(is_negative(x), np.float64(-1), np.float64(1))


def is_negative(x: Value) -> Value:
    """Also for -0.0. onnxruntime's Where loses that sign, so it is taken before each."""
    if x.dtype.kind != "f":
        return x < 0

    @functools.cache
    def of(raw: ir.Value, depth: int) -> Value:
        value, choice = x.op.writer.wrap(raw), made_by(raw, "Where")
        if choice is None or depth > _MOST_NESTED_CHOICES:
            return (value < 0) | (1 / value < 0)
        condition, chosen, other = choice.inputs
        assert condition is not None
        return x.op.Where(x.op.writer.wrap(condition), of(chosen, depth + 1), of(other, depth + 1))

    return of(x.raw, 0)


def grouped(number: Value, separator: str) -> Value:
    """The digits of an int64 that is not negative, with the separator between the thousands."""
    digits = number.astype(STRING)
    if not separator:
        return digits
    return text.regex_replace(digits, r"(?<=\d)(?=(?:\d\d\d)+\Z)(\d)", separator + r"\1")


def fixed(size: Value, decimals: int, separator: str = "") -> Written:
    """`f"{size:.2f}"` and its like, for a float64 that is not negative."""
    unit = 10**decimals
    scaled = _scaled(size, float(unit))
    whole = scaled.nearest / unit
    texts = grouped(whole, separator)
    if decimals:
        texts = texts + "." + _padded(scaled.nearest - whole * unit, decimals)
    return _with_specials(size, Written(texts, scaled.fits, scaled.nearest))


def _padded(number: Value, width: int) -> Value:
    """The digits of a number below `10**width`, with zeros in front. Small tables are quicker than padding."""
    op, last = number.op, min(width, 2)
    table = np.array([f"{digits:0{last}}" for digits in range(10**last)], object)
    if width == last:
        return op.Gather(table, number)
    before = number / 10**last
    return _padded(before, width - last) + op.Gather(table, number - before * 10**last)


def shortest(size: Value) -> Written:
    """`repr(size)`, for a float64 that is not negative: the fewest digits that read back as the same float."""
    op = size.op
    binade = op.Gather(_BINADES, op.Max(op.ReduceSum((size[:, None] >= _BINADES).astype(np.int64), [1]) - 1, 0))
    half_gap = binade * (_EXACT_POWERS * 2.0**-53)
    scaled = _scaled(size[:, None], _EXACT_POWERS)
    # Floats lie twice as close below a power of two.
    allowed = op.Where(op.Equal(size[:, None], binade) & (scaled.rest > 0), half_gap / 2, half_gap)
    reads_back = (scaled.fits & (abs(scaled.rest) < allowed)).astype(np.int32)
    decimals = op.ArgMax(reads_back, axis=1)
    number = op.GatherElements(scaled.nearest, decimals, axis=1)[:, 0]
    fits = (op.GatherElements(reads_back, decimals, axis=1)[:, 0] > 0) & (size < 1e16)
    fits = fits & ((number > 0) | op.Equal(size, 0.0))

    digits, decimals = number.astype(STRING), decimals[:, 0]
    is_tiny = (size < 1e-4) & (size > 0)
    texts = op.Where(is_tiny, _with_exponent(digits, decimals), _with_point(digits, decimals))
    return _with_specials(size, Written(texts.refine(size.shape), fits, number))


def _with_point(digits: Value, decimals: Value) -> Value:
    op = digits.op
    zeros = np.array(["0" * count for count in range(len(_EXACT_POWERS) + 1)], object)
    digits = op.Gather(zeros, op.Max(decimals + 1 - text.lengths(digits), 0)) + digits
    point = text.lengths(digits) - decimals
    fraction = op.Where(decimals > 0, text.substring(digits, point), "0")
    return text.substring(digits, None, point) + "." + fraction


def _with_exponent(digits: Value, decimals: Value) -> Value:
    op = digits.op
    mantissa = STR_METHODS["rstrip"](text.substring(digits, None, 1) + "." + text.substring(digits, 1), ".")
    assert isinstance(mantissa, Value)
    return mantissa + "e-" + _padded(op.Max(decimals + 1 - text.lengths(digits), 0), 2)


def _with_specials(size: Value, finite: Written) -> Written:
    op = size.op
    is_finite = size < np.inf
    texts = op.Where(is_finite, finite.texts, op.Where(op.IsNaN(size), "nan", "inf"))
    return Written(texts, finite.fits | ~is_finite, finite.digits)
