"""Gives users' code a view of its world in which `np.asarray`, `pd.DataFrame` and `len` accept symbolic data.

NumPy lets an object take over most of its functions, but not those, and pandas none. So each of the user's functions
is run as a copy with other globals. No module, class or model is changed.
"""

import builtins
import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from onnxhub.ir import Builder
from onnxhub.trace import clock
from onnxhub.trace.numpy.functions import column_stack
from onnxhub.trace.randomness import random_stand_in
from onnxhub.trace.symbolic import FUNCTIONS, Rows, Symbolic

Substitute: TypeAlias = Callable[[Any], Callable[..., Any] | None]
"""Given a library's function or bound method, returns what stands in for it on symbolic data, or None."""

_LIBRARIES = {"numpy", "pandas", "scipy", "sklearn", "onnxhub", *sys.stdlib_module_names}
_SCALAR_MATH = {"log": np.log, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos}


def is_users(thing: Any) -> bool:
    """Whether a function or class is the user's own."""
    module = thing.__globals__.get("__name__") if isinstance(thing, types.FunctionType) else thing.__module__
    return str(module).partition(".")[0] not in _LIBRARIES


def _holds_symbolic(x: Any) -> bool:
    if isinstance(x, list | tuple | dict):
        return any(map(_holds_symbolic, x.values() if isinstance(x, dict) else x))
    return isinstance(x, Symbolic | Rows)


def _real(x: Any) -> Any:
    if type(x) is tuple:
        return tuple(map(_real, x))
    return object.__getattribute__(x, "_target") if type(x) in (_View, _Switch) else x


class _Switch:
    """A library's function or class, which gives way to its stand-in when it is called with symbolic data."""

    def __init__(self, target: Any, stand_in: Callable[..., Any], name: str, op: Builder) -> None:
        self._target, self._stand_in, self._name, self._op = target, stand_in, name, op

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if read_clock := clock.clock_reader(self._name, arguments):
            return read_clock(self._op, *arguments, **options)
        # An empty frame is made to be filled.
        empty = self._stand_in is FUNCTIONS["pandas.DataFrame"] and not arguments and not options
        symbolic = empty or _holds_symbolic((arguments, options))
        return (self._stand_in if symbolic else self._target)(*_real(arguments), **options)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if name in ("now", "today", "utcnow"):
            return _Switch(found, found, f"{self._name}.{name}", self._op)
        return found


class _ColumnJoiner:
    """`np.c_`."""

    def __getitem__(self, parts: tuple[Any, ...]) -> Any:
        return column_stack(parts) if _holds_symbolic(parts) else np.c_[parts]


class _Constant(np.ndarray[Any, Any]):
    """A fitted array that symbolic data can index, as in `self.classes_[best]`."""

    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        return FUNCTIONS["numpy.take"](plain, key) if isinstance(key, Symbolic) else plain[key]

    def take(self, indices: Any, *arguments: Any, **options: Any) -> Any:
        return self[indices] if isinstance(indices, Symbolic) else np.asarray(self).take(indices, *arguments, **options)


class _View:
    """A module or a model whose attributes are bound as they are read. What is set stays in the view."""

    def __init__(self, target: Any, binder: "Binder") -> None:
        vars(self).update(_target=target, _binder=binder)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        bound = vars(self)[name] = self._binder.bind(getattr(self._target, name))
        return bound

    def __getitem__(self, key: Any) -> Any:
        return self._binder.bind(self._target[key])

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._binder.bind(self._target.__call__)(*arguments, **options)


def _isinstance(x: Any, kinds: Any) -> bool:
    kinds = _real(kinds)
    if not isinstance(x, Symbolic):
        return isinstance(x, kinds)
    listed = kinds if isinstance(kinds, tuple) else getattr(kinds, "__args__", (kinds,))
    return any(_name(kind) == x.real for kind in listed)


def _name(thing: Any) -> str:
    return f"{str(getattr(thing, '__module__', '')).partition('.')[0]}.{getattr(thing, '__name__', '')}"


def _extreme(python: Any, numpy: Any) -> Callable[..., Any]:
    def pick(*items: Any, **options: Any) -> Any:
        return (
            functools.reduce(numpy, items) if len(items) > 1 and _holds_symbolic(items) else python(*items, **options)
        )

    return pick


class Binder:
    def __init__(self, op: Builder, substitute: Substitute) -> None:
        self._op = op
        self._substitute = substitute
        self._bound: dict[int, tuple[Any, Any]] = {}
        self.files: set[str] = set()
        """The files of the user's functions."""
        self._builtins = vars(builtins) | {
            "__import__": lambda *arguments: self.bind(builtins.__import__(*arguments)),
            "isinstance": _isinstance,
            "len": lambda x: Rows(x) if isinstance(x, Symbolic) else x if isinstance(x, Rows) else len(_real(x)),
            "max": _extreme(max, np.maximum),
            "min": _extreme(min, np.minimum),
            "print": lambda *arguments, **options: None,
            "super": self._super,
        }

    def bind(self, thing: Any) -> Any:
        """What the user's code sees in place of `thing`."""
        if isinstance(thing, str | int | float | Symbolic) or type(thing) in (_View, _Switch):
            return thing
        if id(thing) not in self._bound:
            self._bound[id(thing)] = thing, thing
            self._bound[id(thing)] = thing, self._bind(thing)
        return self._bound[id(thing)][1]

    def _bind(self, thing: Any) -> Any:
        if stand_in := random_stand_in(thing):
            return stand_in
        if callable(thing) and (name := _name(thing)) in clock.NAMES:
            return _Switch(thing, FUNCTIONS.get(name, thing), name, self._op)
        if thing is np.issubdtype:
            return lambda *kinds: np.issubdtype(*_real(kinds))
        if thing is np.c_:
            return _ColumnJoiner()
        if type(thing) is np.ndarray:
            return thing.copy().view(_Constant)
        if isinstance(thing, types.ModuleType):
            return _View(thing, self)
        if type(thing) in (list, tuple):
            return type(thing)(map(self.bind, thing))
        if type(thing) is dict:
            return {key: self.bind(value) for key, value in thing.items()}
        if isinstance(thing, functools.partial):
            return functools.partial(self.bind(thing.func), *thing.args, **thing.keywords)
        if isinstance(thing, types.FunctionType) and is_users(thing):
            return self._function(thing)
        if isinstance(thing, types.MethodType):
            # A framework may have wrapped the user's method, as scikit-learn does for `set_output`.
            function: Any = thing.__func__
            while not is_users(function) and hasattr(function, "__wrapped__"):
                function = function.__wrapped__
            if is_users(function):
                return types.MethodType(self.bind(function), self._view(thing.__self__))
        if not isinstance(thing, type) and any(hasattr(type(thing), name) for name in ("fit", "predict")):
            return self._view(thing)
        if not callable(thing) or (isinstance(thing, type) and issubclass(thing, np.generic)):
            return thing
        if not isinstance(thing, type | types.MethodType | np.ufunc) and is_users(type(thing)):
            return self._view(thing)
        name = _name(thing)
        stand_in = _SCALAR_MATH.get(name[5:]) if name.startswith("math.") else FUNCTIONS.get(name)
        stand_in = stand_in or self._substitute(thing)
        return thing if stand_in is None else _Switch(thing, stand_in, name, self._op)

    def _view(self, thing: Any) -> Any:
        thing = _real(thing)
        if type(self._bound.get(id(thing), (None, None))[1]) is not _View:
            self._bound[id(thing)] = thing, _View(thing, self)
        return self._bound[id(thing)][1]

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        code, known = function.__code__, function.__globals__
        self.files.add(code.co_filename)
        scope = {
            "__builtins__": self._builtins,
            "__name__": known.get("__name__"),
            "__package__": known.get("__package__"),
        }
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        twin = types.FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        twin.__kwdefaults__ = function.__kwdefaults__
        self._bound[id(function)] = function, twin
        scope.update({name: self.bind(known[name]) for name in _names(code) if name in known})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that is not set yet
                cell.cell_contents = self.bind(original.cell_contents)
        return twin

    def _super(self, *arguments: Any) -> Any:
        if not arguments:
            frame = sys._getframe(1)
            arguments = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        return _View(super(*_real(arguments)), self)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
