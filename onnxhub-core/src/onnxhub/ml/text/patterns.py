"""Translates Python's regular expressions for onnxruntime, whose engine differs from Python's in three ways.

Its `\\w` and `\\b` know only ASCII, its tokeniser takes the longest match where Python takes the first that works,
and it ignores groups. So each class is spelled out as Python defines it, and a token pattern is accepted only where
the differences cannot show.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError

_CHARACTERS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_CODE_POINTS = 0x110000
_SURROGATES = range(0xD800, 0xE000)


@dataclass(frozen=True)
class _Class:
    """One character out of a set. Bit n stands for code point n."""

    bits: int


@dataclass(frozen=True)
class _Repeat:
    body: "_Sequence"
    least: int
    most: int | None


@dataclass(frozen=True)
class _Choice:
    options: "tuple[_Sequence, ...]"


class _Boundary:
    """`\\b`."""


_Node = _Class | _Repeat | _Choice | _Boundary
_Sequence = tuple[_Node, ...]


@dataclass(frozen=True)
class TokenPattern:
    """The tokens are the longest matches of `find`, less those that `keep` does not match whole."""

    find: str
    keep: str | None = None


def token_pattern(pattern: str) -> TokenPattern:
    """What finds the tokens of `re.findall(pattern, text)`."""
    try:
        return _tokens(_parse(pattern))
    except (UnsupportedError, re.error) as error:
        raise UnsupportedError(f"the token pattern {pattern!r} cannot be converted: {error}") from error


def spelled(pattern: str) -> str:
    """A pattern without `\\b`, with its classes spelled out."""
    return _write(_parse(pattern))


def class_of(characters: Iterable[str], *, negated: bool = False) -> str:
    """The pattern for any one of the characters, or for any other."""
    member = np.zeros(_CODE_POINTS, bool)
    member[[ord(character) for character in characters]] = True
    return write_class(_bits(member ^ negated))


def _tokens(sequence: _Sequence) -> TokenPattern:
    word = _word()
    bounded = len(sequence) > 2 and isinstance(sequence[0], _Boundary) and isinstance(sequence[-1], _Boundary)
    if _first(sequence)[1]:
        raise UnsupportedError("it can match nothing, and so find empty tokens")
    inner = sequence[1:-1]
    any_word = _ends_words(inner) and all(node == _Class(word) or _is_word_run(node) for node in inner)
    if bounded and not any_word and not _alphabet(inner) & ~word:
        return TokenPattern(_write((_Repeat((_Class(word),), 1, None),)), _write(inner))
    if bounded and not any_word and (trimmed := _trimmed_run(inner)):
        return TokenPattern(trimmed)
    options = sequence[0].options if len(sequence) == 1 and isinstance(sequence[0], _Choice) else (sequence,)
    # If no token stops inside a word, then none starts inside one.
    if all(_ends_words(option) or not _alphabet(option) & word for option in options):
        options = tuple(map(_without_boundaries, options))
    choice = (_Choice(options),)
    written = _write(choice)
    _check_one_way(choice, 0)
    return TokenPattern(written)


def _is_word_run(node: _Node) -> bool:
    return isinstance(node, _Repeat) and node.most is None and node.body == (_Class(_word()),)


def _ends_words(sequence: _Sequence) -> bool:
    """Whether every match ends with all that is left of a word."""
    nodes = [node for node in sequence if not isinstance(node, _Boundary)]
    if not nodes:
        return False
    last, before = nodes[-1], tuple(nodes[:-1])
    if isinstance(last, _Repeat) and _is_word_run(last):
        return last.least > 0 or (bool(before) and not _alphabet(before) & ~_word() and not _first(before)[1])
    if isinstance(last, _Repeat):
        return _ends_words(last.body) and (last.least > 0 or _ends_words(before))
    return isinstance(last, _Choice) and all(map(_ends_words, last.options))


def _without_boundaries(sequence: _Sequence) -> _Sequence:
    """Drops each `\\b` at an end that must hold anyway."""
    if not _ends_words(sequence):
        return sequence
    if isinstance(sequence[-1], _Boundary):
        sequence = sequence[:-1]
    rest = [node for node in sequence[1:] if node != _Class(_word())]
    return sequence[1:] if isinstance(sequence[0], _Boundary) and _is_word_run(rest[0]) else sequence


def _trimmed_run(inner: _Sequence) -> str | None:
    """Between boundaries, a run such as `[\\w'-]+` loses the marks at its two ends."""
    word = _Class(_word())
    *before, run = inner
    if not (isinstance(run, _Repeat) and run.most is None and len(run.body) == 1 and isinstance(run.body[0], _Class)):
        return None
    length = len(before) + run.least
    if word.bits & ~run.body[0].bits or before not in ([], [word], [run.body[0]]) or length > 2:
        return None
    if length == 2 and before != [word]:
        return None
    tail = (_Repeat(run.body, 0, None), word)
    return _write((word, *tail) if length == 2 else (word, _Repeat(tail, 0, 1)))


def _first(sequence: _Sequence) -> tuple[int, bool]:
    """The characters that a match can start with, and whether it can be empty."""
    bits = 0
    for node in sequence:
        if isinstance(node, _Class):
            return bits | node.bits, False
        if isinstance(node, _Boundary):
            continue
        starts = [_first(part) for part in _parts(node)]
        bits |= functools.reduce(int.__or__, (start for start, _ in starts))
        if not any(empty for _, empty in starts) and not (isinstance(node, _Repeat) and node.least == 0):
            return bits, False
    return bits, True


def _parts(node: _Node) -> tuple[_Sequence, ...]:
    return (node.body,) if isinstance(node, _Repeat) else node.options if isinstance(node, _Choice) else ()


def _alphabet(sequence: _Sequence) -> int:
    bits = 0
    for node in sequence:
        bits |= node.bits if isinstance(node, _Class) else _alphabet(sum(_parts(node), ()))
    return bits


def _check_one_way(sequence: _Sequence, follow: int) -> None:
    """Where the next character always decides the way on, the first match is also the longest."""
    for node in reversed(sequence):
        start, empty = _first((node,))
        starts = [_first(part) for part in _parts(node)]
        taken = follow if empty or (isinstance(node, _Repeat) and node.least != node.most) else 0
        for position, (bits, skips) in enumerate(starts):
            if bits & taken or (skips and (isinstance(node, _Repeat) or position + 1 < len(starts))):
                raise UnsupportedError("two of its parts can match the same character at the same place")
            taken |= bits
        again = start if isinstance(node, _Repeat) and node.most != 1 else 0
        for part in _parts(node):
            _check_one_way(part, follow | again)
        follow = start | (follow if empty else 0)


def _parse(pattern: str) -> _Sequence:
    tree = _parser.parse(pattern)
    solid = [item for item in tree if item[0].name != "AT"]
    whole = len(solid) == 1 and solid[0][0].name == "SUBPATTERN" and solid[0][1][0] == 1
    if tree.state.groups > (2 if whole else 1):
        raise UnsupportedError("a capturing group must hold the whole token")
    return _read(tree, tree.state.flags)


def _read(tree: Sequence[Any], flags: int) -> _Sequence:
    nodes: list[_Node] = []
    for code, value in tree:
        if code.name in _CHARACTERS:
            nodes.append(_Class(class_members(code, tuple(value) if code.name == "IN" else value, flags)))
        elif code.name == "MAX_REPEAT":
            most = None if value[1] == _parser.MAXREPEAT else value[1]
            nodes.append(_Repeat(_read(value[2], flags), value[0], most))
        elif code.name == "BRANCH":
            nodes.append(_Choice(tuple(_read(option, flags) for option in value[1])))
        elif code.name == "SUBPATTERN":
            nodes += _read(value[3], (flags | value[1]) & ~value[2])
        elif code.name == "AT" and value.name == "AT_BOUNDARY" and not flags & re.ASCII:
            nodes.append(_Boundary())
        else:
            raise UnsupportedError("it uses lookaround, an anchor, a back reference or a lazy repeat")
    return tuple(nodes)


@functools.cache
def _all_characters() -> str:
    return np.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@functools.lru_cache(maxsize=64)
def class_members(code: Any, value: Any, flags: int) -> int:
    """The characters that Python's own engine accepts for one class."""
    state = _parser.State()
    state.flags = flags
    one = _parser.SubPattern(state, [(code, value)])
    runs = _compiler.compile(_parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, one))]))
    member = np.zeros(_CODE_POINTS, bool)
    for run in runs.finditer(_all_characters()):
        member[run.start() : run.end()] = True
    return _bits(member)


@functools.cache
def _word() -> int:
    return _alphabet(_parse(r"\w"))


def _bits(member: Any) -> int:
    member[_SURROGATES.start : _SURROGATES.stop] = False
    return int.from_bytes(np.packbits(member, bitorder="little").tobytes(), "little")


def _write(sequence: _Sequence) -> str:
    written = []
    for node in sequence:
        if isinstance(node, _Class):
            written.append(write_class(node.bits))
        elif isinstance(node, _Repeat):
            written.append(f"(?:{_write(node.body)}){{{node.least},{'' if node.most is None else node.most}}}")
        elif isinstance(node, _Choice):
            written.append(f"(?:{'|'.join(map(_write, node.options))})")
        else:
            raise UnsupportedError(r"\b may stand only at both ends, round word characters or one class that has \w")
    return "".join(written)


def write_class(bits: int) -> str:
    member = np.unpackbits(np.frombuffer(bits.to_bytes(_CODE_POINTS // 8, "little"), np.uint8), bitorder="little")
    edges = np.flatnonzero(np.diff(member, prepend=np.uint8(0), append=np.uint8(0))).reshape(-1, 2).tolist()
    spans = (_escaped(start) + (f"-{_escaped(stop - 1)}" if stop > start + 1 else "") for start, stop in edges)
    return f"[{''.join(spans)}]" if edges else r"[^\x00-\x{10FFFF}]"


def _escaped(code: int) -> str:
    return chr(code) if chr(code).isalnum() else rf"\x{{{code:X}}}"
