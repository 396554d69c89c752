"""A loop over a list whose length depends on the data. Its body is built once, for all items of all rows.

The body is tried until it is known what it changes. A variable that it only writes ends with what the last turn wrote.
One that it also reads needs its value before each item: a running sum, the previous item's, or else the fixed point of
a Loop that hands each item's result to the next. Items after a row's `break` or `return` count for nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.columns import lists
from onnxhub.ir import STRING, Step, Value
from onnxhub.ml.text import Tokens, join_tokens
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.heap import set_state, state_of
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import Path, refuse, running
from onnxhub.trace.interpreter.carried import CARRIED_BOUND, TAIL, Location, from_tensors, tensors_of, write
from onnxhub.trace.interpreter.recurrences import Increase, Recurrences
from onnxhub.trace.interpreter.turns import MOST_WIDENINGS, Body, Turn, hold_to_bound
from onnxhub.trace.values.choices import cases_of, one_of, select
from onnxhub.trace.values.entries import Gap, Run, maybe
from onnxhub.trace.values.lists import Flat
from onnxhub.trace.values.scalars import LONGEST, zero_of
from onnxhub.trace.values.unknown import Earlier, ReadEarlier, unknown

_ROOM = CARRIED_BOUND // LONGEST // 2
"""By this much each turn may add to an integer without a guard."""


@dataclass
class _Tensor:
    """One of the tensors of a carried value."""

    first: Value
    """Before the loop, for each row."""
    before: Value | None = None
    """Before each item, once that is known."""
    increase: Increase | None = None


def loop_over_items(lanes: Lanes, run: Callable[[], None]) -> None:
    """Builds the loop whose items have these lanes. `run` is its body."""
    _ItemLoop(Body(run, lanes)).run()


class _ItemLoop:
    def __init__(self, body: Body) -> None:
        assert body.lanes.parent is not None
        self._body, self._lanes, self._rows = body, body.lanes, body.lanes.parent
        self._op = running().op
        self._is_watched = [True]
        self._first: dict[Location, Any] = {}
        self._markers: dict[Location, Earlier] = {}
        """For the locations that are written and not read."""
        self._templates: dict[Location, object] = {}
        self._tensors: dict[Location, list[_Tensor]] = {}

    def run(self) -> None:
        """Learns what the body does, works out what it carries, and builds its last turn for good."""
        try:
            turn = self._explored()
            if self._templates:
                self._solve()
                turn = self._turn(self._known_values())
        finally:
            self._is_watched.clear()
        self._finish(turn)

    def _turn(self, values: dict[Location, object]) -> Turn:
        """A turn in which what is only written holds its marker, so that a read would show."""
        marks = {at: [Gap(marker)] if at.key is TAIL else marker for at, marker in self._markers.items()}
        return self._body.turn(values | marks)

    def _explored(self) -> Turn:
        """Finds what the body writes, what of that it reads, and the shape of each such value."""
        widenings = 0
        while True:
            try:
                turn = self._turn({at: self._body.stand_in(x)[0] for at, x in self._templates.items()})
            except ReadEarlier as read:
                self._note_read(read)
                continue
            grown = self._body.widened(self._templates, turn)
            widenings += bool(grown)
            if widenings > MOST_WIDENINGS:
                refuse(f"its loop carries {grown[0].title}, which is no number or string: append to one list instead")
            end = running().heap.seal()
            if not self._note_changes(turn) and not grown:
                running().heap.go_to(end)
                return turn

    def _note_changes(self, turn: Turn) -> bool:
        """Whether any was new."""
        heap = running().heap
        heap.go_to(self._body.start.version)
        new = [at for at in turn.changed if at not in self._first]
        states = {at.identity: state_of(at.holder) for at in {at.identity: at for at in new}.values()}
        for at in new:
            self._first[at] = None if at.key is TAIL else at.read(states[at.identity])
            cause = f"it uses {at.title} in a way that its loop cannot be traced for"
            self._markers[at] = Earlier(cause, running().place, is_watched=self._is_watched)
        spoiled = [holder for holder in turn.spoiled if heap.current(holder) is holder]
        for holder in spoiled:
            advice = "build a new list of what stays, or fill np.zeros"
            heap.replace(holder, unknown(f"its loop over a list of its data rearranges a container: {advice}"))
        return bool(new or spoiled)

    def _note_read(self, read: ReadEarlier) -> None:
        """A location that a turn reads before it writes there is carried from now on."""
        location = next((at for at, marker in self._markers.items() if marker is read.marker), None)
        if location is None:
            raise read
        if location.key is TAIL:
            refuse(
                f"its loop reads {location.title} that it also adds to: "
                "use dict.fromkeys to drop repeats, Counter to count, or a dict that has all keys from the start"
            )
        # Of a container's items, the others are likely to be read too.
        is_container = isinstance(location.holder, list | dict)
        others = [
            at for at in self._markers if is_container and at.identity == location.identity and at.key is not TAIL
        ]
        for at in others or [location]:
            del self._markers[at]
            self._templates[at] = self._first[at]

    def _solve(self) -> None:
        """Finds each carried tensor's value before each item. One that is found may make the next simple."""
        for at, template in self._templates.items():
            self._tensors[at] = [_Tensor(x) for x in tensors_of(template, self._first[at], self._rows)]
        while unsolved := self._unsolved():
            befores = [self._body.opaque(x.first) for x in unsolved]
            afters = self._afters(unsolved, befores)
            recurrences = Recurrences(self._op, befores)
            for x, before, after in zip(unsolved, befores, afters, strict=True):
                x.increase = recurrences.increase(before, after)
                if recurrences.is_fresh(after):
                    x.before = self._shifted(x, after)
                elif x.increase is not None and before.dtype.kind in "iu":
                    added = lists.totals_before(x.increase.amount, self._lanes.owners, self._lanes.lengths)
                    x.before = self._lanes.brought(x.first, self._rows) + added.astype(before.dtype)
            if len(self._unsolved()) == len(unsolved):
                self._solve_by_loop(unsolved)

    def _unsolved(self) -> list[_Tensor]:
        return [x for tensors in self._tensors.values() for x in tensors if x.before is None]

    def _known_values(self, guesses: dict[int, Value] | None = None) -> dict[Location, object]:
        """The carried values before each item, with guesses for the tensors that are not solved."""

        def before(x: _Tensor) -> Value:
            return (guesses or {})[id(x)] if x.before is None else x.before

        return {at: from_tensors(self._templates[at], map(before, xs), self._lanes) for at, xs in self._tensors.items()}

    def _afters(self, unsolved: list[_Tensor], befores: list[Value]) -> list[Value]:
        """What a turn makes of the unsolved tensors, if it starts from these."""
        values = self._known_values({id(x): before for x, before in zip(unsolved, befores, strict=True)})
        after = self._after(values, self._turn(values))
        return [after[id(x)] for x in unsolved]

    def _after(self, values: dict[Location, object], turn: Turn) -> dict[int, Value]:
        """Each carried tensor after the turn, by the id of its `_Tensor`."""
        found: dict[int, Value] = {}
        for at, tensors in self._tensors.items():
            afters = tensors_of(self._templates[at], turn.changed.get(at, values[at]), self._lanes)
            found.update(zip(map(id, tensors), afters, strict=True))
        return found

    def _shifted(self, x: _Tensor, after: Value) -> Value:
        """What the previous item has left, or for a row's first item what was there before the loop."""
        op, lanes = self._op, self._lanes
        previous = lists.taken(lanes.filled(after), lists.places_in(lanes.owners) - 1)
        return op.Where(lanes.ranks > 0, previous, lanes.brought(x.first, self._rows))

    def _solve_by_loop(self, unsolved: list[_Tensor]) -> None:
        """After n rounds, the first n items of each row are right. If nothing reads them, the Loop is dropped."""
        op, lanes = self._op, self._lanes

        def round_(_: Value, *befores: Value) -> Step:
            with running().logic.in_body(), running().guards_taken():
                afters = self._afters(unsolved, list(befores))
            shifted = [self._shifted(x, after) for x, after in zip(unsolved, afters, strict=True)]
            moved = [_differs(old, new).astype(np.int32) for old, new in zip(befores, shifted, strict=True)]
            return Step(shifted, condition=op.ReduceSum(op.Concat(*moved, axis=0), keepdims=0) > 0)

        start = [lanes.filled(lanes.brought(x.first, self._rows)) for x in unsolved]
        longest = op.ReduceMax(op.Concat(lanes.lengths, [0], axis=0), keepdims=0)
        for x, before in zip(unsolved, op.loop(round_, start, trips=longest, keeps_shape=True), strict=True):
            x.before = before

    def _finish(self, turn: Turn) -> None:
        """Goes back from items to rows: their failures, their exits, and what the variables end with."""
        trace, op, lanes = running(), self._op, self._lanes
        leaves = NEVER
        for exit_ in turn.exits:
            leaves |= exit_.path.reach
        counts = ALWAYS
        if leaves is not NEVER:
            counts = trace.test(lists.totals_before(leaves.on(lanes, op), lanes.owners, lanes.lengths) < 1, lanes)
        last = self._last(counts)

        trace.reach = self._body.start.reach
        for at in self._templates:
            hold_to_bound(self._first[at])
        outer, trace.failures = trace.failures, turn.failures
        for at in self._templates:
            hold_to_bound(turn.changed.get(at), _ROOM)
        trace.failures = outer
        trace.failures += [failure._replace(reach=self._any(failure.reach & counts)) for failure in turn.failures]

        # The values are read while the heap is as the turn has left it.
        ends = self._carried_ends(turn, counts, last) | self._written_ends(turn, counts)
        stacks = [Flat(lanes, path.stack).at(last, self._rows) for *_, path in turn.exits]
        self._clear_tails()
        write(ends)
        version = trace.heap.seal()
        for (activation, position, path), stack in zip(turn.exits, stacks, strict=True):
            reach = self._body.start.reach & self._any(path.reach & counts) & trace.reach
            if reach is not NEVER:
                activation.wait(position, Path(reach, version, stack, path.is_raising))
                trace.reach &= ~reach
        trace.narrow(ALWAYS)

    def _clear_tails(self) -> None:
        """Takes the turn's own entries out of the containers that it has added to."""
        heap, end = running().heap, running().heap.seal()
        holders = [at.holder for at in self._markers if at.key is TAIL]
        heap.go_to(self._body.start.version)
        states = [state_of(holder) for holder in holders]
        heap.go_to(end)
        for holder, state in zip(holders, states, strict=True):
            set_state(heap.touch(holder), state)

    def _any(self, condition: Condition) -> Condition:
        """The rows that have an item for which it holds."""
        if condition is NEVER:
            return NEVER
        return running().test(self._lanes.totals(condition.on(self._lanes, self._op)) > 0, self._rows)

    def _last(self, condition: Condition) -> Value:
        """For each row, the lane of its last item for which the condition holds, or else -1."""
        op, lanes = self._op, self._lanes
        places = op.Where(condition.on(lanes, op), lists.places_in(lanes.owners), -1)
        return self._rows.sized(lists.folded(op.full([self._rows.count], -1, np.int64), places, lanes.owners, "max"))

    def _written_ends(self, turn: Turn, counts: Condition) -> dict[Location, Any]:
        """What is only written ends with the last write that counts, and what is added with a `Run`."""
        ends = {}
        for at, marker in self._markers.items():
            if at.key is TAIL:
                added = maybe(counts, turn.changed.get(at, ()))
                ends[at] = [Run(self._lanes, tuple(added))] if added else []
                continue
            cases = [case for case in cases_of(turn.changed.get(at, marker)).values() if case.value is not marker]
            is_written = NEVER
            for case in cases:
                is_written |= case.condition
            if not cases:
                ends[at] = self._first[at]
                continue
            written, is_written = one_of(cases), is_written & counts
            last = Flat(self._lanes, written).at(self._last(is_written), self._rows)
            ends[at] = select(self._any(is_written), last, self._first[at])
        return ends

    def _carried_ends(self, turn: Turn, counts: Condition, last: Value) -> dict[Location, object]:
        """What is carried ends with its sum, or with its value after the row's last item that counts."""
        after = self._after(self._known_values(), turn)

        def end(x: _Tensor) -> Value:
            if x.increase is not None and (x.increase.additions < 2 or x.first.dtype.kind != "f"):
                return self._summed(x.first, x.increase.amount, counts)
            return self._op.Where(last >= 0, lists.taken(self._lanes.filled(after[id(x)]), last), x.first)

        return {
            at: from_tensors(
                self._templates[at], map(self._rows.sized, map(end, tensors)), self._rows, 2 * CARRIED_BOUND
            )
            for at, tensors in self._tensors.items()
        }

    def _summed(self, first: Value, amounts: Value, counts: Condition) -> Value:
        """For each row, its first value with the amounts of the items that count. Strings are joined."""
        op, lanes = self._op, self._lanes
        if counts is not ALWAYS:
            amounts = op.Where(counts.on(lanes, op), amounts, zero_of(op, amounts.dtype))
        if first.dtype == STRING:
            return first + join_tokens(Tokens(lanes.filled(amounts), lanes.owners, self._rows.count), "")
        return lists.folded(self._rows.filled(first), amounts, lanes.owners, "add")


def _differs(old: Value, new: Value) -> Value:
    """Elementwise. Two NaNs count as equal, or the Loop would never settle."""
    op = old.op
    is_same = op.Equal(old, new)
    if old.dtype.kind == "f":
        return ~(is_same | (op.IsNaN(old) & op.IsNaN(new)))
    return ~is_same
