"""What a view refers to, and the plain function that stands for it."""

import contextlib
import functools
import gc
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any


def instances(kind: type) -> list[Any]:
    """All that exist. A view does not know its app, which a factory may have made."""
    return [x for x in gc.get_objects() if issubclass(type(x), kind)]


def refers_to(view: Callable[..., Any], *packages: str) -> bool:
    """Whether its own code names a module, a class, a function or an object of these packages."""
    function = inspect.unwrap(view)
    if not isinstance(function, types.FunctionType):
        return False
    used = inspect.getclosurevars(function)
    return any(_package_of(x) in packages for x in (*used.globals.values(), *used.nonlocals.values()))


def _package_of(x: Any) -> str:
    # `isinstance` would ask a proxy for the object that it stands for.
    if type(x) is types.ModuleType:
        return x.__name__.partition(".")[0]
    owner = x if issubclass(type(x), type | types.FunctionType) else type(x)
    return str(owner.__module__).partition(".")[0]


def parameters_of(view: Callable[..., Any]) -> list[inspect.Parameter]:
    signature = inspect.signature(view)
    with contextlib.suppress(Exception):  # an annotation may name what was imported only for a type checker
        signature = inspect.signature(view, eval_str=True)
    return [x for x in signature.parameters.values() if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]


def standing_for(view: Callable[..., Any], serve: Any, parameters: Iterable[inspect.Parameter]) -> Any:
    """`serve`, which takes these parameters by name."""
    functools.update_wrapper(serve, view)
    serve.__signature__ = inspect.Signature([x.replace(kind=x.KEYWORD_ONLY) for x in parameters])
    return serve


def optional(name: str) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
