"""Reads numbers from strings."""

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.text.code_points import remembered, take
from onnxhub.ml.text.regex import Matches
from onnxhub.ml.text.tokenising import matches

_FLOAT = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity|nan))"
_INTEGER = r"[+-]?\d{1,18}"


def parse_floats(texts: Value, *, ascii_only: bool = False) -> tuple[Value, Value]:
    """`float(text)`, which is NaN where that raises, and where it does not."""
    return _parsed(texts, _FLOAT, "nan", np.dtype(np.float64), ascii_only)


def parse_integers(texts: Value) -> tuple[Value, Value]:
    """`int(text)`, which is 0 where that raises, and where it does not."""
    return _parsed(texts, _INTEGER, "0", np.dtype(np.int64), False)


@remembered
def _parsed(
    texts: Value, pattern: str, nothing: str, dtype: np.dtype[np.generic], ascii_only: bool
) -> tuple[Value, Value]:
    op = texts.op
    valid = matches(texts, rf"(?a)\s*{pattern}\s*")
    if not ascii_only:
        # Python also reads other scripts' digits and spaces, underscores and longer integers, and Cast does not.
        digits = pattern.replace(r"\d{1,18}", r"\d+").replace(r"\d+", r"\d(?:_?\d)*")
        op.require(valid | ~matches(texts, rf"\s*{digits}\s*"), "a number is too long, or not in plain ASCII digits")
    return op.Where(valid, texts, nothing).astype(dtype), valid


def digits_of(found: Matches, group: int, most: int) -> tuple[Value, Value]:
    """The number that a group of at most so many ASCII digits spells in each match, and its count of digits."""
    op = found.points.op
    starts, stops = found.span(group)
    places = stops[:, None] - np.arange(1, most + 1)
    codes = take(found.points.codes, op.Reshape(op.Max(places, 0), [-1]))
    digits = op.Where(places >= starts[:, None], op.Reshape(codes, [-1, most]) - ord("0"), 0)
    return op.ReduceSum(digits * 10 ** np.arange(most), [1], keepdims=0), stops - starts
