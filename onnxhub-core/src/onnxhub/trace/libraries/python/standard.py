"""The rest of the standard library that serving code uses: logging, context managers, copies and dataclasses."""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import sys
import threading
import types
from dataclasses import replace
from typing import Any

from onnxhub.trace.flow.heap import CONTAINERS, set_state, state_of
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic, is_interpreted
from onnxhub.trace.interpreter.calls import call, on_constants, put_in_place_of
from onnxhub.trace.interpreter.iterators import Generator
from onnxhub.trace.libraries.python import in_python
from onnxhub.trace.libraries.python.operands import own, reading
from onnxhub.trace.rules import Native, rule
from onnxhub.trace.values.symbolic import Mutable, Symbolic
from onnxhub.trace.values.unknown import Unknown, unknown

_LEVELS = ("debug", "info", "warning", "warn", "error", "exception", "critical", "log", "success", "trace")
_MANAGED = contextlib.contextmanager(iter).__code__
_LOCKS = (type(threading.Lock()), type(threading.RLock()), threading.Semaphore, io.IOBase)


def _dropped(*_: object, **__: object) -> None:
    """What it would write or wait for is no part of the answer."""


_DROPPED = Native(_dropped, raw=True)
rule(*(f"logging.{level}" for level in _LEVELS), raw=True, always=True)(_dropped)
rule("warnings.warn", "time.sleep", "asyncio.sleep", "traceback.print_exc", "pprint.pprint", raw=True, always=True)(
    _dropped
)


@rule("builtins.print", raw=True, always=True)
def _print(*_: object, file: object = None, **__: object) -> None:
    if isinstance(file, io.StringIO):
        put_in_place_of(file, unknown("it reads back what it has printed: join the parts instead"))


@rule("traceback.format_exc", raw=True, always=True)
def _traceback(*_: object) -> Unknown:
    return replace(unknown("it reads a traceback"), outline="a traceback", is_error_text=True)


@rule("tqdm.tqdm", "tqdm.auto.tqdm", raw=True, always=True)
def _progress(iterable: object, *_: object, **__: object) -> object:
    return iterable


def stand_in(function: object, has_data: bool) -> object:
    """For the calls that no name tells: a logger's, a lock's, and those of `@contextmanager`."""
    if isinstance(function, types.FunctionType) and function.__code__ is _MANAGED:
        inner = function.__wrapped__  # type: ignore[attr-defined]
        if is_interpreted(inner):
            return Native(functools.partial(_managed, inner), raw=True)
        return None
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if owner is None or isinstance(owner, types.ModuleType):
        return None
    is_console = any(owner is stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))
    if is_console or ("logger" in type(owner).__name__.lower() and name in _LEVELS):
        if is_interpreted(getattr(function, "__func__", None)):
            return None
        return _DROPPED
    if name in ("__enter__", "__exit__") and not is_interpreted(getattr(function, "__func__", None)):
        return _library_context(owner, name)
    return None


def _managed(function: object, /, *arguments: object, **options: object) -> object:
    """Calls a function that is decorated with `contextmanager`."""
    generator = call(function, *arguments, **options)
    assert isinstance(generator, Generator)
    return call(in_python.ManagedGenerator, Native(generator.resumed, raw=True))


def _library_context(manager: Any, name: str) -> Native:
    """A library's context is entered once, and left when the first path leaves it."""
    if isinstance(manager, contextlib.suppress):
        kinds = vars(manager)["_exceptions"]
        if name == "__enter__":
            return _DROPPED
        return Native(lambda _, error, __: call(isinstance, error, kinds), raw=True)
    if isinstance(manager, _LOCKS):
        return Native(lambda *_: manager if name == "__enter__" else None, raw=True)
    if "raise" in [getattr(manager, f"_{kind}", None) for kind in ("all", "divide", "over", "invalid")]:
        refuse("np.errstate with 'raise' cannot be traced: test the values with an if")
    contexts: dict[int, contextlib.ExitStack] = running().shared.setdefault(_library_context, {})
    if name == "__exit__":
        return Native(lambda *_: contexts[id(manager)].close(), raw=True)
    stack = contexts[id(manager)] = running().cleanup.enter_context(contextlib.ExitStack())
    return Native(lambda: stack.enter_context(manager), raw=True)


@rule("copy.copy", raw=True)
@reading()
def _copy(x: object) -> object:
    if isinstance(x, Symbolic | tuple) or is_interpreted(x):
        return x.copy() if isinstance(x, Mutable) else x
    if not holds_symbolic(x):
        return on_constants(copy.copy, (x,), {})
    if hasattr(x, "__copy__") and not isinstance(x, CONTAINERS):
        return call(x.__copy__)
    twin = copy.copy(x) if isinstance(x, CONTAINERS) else object.__new__(type(x))
    set_state(twin, state_of(x))
    return own(twin)


@rule("copy.deepcopy", raw=True)
def _deep_copy(x: object, memo: object = None) -> object:
    if holds_symbolic(x):
        return call(in_python.deep_copy, x)
    return on_constants(copy.deepcopy, (x,), {})
