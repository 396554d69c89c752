"""The table of ops.

An op's function has the op's own parameter names. Positional ones get values, and keyword-only ones get constants as
Python numbers, strings and lists. Floats are float32, also where the program says float16, and integers are int64.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_coreml.steps import Results

Function = TypeVar("Function", bound=Callable[..., Results])
OPS: dict[str, Callable[..., Results]] = {}


def mil(function: Function) -> Function:
    """Adds a function under its name, less a trailing underscore."""
    OPS[function.__name__.rstrip("_")] = function
    return function


def known(x: Value, what: str) -> Array:
    """The content of a value that must be a constant."""
    if x.const is None:
        raise UnsupportedError(f"its {what} is computed, and only a constant is supported")
    return x.const


def size(op: Builder, x: Value, axis: int) -> int | Value:
    """One dim, as a number if it is fixed."""
    dim = x.dims[axis]
    return dim if isinstance(dim, int) else op.size(x, axis % x.rank)


def sizes(op: Builder, x: Value) -> list[int | Value]:
    """All dims, each as a number if it is fixed."""
    return [size(op, x, axis) for axis in range(x.rank)]


def along(op: Builder, values: Value, x: Value, axis: int) -> Value:
    """A vector, shaped to broadcast along one axis of `x`."""
    return op.Reshape(values, [-1] + [1] * (x.rank - 1 - axis % x.rank))
