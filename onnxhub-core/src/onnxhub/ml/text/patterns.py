"""Writes a parsed pattern for RE2, the engine of onnxruntime.

Its classes, such as `\\w`, know only ASCII, so each is spelled out as Python defines it.
"""

import functools
from collections.abc import Iterable

from onnxhub.ml.text.character_sets import ranges_of, set_of
from onnxhub.ml.text.regex_syntax import (
    Anchor,
    Character,
    Choice,
    Group,
    Look,
    Node,
    Nodes,
    Regex,
    Repeat,
    all_nodes,
    parts_of,
    tree_of,
)

_ANCHORS = {"start": r"\A", "end": r"\z", "line start": "(?m:^)", "line end": "(?m:$)"}
"""Its `\\b` knows only ASCII, and it has no form for Python's `$`, which also matches before a last newline."""
_MOST_COPIES = 1_000
"""RE2's limit on a count, and on the product of nested ones."""
_MOST_RANGES = 100_000
"""With more, written out, a pattern may pass RE2's limit on memory."""


def re2_reads(regex: Regex) -> bool:
    """Whether the pattern has neither lookaround nor a back reference, which RE2's syntax lacks."""
    return not any(isinstance(node, Look) or node == Character(None) for node in all_nodes(tree_of(regex)))


def re2_agrees(regex: Regex) -> bool:
    """Whether the runtime's own engine can tell, in one node and with Python's answer, if a text matches."""
    nodes = tree_of(regex)
    has_anchors = all(node.kind in _ANCHORS for node in all_nodes(nodes) if isinstance(node, Anchor))
    return re2_reads(regex) and has_anchors and _copies(nodes) <= _MOST_COPIES and _ranges(nodes) <= _MOST_RANGES


def _count(node: Node) -> int:
    """How often RE2 writes out the node's body."""
    return max(node.least, node.most or 1) if isinstance(node, Repeat) else 1


def _copies(nodes: Nodes) -> int:
    return max((_count(node) * _copies(part) for node in nodes for part in parts_of(node)), default=1)


def _ranges(nodes: Nodes) -> int:
    """How many ranges of characters the pattern has, once its repeats are written out."""
    total = 0
    for node in nodes:
        if isinstance(node, Character):
            total += len(ranges_of(node.members or 0))
        total += _count(node) * sum(map(_ranges, parts_of(node)))
    return total


def in_re2_syntax(nodes: Nodes) -> str:
    """For a pattern on which RE2 agrees. Groups and laziness are dropped: they do not change whether it matches."""
    return "".join(map(_written, nodes))


def _written(node: Node) -> str:
    if isinstance(node, Anchor):
        return _ANCHORS[node.kind]
    if isinstance(node, Group):
        return in_re2_syntax(node.body)
    if isinstance(node, Choice):
        return f"(?:{'|'.join(map(in_re2_syntax, node.options))})"
    if isinstance(node, Repeat):
        most = "" if node.most is None else node.most
        return f"(?:{in_re2_syntax(node.body)}){{{node.least},{most}}}"
    assert isinstance(node, Character) and node.members is not None
    return write_class(node.members)


def class_of(characters: Iterable[str], *, negated: bool = False) -> str:
    """The pattern for any one of the characters, or for any other."""
    return write_class(set_of(characters, negated=negated))


@functools.lru_cache(maxsize=256)
def write_class(members: int) -> str:
    """The pattern for one character of a set."""
    spans = []
    for start, stop in ranges_of(members):
        spans.append(_escaped(start) if stop == start + 1 else f"{_escaped(start)}-{_escaped(stop - 1)}")
    return f"[{''.join(spans)}]" if spans else r"[^\x00-\x{10FFFF}]"


def _escaped(code: int) -> str:
    return chr(code) if chr(code).isalnum() else rf"\x{{{code:X}}}"
