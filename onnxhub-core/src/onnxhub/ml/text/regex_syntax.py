"""Parses a regular expression with Python's own parser, into a tree.

`regex_engine` matches that tree with ops on code points, and `patterns` writes it for the runtime's own engine, RE2.
"""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from re import _constants, _parser  # type: ignore[attr-defined]
from typing import Any, Literal, TypeAlias

from onnxhub.errors import UnsupportedError
from onnxhub.ml.text.character_sets import class_members

Dialect = Literal["python", "re2"]
MOST_COPIES = 32
"""How often a counted repeat of a group may be written out."""

_CHARACTERS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_RE2_CLASSES = {"DIGIT": "09", "SPACE": "\t\n\f\r  ", "WORD": "09AZ__az"}
"""Each pair of characters is a range."""
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}


@dataclass(frozen=True)
class Character:
    members: int | None
    """Bit n stands for code point n. None stands for the character before this one."""


@dataclass(frozen=True)
class Repeat:
    body: Nodes
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Choice:
    options: tuple[Nodes, ...]


@dataclass(frozen=True)
class Group:
    number: int
    body: Nodes


@dataclass(frozen=True)
class Anchor:
    kind: Literal["start", "end", "line start", "line end", "last line end", "boundary", "no boundary"]
    word: int = 0
    """For a boundary: the word characters."""


@dataclass(frozen=True)
class Look:
    body: Nodes
    back: int
    """How many characters before the place the body starts."""
    negated: bool


Node: TypeAlias = Character | Repeat | Choice | Group | Anchor | Look
Nodes: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True)
class Regex:
    """A regular expression with Python's flags. In the dialect `re2`, classes and `$` mean what they do in RE2."""

    pattern: str
    flags: int = 0
    dialect: Dialect = "python"

    @property
    def nodes(self) -> Nodes:
        """The parsed pattern. One outside the documented subset is refused."""
        nodes = tree_of(self)
        for node in all_nodes(nodes):
            if obstacle := _engine_obstacle(node):
                raise UnsupportedError(f"the pattern {self.pattern!r} cannot be converted: {obstacle}")
        return nodes

    @property
    def compiled(self) -> re.Pattern[str]:
        """Python's own form, which knows the groups and their names."""
        return _parsed(self)[1]


def tree_of(regex: Regex) -> Nodes:
    """The parsed pattern, whether or not `regex_engine` can match it."""
    return _parsed(regex)[0]


@functools.lru_cache(maxsize=256)
def _parsed(regex: Regex) -> tuple[Nodes, re.Pattern[str]]:
    pattern = regex.pattern
    if regex.dialect == "re2":
        pattern = _in_python_syntax(pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern, regex.flags)
            tree = _parser.parse(pattern, regex.flags)
        return _Reader(regex.dialect).read(tree, tree.state.flags), compiled
    except (UnsupportedError, re.error) as error:
        raise UnsupportedError(f"the pattern {regex.pattern!r} cannot be converted: {error}") from error


def _engine_obstacle(node: Node) -> str | None:
    if isinstance(node, Look) and (node.back or node.negated) and groups_in(node.body):
        return "it captures a group inside a lookbehind or a negative lookahead"
    if not isinstance(node, Repeat):
        return None
    if not width(node.body)[0]:
        return "it repeats a group that can match nothing"
    is_one_character = len(node.body) == 1 and isinstance(node.body[0], Character)
    if not is_one_character and max(node.least, node.most or 0) > MOST_COPIES:
        return f"it repeats a group over {MOST_COPIES} times by count"
    return None


def parts_of(node: Node) -> tuple[Nodes, ...]:
    """The options of a choice, or the body of a node that has one."""
    if isinstance(node, Choice):
        return node.options
    if isinstance(node, Repeat | Group | Look):
        return (node.body,)
    return ()


def all_nodes(nodes: Nodes) -> Iterator[Node]:
    """At any depth, each before those inside it."""
    for node in nodes:
        yield node
        for part in parts_of(node):
            yield from all_nodes(part)


def _in_python_syntax(pattern: str) -> str:
    def rewrite(found: re.Match[str]) -> str:
        if found["posix"]:
            return _POSIX_CLASSES.get(found["posix"], found[0])
        if found["hex"]:
            return rf"\U{int(found['hex'], 16):08x}"
        return r"\Z" if found[0] == r"\z" else found[0]

    return re.sub(r"\[:(?P<posix>[a-z]+):\]|\\x\{(?P<hex>[0-9a-fA-F]+)\}|\\.", rewrite, pattern)


def width(nodes: Nodes) -> tuple[int, float]:
    """The fewest and the most characters that a match can have."""
    least, most = 0, 0.0
    for node in nodes:
        low, high = _node_width(node)
        least, most = least + low, most + high
    return least, most


def _node_width(node: Node) -> tuple[int, float]:
    if isinstance(node, Character):
        return 1, 1
    if isinstance(node, Group):
        return width(node.body)
    if isinstance(node, Choice):
        widths = [width(option) for option in node.options]
        return min(low for low, _ in widths), max(high for _, high in widths)
    if isinstance(node, Repeat):
        low, high = width(node.body)
        return low * node.least, float("inf") if node.most is None else high * node.most
    return 0, 0


def prefers_nothing(nodes: Nodes) -> bool:
    """Whether an empty match can come before a longer one at the same place."""
    if width(nodes)[0]:
        return False
    for node in nodes:
        if isinstance(node, Repeat) and node.lazy:
            return True
        if isinstance(node, Group) and prefers_nothing(node.body):
            return True
        if isinstance(node, Choice):
            for place, option in enumerate(node.options):
                later = node.options[place + 1 :]
                if prefers_nothing(option) or (not width(option)[0] and any(width(other)[1] for other in later)):
                    return True
    return False


@dataclass(frozen=True)
class _Reader:
    dialect: Dialect

    def read(self, tree: Sequence[Any], flags: int, doubled: int | None = None) -> Nodes:
        """`doubled` is the group, if any, that holds just the character before."""
        nodes: list[Node] = []
        for code, value in tree:
            added = self._item(code, value, flags, doubled)
            nodes += added
            if len(added) == 1 and isinstance(added[0], Group) and width(added) == (1, 1):
                doubled = added[0].number
            elif not _only_doubles(added):
                doubled = None
        return tuple(nodes)

    def _item(self, code: Any, value: Any, flags: int, doubled: int | None) -> Nodes:
        name = code.name
        if name in _CHARACTERS:
            return (Character(self._members(code, value, flags)),)
        if name in ("MAX_REPEAT", "MIN_REPEAT"):
            return (self._repeat(value, flags, doubled, lazy=name == "MIN_REPEAT"),)
        if name == "BRANCH":
            return (Choice(tuple(self.read(option, flags) for option in value[1])),)
        if name == "SUBPATTERN":
            number, added, removed, inner = value
            body = self.read(inner, (flags | added) & ~removed)
            return body if number is None else (Group(number, body),)
        if name == "AT":
            return (self._anchor(value.name, flags),)
        if name in ("ASSERT", "ASSERT_NOT"):
            return (self._look(value, flags, negated=name == "ASSERT_NOT"),)
        if name == "GROUPREF" and value == doubled and not flags & re.IGNORECASE:
            return (Character(None),)
        if name == "GROUPREF":
            raise UnsupportedError(r"a back reference may only repeat the one character before it, as in (\w)\1+")
        raise UnsupportedError("it has a possessive repeat, an atomic group or a condition")

    def _repeat(self, value: Any, flags: int, doubled: int | None, *, lazy: bool) -> Repeat | Choice:
        least, most, inner = value
        body = self.read(inner, flags, doubled)
        if not _only_doubles(body):
            body = self.read(inner, flags)
        if (least, most) == (0, 1) and not width(body)[0]:
            return Choice(((), body) if lazy else (body, ()))
        if most == _parser.MAXREPEAT:
            most = None
        return Repeat(body, least, most, lazy)

    def _look(self, value: Any, flags: int, *, negated: bool) -> Look:
        direction, inner = value
        body = self.read(inner, flags)
        return Look(body, width(body)[0] if direction < 0 else 0, negated)

    def _anchor(self, name: str, flags: int) -> Anchor:
        if "BOUNDARY" in name:
            word = self._members(_constants.IN, [(_constants.CATEGORY, _constants.CATEGORY_WORD)], flags)
            return Anchor("no boundary" if "NON" in name else "boundary", word)
        by_line = flags & re.MULTILINE and not name.endswith("STRING")
        if "BEGINNING" in name:
            return Anchor("line start" if by_line else "start")
        if by_line:
            return Anchor("line end")
        return Anchor("last line end" if name == "AT_END" and self.dialect == "python" else "end")

    def _members(self, code: Any, value: Any, flags: int) -> int:
        if code.name == "LITERAL" and not flags & re.IGNORECASE:
            return 1 << int(value)
        if code.name == "IN":
            value = tuple(part for item in value for part in self._spelled_out(item))
        return class_members(code, value, flags)

    def _spelled_out(self, item: Any) -> list[Any]:
        """RE2's classes know only ASCII."""
        code, value = item
        if self.dialect == "python" or code.name != "CATEGORY":
            return [item]
        edges = [ord(character) for character in _RE2_CLASSES[value.name.rpartition("_")[2]]]
        ranges = list(zip(edges[::2], edges[1::2], strict=True))
        if "NOT" in value.name:
            lows = [0, *(high + 1 for _, high in ranges)]
            highs = [*(low - 1 for low, _ in ranges), 0x10FFFF]
            ranges = list(zip(lows, highs, strict=True))
        return [(_constants.RANGE, pair) for pair in ranges]


def _only_doubles(nodes: Nodes) -> bool:
    return all(node == Character(None) or (isinstance(node, Repeat) and _only_doubles(node.body)) for node in nodes)


def groups_in(nodes: Nodes) -> list[int]:
    """The numbers of the capturing groups."""
    return [node.number for node in all_nodes(nodes) if isinstance(node, Group)]
