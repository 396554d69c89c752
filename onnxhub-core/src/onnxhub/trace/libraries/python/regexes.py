"""The functions of `re` and the methods of a pattern, on one row's string."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from onnxhub.columns.strings import as_regex, constant
from onnxhub.ml import text
from onnxhub.ml.text import Regex
from onnxhub.ml.text.regex import Mode, all_matches, first_matches
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.libraries.python.operands import unsupported
from onnxhub.trace.libraries.python.texts import result_of
from onnxhub.trace.rules import rule
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.entries import Run
from onnxhub.trace.values.scalars import Scalar, Text
from onnxhub.trace.values.symbolic import Move, Symbolic


@dataclass(frozen=True, eq=False, repr=False)
class Match(Symbolic):
    string: Text
    regex: Regex
    mode: Mode

    stands_for = "re.Match"

    def truth(self) -> Condition:
        return ALWAYS

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        string = self.string.moved(move, home, target)
        return self if string is self.string else replace(self, string=string)

    def _number(self, group: int | str) -> int:
        return self.regex.compiled.groupindex[group] if isinstance(group, str) else group

    def _group(self, group: int | str, default: Any = None) -> Any:
        number, lanes = self._number(group), self.string.lanes
        part, took_part = text.regex_extract(self.string.vector, self.regex, number, self.mode)
        found = result_of(part, lanes)
        return select(running().test(took_part, lanes), found, default) if number else found

    def group(self, *groups: int | str) -> Any:
        return tuple(map(self._group, groups)) if len(groups) > 1 else self._group(groups[0] if groups else 0)

    def __getitem__(self, group: int | str) -> Any:
        return self._group(group)

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        return tuple(self._group(number + 1, default) for number in range(self.regex.compiled.groups))

    def groupdict(self, default: Any = None) -> dict[str, Any]:
        return {name: self._group(name, default) for name in self.regex.compiled.groupindex}

    def span(self) -> tuple[Any, ...]:
        _, matches = first_matches(self.string.vector, self.regex, self.mode)
        return tuple(result_of(place - matches.points.starts, self.string.lanes) for place in matches.span(0))

    def start(self) -> Any:
        return self.span()[0]

    def end(self) -> Any:
        return self.span()[1]


def _checked(string: Any) -> Text:
    if isinstance(string, Symbolic) and not isinstance(string, Scalar):
        refuse("re takes one string at a time: use apply, or the methods of .str")
    if not isinstance(string, Text):
        if isinstance(string, str):
            refuse("a regular expression and its replacement can be traced only if they are constants")
        unsupported(re.compile("").search, string)
    return string


def _both(name: str) -> Callable[[Any], Any]:
    return rule(f"re.{name}", f"re.Pattern.{name}")


def _search(mode: Mode, pattern: Any, string: Any, flags: int = 0) -> Any:
    if isinstance(pattern, re.Pattern) and flags:
        refuse("a search that starts at a place cannot be traced: slice the string")
    regex, string = as_regex(pattern, flags), _checked(string)
    found = running().test(text.regex_search(string.vector, regex, mode), string.lanes)
    return select(found, Match(string, regex, mode), None)


for _mode in ("search", "match", "fullmatch"):
    _both(_mode)(functools.partial(_search, _mode))


@_both("sub")
def _sub(pattern: Any, repl: Any, string: Any, count: int = 0, flags: int = 0) -> Any:
    if callable(repl):
        refuse("re.sub can be traced with a string as its replacement, and not with a function")
    string = _checked(string)
    return result_of(
        text.regex_replace(string.vector, as_regex(pattern, flags), constant(repl), int(count)), string.lanes
    )


@_both("findall")
def _findall(pattern: Any, string: Any, flags: int = 0) -> Any:
    regex, string = as_regex(pattern, flags), _checked(string)
    if regex.compiled.groups < 2:
        return result_of(text.regex_findall(string.vector, regex), string.lanes)
    matches = all_matches(string.vector, regex)
    lanes = string.lanes.items(matches.rows)
    groups = tuple(Text(matches.tokens(group + 1).values, lanes) for group in range(regex.compiled.groups))
    return [Run(lanes, (groups,))]


@_both("split")
def _split(pattern: Any, string: Any, maxsplit: int = 0, flags: int = 0) -> Any:
    string = _checked(string)
    return result_of(text.regex_split(string.vector, as_regex(pattern, flags), maxsplit), string.lanes)
