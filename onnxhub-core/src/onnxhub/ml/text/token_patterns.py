"""Translates a pattern for onnxruntime's tokeniser, which differs from `re.findall` in three ways.

Its `\\b` knows only ASCII, it takes the longest match where Python takes the first that works, and it ignores groups.
So a token pattern is accepted only where the differences cannot show.
"""

import functools
from dataclasses import dataclass

from onnxhub.errors import UnsupportedError
from onnxhub.ml.text.patterns import in_re2_syntax
from onnxhub.ml.text.regex_syntax import (
    Anchor,
    Character,
    Choice,
    Group,
    Node,
    Nodes,
    Regex,
    Repeat,
    all_nodes,
    parts_of,
    tree_of,
)


@dataclass(frozen=True)
class TokenPattern:
    """The tokens are the longest matches of `find`, less those that `keep` does not match whole."""

    find: str
    keep: str | None = None


def token_pattern(pattern: str) -> TokenPattern:
    """What finds the tokens of `re.findall(pattern, text)`."""
    try:
        nodes = tree_of(Regex(pattern))
        return _tokens(_plain(_without_whole_group(nodes)))
    except UnsupportedError as error:
        cause = error.__cause__ or error
        raise UnsupportedError(f"the token pattern {pattern!r} cannot be converted: {cause}") from error


def _without_whole_group(nodes: Nodes) -> Nodes:
    solid = [node for node in nodes if not isinstance(node, Anchor)]
    if len(solid) != 1 or not isinstance(solid[0], Group):
        return nodes
    place = nodes.index(solid[0])
    return (*nodes[:place], *solid[0].body, *nodes[place + 1 :])


def _plain(nodes: Nodes) -> Nodes:
    """Refuses all but characters, choices, greedy repeats and `\\b`."""
    for node in all_nodes(nodes):
        if isinstance(node, Group):
            raise UnsupportedError("a capturing group must hold the whole token")
        is_character = isinstance(node, Character) and node.members is not None
        is_greedy = isinstance(node, Repeat) and not node.lazy
        if not (is_character or is_greedy or isinstance(node, Choice) or node == Anchor("boundary", _word())):
            raise UnsupportedError("it uses lookaround, an anchor, a back reference or a lazy repeat")
    return nodes


def _tokens(sequence: Nodes) -> TokenPattern:
    word = _word()
    bounded = len(sequence) > 2 and isinstance(sequence[0], Anchor) and isinstance(sequence[-1], Anchor)
    if _first(sequence)[1]:
        raise UnsupportedError("it can match nothing, and so find empty tokens")
    inner = sequence[1:-1]
    any_word = _ends_words(inner) and all(node == Character(word) or _is_word_run(node) for node in inner)
    if bounded and not any_word and not _alphabet(inner) & ~word:
        return TokenPattern(_for_the_tokeniser((Repeat((Character(word),), 1, None),)), _for_the_tokeniser(inner))
    if bounded and not any_word and (trimmed := _trimmed_run(inner)):
        return TokenPattern(trimmed)
    options = sequence[0].options if len(sequence) == 1 and isinstance(sequence[0], Choice) else (sequence,)
    # If no token stops inside a word, then none starts inside one.
    if all(_ends_words(option) or not _alphabet(option) & word for option in options):
        options = tuple(map(_without_boundaries, options))
    choice = (Choice(options),)
    written = _for_the_tokeniser(choice)
    _check_one_way(choice, 0)
    return TokenPattern(written)


def _is_word_run(node: Node) -> bool:
    return isinstance(node, Repeat) and node.most is None and node.body == (Character(_word()),)


def _ends_words(sequence: Nodes) -> bool:
    """Whether every match ends with all that is left of a word."""
    nodes = [node for node in sequence if not isinstance(node, Anchor)]
    if not nodes:
        return False
    last, before = nodes[-1], tuple(nodes[:-1])
    if isinstance(last, Repeat) and _is_word_run(last):
        return last.least > 0 or (bool(before) and not _alphabet(before) & ~_word() and not _first(before)[1])
    if isinstance(last, Repeat):
        return _ends_words(last.body) and (last.least > 0 or _ends_words(before))
    return isinstance(last, Choice) and all(map(_ends_words, last.options))


def _without_boundaries(sequence: Nodes) -> Nodes:
    """Drops each `\\b` at an end that must hold anyway."""
    if not _ends_words(sequence):
        return sequence
    if isinstance(sequence[-1], Anchor):
        sequence = sequence[:-1]
    rest = [node for node in sequence[1:] if node != Character(_word())]
    return sequence[1:] if isinstance(sequence[0], Anchor) and _is_word_run(rest[0]) else sequence


def _trimmed_run(inner: Nodes) -> str | None:
    """Between boundaries, a run such as `[\\w'-]+` loses the marks at its two ends."""
    word = Character(_word())
    *before, run = inner
    if not (isinstance(run, Repeat) and run.most is None and len(run.body) == 1 and isinstance(run.body[0], Character)):
        return None
    length = len(before) + run.least
    if _word() & ~_alphabet(run.body) or before not in ([], [word], [run.body[0]]) or length > 2:
        return None
    if length == 2 and before != [word]:
        return None
    tail = (Repeat(run.body, 0, None), word)
    return _for_the_tokeniser((word, *tail) if length == 2 else (word, Repeat(tail, 0, 1)))


def _first(sequence: Nodes) -> tuple[int, bool]:
    """The characters that a match can start with, and whether it can be empty."""
    bits = 0
    for node in sequence:
        if isinstance(node, Character):
            return bits | _alphabet((node,)), False
        if isinstance(node, Anchor):
            continue
        starts = [_first(part) for part in parts_of(node)]
        bits |= functools.reduce(int.__or__, (start for start, _ in starts))
        if not any(empty for _, empty in starts) and not (isinstance(node, Repeat) and node.least == 0):
            return bits, False
    return bits, True


def _alphabet(sequence: Nodes) -> int:
    """All the characters that a match can hold."""
    bits = 0
    for node in all_nodes(sequence):
        if isinstance(node, Character):
            bits |= node.members or 0
    return bits


def _check_one_way(sequence: Nodes, follow: int) -> None:
    """Where the next character always decides the way on, the first match is also the longest."""
    for node in reversed(sequence):
        start, empty = _first((node,))
        starts = [_first(part) for part in parts_of(node)]
        taken = follow if empty or (isinstance(node, Repeat) and node.least != node.most) else 0
        for position, (bits, skips) in enumerate(starts):
            if bits & taken or (skips and (isinstance(node, Repeat) or position + 1 < len(starts))):
                raise UnsupportedError("two of its parts can match the same character at the same place")
            taken |= bits
        again = start if isinstance(node, Repeat) and node.most != 1 else 0
        for part in parts_of(node):
            _check_one_way(part, follow | again)
        follow = start | (follow if empty else 0)


def _for_the_tokeniser(sequence: Nodes) -> str:
    if any(isinstance(node, Anchor) for node in all_nodes(sequence)):
        raise UnsupportedError(r"\b may stand only at both ends, round word characters or one class that has \w")
    return in_re2_syntax(sequence)


@functools.cache
def _word() -> int:
    return _alphabet(tree_of(Regex(r"\w")))
