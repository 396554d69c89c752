"""Python's built-in functions and `math`, for symbolic values. Given none, each does what it always does."""

from __future__ import annotations

import builtins
import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from onnxhub.ml.text import parsing
from onnxhub.trace.paths import fail, refuse
from onnxhub.trace.scalar import containers
from onnxhub.trace.scalar.merging import by_length, drain, gather, rows_of
from onnxhub.trace.scalar.texts import Items, Text
from onnxhub.trace.scalar.values import Number, Scalar
from onnxhub.trace.str_methods import STR_METHODS
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic, holds_symbolic, mixes_rows

BUILTINS: dict[str, Callable[..., Any]] = {}
"""What the user's code calls in place of each."""

_DOMAINS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    "log1p": lambda x: x <= -1,
    "sqrt": lambda x: x < 0,
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
}
"""Where a function of `math` raises."""
_MATH = "exp expm1 sin cos tan atan atan2 sinh cosh tanh hypot fabs radians degrees isnan isinf isfinite pow"


def _builtin(function: Callable[..., Any]) -> Callable[..., Any]:
    BUILTINS[function.__name__.lstrip("_")] = function
    return function


def _is_column(x: object) -> bool:
    return isinstance(x, Symbolic) and x.ndim > 0 and not x.real.endswith("DataFrame")


@_builtin
def _len(x: Any) -> Any:
    x = gather(x)
    if isinstance(x, Text | Items):
        return x.length()
    if isinstance(x, Rows):
        return x
    if isinstance(x, Scalar):
        fail(TypeError(f"object of type {type(x.example).__name__!r} has no len()"))
    return Rows(x) if isinstance(x, Symbolic) else len(x)


@_builtin
def _str(x: Any = "", *more: Any) -> Any:
    x = gather(x)
    return x.as_text() if isinstance(x, Scalar) else str(x, *more)


@_builtin
def _int(x: Any = 0, *more: Any) -> Any:
    x = gather(x)
    if isinstance(x, Number):
        return x.whole()
    if isinstance(x, Text) and not more:
        return _parsed(x, parsing.parse_integers)
    return int(x, *more)


@_builtin
def _float(x: Any = 0.0) -> Any:
    x = gather(x)
    if isinstance(x, Number):
        return x.derived(x.values.read().astype(np.float64))
    return _parsed(x, parsing.parse_floats) if isinstance(x, Text) else float(x)


def _parsed(x: Text, parse: Callable[..., Any]) -> Any:
    numbers, valid = parse(x.values.read())
    if not x.derived(valid):
        fail(ValueError("a string is no number"))
    return x.derived(numbers)


@_builtin
def _bool(x: Any = False) -> Any:
    x = gather(x)
    return x != 0 if isinstance(x, Number) else bool(x)


@_builtin
def _list(items: Any = ()) -> Any:
    if isinstance(items, Symbolic) and not _is_column(items) and not isinstance(items, Items):
        items = iter(items)
    items = drain(items)
    return items if isinstance(items, Symbolic) else containers.List(items)


@_builtin
def _set(items: Any = ()) -> Any:
    items = _list(items)
    if _is_column(items):
        mixes_rows("set()")
    return items.distinct() if isinstance(items, Items) else containers.Set(items)


@_builtin
def _dict(*items: Any, **more: Any) -> containers.Dict:
    return containers.Dict(*items, **more)


@_builtin
def _zip(*columns: Any, strict: bool = False) -> Iterator[Any]:
    if len(columns) > 1 and all(map(_is_column, columns)):
        return rows_of(*columns)
    if any(_is_column(column) or isinstance(column, Scalar) for column in columns):
        refuse("zip can be traced on columns only")
    return zip(*columns, strict=strict)


@_builtin
def _enumerate(items: Any, start: int = 0) -> Iterator[Any]:
    if _is_column(items) or isinstance(gather(items), Scalar):
        refuse("it numbers the rows, or the items of a list: loop over the values alone")
    return enumerate(items, start)


@_builtin
def _sorted(items: Any, **options: Any) -> Any:
    items = _list(items)
    if isinstance(items, Symbolic):
        refuse("sorted cannot be traced")
    return sorted(items, **options)


@_builtin
def _map(function: Callable[..., Any], *iterables: Any) -> Iterator[Any]:
    return map(on_scalars(function), *iterables)


@_builtin
def _filter(function: Callable[..., Any] | None, items: Any) -> Iterator[Any]:
    return filter(function and on_scalars(function), items)


@_builtin
def _print(*arguments: object, **options: object) -> None:
    """What a trace would print means nothing."""


@_builtin
def _type(x: Any, *more: Any) -> Any:
    if isinstance(x, Scalar):
        return type(x.example)
    return next((kind for kind, own in containers.CONTAINERS.items() if type(x) is own), None) or type(x, *more)


def _reduction(name: str, beats: Callable[[Any, Any], Any] | None, *arguments: Any, **options: Any) -> Any:
    if len(arguments) > 1 and beats is not None:
        items, arguments = list(arguments), ()
    else:
        items, arguments = drain(arguments[0]), arguments[1:]
        if isinstance(items, list) and beats is None:
            items = by_length(items, over_items=True)
    if isinstance(items, Items):
        if "key" in options:
            refuse(f"{name} with a key cannot be traced on a list of its data")
        if "default" in options and not items:
            return options["default"]
        return functools.reduce(operator.add, arguments, items.reduced(name))
    if _is_column(items):
        return FUNCTIONS[f"numpy.{name}"](items)
    if beats is not None and holds_symbolic(items) and not options:
        return functools.reduce(functools.partial(_winner, beats), items)
    return getattr(builtins, name)(items, *arguments, **options)


def _winner(beats: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    """Python keeps the first unless the second beats it, which NaN never does."""
    condition = beats(second, first)
    if not isinstance(condition, Symbolic):
        return second if condition else first
    return _as_pythons(FUNCTIONS["numpy.where"](condition, second, first))


def _as_pythons(result: Any) -> Any:
    return result.derived(result.values) if isinstance(result, Scalar) else result


def _math(name: str, x: Any, *more: Any) -> Any:
    if name in _DOMAINS and isinstance(x, Scalar) and _DOMAINS[name](x):
        fail(ValueError("math domain error"))
    if name == "log" and more:
        return _math(name, x) / np.log(more[0])
    numpy_name = f"arc{name[1:]}" if name.startswith("a") else name.replace("pow", "float_power")
    return _as_pythons(getattr(np, numpy_name)(x, *more))


def on_scalars(function: Any) -> Any:
    """What stands in for a built-in function or a method of `str` that is passed on, as to `apply`."""
    name = getattr(function, "__name__", "")
    if function is getattr(builtins, name, None):
        return BUILTINS.get(name, function)
    if isinstance(function, types.MethodDescriptorType) and name in STR_METHODS:
        return lambda x, *arguments: getattr(x, name)(*arguments) if isinstance(x, Text) else function(x, *arguments)
    return function


def is_instance(x: Any, kinds: Any) -> bool:
    """`isinstance`."""
    x = gather(x)
    if isinstance(x, Scalar):
        return isinstance(x.example, kinds)
    if not isinstance(x, Symbolic):
        return isinstance(x, kinds)
    listed = kinds if isinstance(kinds, tuple) else getattr(kinds, "__args__", (kinds,))
    return any(qualified_name(kind) == x.real for kind in listed)


def qualified_name(thing: object) -> str:
    """Such as `numpy.where`: the package, and the name within its module."""
    package = str(getattr(thing, "__module__", "")).partition(".")[0]
    return f"{package}.{getattr(thing, '__name__', '')}"


for _name, _beats in {"sum": None, "any": None, "all": None, "max": operator.gt, "min": operator.lt}.items():
    BUILTINS[_name] = functools.partial(_reduction, _name, _beats)
FUNCTIONS.update({f"math.{name}": functools.partial(_math, name) for name in (*_DOMAINS, *_MATH.split())})
