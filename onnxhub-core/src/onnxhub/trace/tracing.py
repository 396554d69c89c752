"""Runs a function on symbolic data, and says where it stopped if it cannot be traced."""

import traceback
from collections.abc import Callable
from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.trace.binding import Binder, Substitute
from onnxhub.trace.numpy.arrays import Array, Masked
from onnxhub.trace.pandas.frames import Frame
from onnxhub.trace.pandas.series import Series
from onnxhub.trace.symbolic import Symbolic


def trace(function: Callable[..., Any], x: Table | Value, *, substitute: Substitute = lambda _: None) -> Table:
    """The result of `function(x)`, where `x` is a frame if it has names and else an array.

    Code that branches on its data, mixes rows or calls what cannot be traced is refused with its file and line.
    A trace follows the code once, and cannot see all that the code does: always verify the result.
    """
    binder = Binder(x.op, substitute)
    try:
        given = as_symbolic(x)
        result = as_table(binder.bind(function)(given))
        return result.replace(sparse=True) if isinstance(given, Array) and given.sparse else result
    except Exception as error:
        cause = str(error) if isinstance(error, UnsupportedError) else _foreign(error)
        raise UnsupportedError(f"{_place(function, error, binder.files)}: {cause}") from error


def as_symbolic(x: Table | Value) -> Any:
    """What traced code gets for a table or a tensor. For a `Substitute`'s result."""
    if isinstance(x, Value) or x.names is None:
        return Array(x)
    return Series(Array(x), x.names[0]) if x.flat else Frame(x, x.names)


def as_table(x: Any) -> Table:
    """The table behind symbolic data. For a `Substitute`'s arguments."""
    if isinstance(x, Series):
        return as_table(x.values).replace(names=[x.name] if isinstance(x.name, str) else None)
    if isinstance(x, Masked):
        x.read()
    if not isinstance(x, Symbolic):
        raise UnsupportedError(f"it gives a {type(x).__name__}, not an array or a frame made from its input")
    table: Table = x.as_table()
    return table


def _foreign(error: Exception) -> str:
    text = " ".join(str(error).split())[:200]
    return text if text.endswith("cannot be traced") else f"this cannot be traced ({type(error).__name__}: {text})"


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
