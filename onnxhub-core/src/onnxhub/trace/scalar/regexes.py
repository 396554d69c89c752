"""The functions of `re` and `unicodedata`, on one row's string."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from onnxhub.ir import Value
from onnxhub.ml import text
from onnxhub.ml.text import Regex
from onnxhub.ml.text.regex import Mode
from onnxhub.trace.paths import refuse
from onnxhub.trace.scalar.texts import Text, lists_of
from onnxhub.trace.str_methods import as_regex, constant, decomposed
from onnxhub.trace.symbolic import FUNCTIONS, stands_for


@dataclass(frozen=True)
class Match:
    string: Text
    regex: Regex
    mode: Mode

    def group(self, group: int | str = 0) -> Any:
        number = self.regex.compiled.groupindex[group] if isinstance(group, str) else group
        part, took_part = text.regex_extract(_texts(self.string), self.regex, number, self.mode)
        if number and not self.string.derived(took_part):
            return None
        return self.string.derived(part)

    __getitem__ = group

    def groups(self) -> tuple[Any, ...]:
        return tuple(self.group(number + 1) for number in range(self.regex.compiled.groups))

    def __getattr__(self, name: str) -> Any:
        refuse(f"{name} of a match cannot be traced")


def _texts(string: object) -> Value:
    if not isinstance(string, Text):
        refuse("re takes one string at a time: use apply, or the methods of .str")
    return string.values.read()


def _search(mode: Mode, pattern: Any, string: Text, flags: int = 0) -> Match | None:
    regex = as_regex(pattern, flags)
    found = text.regex_search(_texts(string), regex, mode)
    return Match(string, regex, mode) if string.derived(found) else None


@stands_for("re.sub")
def _sub(pattern: Any, repl: str, string: Text, count: int = 0, flags: int = 0) -> Any:
    if callable(repl):
        refuse("re.sub can be traced with a string as its replacement, and not with a function")
    texts = text.regex_replace(_texts(string), as_regex(pattern, flags), constant(repl), int(count))
    return string.derived(texts)


@stands_for("re.findall")
def _findall(pattern: Any, string: Text, flags: int = 0) -> Any:
    found = text.regex_findall(_texts(string), as_regex(pattern, flags))
    return string.derived(lists_of(found))


@stands_for("re.split")
def _split(pattern: Any, string: Text, maxsplit: int = 0, flags: int = 0) -> Any:
    pieces = text.regex_split(_texts(string), as_regex(pattern, flags), maxsplit)
    return string.derived(lists_of(pieces))


@stands_for("unicodedata.normalize")
def _normalize(form: str, string: Text) -> Any:
    return string.derived(decomposed(_texts(string), form))


FUNCTIONS.update({f"re.{mode}": functools.partial(_search, mode) for mode in ("search", "match", "fullmatch")})
