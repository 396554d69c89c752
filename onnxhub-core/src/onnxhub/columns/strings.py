"""The methods of `str`, on string `[N]` and with Python's arguments. pandas' and Polars' accessors build on them."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from onnxhub.columns.lists import order_codes
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ml import text
from onnxhub.ml.text import Regex, Tokens, cases, strings
from onnxhub.ml.text.patterns import class_of
from onnxhub.ml.text.regex import all_matches
from onnxhub.ml.text.replacements import changes


def constant(argument: object) -> str:
    """A string that a method looks for."""
    if not isinstance(argument, str):
        raise UnsupportedError("this string method can be traced only with a constant string as its argument")
    return str.__str__(argument)


def as_regex(pattern: Any, flags: int = 0) -> Regex:
    """From a string or a compiled pattern."""
    if isinstance(pattern, re.Pattern):
        pattern, flags = pattern.pattern, flags | pattern.flags
    if not isinstance(pattern, str):
        raise UnsupportedError("a regular expression can be traced only if it is a constant string")
    return Regex(str(pattern), int(flags))


def precedes(a: Value, b: Value, *, or_equals: bool = False) -> Value:
    """`a < b` by code point. One of the two may be a constant."""
    op = a.op
    first, second = op.Reshape(a, [-1]), op.Reshape(b, [-1])
    codes = order_codes(op.Concat(first, second, axis=0))
    cut = op.size(first, 0)
    left, right = op.Reshape(codes[:cut], op.Shape(a)), op.Reshape(codes[cut:], op.Shape(b))
    result = left <= right if or_equals else left < right
    return result.refine(a.shape if a.const is None else b.shape)


def literal(parts: str | tuple[str, ...]) -> str:
    """The pattern for a string, or for any of several."""
    options = parts if isinstance(parts, tuple) else (parts,)
    return f"(?:{'|'.join(re.escape(constant(part)) for part in options)})"


def count_matches(texts: Value, regex: Regex) -> Value:
    return strings.row_totals(all_matches(texts, regex).tokens()).refine(texts.shape)


def decomposed(texts: Value, form: str) -> Value:
    """`unicodedata.normalize`."""
    if form not in _DECOMPOSITIONS:
        raise UnsupportedError(f"the normal form {form} cannot be traced: use NFKD or NFD")
    return cases.translate(texts, _DECOMPOSITIONS[form])


@functools.cache
def _decomposition(form: Any) -> dict[str, str]:
    return changes(functools.partial(unicodedata.normalize, form))


_DECOMPOSITIONS = {form: functools.partial(_decomposition, form) for form in ("NFD", "NFKD")}


def _translate(texts: Value, table: Mapping[int, int | str | None]) -> Value:
    new = {chr(code): chr(to) if isinstance(to, int) else to or "" for code, to in table.items()}
    if new and not any(new.values()):
        return text.regex_replace(texts, f"[{re.escape(''.join(new))}]", "")
    return cases.translate(texts, _table_of(tuple(new.items())))


def _strip(side: strings.Side, texts: Value, to_strip: str | None = None) -> Value:
    return text.strip(texts, to_strip and constant(to_strip), side)


def _pad(side: strings.Side, texts: Value, width: int, fillchar: str = " ") -> Value:
    return strings.pad(texts, width, side, fillchar)


def _replace(texts: Value, old: str, new: str, count: int = -1) -> Value:
    if count == 0:
        return texts
    return text.regex_replace(texts, literal(old), constant(new).replace("\\", r"\\"), max(count, 0))


def _split(texts: Value, sep: str | None = None, maxsplit: int = -1) -> Tokens:
    if sep is None:
        return strings.words(texts, maxsplit)
    if maxsplit == 0:
        return text.regex_split(texts, r"[^\s\S]")
    return text.regex_split(texts, literal(sep), max(maxsplit, 0))


def _rsplit(texts: Value, sep: str | None = None, maxsplit: int = -1) -> Tokens:
    can_overlap = sep is not None and any(sep.startswith(sep[start:]) for start in range(1, len(sep)))
    if can_overlap or (sep is None and maxsplit >= 0):
        raise UnsupportedError("rsplit can be traced with a separator that cannot overlap itself")
    if sep is None or maxsplit <= 0:
        return _split(texts, sep, maxsplit)
    return text.regex_split(texts, literal(sep), maxsplit, True)


def _has_only_case(test: Callable[[str], bool], texts: Value) -> Value:
    allowed = _allowed_beside(test)
    return texts.op.RegexFullMatch(texts, pattern=f"{allowed}*{_class_where(test)}{allowed}*")


def _is_title(texts: Value) -> Value:
    """Each run of letters that have a case is one capital and then small ones."""
    capital, small, other = _class_where(str.istitle), _class_where(str.islower), _class_without_case()
    word = f"{capital}{small}*"
    return texts.op.RegexFullMatch(texts, pattern=f"{other}*{word}(?:{other}+{word})*{other}*")


@functools.cache
def _class_without_case() -> str:
    return class_of(changes(lambda letter: "" if letter.istitle() or letter.islower() else letter), negated=True)


def _all_are(test: Callable[[str], bool], texts: Value) -> Value:
    return texts.op.RegexFullMatch(texts, pattern=f"{_class_where(test)}+")


@functools.cache
def _class_where(test: Callable[[str], bool]) -> str:
    return class_of(filter(test, map(chr, range(0x110000))))


@functools.cache
def _allowed_beside(test: Callable[[str], bool]) -> str:
    """The characters that have no case, or the one that is asked for."""
    letter = "A" if test("A") else "a"
    return class_of(changes(lambda other: other if test(letter + other) else ""), negated=True)


@functools.cache
def _folded() -> dict[str, str]:
    return changes(str.casefold)


@functools.lru_cache(maxsize=16)
def _table_of(pairs: tuple[tuple[str, str], ...]) -> cases.Table:
    """Equal tables give one function, so that the graph is built once."""
    return lambda: dict(pairs)


_OF_ALL_CHARACTERS = (str.isalpha, str.isalnum, str.isdigit, str.isdecimal, str.isnumeric, str.isspace)

STR_METHODS: dict[str, Callable[..., Value | Tokens]] = {
    "lower": cases.lower_points,
    "upper": cases.upper,
    "casefold": lambda texts: cases.translate(texts, _folded),
    "title": cases.title,
    "capitalize": lambda texts: cases.title(texts, True),
    "translate": _translate,
    "strip": functools.partial(_strip, "both"),
    "lstrip": functools.partial(_strip, "left"),
    "rstrip": functools.partial(_strip, "right"),
    "removeprefix": lambda texts, prefix: text.regex_replace(texts, rf"\A{literal(prefix)}", ""),
    "removesuffix": lambda texts, suffix: text.regex_replace(texts, rf"{literal(suffix)}\Z", ""),
    "replace": _replace,
    "split": _split,
    "rsplit": _rsplit,
    "count": lambda texts, sub: count_matches(texts, Regex(literal(sub))),
    "find": lambda texts, sub: strings.find(texts, constant(sub)),
    "rfind": lambda texts, sub: strings.find(texts, constant(sub), last=True),
    "startswith": lambda texts, pat: text.matches(texts, f"{literal(pat)}(?s:.*)"),
    "endswith": lambda texts, pat: text.matches(texts, f"(?s:.*){literal(pat)}"),
    "zfill": lambda texts, width: strings.pad(texts, width, "left", "0", True),
    "ljust": functools.partial(_pad, "right"),
    "rjust": functools.partial(_pad, "left"),
    "center": functools.partial(_pad, "both"),
    "isupper": functools.partial(_has_only_case, str.isupper),
    "islower": functools.partial(_has_only_case, str.islower),
    "istitle": _is_title,
    "isascii": lambda texts: text.matches(texts, r"[\x00-\x7f]*"),
    **{test.__name__: functools.partial(_all_are, test) for test in _OF_ALL_CHARACTERS},
}
