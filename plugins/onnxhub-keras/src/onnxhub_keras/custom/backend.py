"""Intercepts Keras's backend while custom code is traced.

Every function of `keras.ops` ends in a call to the backend, whichever backend is loaded and however the function was
imported. So for the length of a trace, the backend's modules are swapped for proxies that hand each call to the
tracer. Calls from other threads, and the tracer's own, pass through to the real backend.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any, Protocol


class Handler(Protocol):
    def operation(self, name: str, real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def layer(self, layer: Any, real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def variable(self, variable: Any) -> Any: ...


_HANDLER: ContextVar[Handler | None] = ContextVar("handler", default=None)
_LOCK = threading.RLock()
_MODULES = ("ops", "core", "image", "linalg", "math", "nn", "numpy", "random")
# Before Keras 3.16, these lay in the backend's package itself.
_FUNCTIONS = (
    "cast",
    "cond",
    "convert_to_numpy",
    "convert_to_tensor",
    "is_tensor",
    "shape",
    "stop_gradient",
    "vectorized_map",
)


def _intercepted(name: str, real: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        handler = _HANDLER.get()
        return real(*args, **kwargs) if handler is None else handler.operation(name, real, args, kwargs)

    return call


class _ModuleProxy:
    def __init__(self, module: ModuleType, prefix: str) -> None:
        self._module, self._prefix = module, prefix

    def __getattr__(self, name: str) -> Any:
        return _proxy(name, getattr(self._module, name), self._prefix)


def _proxy(name: str, real: Any, prefix: str = "") -> Any:
    if isinstance(real, ModuleType):
        return _ModuleProxy(real, "random." if name == "random" else "") if name in _MODULES else real
    return _intercepted(prefix + name, real) if callable(real) and not isinstance(real, type) else real


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    is_own, old = name in vars(owner), vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, old) if is_own else delattr(owner, name)


@contextlib.contextmanager
def handled_by(handler: Handler | None) -> Iterator[None]:
    token = _HANDLER.set(handler)
    try:
        yield
    finally:
        _HANDLER.reset(token)


@contextlib.contextmanager
def intercepted(handler: Handler) -> Iterator[None]:
    """Sends operations, calls of layers and reads of variables to the handler, and restores all afterwards."""
    keras, backend = sys.modules["keras"], sys.modules["keras.src.backend"]
    with _LOCK, contextlib.ExitStack() as stack:
        if not isinstance(backend.random, _ModuleProxy):
            for name in (*_MODULES, *_FUNCTIONS):
                if isinstance(real := vars(backend).get(name), ModuleType | FunctionType):
                    stack.enter_context(_replaced(backend, name, _proxy(name, real)))
            real_call, real_value = keras.Layer.__call__, keras.Variable.value

            def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
                active = _HANDLER.get()
                return (
                    real_call(layer, *args, **kwargs)
                    if active is None
                    else active.layer(layer, real_call, args, kwargs)
                )

            def value(variable: Any) -> Any:
                active = _HANDLER.get()
                return real_value.fget(variable) if active is None else active.variable(variable)

            stack.enter_context(_replaced(keras.Layer, "__call__", call))
            stack.enter_context(_replaced(keras.Variable, "value", property(value)))
        with handled_by(handler):
            yield
