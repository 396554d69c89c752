"""Follows code that branches on its data, by running it once for each path and noting the conditions on the way.

`explore` runs a function for every path. `each` does so for the body of a loop or a comprehension: it yields one
symbolic item for every path through the body. A path on which the code raises becomes a guard.
"""

from __future__ import annotations

import contextlib
import contextvars
import dis
import functools
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.trace.carried import carried_names

T = TypeVar("T")

MOST_PATHS = 256
"""Through one function or loop body."""

_SIGNS_OF_A_GAP = re.compile("float|NoneType|NAType")
_DATA_ERRORS = (LookupError, ValueError, ArithmeticError)


class _Again(BaseException):
    """More has been learnt of a loop, so the code round it must run again."""


@dataclass(eq=False)
class Fork:
    """All paths through one function or loop body."""

    parent: Path | None
    rows: Value | None = None
    """For a loop over the items of lists: the row of each item."""
    count: Value | None = None
    """For such a loop: the number of rows."""
    paths: list[Path] = field(default_factory=list)
    yielded: list[Path] = field(default_factory=list)
    """For a loop: the path of each turn in this run."""
    is_loop: bool = False
    finished: bool = False

    def add(self, trail: list[bool]) -> None:
        if len(self.paths) == MOST_PATHS:
            refuse(f"it has over {MOST_PATHS} paths through its branches: use a dict, np.select or smaller functions")
        self.paths.append(Path(self, trail))


@dataclass(eq=False)
class Path:
    fork: Fork
    trail: list[bool]
    """The answer to each question on the way."""
    taken: list[tuple[Value, bool]] = field(default_factory=list)
    """The questions of this run so far, with their answers."""
    loops: list[Fork] = field(default_factory=list)
    entered: int = 0
    """How many of its loops this run has come to."""
    raises: bool = False

    @property
    def lineage(self) -> list[Path]:
        """This path, and those that it lies in."""
        return [self, *(self.fork.parent.lineage if self.fork.parent else [])]

    @property
    def item_loops(self) -> list[Fork]:
        """The loops over items that it lies in, innermost first. Its values have one entry for each item."""
        return [path.fork for path in self.lineage if path.fork.rows is not None]

    @property
    def condition(self) -> Value | None:
        """Which rows or items take this path, of those that come to its fork. None stands for all."""
        return _all([question if answer else ~question for question, answer in self.taken])

    @property
    def reach(self) -> Value | None:
        """Which of all rows or items take it."""
        outer = self.fork.parent.reach if self.fork.parent else None
        if outer is not None and self.fork.rows is not None:
            outer = outer.op.Gather(outer, self.fork.rows)
        return _all([outer, self.condition])

    def rewind(self) -> None:
        self.taken = []
        self.entered = 0

    def decide(self, question: Value) -> bool:
        """The answer on this path. A new question is answered yes, and leaves another path to follow."""
        state().blamed = self
        if question.const is not None and question.const.size == 1:
            return bool(question.const.item())
        for path in self.lineage:
            for earlier, answer in path.taken:
                if earlier.raw is question.raw:
                    return answer
        if len(self.taken) == len(self.trail):
            self.fork.add([*self.trail, False])
            self.trail.append(True)
            if self.fork.finished:
                state().again = True
                raise _Again
        answer = self.trail[len(self.taken)]
        self.taken.append((question, answer))
        return answer


@dataclass
class TraceState:
    op: Builder
    files: set[str]
    """Those of the user's functions."""
    current: Path = field(default_factory=lambda: Path(Fork(None), []))
    blamed: Path | None = None
    """The path whose data the code has last looked at."""
    again: bool = False
    refusal: UnsupportedError | None = None
    """Kept here, since the user's `except` may catch it."""
    loops: list[Fork] = field(default_factory=list)
    """Those of this run."""
    empty_or_missing: set[ir.Value] = field(default_factory=set)
    """The masks of strings that are empty, which stands for missing too."""
    last_gap: ir.Value | None = None
    """The one of `empty_or_missing` by which a missing value has last been handed out."""
    without_gaps: set[ir.Value] = field(default_factory=set)
    """Those for which the code cannot take a missing value, so that the empty string is just that."""
    placeholders: list[Callable[[], object]] = field(default_factory=list)
    """For each value that an f-string has taken in, what makes its text."""
    text_inputs: list[Value] = field(default_factory=list)
    takes_texts_apart: bool = False
    words: list[str] = field(default_factory=list)
    """What string methods have looked for."""


_STATE = contextvars.ContextVar[TraceState]("trace")


def state() -> TraceState:
    return _STATE.get()


def is_tracing() -> bool:
    return _STATE.get(None) is not None


@contextlib.contextmanager
def tracing(op: Builder, files: set[str]) -> Iterator[TraceState]:
    token = _STATE.set(TraceState(op, files))
    try:
        yield state()
    finally:
        _STATE.reset(token)


def refuse(message: str) -> NoReturn:
    """Refuses the code, even if it catches the error."""
    error = UnsupportedError(message)
    if is_tracing():
        state().refusal = error
    raise error


def note_string_method() -> None:
    """Has verification try awkward strings."""
    if is_tracing():
        state().takes_texts_apart = True


def fail(error: Exception) -> NoReturn:
    """Raises what Python would raise on this path."""
    vars(error)["is_the_sources"] = True
    raise error


def current_reach() -> Value | None:
    """The rows that come this way, if not all do."""
    lineage = state().current.lineage if is_tracing() else []
    return next((path.reach for path in lineage if not path.item_loops), None)


def require(holds: Value, message: str) -> None:
    """A guard, for the rows that come this way."""
    reach = current_reach()
    if reach is not None:
        holds = holds | ~holds.op.Reshape(reach, [-1, *[1] * (holds.rank - 1)])
    holds.op.require(holds, message)


def explore(run: Callable[[Path], T], parent: Path | None) -> list[tuple[Value | None, T]]:
    """The result of each path that has one, with its condition."""
    trace = state()
    outer = trace.current, trace.loops
    try:
        while True:
            gapless = len(trace.without_gaps)
            outcomes = _explore_once(run, parent)
            if len(trace.without_gaps) == gapless or outcomes:
                return outcomes
    finally:
        trace.current, trace.loops = outer
        trace.blamed = trace.current


def _explore_once(run: Callable[[Path], T], parent: Path | None) -> list[tuple[Value | None, T]]:
    """Gives nothing if it has found that some texts cannot be missing."""
    trace = state()
    fork = Fork(parent)
    fork.add([])
    outcomes = []
    errors = []
    for path in fork.paths:
        while not path.raises:
            try:
                result = _run_path(run, path)
            except _Again:
                continue
            except Exception as error:
                if trace.refusal is not None:
                    raise trace.refusal from None
                if _stumbles_on_a_gap(error) and trace.last_gap is not None:
                    trace.without_gaps.add(trace.last_gap)
                    trace.last_gap = None
                    return []
                _guard(_blamed_within(path), error)
                errors.append(error)
                continue
            outcomes.append((path.condition, result))
            break
    if not outcomes:
        raise errors[0]
    return outcomes


def _run_path(run: Callable[[Path], T], path: Path) -> T:
    trace = state()
    path.rewind()
    trace.current = trace.blamed = path
    trace.loops = []
    trace.again = False
    result = run(path)
    if trace.refusal is not None:
        raise trace.refusal
    if trace.again:
        raise _Again
    if not all(loop.finished for loop in trace.loops):
        refuse("it leaves a loop over its data early: use any(), all() or a comprehension")
    return result


def _blamed_within(path: Path) -> Path:
    blamed = state().blamed
    if blamed is not None and blamed.fork.is_loop and path in blamed.lineage and not blamed.raises:
        return blamed
    return path


def _guard(path: Path, error: Exception) -> None:
    """Makes the file fail on this path, if the source would. Any other error is a limit of the tracer."""
    reach = path.reach
    if path.condition is None or reach is None or not _is_the_sources(error):
        raise error
    path.raises = True
    if path.fork.is_loop and all(other.raises for other in path.fork.paths):
        raise error
    message = re.sub("\ue000.*?\ue001|<onnxhub[^>]*>", "a value", str(error))
    reach.op.require(~reach, f"the code raises {type(error).__name__}: {message[:200]}")


def _stumbles_on_a_gap(error: Exception) -> bool:
    is_of_type = isinstance(error, TypeError | AttributeError) and bool(_SIGNS_OF_A_GAP.search(str(error)))
    return is_of_type and "cannot be traced" not in str(error)


def _is_the_sources(error: Exception) -> bool:
    if isinstance(error, UnsupportedError):
        return False
    if vars(error).get("is_the_sources") or _stumbles_on_a_gap(error):
        return True
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    if frame.f_code.co_filename not in state().files:
        # A library may be asked for a constant key, such as a missing value, that it lacks.
        return isinstance(error, KeyError) and not str(frame.f_globals.get("__name__")).startswith("onnxhub")
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    is_raised = last is not None and dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raised or isinstance(error, _DATA_ERRORS)


def each(make: Callable[[Path], T], parent: Path, rows: Value | None = None, count: Value | None = None) -> Iterator[T]:
    """One item for each path through the loop's body. With `rows` it loops over the items of lists, else over rows."""
    trace = state()
    if rows is not None and (carried := carried_names(sys._getframe(1))):
        refuse(f"its loop carries {carried[0]} from item to item: use sum(), max() or join() of a comprehension")
    if parent.entered == len(parent.loops):
        parent.loops.append(Fork(parent, is_loop=True))
        parent.loops[-1].add([])
    fork = parent.loops[parent.entered]
    parent.entered += 1
    fork.rows, fork.count, fork.yielded, fork.finished = rows, count, [], False
    lengths = {len(loop.yielded) for loop in trace.loops if loop.rows is None}
    trace.loops.append(fork)
    outer = trace.current

    def turn(path: Path) -> T:
        path.rewind()
        fork.yielded.append(path)
        trace.current = trace.blamed = path
        return make(path)

    for path in fork.paths:
        if not path.raises:
            yield turn(path)
    # A list of constants can be told from those of other loops only by its length.
    while rows is None and len(fork.yielded) in lengths:
        yield turn(fork.yielded[-1])
    fork.finished = True
    trace.current = trace.blamed = outer


def _all(conditions: list[Value | None]) -> Value | None:
    present = [condition for condition in conditions if condition is not None]
    return functools.reduce(Value.__and__, present) if present else None
