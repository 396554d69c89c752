"""Strings, with the ops that stock onnxruntime has."""

import functools
import re
import string
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import lookup, text
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.arithmetic import is_negative
from onnxhub_tf.ops.operands import (
    arange,
    filled,
    flat,
    known,
    known_ints,
    largest,
    long,
    product,
    reshape,
    scalar,
    shaped_like,
    size,
    sizes,
)
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.scattering import segments
from onnxhub_tf.ops.sparse import ascending
from onnxhub_tf.ops.table import converts, rows

SPACES = " \t\n\v\f\r"


def _per_row(tokens: text.Tokens, amounts: Value | None = None) -> Value:
    return segments(
        "add", tokens.rows.op, filled(tokens.rows, 1) if amounts is None else amounts, tokens.rows, tokens.count
    )


def _before(tokens: text.Tokens, amounts: Value) -> Value:
    """The sum of the amounts of the earlier tokens of the same row."""
    op = amounts.op
    return op.CumSum(amounts, 0, exclusive=1) - op.Gather(splits_of(op, _per_row(tokens, amounts)), tokens.rows)


def for_each(x: Value, function: Callable[[Value], Value], dtype: Any = STRING) -> Value:
    """A function of string `[N]`, for strings of any shape. It runs on groups, so that memory follows their length."""
    (result,) = text.in_groups(flat(x), lambda part, _: [function(part)], [dtype])
    return shaped_like(result, x)


def _tokenised(x: Value, function: Callable[[Value], text.Tokens]) -> text.Tokens:
    """The same for a function that splits string `[N]`."""

    def one_group(part: Value, first_row: Value) -> list[Value]:
        tokens = function(part)
        return [tokens.values, tokens.rows + first_row]

    values, rows = text.in_groups(x, one_group, [STRING, np.int64])
    return text.Tokens(values, rows, x.op.size(x, 0))


@functools.cache
def _upper_case() -> dict[str, str]:
    return {letter: letter.upper() for letter in map(chr, range(sys.maxunicode + 1)) if letter.upper() != letter}


@converts("StringLower")
def lower(op: Builder, x: Value, *, encoding: str) -> Value:
    ascii_letters = {letter: letter.lower() for letter in string.ascii_uppercase}
    return for_each(x, text.lower if encoding else lambda part: text.replace_characters(part, ascii_letters))


@converts("StringUpper")
def upper(op: Builder, x: Value, *, encoding: str) -> Value:
    letters = _upper_case() if encoding else {letter: letter.upper() for letter in string.ascii_lowercase}
    return for_each(x, lambda part: text.replace_characters(part, letters))


rows(
    {
        "StringJoin": lambda op, *xs, separator: functools.reduce(lambda a, b: _then(a, separator) + b, xs),
        "StaticRegexFullMatch": lambda op, x, *, pattern: op.RegexFullMatch(x, pattern=pattern),
        "RegexFullMatch": lambda op, x, pattern: op.RegexFullMatch(x, pattern=known(pattern, "pattern").item()),
    }
)


def _then(x: Value, suffix: str) -> Value:
    return x + suffix if suffix else x


@converts("ReduceJoin", note="constant axes")
def reduce_join(op: Builder, x: Value, axes: Value, *, keep_dims: bool, separator: str) -> Value:
    # The first axis named varies fastest.
    joined = [axis % x.rank for axis in reversed(known_ints(axes, "axis"))]
    others, dims = [axis for axis in range(x.rank) if axis not in joined], sizes(x)
    moved = op.Transpose(x, perm=others + joined) if x.rank else x
    matrix = reshape(moved, [product(dims[axis] for axis in group) for group in (others, joined)])
    result = text.join(op.Concat(_then(matrix[:, :-1], separator), matrix[:, -1:], axis=1))
    return reshape(result, [1 if a in joined else dims[a] for a in range(x.rank) if keep_dims or a in others])


@converts("UnsortedSegmentJoin")
def segment_join(op: Builder, x: Value, ids: Value, count: Value, *, separator: str) -> Value:
    inner = sizes(x)[ids.rank :]
    cells = flat(flat(long(ids))[:, None] * product(inner) + arange(op, product(inner)))
    order = ascending(op, cells)
    tokens = text.Tokens(flat(x)[order], cells[order], scalar(long(count)) * product(inner))
    # No separator comes before the first string that is not empty.
    is_first = op.Equal(_before(tokens, long(~op.Equal(tokens.values, ""))), 0)
    leads = op.Gather(np.array([separator, ""], object), long(is_first))
    return reshape(text.join(tokens.changed(leads + tokens.values).padded()), [scalar(long(count)), *inner])


def _widths(op: Builder, characters: text.Tokens, unit: str) -> Value:
    widths = filled(characters.rows, 1)
    for first in (0x80, 0x800, 0x10000) if unit == "BYTE" else ():
        widths = widths + long(op.RegexFullMatch(characters.values, pattern=f"[\\x{{{first:X}}}-\\x{{10FFFF}}]"))
    return widths


@converts("StringLength")
def length(op: Builder, x: Value, *, unit: str) -> Value:
    characters = _tokenised(flat(x), text.characters)
    return shaped_like(_per_row(characters, _widths(op, characters, unit)).astype(np.int32), x)


@converts("Substr", note="never cuts a character in two")
def substring(op: Builder, x: Value, start: Value, count: Value, *, unit: str) -> Value:
    x = op.Expand(x, op.Shape(start))
    starts, counts = (flat(op.Expand(long(number), op.Shape(x))) for number in (start, count))

    def one_group(part: Value, first_row: Value) -> list[Value]:
        places = first_row + arange(op, op.size(part, 0))
        return [_substrings(op, part, starts[places], counts[places], unit)]

    return shaped_like(text.in_groups(flat(x), one_group, [STRING])[0], x)


def _substrings(op: Builder, x: Value, first: Value, count: Value, unit: str) -> Value:
    characters = text.characters(x)
    widths = _widths(op, characters, unit)
    lengths = _per_row(characters, widths)
    op.require(abs(first) <= lengths, "a substring starts outside its string")
    first = op.Where(first < 0, first + lengths, first)
    stop = op.Where(count < 0, lengths, first + op.Min(count, lengths))
    begins, first, stop = _before(characters, widths), first[characters.rows], stop[characters.rows]
    kept = (begins >= first) & (begins + widths <= stop)
    if unit == "BYTE":
        touched = (begins + widths > first) & (begins < stop) & (first < stop)
        op.require(kept | ~touched, "a substring cuts a character in two, and ONNX strings must be UTF-8")
    return text.join(characters.where(kept).padded())


@converts("StringStrip")
def strip(op: Builder, x: Value) -> Value:
    return for_each(x, functools.partial(_stripped, op))


def _stripped(op: Builder, x: Value) -> Value:
    characters = text.characters(x)
    solid = long(lookup(op, characters.values, list(SPACES)) < 0)
    before = _before(characters, solid)
    kept = (before + solid > 0) & (before < _per_row(characters, solid)[characters.rows])
    return text.join(characters.where(kept).padded())


def _split_at(op: Builder, tokens: text.Tokens, separator: str, most: int | None = None) -> text.Tokens:
    # One more string keeps the kernel's input and output from being empty. An empty string is one empty token.
    strings = op.Concat(tokens.values, np.array(["."], object), axis=0)
    parts, counts = op.node("StringSplit", strings, delimiter=separator, maxsplit=most, outputs=2)
    split = text.Tokens.of(parts[:-1], arange(op, size(parts, 1)) < op.Max(counts[:-1], 1)[:, None])
    return text.Tokens(split.values, tokens.rows[split.rows], tokens.count)


def _split(op: Builder, x: Value, separators: list[str], skip_empty: bool, most: int | None = None) -> text.Tokens:
    def at_each(part: Value) -> text.Tokens:
        tokens = text.Tokens(part, arange(op, size(part, 0)), op.size(part, 0))
        for separator in separators:
            tokens = _split_at(op, tokens, separator, most)
        return tokens

    tokens = _tokenised(x, at_each)
    return tokens.where(~op.Equal(tokens.values, "")) if skip_empty else tokens


def _as_sparse(op: Builder, tokens: text.Tokens) -> list[Value]:
    columns = _before(tokens, filled(tokens.rows, 1))
    indices = op.Concat(tokens.rows[:, None], columns[:, None], axis=1)
    return [indices, tokens.values, op.vector(tokens.count, largest(columns, -1) + 1)]


@converts("StringSplitV2", note="constant separator")
def split(op: Builder, x: Value, separator: Value, *, maxsplit: int) -> list[Value]:
    if given := known(separator, "separator").item():
        return _as_sparse(op, _split(op, x, [given], False, maxsplit if maxsplit > 0 else None))
    if maxsplit > 0:
        raise UnsupportedError("splitting at white space with maxsplit has no converter: name the separator")
    return _as_sparse(op, _split(op, x, list(SPACES), True))


@converts("StringSplit", note="constant ASCII delimiters; only ASCII strings split into bytes")
def split_at_any(op: Builder, x: Value, delimiters: Value, *, skip_empty: bool) -> list[Value]:
    given = known(delimiters, "delimiter").item()
    if not given.isascii():
        raise UnsupportedError("it splits at single bytes of a character, and ONNX strings must be UTF-8")
    if not given:
        op.require(op.RegexFullMatch(x, pattern="[[:ascii:]]*"), "a string to split into bytes is not ASCII")
        return _as_sparse(op, _tokenised(x, text.characters))
    tokens = _split(op, x, sorted(set(given)), skip_empty)
    return _as_sparse(op, tokens if skip_empty else tokens.where(~op.Equal(x, "")[tokens.rows]))


@converts("StringNGrams", note="without padding")
def ngrams(
    op: Builder,
    words: Value,
    splits: Value,
    *,
    separator: str,
    ngram_widths: list[int],
    pad_width: int,
    preserve_short_sequences: bool,
    left_pad: str,
    right_pad: str,
) -> list[Value]:
    if pad_width or preserve_short_sequences:
        raise UnsupportedError("n-grams with pad_values or preserve_short_sequences have no converter")
    tokens = text.Tokens(words, places_of(op, splits)[0], op.size(splits, 0) - 1)
    grams = text.Tokens.concat([tokens.ngrams(width, separator) for width in ngram_widths])
    return [grams.values[ascending(op, grams.rows)], splits_of(op, _per_row(grams)).astype(splits.dtype)]


@converts("StringToNumber")
def to_number(op: Builder, x: Value, *, out_type: DType) -> Value:
    # The runtime would read "12abc" as 12, where TensorFlow fails.
    decimal = r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan|0x[\da-f.]+(p[-+]?\d+)?"
    pattern = rf"(?i)\s*[-+]?({decimal})\s*" if out_type.kind == "f" else r"\s*-?\d+\s*"
    op.require(op.RegexFullMatch(x, pattern=pattern), "a string is not a number")
    return x.astype(np.float64 if out_type.kind == "f" else out_type).astype(out_type)


@converts("AsString", note="integers and booleans, and floats in fixed notation")
def as_string(op: Builder, x: Value, *, precision: int) -> Value:
    if x.dtype == bool:
        return op.Gather(np.array(["false", "true"], object), long(x))
    if x.dtype.kind != "f":
        return x.astype(STRING)
    digits = 6 if precision < 0 else precision
    if x.dtype == np.float64 or digits > 12:
        raise UnsupportedError("printing float64 numbers, or more than 12 decimals, has no converter")
    # A float32's fraction times a small power of ten is exact in float64, so it rounds as printf does.
    number = abs(x.astype(np.float64))
    oddity = long(op.IsNaN(number)) + long(op.IsInf(number)) * (2 + long(x < 0))
    number = op.Where(oddity > 0, 0, number)
    op.require(number < 2.0**63, "a number is too large to print")
    fraction = op.Round((number - op.Floor(number)) * 10.0**digits) if digits else op.Round(number) - op.Floor(number)
    whole = long(op.Floor(number)) + long(fraction) / 10**digits
    result: Value = op.Gather(np.array(["", "-"], object), long(is_negative(x))) + whole.astype(STRING)
    for place in range(digits):
        digit = op.Mod(long(fraction) / 10 ** (digits - 1 - place), 10).astype(STRING)
        result = (result if place else result + ".") + digit
    return op.Where(oddity > 0, op.Gather(np.array(["", "nan", "inf", "-inf"], object), oddity), result)


def plain_class(pattern: str) -> list[str] | None:
    """The characters of a pattern that is one class of ASCII characters, which RE2 and Python read alike."""
    if not re.fullmatch(r"\[(?!\^)(\\[^\w]|[^\\\[\]])+\]", pattern) or not pattern.isascii():
        return None
    body: Any = re.sub(r"(?<!\\)([&~|])", r"\\\1", pattern)
    try:
        return [letter for letter in map(chr, range(128)) if re.fullmatch(body, letter)]
    except re.error:
        return None
