"""Runs a function on symbolic data, from its arguments to its outputs and its guards."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Sparse, Table, Value
from onnxhub.ir.annotations import REJECTED_GAPS
from onnxhub.ml import is_missing
from onnxhub.trace.flow.conditions import ALWAYS
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import DeadEnd, Refusal, Trace, refuse, running, tracing
from onnxhub.trace.interpreter.arguments import Settler, is_users, package_of
from onnxhub.trace.interpreter.calls import OWN_RULES_ONLY, call
from onnxhub.trace.interpreter.decode import check_version
from onnxhub.trace.interpreter.run import interpret
from onnxhub.trace.lasting import LastingState
from onnxhub.trace.libraries import models
from onnxhub.trace.libraries.edge_texts import hint_edge_texts
from onnxhub.trace.libraries.guards import message_of, write_guards
from onnxhub.trace.libraries.pandas.frames import Frame
from onnxhub.trace.libraries.polars.frames import PolarsFrame
from onnxhub.trace.libraries.python import standard
from onnxhub.trace.libraries.tables import as_symbolic, as_table, is_tensor
from onnxhub.trace.rules import Native
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import StringGaps
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.given import inputs_without_gaps, text_inputs
from onnxhub.trace.values.unknown import Unknown

Outputs = dict[str, Table | Value]

Substitute: TypeAlias = Callable[[Any], Callable[..., Any] | None]
"""Given a library's function or bound method, returns what stands in for it on symbolic data, or None."""
Named = Callable[[Any], Mapping[str, Any]]
"""Splits a function's result into its outputs."""


def trace(function: Callable[..., object], x: Table | Value, *, substitute: Substitute = lambda _: None) -> Table:
    """The result of `function(x)`, where `x` is a frame if it has names and else an array.

    Code that mixes rows or calls what cannot be traced is refused with its file and line.
    A trace cannot see all that the code does: always verify the result.
    """
    results = trace_outputs(function, x, lambda result: {"": result}, substitute)
    if not isinstance(results[""], Table):
        raise UnsupportedError(
            f"it gives an array of the shape {list(results[''].dims)}, where a step gives rows of columns"
        )
    return results[""]


def trace_outputs(
    function: Callable[..., object], x: Table | Value, named: Named, substitute: Substitute = lambda _: None
) -> Outputs:
    """Like `trace`, for a function that may have several outputs, of any rank."""

    def run() -> Outputs:
        given = _argument(x)
        result = Settler(call).settled(call(function, given))
        if isinstance(result, Choice):
            refuse("its branches give different columns, or results of different kinds")
        outputs = {name: _output(part) for name, part in named(result).items()}
        if isinstance(given, Array) and given.sparse:
            return {name: Table.of(table).replace(sparse=True) for name, table in outputs.items()}
        return outputs

    return traced(x.op, lambda: as_symbolic(x).any_value(), function, run, substitute)


def _argument(x: Table | Value) -> Any:
    """What the function is called with: an array, or a frame of the sample's library."""
    given = as_symbolic(x)
    sample = x.op.context.sample
    is_polars = sample is not None and sample.library == "polars" and isinstance(given, Frame)
    # A plugin's own code is written in pandas, whatever the user's frames are.
    if is_polars and x.op.must_verify:
        return PolarsFrame(given)
    return given


def _output(result: Any) -> Table | Value:
    return result.value if is_tensor(result) else as_table(result)


def traced(
    op: Builder,
    rows: Callable[[], Value],
    function: object,
    run: Callable[[], Outputs],
    substitute: Substitute = lambda _: None,
) -> Outputs:
    """The result of `run`, which calls the function in the interpreter. `rows` gives a tensor with one entry a row."""
    check_version()
    state = Trace(op, Lanes(rows), interpret)
    state.stand_ins = [standard.stand_in, functools.partial(_substituted, substitute), models.stand_in]
    with tracing(state), state.cleanup:
        entry = _plain_function(function)
        if package_of(entry) not in OWN_RULES_ONLY and isinstance(entry, types.FunctionType):
            state.shared[is_users] = {package_of(entry)} - sys.stdlib_module_names
        try:
            result = _in_steady_state(run)
        except Refusal:
            raise
        except UnsupportedError as error:
            raise Refusal(_place_of(entry), str(error)) from error
        except RecursionError as error:
            raise Refusal(_place_of(entry), "its calls or its data are nested too deeply") from error
        write_guards(_values_in(result.values()))
        hint_edge_texts()
    return result


def _values_in(outputs: Iterable[Table | Value]) -> Iterator[Value]:
    """The tensors that make up the outputs."""
    for output in outputs:
        for block in output.blocks if isinstance(output, Table) else [output]:
            parts = [block.indices, block.values] if isinstance(block, Sparse) else [block]
            yield from (part for part in parts if isinstance(part, Value))


def _substituted(substitute: Substitute, function: object, has_data: bool) -> Native | None:
    """A plugin's stand-in for a call on data. The user's own code gets none."""
    found = substitute(function) if has_data and not is_users(_plain_function(function)) else None
    return None if found is None else Native(found)


def _in_steady_state(run: Callable[[], Outputs]) -> Outputs:
    """Runs the function again until a call starts as the one before it did. Gives the last outputs."""
    state, lasting = running(), LastingState()
    while True:
        start = state.heap.seal()
        state.reach, state.failures = ALWAYS, []
        try:
            with state.guards_taken() as guards:
                result = run()
        except DeadEnd:
            if _has_found_texts_only():
                state.heap.go_to(start)
                continue
            last = [failure for failure in state.failures if failure.error is not None][-1]
            Unknown(f"{message_of(last)}, for every row that gets there", last.place).refuse()
        if _has_found_texts_only():
            state.heap.go_to(start)
        elif not lasting.settle(start):
            state.op.writer.block.guards.update({(guard.x.raw, guard.rule): guard for guard in guards})
            return result


def _has_found_texts_only() -> bool:
    """Whether the code has stumbled on a missing string of an input, in which `""` is then the empty text."""
    state, gaps = running(), StringGaps.of_trace()
    stumbles = [x.reach for x in state.failures if isinstance(x.error, TypeError | AttributeError)]
    found = [texts for texts, is_gap in gaps.handed_out.items() if any(not reach.meets(~is_gap) for reach in stumbles)]
    gaps.texts_only += found
    gaps.handed_out.clear()
    return _has_found_rejected_gaps() or bool(found)


def _has_found_rejected_gaps() -> bool:
    """The same for a model that gets what the code has made of such an input."""
    columns = [x for x in text_inputs() if x.rank == 2 and x.raw not in inputs_without_gaps()]
    found = [x.raw for x in columns if REJECTED_GAPS.get(is_missing(x.op, x[:, 0]).raw)]
    inputs_without_gaps().update(found)
    return bool(found)


def _plain_function(function: Any) -> object:
    """The function behind partials, bound methods and libraries' wrappers."""
    while isinstance(function, functools.partial | types.MethodType):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return inspect.unwrap(function, stop=is_users)


def _place_of(function: Any) -> str:
    """For a refusal that has no line of its own."""
    if is_users(function):
        return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
    return str(getattr(function, "__name__", type(function).__name__))
