"""Boolean formulas over the tests that the code makes on its data.

Each is a node of a binary decision diagram, so equal formulas are one object. That shows, without any data, that two
branches together are all that came before them, or that a value cannot be None after `if x is None: return`.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import onnx_ir as ir

from onnxhub.ir import Builder, Value
from onnxhub.trace.flow.lanes import Lanes, innermost

_MOST_STEPS = 2_000
_MOST_DEPTH = 200
_MOST_CONJUNCTS = 12


@dataclass(frozen=True, eq=False)
class _Decision:
    test: int
    """Later tests stand higher, so that one more costs one node."""
    no: Node
    yes: Node

    def sides(self, test: int) -> tuple[Node, Node]:
        """The formula where a test fails, and where it holds. That test must not stand lower than its own."""
        if test == self.test:
            return self.no, self.yes
        return self, self


Node: TypeAlias = _Decision | bool


class _TooHard(Exception):
    """The formula then counts as a new test, which loses only what could have been known of it."""


@dataclass(frozen=True, eq=False)
class Condition:
    node: Node
    tensor: _Tensor | None = None
    """None for `ALWAYS` and `NEVER`."""
    halves: tuple[Condition, Condition] | None = None
    """The operands, if it was made by `&`."""

    @property
    def lanes(self) -> Lanes | None:
        return None if self.tensor is None else self.tensor.lanes

    @property
    def is_constant(self) -> bool:
        return self.tensor is None

    def on(self, lanes: Lanes, op: Builder) -> Value:
        """Its mask for these lanes, which may be one value for all."""
        if self.tensor is None:
            return op.constant(self.node is True)
        return lanes.brought(self.tensor.mask, self.tensor.lanes)

    def __and__(self, other: Condition) -> Condition:
        if self.tensor is None or other.tensor is None:
            if NEVER in (self, other):
                return NEVER
            return other if self is ALWAYS else self
        return self.tensor.logic.combined(True, self, other)

    def __or__(self, other: Condition) -> Condition:
        if self.tensor is None or other.tensor is None:
            if ALWAYS in (self, other):
                return ALWAYS
            return other if self is NEVER else self
        return self.tensor.logic.combined(False, self, other)

    def __invert__(self) -> Condition:
        if self.tensor is None:
            return constant(self is NEVER)
        return self.tensor.logic.negated(self)

    def meets(self, other: Condition) -> bool:
        """Whether both may hold at once. It builds no node."""
        if self.tensor is None or other.tensor is None:
            return NEVER not in (self, other)
        return self.tensor.logic.may_both_hold(self.node, other.node)

    def conjuncts(self) -> Iterator[Condition]:
        """Some conditions that this one implies, the latest test first."""
        rest: Condition = self
        for _ in range(_MOST_CONJUNCTS):
            if rest.halves is None:
                break
            rest, last = rest.halves
            yield last
        yield rest

    def __bool__(self) -> bool:
        raise TypeError("a Condition has no truth until the graph runs")


@dataclass(frozen=True)
class _Tensor:
    mask: Value
    lanes: Lanes
    logic: Logic


ALWAYS = Condition(True)
NEVER = Condition(False)


def constant(holds: bool) -> Condition:
    """The condition that holds for all rows, or for none."""
    return ALWAYS if holds else NEVER


def either(condition: Condition, chosen: Condition, other: Condition) -> Condition:
    """`chosen` where the condition holds, and else `other`."""
    if chosen is other:
        return chosen
    return (condition & chosen) | (~condition & other)


def telling_apart(first: Condition, second: Condition) -> Condition:
    """For two that exclude each other: a condition, as simple as can be found, that holds for the first alone."""
    for test in first.conjuncts():
        if not test.meets(second):
            return test
    for test in second.conjuncts():
        if not test.meets(first):
            return ~test
    return first


class Logic:
    """All conditions of one trace."""

    def __init__(self, op: Builder) -> None:
        self._op = op
        self._tests = itertools.count()
        self._decisions: dict[tuple[int, Node, Node], _Decision] = {}
        self._results: dict[tuple[bool | None, Node, Node], Node] = {}
        self._by_node: dict[tuple[Node, Lanes], Condition] = {}
        self._by_mask: dict[tuple[ir.Value, Lanes], Condition] = {}
        self._steps = 0

    def test(self, mask: Value, lanes: Lanes) -> Condition:
        """The condition that a bool tensor holds."""
        if mask.const is not None and mask.const.size == 1:
            return constant(bool(mask.const.item()))
        if (mask.raw, lanes) in self._by_mask:
            return self._by_mask[mask.raw, lanes]
        maker = mask.raw.producer()
        if maker is not None and maker.op_type == "Not" and maker.inputs[0] is not None:
            return ~self.test(self._op.writer.wrap(maker.inputs[0]), lanes)
        return self._kept(self._new_test(), mask, lanes)

    def combined(self, is_and: bool, a: Condition, b: Condition) -> Condition:
        """`a & b` or `a | b`. It builds a node only for a formula that has no mask yet."""
        assert a.lanes is not None and b.lanes is not None
        lanes = innermost([a.lanes, b.lanes])
        node = self._tried(is_and, a.node, b.node)
        if (known := self._known(node, lanes)) is not None:
            return known
        first, second = a.on(lanes, self._op), b.on(lanes, self._op)
        if is_and:
            return self._kept(node, first & second, lanes, halves=(a, b))
        return self._kept(node, first | second, lanes)

    def negated(self, a: Condition) -> Condition:
        """`~a`. Negating twice gives the first condition back."""
        assert a.lanes is not None
        node = self._tried(None, a.node, a.node)
        self._results[None, node, node] = a.node
        known = self._known(node, a.lanes)
        if known is None:
            return self._kept(node, ~a.on(a.lanes, self._op), a.lanes)
        return known

    def may_both_hold(self, a: Node, b: Node) -> bool:
        return self._tried(True, a, b) is not False

    @contextlib.contextmanager
    def in_body(self) -> Iterator[None]:
        """The masks that are built meanwhile lie in a Loop's body, and cannot be read after it."""
        before = dict(self._by_node), dict(self._by_mask)
        try:
            yield
        finally:
            self._by_node, self._by_mask = before

    def _known(self, node: Node, lanes: Lanes) -> Condition | None:
        """The condition that has this formula and a mask already, in these lanes or in outer ones."""
        if isinstance(node, bool):
            return constant(node)
        outer = None if lanes.parent is None else self._known(node, lanes.parent)
        return self._by_node.get((node, lanes)) if outer is None else outer

    def _kept(
        self, node: Node, mask: Value, lanes: Lanes, halves: tuple[Condition, Condition] | None = None
    ) -> Condition:
        """A new condition, which its formula and its mask will both find again."""
        condition = Condition(node, _Tensor(mask, lanes, self), halves)
        self._by_node[node, lanes] = condition
        self._by_mask.setdefault((mask.raw, lanes), condition)
        return condition

    def _new_test(self) -> Node:
        return self._decision(next(self._tests), False, True)

    def _decision(self, test: int, no: Node, yes: Node) -> Node:
        """The one node for this formula. A test that decides nothing is left out."""
        if no is yes:
            return no
        return self._decisions.setdefault((test, no, yes), _Decision(test, no, yes))

    def _tried(self, is_and: bool | None, a: Node, b: Node) -> Node:
        """Like `_applied`, within a budget of steps."""
        self._steps = 0
        try:
            return self._applied(is_and, a, b, 0)
        except _TooHard:
            return self._results.setdefault((is_and, a, b), self._new_test())

    def _applied(self, is_and: bool | None, a: Node, b: Node, depth: int) -> Node:
        """`a and b`, `a or b`, or with None `not a`."""
        if isinstance(a, bool):
            if is_and is None:
                return not a
            return b if a == is_and else a
        if isinstance(b, bool):
            return a if b == is_and else b
        if a is b and is_and is not None:
            return a
        if (is_and, a, b) not in self._results:
            self._steps += 1
            if self._steps > _MOST_STEPS or depth > _MOST_DEPTH:
                raise _TooHard
            test = max(a.test, b.test)
            a_no, a_yes = a.sides(test)
            b_no, b_yes = b.sides(test)
            no = self._applied(is_and, a_no, b_no, depth + 1)
            yes = self._applied(is_and, a_yes, b_yes, depth + 1)
            self._results[is_and, a, b] = self._decision(test, no, yes)
        return self._results[is_and, a, b]
