"""Gives users' code a view of its world in which `np.asarray`, `pd.DataFrame` and `len` accept symbolic data.

NumPy lets an object take over most of its functions, but not those, and pandas none. So each of the user's functions
is run as a copy with other globals. No module, class or model is changed.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import re
import sys
import types
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from onnxhub.ir import Builder
from onnxhub.trace import clock, models
from onnxhub.trace.bytecode import CALLED, global_names, redirected
from onnxhub.trace.numpy.functions import column_stack
from onnxhub.trace.polars.expressions import polars_stand_in
from onnxhub.trace.randomness import random_stand_in
from onnxhub.trace.scalar import containers
from onnxhub.trace.scalar.builtins import BUILTINS, is_instance, qualified_name
from onnxhub.trace.scalar.merging import by_length, gather
from onnxhub.trace.scalar.values import Scalar
from onnxhub.trace.symbolic import ACROSS_ROWS, FUNCTIONS, Symbolic, holds_symbolic, mixes_rows

Substitute: TypeAlias = Callable[[Any], Callable[..., Any] | None]
"""Given a library's function or bound method, returns what stands in for it on symbolic data, or None."""

_LIBRARIES = {"numpy", "pandas", "polars", "scipy", "sklearn", "joblib", "onnxhub", *sys.stdlib_module_names}
_LOADERS = ("load", "loads", "load_model", "compile", "read_pickle", "words")
"""Functions whose result may be a model, a pattern or a list, and is bound in turn."""
_PROTOCOLS = ("__len__", "__iter__", "__enter__", "__add__", "__fspath__", "_value2member_map_")
"""A view would hide these."""


def is_users(thing: Any) -> bool:
    """Whether a function or class is the user's own."""
    module = thing.__globals__.get("__name__") if isinstance(thing, types.FunctionType) else thing.__module__
    return str(module).partition(".")[0] not in _LIBRARIES


def _real(x: Any) -> Any:
    if type(x) in (tuple, containers.Tuple):
        return tuple(map(_real, x))
    return object.__getattribute__(x, "_target") if type(x) in (_View, _Switch) else x


def _on_the_real(function: Callable[..., Any], x: Any, *more: Any) -> Any:
    return function(_real(x), *more)


class _Switch:
    """A library's function or class, which gives way to its stand-in when it is called with symbolic data."""

    def __init__(self, target: Any, stand_in: Callable[..., Any], name: str, op: Builder) -> None:
        self._target = target
        self._stand_in = stand_in
        self._name = name
        self._op = op

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if read_clock := clock.clock_reader(self._name, arguments):
            return read_clock(self._op, *arguments, **options)
        is_empty_frame = self._name == "pandas.DataFrame" and not arguments and not options  # made to be filled
        if self._name == "pandas.DataFrame" and arguments and isinstance(arguments[0], dict):
            arguments = (_with_loop_columns(arguments[0]), *arguments[1:])
        if not is_empty_frame and not holds_symbolic((arguments, options)):
            return self._target(*_real(arguments), **options)
        return self._stand_in(*map(gather, _real(arguments)), **{name: gather(x) for name, x in options.items()})

    def __getattr__(self, name: str) -> Any:
        found, inner = getattr(self._target, name), f"{self._name}.{name}"
        if name in ("now", "today", "utcnow") or inner in FUNCTIONS:
            return _Switch(found, FUNCTIONS.get(inner, found), inner, self._op)
        return found

    def __eq__(self, other: object) -> bool:
        return bool(self._target == _real(other))

    def __hash__(self) -> int:
        return hash(self._target)


def _with_loop_columns(data: dict[Any, Any]) -> dict[Any, Any]:
    """Lists of unequal lengths make no real frame. They come from loops over the rows."""
    lengths = {len(column) for column in data.values() if isinstance(column, list)}
    return {label: by_length(column) for label, column in data.items()} if len(lengths) > 1 else data


class _ColumnJoiner:
    """`np.c_`."""

    def __getitem__(self, parts: tuple[Any, ...]) -> Any:
        return column_stack(parts) if holds_symbolic(parts) else np.c_[parts]


class _Constant(np.ndarray[Any, Any]):
    """A fitted array that symbolic data can index, as in `self.classes_[best]`."""

    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        if isinstance(key, Scalar):
            return containers.List(plain.tolist())[key]
        return FUNCTIONS["numpy.take"](plain, key) if isinstance(key, Symbolic) else plain[key]

    def __contains__(self, item: Any) -> bool:
        plain = self.view(np.ndarray)
        return item in (containers.List(plain.tolist()) if isinstance(item, Scalar) else plain)

    def take(self, indices: Any, *arguments: Any, **options: Any) -> Any:
        return self[indices] if isinstance(indices, Symbolic) else np.asarray(self).take(indices, *arguments, **options)


class _View:
    """A module or an object whose attributes are bound as they are read. What is set stays in the view."""

    def __init__(self, target: Any, binder: Binder) -> None:
        vars(self).update(_target=target, _binder=binder)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        bound = vars(self)[name] = self._binder.attribute(self._target, name)
        return bound

    def __getitem__(self, key: Any) -> Any:
        return self._binder.bind(self._target[key])

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._binder.attribute(self._target, "__call__")(*arguments, **options)


class Binder:
    def __init__(self, op: Builder, substitute: Substitute) -> None:
        self._op = op
        self._substitute = substitute
        self._models = models.ModelCalls(op)
        self._bound: dict[int, tuple[Any, Any]] = {}
        self.files: set[str] = set()
        """The files of the user's functions."""
        called = {CALLED + name: function for name, function in BUILTINS.items()}
        self._builtins: dict[str, object] = vars(builtins) | called
        self._builtins |= {
            "__import__": lambda *arguments: self.bind(builtins.__import__(*arguments)),
            "isinstance": lambda x, kinds: is_instance(x, _real(kinds)),
            **{CALLED + name: functools.partial(_on_the_real, BUILTINS[name]) for name in ("len", "type")},
            "super": self._super,
        }

    def bind(self, thing: Any) -> Any:
        """What the user's code sees in place of `thing`."""
        if type(thing) is str:
            return containers.String(thing)
        if isinstance(thing, str | int | float | Symbolic) or type(thing) in (_View, _Switch):
            return thing
        if id(thing) not in self._bound:
            self._bound[id(thing)] = thing, thing
            self._bound[id(thing)] = thing, self._bind(thing)
        return self._bound[id(thing)][1]

    def attribute(self, owner: Any, name: str) -> Any:
        found = getattr(owner, name)
        if name == "__call__" and models.is_graph_function(owner):
            return _Switch(owner, functools.partial(self._models.call_graph, owner), name, self._op)
        if isinstance(found, types.MethodType):
            return self._method(found, name)
        return self.bind(found)

    def _bind(self, thing: Any) -> Any:
        if (stand_in := polars_stand_in(thing) or random_stand_in(thing)) is not None:
            return stand_in
        if (container := self._container(thing)) is not None:
            return container
        if isinstance(thing, types.ModuleType | re.Pattern):
            return _View(thing, self)
        if isinstance(thing, functools.partial):
            keywords = {name: self._item(value) for name, value in thing.keywords.items()}
            return functools.partial(self.bind(thing.func), *map(self._item, thing.args), **keywords)
        if isinstance(thing, types.MethodType):
            return self._method(thing, getattr(thing, "__name__", ""))
        if not isinstance(thing, type) and self._has_code(thing):
            return self._view(thing)
        return self._callable(thing) if callable(thing) else thing

    def _item(self, item: Any) -> Any:
        """The strings in a container stay plain, since libraries get them as names."""
        return item if isinstance(item, str) else self.bind(item)

    def _container(self, thing: Any) -> Any:
        kind: Any = type(thing)
        if thing is np.c_:
            return _ColumnJoiner()
        if kind is np.ndarray:
            return thing.copy().view(_Constant)
        if kind in (list, tuple):
            return containers.CONTAINERS[kind](map(self._item, thing))
        if kind in (set, frozenset):
            return containers.CONTAINERS[kind](thing)
        if kind in (dict, collections.defaultdict) or qualified_name(kind) == "tensorflow._SignatureMap":
            bound = containers.Dict({key: self._item(value) for key, value in thing.items()})
            bound.default_factory = getattr(thing, "default_factory", None)
            return bound
        return containers.fitted_series(kind)(thing.copy()) if qualified_name(kind) == "pandas.Series" else None

    def _has_code(self, thing: Any) -> bool:
        """Whether it is a model, or an object of the user's whose methods may get symbolic data."""
        kind = type(thing)
        if hasattr(kind, "fit") or hasattr(kind, "predict"):
            return True
        if not is_users(kind) or isinstance(thing, np.ufunc):
            return False
        return callable(thing) or not any(hasattr(kind, name) for name in _PROTOCOLS)

    def _method(self, method: types.MethodType, name: str) -> Any:
        if stand_in := random_stand_in(method):
            return stand_in
        if models.is_model_call(self._op, method, name):
            call = self._substitute(method) or functools.partial(self._models.call, method.__self__, name)
            return _Switch(method, call, name, self._op)
        # A framework may have wrapped the user's method, as scikit-learn does for `set_output`.
        function: Any = method.__func__
        while not is_users(function) and hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        if is_users(function):
            return types.MethodType(self.bind(function), self._view(method.__self__))
        return self._callable(method)

    def _callable(self, thing: Any) -> Any:
        name, short = qualified_name(thing), getattr(thing, "__name__", "")
        owner = getattr(thing, "__self__", None)
        if isinstance(owner, re.Pattern) and f"re.{short}" in FUNCTIONS:
            return _Switch(thing, functools.partial(FUNCTIONS[f"re.{short}"], owner), short, self._op)
        if type(owner) is dict and short == "get":
            return self.bind(owner).get
        if name in models.TENSOR_MAKERS:
            return _Switch(thing, models.as_tensor, name, self._op)
        if short in models.DATA_HOLDERS:
            return _Switch(thing, models.held_data, name, self._op)
        if hasattr(thing, "cache_info"):
            return self.bind(thing.__wrapped__)
        is_own_function = isinstance(thing, types.FunctionType) and is_users(thing)
        if short in _LOADERS and not (is_own_function and "site-packages" not in thing.__code__.co_filename):
            return lambda *arguments, **options: self.bind(thing(*_real(arguments), **options))
        if is_own_function:
            return self._function(thing)
        if thing is np.issubdtype:
            return lambda *kinds: np.issubdtype(*_real(kinds))
        if name in clock.NAMES:
            return _Switch(thing, FUNCTIONS.get(name, thing), name, self._op)
        if isinstance(thing, type) and issubclass(thing, np.generic):
            return thing
        stand_in = FUNCTIONS.get(name) or self._substitute(thing)
        if stand_in is None and name.startswith("pandas.") and short in ACROSS_ROWS:
            stand_in = lambda *arguments, **options: mixes_rows(name)  # noqa: E731
        return thing if stand_in is None else _Switch(thing, stand_in, name, self._op)

    def _view(self, thing: Any) -> Any:
        thing = _real(thing)
        if type(self._bound.get(id(thing), (None, None))[1]) is not _View:
            self._bound[id(thing)] = thing, _View(thing, self)
        return self._bound[id(thing)][1]

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        known = function.__globals__
        code = redirected(function.__code__, BUILTINS.keys() - known.keys())
        self.files.add(code.co_filename)
        scope = {"__builtins__": self._builtins, **{key: known.get(key) for key in ("__name__", "__package__")}}
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        twin = types.FunctionType(code, scope, function.__name__, None, cells)
        self._bound[id(function)] = function, twin
        twin.__defaults__ = tuple(map(self._item, function.__defaults__ or ()))
        twin.__kwdefaults__ = {name: self._item(value) for name, value in (function.__kwdefaults__ or {}).items()}
        scope.update({name: self.bind(known[name]) for name in global_names(code) if name in known})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that is not set yet
                cell.cell_contents = self.bind(original.cell_contents)
        return twin

    def _super(self, *arguments: Any) -> Any:
        if not arguments:
            frame = sys._getframe(1)
            arguments = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        return _View(super(*_real(arguments)), self)
