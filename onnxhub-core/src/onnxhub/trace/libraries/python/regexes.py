"""The functions of `re` and the methods of a pattern, on one row's string."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from onnxhub.columns.strings import as_regex, constant
from onnxhub.ir import Value
from onnxhub.ml import text
from onnxhub.ml.text import Regex
from onnxhub.ml.text.regex import Matches, Mode, all_matches, first_matches
from onnxhub.ml.text.regex_syntax import Group
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import Callback
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.parameters import Pattern
from onnxhub.trace.libraries.python import texts_in_python
from onnxhub.trace.libraries.python.operands import unsupported
from onnxhub.trace.libraries.python.texts import cut, result_of
from onnxhub.trace.rules import F, rule
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.entries import Run
from onnxhub.trace.values.scalars import Number, Scalar, Text
from onnxhub.trace.values.symbolic import Move, Symbolic


@dataclass(frozen=True, eq=False, repr=False)
class Match(Symbolic):
    string: Text
    regex: Regex

    stands_for = "re.Match"

    def truth(self) -> Condition:
        return ALWAYS

    def _part(self, number: int) -> tuple[Text, Condition]:
        """A group's text, which is empty where the group took no part, and where it took part."""
        raise NotImplementedError

    def _span(self, number: int) -> tuple[object, ...]:
        raise NotImplementedError

    def _number(self, group: int | str) -> int:
        """A group's number, from that or from its name."""
        compiled = self.regex.compiled
        number = compiled.groupindex.get(group, -1) if isinstance(group, str) else group
        if not 0 <= number <= compiled.groups:
            throw(IndexError("no such group"))
        return number

    def _group(self, group: int | str, default: object = None) -> object:
        """A group's text, or the default where it took no part."""
        number = self._number(group)
        found, took_part = self._part(number)
        if (isinstance(default, str) and not default) or number in _sure_groups(self.regex):
            return found
        return select(took_part, found, default)

    def group(self, *groups: int | str) -> Any:
        if len(groups) > 1:
            return tuple(map(self._group, groups))
        return self._group(groups[0] if groups else 0)

    def __getitem__(self, group: int | str) -> Any:
        return self._group(group)

    def groups(self, default: object = None) -> tuple[Any, ...]:
        return tuple(self._group(number + 1, default) for number in range(self.regex.compiled.groups))

    def groupdict(self, default: object = None) -> dict[str, object]:
        return {name: self._group(name, default) for name in self.regex.compiled.groupindex}

    def span(self, group: int | str = 0) -> tuple[Any, ...]:
        return self._span(self._number(group))

    def start(self, group: int | str = 0) -> Any:
        return self.span(group)[0]

    def end(self, group: int | str = 0) -> Any:
        return self.span(group)[1]


@dataclass(frozen=True, eq=False, repr=False)
class FirstMatch(Match):
    """What a search gives. Its groups are built when they are read, so that a mere test stays one node."""

    mode: Mode

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        string = self.string.moved(move, home, target)
        if string is self.string:
            return self
        return replace(self, string=string)

    def _part(self, number: int) -> tuple[Text, Condition]:
        part, took_part = text.regex_extract(self.string.vector, self.regex, number, self.mode)
        return result_of(part, self.string.lanes), running().test(took_part, self.string.lanes)

    def _span(self, number: int) -> tuple[object, ...]:
        _, matches = first_matches(self.string.vector, self.regex, self.mode)
        return _places(matches, number, matches.points.starts, self.string.lanes)


@dataclass(frozen=True, eq=False, repr=False)
class EachMatch(Match):
    """An item of `finditer`."""

    spans: tuple[tuple[Number, ...], ...]
    """The start and the stop of each group."""

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        if home.sees(self.spans[0][0].lanes):
            return self
        spans = tuple(tuple(place.moved(move, home, target) for place in span) for span in self.spans)
        return replace(self, string=self.string.moved(move, home, target), spans=spans)

    def _part(self, number: int) -> tuple[Text, Condition]:
        start, stop = self.spans[number]
        op = start.value.op
        part = cut(self.string, op.Max(start.value, 0), op.Max(stop.value, 0), start.lanes)
        return part, running().test(start.value >= 0, start.lanes)

    def _span(self, number: int) -> tuple[object, ...]:
        return self.spans[number]


def _sure_groups(regex: Regex) -> list[int]:
    """Those that take part in every match: the whole, and the groups at the top of the pattern."""
    return [0, *(node.number for node in regex.nodes if isinstance(node, Group))]


def _places(matches: Matches, group: int, origins: Value, lanes: Lanes) -> tuple[Number, ...]:
    """A group's span, counted from the start of its text. It is -1 where the group took no part."""
    return tuple(result_of(origins.op.Max(place - origins, -1), lanes) for place in matches.span(group))


def _checked(string: object) -> Text:
    """The argument that is searched, which must be one row's string."""
    if isinstance(string, Symbolic) and not isinstance(string, Scalar):
        refuse("re takes one string at a time: use apply, or the methods of .str")
    if not isinstance(string, Text):
        if isinstance(string, str):
            refuse("a regular expression and its replacement can be traced only if they are constants")
        unsupported(re.compile("").search, string)
    return string


def _both(name: str) -> Callable[[F], F]:
    return rule(f"re.{name}", f"re.Pattern.{name}")


def _refuse_start(pattern: Pattern, flags: int) -> None:
    """A pattern's methods take a place where the functions take flags."""
    if isinstance(pattern, re.Pattern) and flags:
        refuse("a search that starts at a place cannot be traced: slice the string")


def _search(mode: Mode, pattern: Pattern, string: object, flags: int = 0) -> object:
    """`search`, `match` or `fullmatch`: a match for some rows, and None for the others."""
    _refuse_start(pattern, flags)
    regex, string = as_regex(pattern, flags), _checked(string)
    found = running().test(text.regex_search(string.vector, regex, mode), string.lanes)
    return select(found, FirstMatch(string, regex, mode), None)


for _mode in ("search", "match", "fullmatch"):
    _both(_mode)(functools.partial(_search, _mode))


def _all_matches(regex: Regex, string: Text) -> list[object]:
    """A list with an item for each match."""
    matches = all_matches(string.vector, regex)
    lanes = string.lanes.items(matches.rows)
    origins = lanes.brought(matches.points.starts, string.lanes)
    spans = tuple(_places(matches, group, origins, lanes) for group in range(regex.compiled.groups + 1))
    found: list[object] = running().heap.adopt([Run(lanes, (EachMatch(string, regex, spans),))])
    return found


@_both("finditer")
def _finditer(pattern: Pattern, string: object, flags: int = 0) -> object:
    _refuse_start(pattern, flags)
    return call(iter, _all_matches(as_regex(pattern, flags), _checked(string)))


@_both("sub")
def _sub(pattern: Pattern, repl: object, string: object, count: int = 0, flags: int = 0) -> object:
    string = _checked(string)
    if count < 0:
        return string
    if callable(repl):
        regex = as_regex(pattern, flags)
        matches = _all_matches(regex, string)
        function = repl.function if isinstance(repl, Callback) else repl
        return call(texts_in_python.replace_matches, string, matches, function, int(count))
    return result_of(
        text.regex_replace(string.vector, as_regex(pattern, flags), constant(repl), int(count)), string.lanes
    )


@_both("findall")
def _findall(pattern: Pattern, string: object, flags: int = 0) -> object:
    _refuse_start(pattern, flags)
    regex, string = as_regex(pattern, flags), _checked(string)
    if regex.compiled.groups < 2:
        return result_of(text.regex_findall(string.vector, regex), string.lanes)
    matches = all_matches(string.vector, regex)
    lanes = string.lanes.items(matches.rows)
    groups = tuple(Text(matches.tokens(group + 1).values, lanes) for group in range(regex.compiled.groups))
    return [Run(lanes, (groups,))]


@_both("split")
def _split(pattern: Pattern, string: object, maxsplit: int = 0, flags: int = 0) -> object:
    regex, string = as_regex(pattern, flags), _checked(string)
    if regex.compiled.groups or maxsplit < 0:
        return call(texts_in_python.split_at_matches, string, _all_matches(regex, string), maxsplit)
    return result_of(text.regex_split(string.vector, regex, maxsplit), string.lanes)
