"""The table of operations, and the rules by which their arguments become tensors."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_keras.network import find

F = TypeVar("F", bound=Callable[..., Any])
DType = np.dtype[Any]

OPERATIONS: dict[str, Callable[..., Any]] = {}
"""By Keras's name. Each is `function(op, *arguments)`, with Keras's own parameters."""
_BY_LETTERS: dict[str, str] = {}
EPSILON = 1e-7


def operation(*names: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        for name in names:
            OPERATIONS[name] = function
            _BY_LETTERS[name.replace("_", "")] = name
        return function

    return add


def known_as(name: str) -> str | None:
    """The operation for a name made from a class's, whose underscores may differ."""
    return _BY_LETTERS.get(name.replace("_", ""))


def call_converter(function: Callable[..., Any], op: Builder, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """Calls a converter, and refuses by name an argument that it does not take."""
    try:
        inspect.signature(function).bind(op, *args, **kwargs)
    except TypeError as error:
        raise UnsupportedError(f"it cannot be converted with these arguments: {error}") from None
    return function(op, *args, **kwargs)


def dtype_of(given: Any) -> DType:
    """None is Keras's default float. Runtimes lack bfloat16, which float32 holds exactly."""
    name = getattr(given, "name", given) or "float32"
    aliases: dict[Any, Any] = {
        "bfloat16": "float32",
        "string": object,
        "int": "int32",
        int: "int32",
        "float": "float32",
        float: "float32",
    }
    dtype: DType = np.dtype(aliases.get(name, name))
    if dtype.kind == "c":
        raise UnsupportedError("ONNX runtimes have no complex numbers")
    return dtype


def tensor(op: Builder, given: Any, dtype: Any = None) -> Value:
    """A value, an array, a number, or a nested list of those. Python's numbers are 32 bits wide unless told."""
    if isinstance(given, Value):
        return given if dtype is None else given.astype(dtype)
    if find(Value, given):
        return tensor(op, op.Concat(*(item[None] for item in promote(op, *given)), axis=0), dtype)
    array = np.asarray(given)
    if dtype is None and not isinstance(given, np.ndarray):
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
    return op.constant(array if dtype is None or np.dtype(dtype) == object else array.astype(dtype, copy=False))


def promote(op: Builder, *given: Any) -> list[Value]:
    """The arguments in one dtype. A number or an array adapts to the tensors, unless it is of a wider kind."""
    given = tuple(tensor(op, x) if isinstance(x, list | tuple) and find(Value, x) else x for x in given)
    strong = [x.dtype for x in given if isinstance(x, Value)]
    weak = [np.asarray(x).dtype for x in given if not isinstance(x, Value)]
    for kinds, default in (("OUS", object), ("f", np.float32), ("iu", np.int32), ("b", np.bool_)):
        if any(dtype.kind in kinds for dtype in strong + weak):
            common = np.result_type(*[dtype for dtype in strong if dtype.kind in kinds] or [np.dtype(default)])
            return [tensor(op, x, common) for x in given]
    raise UnsupportedError(f"it has an operand of type {(strong + weak)[0]}")


def floating(op: Builder, given: Any) -> Value:
    x = tensor(op, given)
    return x if x.dtype.kind == "f" else x.astype(np.float32)


def integers(op: Builder, given: Any) -> Value:
    """A shape or a list of indices, as one int64 vector."""
    return op.vector(*given) if isinstance(given, list | tuple) else op.vector(given)


def static(given: Any, what: str) -> Any:
    """Plain Python numbers, for an argument that ONNX takes as an attribute."""
    if isinstance(given, Value):
        if given.const is None:
            raise UnsupportedError(f"its {what} must be known before the model runs")
        given = given.const
    if isinstance(given, list | tuple):
        return [static(item, what) for item in given]
    return given.tolist() if isinstance(given, np.ndarray | np.generic) else given


def axes_of(axis: Any, rank: int) -> list[int]:
    """None is all of them."""
    axis = static(axis, "axis")
    chosen = range(rank) if axis is None else axis if isinstance(axis, list) else [axis]
    if any(not -rank <= item < rank for item in chosen):
        raise UnsupportedError(f"axis {axis} is out of range for {rank} dims")
    return [item % rank for item in chosen]


def axis_of(axis: Any, rank: int) -> int:
    (only,) = axes_of(axis, rank)
    return only


def along(op: Builder, given: Any, axes: Sequence[int], like: Value) -> Value:
    """Lays an array with one dim for each of `axes` along those axes of `like`."""
    x = tensor(op, given, like.dtype)
    others = [axis for axis in range(min(axes, default=like.rank), like.rank) if axis not in axes]
    return op.Unsqueeze(x, [axis - min(axes) for axis in others]) if others and x.rank else x
