"""Runs a function. Rows that branch wait at their instruction, the earliest go first, and those that meet are merged.

So each instruction is run once for all rows that come to it, and the graph grows with the code and not with its paths.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from onnxhub.errors import UnsupportedError
from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.state import DeadEnd, Path, Refusal, refuse, running, throw
from onnxhub.trace.interpreter.arguments import is_users, package_of
from onnxhub.trace.interpreter.calls import truth
from onnxhub.trace.interpreter.closing import refuse_if_closing_shows
from onnxhub.trace.interpreter.control_flow import analysed
from onnxhub.trace.interpreter.frames import Frame, bound_variables
from onnxhub.trace.interpreter.instructions import INSTRUCTIONS
from onnxhub.trace.interpreter.iterators import Generator, Progress
from onnxhub.trace.interpreter.loops import for_each
from onnxhub.trace.interpreter.while_loops import repeat
from onnxhub.trace.values.choices import narrowed
from onnxhub.trace.values.merging import joined

MOST_STEPS = 3_000_000
MOST_CALLS = 60
"""Within each other."""

_RETURNED = -1
"""The position at which rows wait that have returned."""
_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE


@dataclass(frozen=True, eq=False)
class _Pause:
    """A generator that waits after a `yield`."""

    position: int
    stack: tuple[Any, ...]
    item: Any


def interpret(function: object, arguments: tuple[object, ...], options: dict[str, object]) -> Any:
    """Calls a Python function in the interpreter. A generator or a coroutine is not started yet."""
    if not isinstance(function, types.FunctionType):
        refuse(f"a rule must be a plain function, and {function!r} is none")
    code = function.__code__
    if code.co_flags & inspect.CO_ASYNC_GENERATOR:
        refuse("an async generator cannot be traced")
    frame = Frame(
        function=function,
        code=analysed(code, code.co_filename),
        variables=bound_variables(function, arguments, options),
        only_tests=hasattr(function, "only_tests"),
        is_generator=bool(code.co_flags & _LAZY),
    )
    if is_users(function) and not _is_generated(function):
        frame.file = code.co_filename
        running().op.context.code.functions[id(code)] = code
    if code.co_flags & _LAZY:
        return running().heap.adopt(Generator(functools.partial(_feed, frame), functools.partial(_advance, frame)))
    return _result(frame)


def _is_generated(function: types.FunctionType) -> bool:
    """Whether a dataclass, a named tuple or a plugin has written it, so that it has no line of the user's."""
    if function.__code__.co_qualname.startswith("__create_fn__"):
        return True
    return package_of(function).startswith(("onnxhub_", "namedtuple_"))


def _feed(frame: Frame, body: Callable[[object], None]) -> object:
    """Runs a generator to its end, with a loop's body at each `yield`."""
    trace = running()
    consumer = trace.activation

    def hand_over(item: object) -> None:
        """The loop's body is not within the generator, whose handlers must not catch what it raises."""
        inner, trace.activation = trace.activation, consumer
        try:
            body(item)
        finally:
            trace.activation = inner

    frame.on_yield = hand_over
    return _result(frame)


def _advance(frame: Frame, pause: object, error: BaseException | None) -> tuple[object, object]:
    """Runs a context manager's generator to its next `yield`. Gives the item, and where it then stands."""
    if pause is Progress.NEW:
        end = _result(frame)
    elif isinstance(pause, _Pause):
        end = _result(frame, pause, error)
    else:
        refuse("a context manager that yields in several places cannot be traced")
    if not isinstance(end := narrowed(end), _Pause):
        throw(StopIteration())
    return end.item, end


def _result(frame: Frame, pause: _Pause | None = None, error: BaseException | None = None) -> object:
    """Runs a frame from its start or from a pause, and merges the paths that return."""
    trace = running()
    with _entered(frame):
        frame.stack = [] if pause is None else [*pause.stack, None]
        position = 0 if pause is None else pause.position
        if error is not None:
            frame.handler = frame.code.instructions[position - 1].handler
            with contextlib.suppress(DeadEnd):
                throw(error)
        _run(frame, None if error else position, frame.code.ranks)
        paths = frame.waiting.pop(_RETURNED, None)
        if not paths:
            raise DeadEnd
        if not isinstance(paths[0].stack[0], _Pause):
            trace.heap.finished.add(id(frame.variables))
        end = joined(paths)
        trace.resume(end)
        return end.stack[0]


@contextlib.contextmanager
def _entered(frame: Frame) -> Iterator[None]:
    """Makes a frame the running call. A refusal within it gets its file and line."""
    trace = running()
    if len(trace.activations) >= MOST_CALLS:
        refuse(f"its calls go over {MOST_CALLS} deep: write a recursion that the data ends as a loop")
    frame.caller, frame.waiting, trace.activation = trace.activation, {}, frame
    trace.activations.append(frame)
    trace.heap.finished.discard(id(frame.variables))
    try:
        yield
    except UnsupportedError as error:
        if isinstance(error, Refusal) or frame.place is None:
            raise
        raise Refusal("{}, line {}".format(*frame.place), str(error)) from error
    finally:
        trace.activations.pop()
        trace.activation = frame.caller


def _run(frame: Frame, position: int | None, region: Container[int], head: int | None = None) -> None:
    """Runs from a position, and then all that waits within the region, until every row has left that."""
    trace = running()
    while True:
        with contextlib.suppress(DeadEnd):
            if position is not None:
                _run_path(frame, position, region, head)
        inside = [at for at in frame.waiting if at in region]
        if not inside:
            return
        position, head = min(inside, key=frame.code.ranks.__getitem__), None
        path = joined(frame.waiting.pop(position))
        trace.resume(path)
        trace.activation, frame.stack = frame, list(path.stack)


def _run_path(frame: Frame, position: int, region: Container[int], head: int | None) -> None:
    """Runs the current rows until they must wait. `head` is that of the while loop whose turn starts here."""
    trace, code = running(), frame.code
    while True:
        instruction = code.instructions[position]
        frame.handler = instruction.handler
        if frame.file is not None:
            frame.place = frame.file, instruction.line
        trace.steps += 1
        if trace.steps > MOST_STEPS:
            refuse(f"it takes over {MOST_STEPS:,} steps: work out what is constant once, outside the function")

        if position in code.loops and position != head and instruction.name != "for":
            repeat(functools.partial(_turn, frame, position, position, tuple(frame.stack)))
        head, position = None, _step(frame, position)
        if position not in region or (position in code.joins and frame.waiting):
            frame.wait(position, trace.path(*frame.stack))
            return


def _step(frame: Frame, position: int) -> int:
    """Runs one instruction, and gives the position of the next."""
    trace, instruction = running(), frame.code.instructions[position]
    name, target = instruction.name, instruction.target or 0
    if name in INSTRUCTIONS:
        INSTRUCTIONS[name](frame, instruction.argument)
    elif name == "jump":
        return target
    elif name == "jump_if":
        holds = truth(frame.stack.pop())
        jumps = holds if instruction.argument else ~holds
        if not trace.reach.meets(~jumps):
            return target
        if trace.reach.meets(jumps) and (reach := trace.reach & jumps) is not NEVER:
            frame.wait(target, Path(reach, trace.heap.seal(), tuple(frame.stack)))
            trace.narrow(~jumps)
    elif name == "for":
        stack = tuple(frame.stack)
        for_each(stack[-1], lambda item: _turn(frame, position, position + 1, (*stack, item)))
        frame.stack = list(stack[:-1])
        return target
    elif name == "yield" and frame.on_yield is not None:
        _hand_over(frame, frame.on_yield)
    else:
        result = frame.stack.pop()
        if name == "yield":
            result = _Pause(position + 1, tuple(frame.stack), result)
        frame.stack = [result]
        return _RETURNED
    return position + 1


def _hand_over(frame: Frame, body: Callable[[object], None]) -> None:
    """A `yield` to a loop, whose body may leave it for some rows or for all."""
    trace, item = running(), frame.stack.pop()
    frame.stack.append(None)
    if frame.handler is None or frame.file is None:
        body(item)
        return
    at_yield = trace.path(*frame.stack)
    try:
        body(item)
    except DeadEnd:
        refuse_if_closing_shows(frame, at_yield, functools.partial(_close, frame))
        raise
    if at_yield.reach.meets(~trace.reach):
        refuse_if_closing_shows(frame, at_yield, functools.partial(_close, frame))


def _close(frame: Frame) -> NoReturn:
    """Runs what a generator does when it is closed at its `yield`."""
    with contextlib.suppress(DeadEnd):
        throw(GeneratorExit())
    _run(frame, None, frame.code.ranks)
    raise DeadEnd


def _turn(frame: Frame, head: int, start: int, stack: tuple[object, ...]) -> None:
    """One turn of the loop at `head`. It ends with the rows that come back there."""
    trace = running()
    outer = frame.stack, frame.handler, frame.place
    frame.stack = list(stack)
    try:
        _run(frame, start, frame.code.loops[head], start if start == head else None)
    finally:
        frame.stack, frame.handler = outer[:2]
    frame.place = outer[2]
    if head not in frame.waiting:
        raise DeadEnd
    trace.resume(joined(frame.waiting.pop(head)))
