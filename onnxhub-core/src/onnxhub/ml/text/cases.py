"""Changes of case, and other maps of characters, on code points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from onnxhub.ir import Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text import unjoined
from onnxhub.ml.text.code_points import (
    END,
    CodePoints,
    code_points,
    following,
    known_points,
    preceding,
    remembered,
    take,
)
from onnxhub.ml.text.patterns import class_of
from onnxhub.ml.text.regex_engine import Engine, any_true
from onnxhub.ml.text.replacements import changes, lower_case, lower_in_pieces, replaced, sigma_context

Table: TypeAlias = Callable[[], Mapping[str, str]]
"""Gives what each character that changes becomes."""


def lower(texts: Value) -> Value:
    """`text.lower()`."""
    if known_points(texts) is None and unjoined.can_join(texts.op):
        return lower_in_pieces(texts)
    return lower_points(texts)


def upper(texts: Value) -> Value:
    """`text.upper()`."""
    return translate(texts, _upper_case)


@remembered
def lower_points(texts: Value) -> Value:
    """`lower`, for texts whose code points the next method is likely to read."""
    points = code_points(texts)
    if points.is_lower:
        return texts
    if not unjoined.can_join(texts.op):
        return replace(_lowered_without_joins(points), is_lower=True).texts(texts)
    return replace(_translated(points, lower_case(), _lowered_letters, by_context="Σ"), is_lower=True).texts(texts)


@remembered
def translate(texts: Value, table: Table) -> Value:
    """`text.translate`."""

    def letters(points: CodePoints) -> Value:
        return points.has(replaced(points.alphabet, table()))

    return _translated(code_points(texts), table(), letters).texts(texts)


@remembered
def title(texts: Value, first_only: bool = False, tables: tuple[Table, Table] | None = None) -> Value:
    """`text.title()`, or else `text.capitalize()`. `tables` give other capitals and small letters than Python's."""
    points = code_points(texts)
    is_break = points.is_end if first_only else ~_is_of(points, _cased())
    if tables is None:
        capitals, small = points.has(replaced(points.alphabet, _title_case())), _lowered_letters(points)
    else:
        capitals, small = (points.has(replaced(points.alphabet, table())) for table in tables)
    letters = texts.op.Where(Engine(points).behind(is_break), capitals, small)
    return points.spelled(letters, points.places).refine(texts.shape)


def _translated(
    points: CodePoints, table: Mapping[str, str], letters: Callable[[CodePoints], Value], by_context: str = ""
) -> CodePoints:
    """Most characters become one other of their own kind, ASCII or not, and only the alphabet has to change.

    A batch with any other is spelled out from `letters`, which gives the string for each place.
    """
    op = points.op
    plain = {old: new for old, new in table.items() if len(new) == 1 and old.isascii() == new.isascii()}
    unusual = sorted({*table.keys() - plain.keys(), *by_context})

    def spelled_out() -> list[Value]:
        result = code_points(points.spelled(letters(points), points.places))
        return [result.codes, result.rare]

    def in_alphabet() -> list[Value]:
        codes = np.array([*(ord(plain.get(chr(code), chr(code))) for code in range(END)), END])
        recoded = op.Concat(codes, op.Range(END + 1, op.size(points.rare, 0) + (END + 1), 1), axis=0)
        rare = {old: new for old, new in plain.items() if not old.isascii()}
        return [points.has(recoded), replaced(points.rare, rare) if rare else points.rare]

    if any(map(str.isascii, unusual)):
        codes, rare = spelled_out()
    elif not unusual:
        codes, rare = in_alphabet()
    else:
        codes, rare = op.if_(any_true(lookup(op, points.rare, unusual) >= 0), spelled_out, in_alphabet)
    return CodePoints(codes, rare)


def _is_of(points: CodePoints, pattern: str) -> Value:
    return points.has(points.op.RegexFullMatch(points.alphabet, pattern=pattern))


def _lowered_letters(points: CodePoints) -> Value:
    return points.op.Where(_is_final_sigma(points), "ς", points.has(replaced(points.alphabet, lower_case())))


def _lowered_without_joins(points: CodePoints) -> CodePoints:
    op = points.op
    letters = op.Concat(replaced(points.alphabet, lower_case()), np.array(["ς"], object), axis=0)
    codes = op.Where(_is_final_sigma(points), op.size(letters, 0) - 1, points.codes)
    return unjoined.respelled(codes, letters)


def _is_final_sigma(points: CodePoints) -> Value:
    """Σ becomes ς after a cased letter and before none, skipping marks such as apostrophes."""
    op = points.op
    cased, skipped = sigma_context()
    is_cased, counts = _is_of(points, cased), ~_is_of(points, skipped)
    after_letter = Engine(points).behind(take(is_cased, preceding(counts)))
    before_letter = take(take(is_cased, following(counts)), op.Min(points.places + 1, points.last))
    return points.has(op.Equal(points.alphabet, "Σ")) & after_letter & ~before_letter


@functools.cache
def _upper_case() -> dict[str, str]:
    return changes(str.upper)


@functools.cache
def _title_case() -> dict[str, str]:
    return changes(str.title)


@functools.cache
def _cased() -> str:
    return class_of(changes(lambda text: text if f"{text}a".title().endswith("A") else ""))
