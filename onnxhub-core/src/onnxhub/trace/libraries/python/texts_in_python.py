"""Methods of `str` that are written in Python: by other methods, or for arguments that depend on the data."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Mapping
from typing import Any

from onnxhub.trace.rules import registry

IS_INTERPRETED = True

rule = registry.rule
_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def find(text: str, part: str, start: int = 0, end: int | None = None) -> int:
    """`str.find`."""
    if start < 0:
        start = max(start + len(text), 0)
    text = text[:end]
    size = len(part)
    for place in range(start, len(text) - size + 1):
        if text[place : place + size] == part:
            return place
    return -1


def _starts_with(text: str, prefix: object, start: int = 0, end: int | None = None) -> bool:
    text = text[start:end]
    options = prefix if isinstance(prefix, tuple) else (prefix,)
    return any(text[: len(option)] == option for option in options)


def _ends_with(text: str, suffix: object, start: int = 0, end: int | None = None) -> bool:
    text = text[start:end]
    options = suffix if isinstance(suffix, tuple) else (suffix,)
    return any(not option or text[-len(option) :] == option for option in options)


def _count(text: str, part: str, start: int = 0, end: int | None = None) -> int:
    """`str.count`, whose matches do not overlap."""
    text = text[start:end]
    found = free_from = 0
    size = len(part)
    for place in range(len(text) - size + 1):
        if place >= free_from and text[place : place + size] == part:
            found += 1
            free_from = place + size
    return found


def _replace(text: str, old: str, new: str) -> str:
    kept = []
    free_from, size = 0, len(old)
    for place in range(len(text) + 1):
        if place >= free_from and text[place : place + size] == old:
            kept.append(new)
            free_from = place + size
        if place >= free_from:
            kept.append(text[place : place + 1])
    return "".join(kept)


def _cut_at(text: str, matches: list[re.Match[str]], most: int) -> tuple[list[tuple[str, re.Match[str]]], str]:
    """Each match with the text before it, and the text behind the last. A `most` of 0 stands for all matches."""
    if most:
        matches = matches[: max(most, 0)]
    starts = [0] + [match.end() for match in matches]
    pairs = [(text[start : match.start()], match) for start, match in zip(starts, matches, strict=False)]
    return pairs, text[starts[-1] :]


def replace_matches(text: str, matches: list[re.Match[str]], function: Callable[..., Any], count: int) -> str:
    """`re.sub` with a function. Where that gives None, the match is dropped."""
    pairs, rest = _cut_at(text, matches, count)
    parts = []
    for before, match in pairs:
        new = function(match)
        parts.append(before + ("" if new is None else new))
    return "".join(parts) + rest


def split_at_matches(text: str, matches: list[re.Match[str]], most: int) -> list[object]:
    """`re.split` with a pattern whose groups are kept."""
    pairs, rest = _cut_at(text, matches, most)
    return [*[part for before, match in pairs for part in (before, *match.groups())], rest]


METHODS: dict[str, Callable[..., object]] = {
    "find": find,
    "startswith": _starts_with,
    "endswith": _ends_with,
    "count": _count,
    "replace": _replace,
    "removeprefix": lambda text, prefix: text[len(prefix) :] if text.startswith(prefix) else text,
    "removesuffix": lambda text, suffix: text[: len(text) - len(suffix)] if text.endswith(suffix) else text,
    "ljust": lambda text, width, fill=" ": text + fill * (width - len(text)),
    "rjust": lambda text, width, fill=" ": fill * (width - len(text)) + text,
}


@rule("builtins.str.index")
def _index(text: str, *arguments: Any) -> int:
    place = text.find(*arguments)
    if place < 0:
        raise ValueError("substring not found")
    return place


@rule("builtins.str.rindex")
def _last_index(text: str, part: str) -> int:
    place = text.rfind(part)
    if place < 0:
        raise ValueError("substring not found")
    return place


@rule("builtins.str.partition")
def _partition(text: str, separator: str) -> tuple[str, str, str]:
    place = text.find(separator)
    if place < 0:
        return (text, "", "")
    return (text[:place], separator, text[place + len(separator) :])


@rule("builtins.str.rpartition")
def _last_partition(text: str, separator: str) -> tuple[str, str, str]:
    place = text.rfind(separator)
    if place < 0:
        return ("", "", text)
    return (text[:place], separator, text[place + len(separator) :])


@rule("builtins.str.splitlines")
def _lines(text: str) -> list[str]:
    lines = _LINE_BREAK.split(text)
    return lines if lines[-1] else lines[:-1]


@rule("string.capwords")
def _capital_words(s: str, sep: str | None = None) -> str:
    return (sep or " ").join([word.capitalize() for word in s.split(sep)])


@rule("string.Template.substitute")
def _substitute(template: string.Template, mapping: Mapping[str, object] | tuple[()] = (), /, **more: object) -> str:
    values = dict(mapping, **more)
    parts, done = [], 0
    for found in template.pattern.finditer(template.template):
        name = found["named"] or found["braced"]
        parts.append(template.template[done : found.start()])
        parts.append(template.delimiter if name is None else str(values[name]))
        done = found.end()
    return "".join([*parts, template.template[done:]])
