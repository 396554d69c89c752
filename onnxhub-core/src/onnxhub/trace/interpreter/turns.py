"""Runs the body of a loop over data once, for all its turns, and takes note of all that the body has done."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnxhub.ir import TensorType, Value
from onnxhub.trace.flow.conditions import NEVER, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import Activation, DeadEnd, Failure, Path, running
from onnxhub.trace.interpreter.carried import (
    CARRIED_BOUND,
    Location,
    differences,
    for_each_integer,
    from_tensors,
    shape_of,
    tensors_of,
    write,
)
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.merging import joined
from onnxhub.trace.values.scalars import Number, zero_of

MOST_WIDENINGS = 5


class Exit(NamedTuple):
    """A path that leaves the loop: by `break`, by `return` or to a handler."""

    activation: Activation
    position: int
    path: Path


@dataclass
class Turn:
    going_on: Condition = NEVER
    """Where it comes to its end."""
    exits: list[Exit] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    changed: dict[Location, Any] = field(default_factory=dict)
    """What the locations hold after it, whichever way it ends."""
    spoiled: list[object] = field(default_factory=list)
    """Objects that it has changed in a way that no location describes."""

    def commit(self) -> None:
        """Lets its exits and failures count as they are."""
        running().failures += self.failures
        for activation, position, path in self.exits:
            activation.wait(position, path)


@dataclass
class Body:
    run: Callable[[], None]
    lanes: Lanes
    start: Path = field(default_factory=lambda: running().path())

    def turn(self, before: dict[Location, object], *, merges_exits: bool = True) -> Turn:
        """A turn that starts with these values. It leaves the heap as that turn ends."""
        trace, turn = running(), Turn()
        trace.resume(self.start)
        write(before)
        first = trace.heap.seal()
        ends = []
        with self._apart(turn), contextlib.suppress(DeadEnd):
            self.run()
            turn.going_on = trace.reach
            ends.append(trace.path())
        if merges_exits:
            ends += [Path(path.reach, path.version, ()) for *_, path in turn.exits]
        trace.heap.go_to(joined(ends).version if ends else first)
        for change in trace.heap.changes_since(first):
            if id(change.holder) in trace.heap.finished:
                continue
            if (found := differences(change)) is None:
                turn.spoiled.append(change.holder)
            turn.changed |= found or {}
        return turn

    @contextlib.contextmanager
    def _apart(self, turn: Turn) -> Iterator[None]:
        """Collects the turn's exits and failures in it, so that a turn which is only tried leaves none."""
        trace = running()
        waiting = [(activation, activation.waiting) for activation in trace.activations]
        outer = trace.lanes, trace.failures, trace.activation
        for activation, _ in waiting:
            activation.waiting = {}
        trace.lanes, trace.failures = self.lanes, turn.failures
        try:
            yield
        finally:
            trace.lanes, trace.failures, trace.activation = outer
            for activation, earlier in waiting:
                turn.exits += [Exit(activation, at, path) for at, paths in activation.waiting.items() for path in paths]
                activation.waiting = earlier

    def opaque(self, like: Value) -> Value:
        """A tensor of which nothing is known, for a turn that is run only to learn from it."""
        op, dtype = like.op, like.dtype
        filler = self.lanes.filled(zero_of(op, dtype))
        return op.writer.append("Identity", "", [filler], [], [TensorType(dtype, filler.shape)])[0]

    def stand_in(self, template: object) -> tuple[object, list[Value]]:
        """A value of the template's shape of which nothing else is known, and its tensors."""
        tensors = [self.opaque(x) for x in tensors_of(template, template, self.lanes)]
        return from_tensors(template, iter(tensors), self.lanes), tensors

    def widened(self, templates: dict[Location, object], turn: Turn) -> list[Location]:
        """Makes room in each template for what the turn has left there. Gives those that had to grow."""
        trace, grown = running(), []
        either_one = trace.test(self.opaque(trace.op.constant(True)), self.lanes)
        for location, template in templates.items():
            wider = select(either_one, template, turn.changed.get(location, template))
            if shape_of(wider) != shape_of(template):
                templates[location] = wider
                grown.append(location)
        return grown


def hold_to_bound(value: object, room: int = 0) -> None:
    """Makes the file fail where an integer is larger than a turn takes for granted."""
    trace = running()

    def check(holds: Condition, x: Number) -> None:
        if x.bound > CARRIED_BOUND + room and not x.is_float:
            is_beyond = trace.test(abs(x.value.astype(np.float64)) > float(CARRIED_BOUND), x.lanes)
            trace.fail_where(holds & is_beyond, "an integer that a loop carries is past 2^61")

    for_each_integer(value, check)
