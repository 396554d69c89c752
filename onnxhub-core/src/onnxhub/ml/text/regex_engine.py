"""Matches a regular expression at every place of all texts at once, with the answers of a backtracking engine.

A pass from the pattern's end to its start marks the places from which the rest of the pattern can match. A walk
from the chosen starts then takes, at each repeat or choice, the first way that is known to succeed.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.ml.text.code_points import CodePoints, count_before, following, preceding, take
from onnxhub.ml.text.regex_syntax import Anchor, Character, Choice, Group, Look, Node, Nodes, Repeat, groups_in

Marks: TypeAlias = list[Value]
"""Vectors of places, one for each match: where it has got to, and then the start and stop of each group, or -1."""
Walk: TypeAlias = Callable[[Marks], Marks]
Viable: TypeAlias = Value | None
"""bool `[T]`: the places from which something matches. None stands for all."""

_NEWLINE = 1 << ord("\n")
_EMPTY_TEXT_HAS_NO_BOUNDARY = bool(re.match(r"\B", ""))
"""True from Python 3.14 on."""


@dataclass(frozen=True)
class Engine:
    points: CodePoints

    def compile(self, nodes: Nodes, rest: Viable = None) -> tuple[Viable, Walk]:
        """Where the nodes and then the rest match, and the walk through the nodes."""
        walks: list[Walk] = []
        for are_characters, run in itertools.groupby(reversed(nodes), lambda node: isinstance(node, Character)):
            backwards = list(run)
            if are_characters:
                rest = functools.reduce(self._before_character, backwards, rest)
                walks.insert(0, functools.partial(self._advanced, len(backwards)))
                continue
            for node in backwards:
                rest, walk = self._node(node, rest)
                walks.insert(0, walk)
        return rest, lambda marks: functools.reduce(lambda moved, walk: walk(moved), walks, marks)

    def everywhere(self, viable: Viable) -> Value:
        if viable is None:
            return self.points.op.full(self.points.op.Shape(self.points.codes), True, bool)
        return viable

    def _node(self, node: Node, rest: Viable) -> tuple[Viable, Walk]:
        if isinstance(node, Anchor):
            return _both(self._anchor(node), rest), list
        if isinstance(node, Look) and groups_in(node.body):
            found, inner = self.compile(node.body)
            return _both(self.everywhere(found), rest), lambda marks: [marks[0], *inner(marks)[1:]]
        if isinstance(node, Look):
            return _both(self._look(node), rest), list
        if isinstance(node, Group):
            return self._group(node, rest)
        if isinstance(node, Choice):
            return self._choice(node.options, rest)
        assert isinstance(node, Repeat)
        if len(node.body) == 1 and isinstance(node.body[0], Character):
            return self._run(node, self.mask(node.body[0]), rest)
        if node.most is None and not node.least:
            return self._star(node, rest)
        return self.compile(_written_out(node), rest)

    def mask(self, character: Character) -> Value:
        points = self.points
        if character.members is not None:
            return points.is_in(character.members)
        letters = points.has(points.alphabet)
        return points.op.Equal(letters, self.behind(letters)) & ~points.is_end

    def _ahead(self, vector: Value) -> Value:
        return take(vector, self.points.op.Min(self.points.places + 1, self.points.last))

    def behind(self, vector: Value) -> Value:
        """The item of the place before. Before the first place comes the last, which is an `END`."""
        return take(vector, self.points.places - 1)

    def _before_character(self, rest: Viable, character: Node) -> Value:
        assert isinstance(character, Character)
        mask = self.mask(character)
        return mask if rest is None else mask & self._ahead(rest)

    def _advanced(self, count: int, marks: Marks) -> Marks:
        # A way that is not taken is walked too, and must stay inside the vector.
        return [self.points.op.Min(marks[0] + count, self.points.last), *marks[1:]]

    def _anchor(self, anchor: Anchor) -> Value:
        points = self.points
        is_end = points.is_end
        if anchor.kind == "start":
            return self.behind(is_end)
        if anchor.kind == "end":
            return is_end
        if anchor.kind == "line start":
            return self.behind(is_end | points.is_in(_NEWLINE))
        if anchor.kind == "line end":
            return is_end | points.is_in(_NEWLINE)
        if anchor.kind == "last line end":
            return is_end | (points.is_in(_NEWLINE) & self._ahead(is_end))
        is_word = points.is_in(anchor.word)
        is_boundary = points.op.Xor(is_word, self.behind(is_word))
        if anchor.kind == "boundary":
            return is_boundary
        if _EMPTY_TEXT_HAS_NO_BOUNDARY:
            return ~is_boundary
        return ~is_boundary & ~(is_end & self.behind(is_end))

    def _look(self, look: Look) -> Value:
        found = self.everywhere(self.compile(look.body)[0])
        for _ in range(look.back):
            found = self.behind(found)
        return ~found if look.negated else found

    def _group(self, group: Group, rest: Viable) -> tuple[Viable, Walk]:
        viable, inner = self.compile(group.body, rest)

        def walk(marks: Marks) -> Marks:
            moved = list(inner(marks))
            moved[2 * group.number - 1 : 2 * group.number + 1] = marks[0], moved[0]
            return moved

        return viable, walk

    def _choice(self, options: Sequence[Nodes], rest: Viable) -> tuple[Viable, Walk]:
        op = self.points.op
        compiled = [self.compile(option, rest) for option in options]

        def walk(marks: Marks) -> Marks:
            result = compiled[-1][1](marks)
            for viable, inner in reversed(compiled[:-1]):
                result = _selected(take(self.everywhere(viable), marks[0]), inner(marks), result)
            return result

        return functools.reduce(op.Or, (self.everywhere(viable) for viable, _ in compiled)), walk

    def _run(self, repeat: Repeat, mask: Value, rest: Viable) -> tuple[Viable, Walk]:
        """A repeat of one character, which stops at the last place, or the first, from which the rest matches."""
        points, op = self.points, self.points.op
        if rest is None and repeat.least == 1 and repeat.most is None and not repeat.lazy:
            return mask, lambda marks: [take(points.where(~mask), take(count_before(~mask), marks[0])), *marks[1:]]
        earliest = points.places + repeat.least
        latest = following(~mask)
        if repeat.most is not None:
            latest = op.Min(latest, points.places + repeat.most)
        if rest is None:
            stops = op.Min(earliest, points.last) if repeat.lazy else latest
            viable = mask if repeat.least == 1 else earliest <= latest
        elif repeat.lazy:
            stops = take(following(rest | points.is_end), op.Min(earliest, points.last))
            viable = (earliest <= latest) & (stops <= latest) & take(rest, stops)
        else:
            stops = take(preceding(rest), latest)
            viable = stops >= earliest
        return viable, lambda marks: [take(stops, marks[0]), *marks[1:]]

    def _star(self, repeat: Repeat, rest: Viable) -> tuple[Viable, Walk]:
        """Any number of turns of a group. Each turn takes a character, so the vector's size bounds both loops."""
        op = self.points.op
        after = self.everywhere(rest)

        def one_more_turn(_: Value, known: Value) -> Step:
            wider = known | self.everywhere(self.compile(repeat.body, known)[0])
            return Step([wider], condition=any_true(wider & ~known))

        viable = after
        if rest is not None:
            (viable,) = op.loop(one_more_turn, [after], trips=self.points.size, keeps_shape=True)
        body_viable, body_walk = self.compile(repeat.body, viable)
        goes_on = self.everywhere(body_viable)
        if repeat.lazy:
            goes_on = goes_on & ~after

        def turn(_: Value, *marks: Value) -> Step:
            is_going = take(goes_on, marks[0])
            return Step(_selected(is_going, body_walk(list(marks)), list(marks)), condition=any_true(is_going))

        return viable, lambda marks: op.loop(turn, marks, trips=self.points.size, keeps_shape=True)


def any_true(mask: Value) -> Value:
    return mask.op.ReduceSum(mask.astype(np.int64), keepdims=0) > 0


def _both(mask: Value, rest: Viable) -> Value:
    return mask if rest is None else mask & rest


def _selected(mask: Value, chosen: Marks, other: Marks) -> Marks:
    return [a if a is b else mask.op.Where(mask, a, b) for a, b in zip(chosen, other, strict=True)]


def _written_out(repeat: Repeat) -> Nodes:
    """`(ab){1,3}` is `ab(ab(ab|)|)`."""
    optional: Nodes = ()
    if repeat.most is None:
        optional = (Repeat(repeat.body, 0, None, repeat.lazy),)
    else:
        for _ in range(repeat.most - repeat.least):
            options = [(*repeat.body, *optional), ()]
            optional = (Choice(tuple(reversed(options) if repeat.lazy else options)),)
    return (*repeat.body * repeat.least, *optional)
