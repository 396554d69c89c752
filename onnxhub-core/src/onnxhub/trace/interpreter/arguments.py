"""What the interpreter's values look like to code that CPython runs: a rule, or a library's function on constants."""

from __future__ import annotations

import collections
import functools
import sys
import sysconfig
import types
from collections.abc import Callable, MappingView
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.ir import Table
from onnxhub.trace.flow.heap import CONTAINERS, state_of
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.iterators import Cursor, Generator
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.choices import ABSENT, Choice, narrowed
from onnxhub.trace.values.containers import are_same
from onnxhub.trace.values.entries import EachRow, Entry, Log, are_plain, log_of, present
from onnxhub.trace.values.local import Local, as_local, current
from onnxhub.trace.values.merging import by_value
from onnxhub.trace.values.records import Records, fields_of
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows
from onnxhub.trace.values.unknown import Unknown

PLAIN = frozenset([bool, int, float, str, bytes, complex, type(None), range, type, types.ModuleType])
"""Classes whose instances hold nothing symbolic, and run no code of the user's."""

_SYMBOLIC = (Symbolic, Choice, Unknown, Entry, Log, Generator, Cursor, type(ABSENT))
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib")})


def package_of(thing: Any) -> str:
    """The top-level package of a function or a class. A function's globals tell, since wrappers copy names."""
    if isinstance(thing, types.FunctionType):
        module = thing.__globals__.get("__name__")
    else:
        module = getattr(thing, "__module__", "")
    return str(module).partition(".")[0]


def is_users(function: Any) -> bool:
    """Whether it is a Python function that the user wrote. Those are interpreted even on constants."""
    if not isinstance(function, types.FunctionType):
        return False
    package, file = package_of(function), function.__code__.co_filename
    # A plugin is a library, even where it is installed from a folder.
    if package.partition("_")[0] == "onnxhub" or file.startswith("<frozen"):
        return False
    is_installed = file.startswith(_LIBRARY_FOLDERS) or "site-packages" in file or "dist-packages" in file
    if file.startswith("<"):
        is_installed = package in sys.stdlib_module_names
    return not is_installed or package in running().shared.get(is_users, ())


def is_interpreted(function: Any) -> bool:
    """Whether CPython must not run it. Ours say so with a global of their module."""
    if not isinstance(function, types.FunctionType):
        return False
    return "IS_INTERPRETED" in function.__globals__ or running().heap.owns(function) or is_users(function)


def holds_symbolic(x: Any, *, or_code: bool = False) -> bool:
    """Whether it is or holds data. With `or_code`, a function that must be interpreted counts too."""
    heap, pending, seen = running().heap, [x], set()
    while pending:
        x = pending.pop()
        if type(x) in PLAIN or id(x) in seen:
            continue
        seen.add(id(x))
        x = current(x)
        if isinstance(x, _SYMBOLIC) or (or_code and (is_interpreted(x) or isinstance(x, Callback))):
            return True
        if isinstance(x, dict):
            pending += [*dict.keys(x), *dict.values(x)]
        elif isinstance(x, (*CONTAINERS, tuple, frozenset, MappingView)):
            pending.extend(x)  # type: ignore[arg-type]
        elif isinstance(x, slice):
            pending += x.start, x.stop, x.step
        elif isinstance(x, functools.partial):
            pending += x.func, x.args, x.keywords
        elif isinstance(x, types.MethodType):
            pending += x.__func__, x.__self__
        elif isinstance(x, types.BuiltinMethodType) and or_code:
            pending.append(x.__self__)
        elif isinstance(x, BaseException):
            pending += x.args
        elif heap.owns(x):
            pending += state_of(x).values()
    return False


@dataclass(frozen=True)
class Callback:
    """A function of the user's as native code gets it. Calling it goes back into the interpreter."""

    function: Any
    call: Callable[..., Any]
    is_for_library: bool
    """A library must not get symbolic data back."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        result = self.call(self.function, *arguments, **options)
        if self.is_for_library and holds_symbolic(result):
            refuse("a function that it hands to a library uses its data: write the loop yourself")
        return Settler(self.call, self.is_for_library).settled(result)


@dataclass(frozen=True)
class Settler:
    """Makes plain containers of the interpreter's own, a column of a list of all rows, and a list of a generator."""

    call: Callable[..., Any]
    is_for_library: bool = False

    def settled(self, x: Any) -> Any:
        """The value as native code can take it. One that needs no change stays the same object."""
        if type(x) in PLAIN:
            return x
        x = current(by_value(x))
        if isinstance(x, Unknown):
            x.refuse()
        if hasattr(type(x), "__symbolic_array__"):
            return self.settled(self.call(x.__symbolic_array__))
        if isinstance(x, Generator | Cursor):
            items = self.settled(self.call(list, x))
            return iter(items) if self.is_for_library else items
        if isinstance(x, list):
            return self._list(x)
        if isinstance(x, tuple):
            parts = [self.settled(part) for part in x]
            return x if are_same(parts, x) else tuple.__new__(type(x), parts)
        if isinstance(x, dict):
            return self._dict(x)
        if isinstance(x, slice):
            return slice(*map(self.settled, (x.start, x.stop, x.step)))
        if isinstance(x, MappingView) and holds_symbolic(x):
            return self._list(list(x))  # type: ignore[call-overload]
        is_bound = isinstance(x, types.MethodType | functools.partial)
        if is_interpreted(x) or (is_bound and holds_symbolic(x, or_code=True)):
            return Callback(x, self.call, self.is_for_library)
        return x

    def _list(self, x: list[Any]) -> Any:
        """A list whose length depends on the data keeps its entries as they are."""
        entries = present(x)
        if any(isinstance(entry, EachRow) for entry in entries):
            if len(entries) > 1:
                mixes_rows("a list that has other items beside one for each row")
            return of_all_rows(entries[0].item)
        if not are_plain(entries):
            return running().heap.adopt(entries)
        items = [self.settled(entry) for entry in entries]
        return x if are_same(items, x) else running().heap.adopt(items)

    def _dict(self, x: dict[Any, Any]) -> Any:
        """A dict must have the same keys for all rows that get here."""
        if log_of(x) is not None:
            entries = present(log_of(x).entries)  # type: ignore[union-attr]
            if not are_plain(entries) or holds_symbolic([key for key, _ in entries]):
                refuse("it hands on a dict whose keys depend on the data: give every key a value on each branch")
            return self._dict(dict([*list(x.items())[:-1], *entries]))
        values = [self.settled(value) for value in x.values()]
        if are_same(values, list(x.values())):
            return x
        return dict(zip(x, values, strict=True))


def of_all_rows(item: Any) -> Records | Array:
    """The list that has this item for each row, as a column, a matrix or records."""
    item = current(by_value(narrowed(item)))
    if (fields := fields_of(item)) is not None:
        return Records(fields)
    if isinstance(item, Local):
        return item.array.tolist()
    if isinstance(item, list | tuple) and are_plain(entries := present(item)) and entries:
        if any(isinstance(entry, list | tuple | Local) for entry in entries):
            return as_local(entries).array.tolist()
        return Array(Table.concat([column_of(entry).as_table() for entry in entries])).tolist()
    return column_of(item).tolist()


def adopted(results: list[Any]) -> object:
    """A native call's result, which is the list's one item. What nobody else holds belongs to the running path."""
    heap = running().heap
    pending: list[Any] = [results]
    while pending:
        holder = pending.pop()
        for key in holder.keys() if isinstance(holder, dict) else range(len(holder)):
            if type(holder[key]) in PLAIN or _holders(holder, key) > _ONE_HOLDER:
                continue
            x = holder[key]
            if isinstance(x, np.ndarray) and isinstance(x.base, np.ndarray):
                pending.append(_Base(x))
            elif not isinstance(x, Symbolic | tuple | np.generic | Choice) and not heap.owns(x):
                heap.adopt(x, is_versioned=isinstance(x, CONTAINERS))
            if isinstance(x, list | tuple | dict) and not isinstance(x, collections.defaultdict):
                pending.append(x)
    return results[0]


class _Base:
    """The array behind a view, as the one item of a sequence."""

    def __init__(self, view: Any) -> None:
        self._view = view

    def __len__(self) -> int:
        return 1

    def __getitem__(self, key: int) -> Any:
        return self._view.base


def _holders(holder: Any, key: Any) -> int:
    return sys.getrefcount(holder[key])


_ONE_HOLDER = _holders([[]], 0)
