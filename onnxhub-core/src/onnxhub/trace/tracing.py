"""Runs a function on symbolic data, and says where it stopped if it cannot be traced."""

import re
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.trace.binding import Binder, Substitute
from onnxhub.trace.edge_texts import hint_edge_texts
from onnxhub.trace.numpy.arrays import Array, spread
from onnxhub.trace.numpy.elementwise import where
from onnxhub.trace.pandas.frames import Frame
from onnxhub.trace.paths import explore, refuse, tracing
from onnxhub.trace.polars.frames import PolarsFrame
from onnxhub.trace.tables import as_symbolic, as_table

Named = Callable[[Any], Mapping[str, Any]]
"""Splits a function's result into its outputs."""

_INTERNALS = re.compile(
    r"\b_?(?:Array|Frame|OpenFrame|Series|Number|Text|Items|Moment|Strings|Times|Labelled)\.|\b_(?=\w+\(\))"
)


def trace(function: Callable[..., Any], x: Table | Value, *, substitute: Substitute = lambda _: None) -> Table:
    """The result of `function(x)`, where `x` is a frame if it has names and else an array.

    Code that mixes rows or calls what cannot be traced is refused with its file and line.
    A trace cannot see all that the code does: always verify the result.
    """
    return trace_outputs(function, x, lambda result: {"": result}, substitute)[""]


def trace_outputs(
    function: Callable[..., Any], x: Table | Value, named: Named, substitute: Substitute = lambda _: None
) -> dict[str, Table]:
    """Like `trace`, for a function that may have several outputs."""
    binder = Binder(x.op, substitute)

    def run(_: object) -> dict[str, Table]:
        given = _argument(x)
        tables = {name: as_table(part) for name, part in named(binder.bind(function)(given)).items()}
        if isinstance(given, Array) and given.sparse:
            return {name: table.replace(sparse=True) for name, table in tables.items()}
        return tables

    try:
        with tracing(x.op, binder.files) as state:
            *others, (_, outputs) = explore(run, None)
            for condition, chosen in reversed(others):
                assert condition is not None
                outputs = {name: _chosen(condition, chosen.get(name), other) for name, other in outputs.items()}
            if state.takes_texts_apart:
                hint_edge_texts(state)
            return outputs
    except Exception as error:
        cause = str(error) if isinstance(error, UnsupportedError) else _foreign(error)
        raise UnsupportedError(f"{_place(function, error, binder.files)}: {cause}") from error


def _argument(x: Table | Value) -> Any:
    given = as_symbolic(x)
    sample = x.op.context.sample
    is_polars = sample is not None and sample.library == "polars" and isinstance(given, Frame)
    # A plugin's own code is written in pandas, whatever the user's frames are.
    return PolarsFrame(given) if is_polars and x.op.must_verify else given


def _chosen(condition: Value, chosen: Table | None, other: Table) -> Table:
    """For each row, the result of the branch that it would take alone."""
    if chosen is None or (chosen.names, chosen.width) != (other.names, other.width):
        refuse("its branches give different columns")
    if other.names is None and not other.flat:
        return where(spread(Array(condition), 2), Array(chosen), Array(other)).as_table()
    columns = []
    for position in range(other.width):
        a, b = (Array(table.select([position]).replace(flat=True)) for table in (chosen, other))
        columns.append(where(Array(condition), a, b).as_table())
    return Table.concat(columns).replace(names=other.names, flat=other.flat)


def _foreign(error: Exception) -> str:
    text = _INTERNALS.sub("", " ".join(str(error).split())[:200]) if isinstance(error, TypeError) else str(error)[:200]
    text = re.sub("\ue000.*?\ue001", "a value", text)
    if found := re.fullmatch(r"(.+)\(\) got an unexpected keyword argument '(\w+)'.*", text):
        return f"the argument {found[2]} of {found[1].rpartition('.')[2]} cannot be traced"
    if text.endswith("cannot be traced"):
        return text
    text = re.sub(r"'(?:Text|Number|Items|Moment|Frame|Array|Rows|Pieces|Row)'", "its data's", text)
    return f"this cannot be traced ({type(error).__name__}: {text})"


def _place(function: Callable[..., Any], error: Exception, files: set[str]) -> str:
    """The last line of the user's own that ran."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files:
            return f"{frame.filename}, line {frame.lineno}"
    function = getattr(function, "func", function)
    code = getattr(function, "__code__", None)
    if code is not None and code.co_filename in files:
        return f"{code.co_filename}, line {code.co_firstlineno}"
    return str(getattr(function, "__name__", type(function).__name__))
