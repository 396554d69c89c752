"""A `while` loop. It is unrolled if its constants end it soon, and else becomes a Loop with a bound."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from onnxhub.ir import Step, Value
from onnxhub.trace.flow.heap import state_of
from onnxhub.trace.flow.state import DeadEnd, refuse, running
from onnxhub.trace.interpreter.carried import TAIL, Location, from_tensors, tensors_of
from onnxhub.trace.interpreter.turns import MOST_WIDENINGS, Body, Turn, hold_to_bound
from onnxhub.trace.values.unknown import unknown

MOST_UNROLLED = 32
"""Turns in which some rows leave the loop and others go on."""
MOST_TURNS = 10_000


class _TooLong(Exception):
    """The data decides when the loop ends."""


def repeat(run: Callable[[], None]) -> NoReturn:
    """Runs turns until every row has left. Rows leave by waiting elsewhere, so none comes to an end here."""
    trace = running()
    body = Body(lambda: _unrolled(run), trace.lanes)
    try:
        turn = body.turn({}, merges_exits=False)
    except _TooLong:
        trace.op.context.code.has_open_loop = True
        turn = _Looped(Body(run, trace.lanes, body.start)).last_turn()
    turn.commit()
    raise DeadEnd


def _unrolled(run: Callable[[], None]) -> None:
    """Runs turn after turn. It ends by `DeadEnd` once no row is left, or by `_TooLong`."""
    trace, partings = running(), 0
    while partings <= MOST_UNROLLED:
        before = trace.reach
        run()
        partings += trace.reach is not before
    raise _TooLong


class _Looped:
    """A row's state stays as it was before the turn in which it leaves. That turn is then built once more, outside."""

    def __init__(self, body: Body) -> None:
        self._body, self._lanes = body, body.lanes
        self._first: dict[Location, object] = {}
        self._templates: dict[Location, object] = {}
        self._lost: dict[Location, object] = {}

    def last_turn(self) -> Turn:
        """Builds the Loop, and then the turn in which each row leaves."""
        trace, lanes = running(), self._lanes
        self._explore()
        trace.resume(self._body.start)
        for at in self._templates:
            hold_to_bound(self._first[at])
        going = lanes.filled(trace.reach.on(lanes, trace.op))
        state = [going, *map(lanes.filled, self._tensors(self._first))]
        _, *ends = trace.op.loop(self._round, state, trips=MOST_TURNS, keeps_shape=True)
        turn = self._checked_turn(self._values(ends))
        trace.reach = self._body.start.reach
        trace.fail_where(turn.going_on, f"a while loop takes over {MOST_TURNS:,} turns")
        return turn

    def _explore(self) -> None:
        """Tries turns until it is known what they change, and the shape of each such value."""
        for attempt in itertools.count():
            values = {at: self._body.stand_in(template)[0] for at, template in self._templates.items()}
            turn = self._body.turn(values | self._lost, merges_exits=False)
            if turn.spoiled or any(at.key is TAIL for at in turn.changed):
                refuse(f"it fills a container in a while loop of over {MOST_UNROLLED} turns: loop over a range instead")
            grown = self._body.widened(self._templates, turn)
            running().heap.go_to(self._body.start.version)
            new = [at for at in turn.changed if at not in self._first]
            for at in new:
                self._first[at] = self._templates[at] = at.read(state_of(at.holder))
            for at in grown if attempt > MOST_WIDENINGS else ():
                del self._templates[at]
                self._lost[at] = unknown(f"its while loop carries {at.title}, which is no number or string")
            if not new and not grown:
                return

    def _tensors(self, values: dict[Location, object]) -> list[Value]:
        return [x for at, template in self._templates.items() for x in tensors_of(template, values[at], self._lanes)]

    def _values(self, tensors: list[Value]) -> dict[Location, object]:
        """The inverse of `_tensors`."""
        rest = map(self._lanes.sized, tensors)
        return {at: from_tensors(template, rest, self._lanes) for at, template in self._templates.items()}

    def _checked_turn(self, values: dict[Location, object]) -> Turn:
        """A turn from these values, after which no carried integer is past its bound."""

        def run() -> None:
            self._body.run()
            for at in self._templates:
                hold_to_bound(at.read(state_of(at.holder)))

        return Body(run, self._lanes, self._body.start).turn(values | self._lost, merges_exits=False)

    def _round(self, _: Value, going: Value, *state: Value) -> Step:
        """The Loop's body: one turn for the rows that are still going."""
        trace, op = running(), going.op
        with trace.logic.in_body(), trace.guards_taken():
            values = self._values(list(state))
            turn = self._checked_turn(values)
            goes_on = turn.going_on
            for failure in turn.failures:
                goes_on &= ~failure.reach
            going = going & goes_on.on(self._lanes, op)
            afters = self._tensors(values | turn.changed)
        kept = [op.Where(going, after, before) for after, before in zip(afters, state, strict=True)]
        return Step([going, *kept], condition=op.ReduceSum(going.astype(np.int32), keepdims=0) > 0)
