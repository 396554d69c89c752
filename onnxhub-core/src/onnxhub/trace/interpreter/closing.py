"""A generator that a loop leaves early. Python closes it once nobody holds it, and we cannot tell when that is."""

from __future__ import annotations

from collections.abc import Callable

from onnxhub.trace.flow.state import Activation, Handler, Path, refuse, running
from onnxhub.trace.interpreter.frames import Frame
from onnxhub.trace.interpreter.turns import Body


def refuse_if_closing_shows(frame: Frame, at_yield: Path, close: Callable[[], None]) -> None:
    """Tries what closing would do, and undoes it. Only a change outside the generator could show in an answer."""
    trace = running()
    now, activation = trace.path(), trace.activation
    kept = frame.caller, frame.on_yield, frame.stack, frame.handler, frame.place
    # The GeneratorExit must not reach the handlers of the loop.
    catcher = Activation(handler=Handler(position=0, depth=0, padding=0))
    frame.caller, frame.on_yield, frame.stack = catcher, None, list(at_yield.stack)
    trace.activation = frame
    trace.activations.append(catcher)
    try:
        turn = Body(close, trace.lanes, at_yield).turn({})
    finally:
        trace.activations.pop()
        frame.caller, frame.on_yield, frame.stack, frame.handler, frame.place = kept
        trace.activation = activation
        trace.resume(now)
    changed = [*turn.spoiled, *(location.holder for location in turn.changed)]
    if any(holder is not frame.variables for holder in changed):
        refuse("a loop leaves this generator early, and its cleanup changes something: make a list of it first")
