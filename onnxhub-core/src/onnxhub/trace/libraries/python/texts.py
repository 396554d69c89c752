"""The operators and methods of one row's string."""

from __future__ import annotations

import codecs
import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.columns import strings as methods
from onnxhub.columns.lists import taken
from onnxhub.ir import STRING, Value
from onnxhub.ml import text
from onnxhub.ml.text import Tokens, parsing
from onnxhub.ml.text.code_points import code_points
from onnxhub.trace.flow.conditions import NEVER, Condition
from onnxhub.trace.flow.lanes import Lanes, innermost
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.python import lists, numbers, texts_in_python
from onnxhub.trace.libraries.python.operands import raise_where, reading, unsupported
from onnxhub.trace.rules import rule
from onnxhub.trace.values.cells import list_of
from onnxhub.trace.values.choices import cases_of, narrowed, select
from onnxhub.trace.values.entries import EachRow, are_plain, condition_of, content_of
from onnxhub.trace.values.lists import flattened, home_of
from onnxhub.trace.values.scalars import (
    Bytes,
    Number,
    Text,
    as_scalar,
    distinct,
    length,
    number,
    on_same_lanes,
    truth_value,
)
from onnxhub.trace.values.symbolic import mixes_rows
from onnxhub.trace.values.unknown import Unknown

_MOST_SUBSTRINGS = 100
"""Of a constant string up to this length, all parts are looked up at once."""
_KNOWN_CHARACTERS = [chr(code) for code in range(1, 0x3000)]


def as_text(x: object) -> Text:
    """A constant string as a scalar. One row's string passes."""
    found: Text = as_scalar(str.__str__(x) if isinstance(x, str) else x)
    return found


def result_of(value: Value | Tokens, lanes: Lanes) -> Any:
    """What a function of `ml.text` has made of one row's string."""
    if isinstance(value, Tokens):
        return list_of(value, lanes)
    value = lanes.sized(value)
    if value.dtype == STRING:
        return Text(value, lanes)
    if value.dtype == bool:
        return number(value, lanes)
    return length(value, lanes)


def size_of(x: Text) -> Any:
    """`len(x)`, in code points."""
    return result_of(text.lengths(x.vector), x.lanes)


def binary(name: str, a: object, b: object) -> object:
    """`+` and the comparisons, on two strings."""
    x, y = as_text(a), as_text(b)
    if name == "add":
        return joined([a, b])
    if name not in ("eq", "ne", "lt", "le", "gt", "ge"):
        unsupported(getattr(operator, f"__{name}__"), a, b)
    trace, (lanes, (first, second)) = running(), on_same_lanes(x, y)
    if name in ("eq", "ne"):
        is_possible = x.options is None or y.options is None or set(x.options) & set(y.options)
        same = trace.test(first.op.Equal(first, second), lanes) if is_possible else NEVER
        return truth_value(same if name == "eq" else ~same)
    if name in ("gt", "ge"):
        first, second = second, first
    return result_of(methods.precedes(first, second, or_equals=name in ("le", "ge")), lanes)


def joined(parts: list[Any]) -> Any:
    """Strings and constants, one after the other."""
    if (unknown := next((part for part in parts if isinstance(part, Unknown)), None)) is not None:
        return replace(unknown, outline="".join(map(outline_of, parts)))
    runs = [list(run) for _, run in itertools.groupby(parts, lambda part: isinstance(part, str) or id(part))]
    merged: list[object] = []
    for run in runs:
        merged += ["".join(run)] if isinstance(run[0], str) else run
    kept = [part for part in merged if not isinstance(part, str) or part]
    if len(kept) < 2:
        return kept[0] if kept else ""
    texts = list(map(as_text, kept))
    lanes, values = on_same_lanes(*texts)
    options = None
    if all(x.options for x in texts) and math.prod(len(x.options or ()) for x in texts) <= 128:
        options = distinct(list(map("".join, itertools.product(*(x.options or () for x in texts)))))
    return Text(functools.reduce(operator.add, values), lanes, "".join(map(outline_of, kept)), options=options)


def outline_of(x: object) -> str:
    """For a guard's message."""
    if isinstance(x, Text | Unknown):
        return x.outline
    return "a value" if holds_symbolic(x) else str(x)


@rule("builtins.str.join", raw=True)
@reading()
def _join(separator: object, iterable: object) -> object:
    entries = lists.entries_of(iterable)
    if any(isinstance(entry, EachRow) for entry in entries):
        mixes_rows("joining the texts of all rows")
    if not are_plain(content_of(entry) for entry in entries):
        if not isinstance(separator, str):
            refuse("join can be traced with a constant separator, for a list whose length depends on the data")
        flat = flattened(entries, home_of(entries))
        assert flat.lanes.parent is not None
        values = flat.lanes.filled(as_text(_only_texts(flat.item, flat.lanes)).on(flat.lanes))
        tokens = Tokens(values, flat.lanes.owners, flat.lanes.parent.count)
        return result_of(text.join_tokens(tokens, separator), flat.lanes.parent)
    parts, has_begun = [], NEVER
    for entry in entries:
        is_there, item = condition_of(entry), content_of(entry)
        gap, item = select(has_begun, separator, ""), _only_texts(item, None, is_there)
        parts += [gap, item] if is_there.is_constant else [select(is_there, joined([gap, item]), "")]
        has_begun |= is_there
    return joined(parts)


def _only_texts(item: object, lanes: Lanes | None, is_there: Condition = ~NEVER) -> object:
    """An item that is no string raises. With `lanes`, it is one of a list's, and raises for its row."""
    found: object = ""
    for holds, value in cases_of(narrowed(item)).values():
        if isinstance(value, Unknown):
            return value if lanes is None else value.refuse()
        if isinstance(value, Text | str):
            found = value if isinstance(found, str) and not found else select(holds, as_text(value), as_text(found))
            continue
        if lanes is not None and lanes.parent is not None:
            holds = running().test(lanes.totals(holds.on(lanes, running().op)) > 0, lanes.parent)
        raise_where(holds & is_there, TypeError, "join gets an item that is no string")
    return found


def repeated(x: object, times: object) -> Any:
    """`x * times`."""
    return _join("", lists.binary("mul", [x], times))


def cut(x: Text, starts: Value, stops: Value, lanes: Lanes) -> Text:
    """`x[start:stop]` for lanes within the text's own, with bounds that are in range. The text is read only once."""
    points = code_points(x.vector)
    origins = lanes.brought(points.starts, x.lanes)
    return Text(lanes.sized(points.cut(lanes.filled(origins + starts), lanes.filled(origins + stops)).texts()), lanes)


def item(given: object, key: object) -> Any:
    """`given[key]`, for an index or a slice."""
    if isinstance(given, str) and not isinstance(key, slice):
        return lists.item(list(given), key)
    x = as_text(given)
    if not isinstance(key, slice):
        place, lanes = lists.checked_place(key, size_of(x), "string")
        op, size = place.op, size_of(x).on(lanes)
        return cut(x, op.Min(op.Max(place, 0), size), op.Min(op.Max(place + 1, 0), size), lanes)
    if key.step not in (None, 1):
        return _join("", lists.item(characters(x), key))
    if not holds_symbolic(key):
        return result_of(text.substring(x.vector, key.start, key.stop), x.lanes)
    lanes = innermost([x.lanes, *lists.lanes_of_slice(key)])
    start, count, _ = lists.slice_bounds(key, size_of(x), lanes)
    return cut(x, start, start + count, lanes)


def characters(x: Text) -> list[object]:
    """`list(x)`."""
    return list_of(text.regex_findall(x.vector, "(?s:.)"), x.lanes)


def contains(whole: Any, part: Any) -> Any:
    """`part in whole`."""
    if not isinstance(part, Text | str):
        unsupported(operator.contains, whole, part)
    if isinstance(part, str):
        return result_of(text.matches(whole.vector, f"(?s:.*){methods.literal(part)}(?s:.*)"), whole.lanes)
    if isinstance(whole, str) and len(whole) <= _MOST_SUBSTRINGS:
        parts = sorted({whole[i:j] for j in range(len(whole) + 1) for i in range(j + 1)})
        return truth_value(lists.contains(parts, part))
    return call(operator.ge, call(texts_in_python.find, whole, part), 0)


def _method(name: str, x: object, *arguments: object, **options: object) -> object:
    """A method of `str`. With arguments that are data, it is the one that is written in Python."""
    if not isinstance(x, Text | str):
        unsupported(getattr(str, name), x)
    has_places = name in ("find", "startswith", "endswith", "count") and len(arguments) > 1
    if (has_places or holds_symbolic((arguments, options))) and name in texts_in_python.METHODS:
        return call(texts_in_python.METHODS[name], x, *arguments, **options)
    if any(not isinstance(x, str | int | tuple | dict | Text | Number | None) for x in arguments):
        unsupported(getattr(str, name), x, *arguments)
    x = as_text(x)
    return result_of(methods.STR_METHODS[name](x.vector, *arguments, **options), x.lanes)


@rule("builtins.str.encode")
def _encode(x: Text, encoding: str = "utf-8", errors: str = "strict") -> Bytes:
    """For `text.encode("ascii", "ignore").decode()`."""
    if encoding.lower() != "ascii" or errors not in ("ignore", "replace"):
        refuse('encode can be traced only as encode("ascii", "ignore") or encode("ascii", "replace")')
    mark = {"ignore": "", "replace": "?"}[errors]
    return Bytes(text.regex_replace(x.vector, r"[^\x00-\x7f]", mark), x.lanes)


@rule("builtins.bytes.decode")
def _decode(x: Bytes, encoding: str = "utf-8", errors: str = "strict") -> Text:
    if codecs.lookup(encoding).name not in ("utf-8", "ascii", "iso8859-1"):
        refuse("decode can be traced with ASCII or UTF-8")
    return Text(x.value, x.lanes)


@rule("builtins.str.item", "builtins.str.tolist")
def _as_pythons(x: Text) -> Text:
    """One row's string may stand for one of NumPy's, as a model's label does."""
    return x


@rule("builtins.ord")
def _ord(x: Text) -> object:
    if not isinstance(x, Text):
        unsupported(ord, x)
    trace, codes = running(), ml.lookup(x.value.op, x.value, _KNOWN_CHARACTERS) + 1
    raise_where(trace.test(~x.value.op.Equal(size_of(x).value, 1), x.lanes), TypeError, "ord() needs one character")
    trace.fail_where(trace.test(codes < 1, x.lanes), "ord() gets a character past U+3000")
    return number(codes, x.lanes, bound=len(_KNOWN_CHARACTERS))


@rule("builtins.chr")
def _chr(code: Number) -> Text:
    trace, places = running(), numbers.as_index(code).value - 1
    is_outside = (places < 0) | (places >= len(_KNOWN_CHARACTERS))
    trace.fail_where(trace.test(is_outside, code.lanes), "chr() gets a code that is 0, negative or past U+3000")
    return Text(taken(trace.op.constant(np.array(_KNOWN_CHARACTERS, object)), places), code.lanes)


def parsed(x: Text, parse: Callable[[Value], tuple[Value, Value]], bound: int | None = None) -> object:
    """`int(x)` or `float(x)`."""
    trace = running()
    with trace.guards_as_limits(x.lanes):
        values, valid = parse(x.vector)
    raise_where(trace.test(~valid, x.lanes), ValueError, "a string is no number")
    return number(x.lanes.sized(values), x.lanes, bound=bound)


def as_float(x: Text) -> object:
    """`float(x)`."""
    return parsed(x, parsing.parse_floats)


def as_int(x: Text) -> object:
    """`int(x)`, for up to 18 digits."""
    return parsed(x, parsing.parse_integers, 10**18)


@rule("unicodedata.normalize")
def _normalize(form: str, x: Text) -> object:
    return result_of(methods.decomposed(x.vector, form), x.lanes)


for _name in methods.STR_METHODS:
    rule(f"builtins.str.{_name}")(functools.partial(_method, _name))
