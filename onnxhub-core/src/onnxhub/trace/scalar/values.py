"""One row's value. It holds the array of all rows' values, and the path through the code on which it was made."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar, NoReturn

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.trace.numpy.arrays import Array, gaps_of
from onnxhub.trace.numpy.casts import as_strings
from onnxhub.trace.numpy.elementwise import apply_ufunc
from onnxhub.trace.paths import Path, fail, note_string_method, refuse, state
from onnxhub.trace.symbolic import HELPERS, Symbolic, broadcast

_KINDS: dict[str, type[Scalar]] = {}
"""The class for each kind of dtype, and under `L` that for lists."""
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_ARITHMETIC = (np.add, np.subtract, np.multiply, np.negative, np.power, *_DIVISIONS)


class Scalar(Symbolic):
    priority = -1
    ndim = 0
    kinds: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        _KINDS.update(dict.fromkeys(cls.kinds, cls))

    def __init__(self, values: Array, path: Path | None = None) -> None:
        self.values = values
        self.path = path or state().current

    @property
    def example(self) -> object:
        """A real value of the class that it stands for."""
        raise NotImplementedError

    def any_value(self) -> Value:
        return self.values.any_value()

    def derived(self, value: Value | Array) -> Any:
        """Another value on the same path."""
        return scalar_of(value if isinstance(value, Array) else Array.whole(value), self.path)

    def values_on(self, path: Path) -> Array:
        """Its array, with a row's value repeated for each item if the path lies in a loop over items."""
        own, wanted = self.path.item_loops, path.item_loops
        inner = wanted[: max(len(wanted) - len(own), 0)]
        if wanted[len(inner) :] != own:
            refuse("it combines the items of two lists, or uses an item after its loop: use sum(), any() or join()")
        value = self.values.read()
        for loop in reversed(inner):
            value = value.op.Gather(value, loop.rows)
        return Array.whole(value, self.values.logical) if inner else self.values

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        operands = tuple(map(HELPERS["gather"], operands))
        path = deepest([x.path for x in operands if isinstance(x, Scalar)])
        result = scalar_of(function(*(x.values_on(path) if isinstance(x, Scalar) else x for x in operands)), path)
        if isinstance(result, Number):
            result.is_numpy = True
        return result

    def operate_in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        return self.operate(ufunc, self, other)

    def as_text(self, spec: str = "") -> Any:
        """`format(self, spec)`."""
        if spec not in ("", "s", "d"):
            refuse(f"the format {spec!r} cannot be traced")
        return self.derived(as_strings(self.values).read())

    def __format__(self, spec: str) -> str:
        """An f-string needs a real string, so it gets a marker, which is replaced where the result is used."""
        placeholders = state().placeholders
        placeholders.append(lambda: self.as_text(spec))
        return f"\ue000aA {len(placeholders) - 1}\ue001"

    def __str__(self) -> str:
        return format(self, "")

    def __hash__(self) -> int:  # type: ignore[override]
        """For a dict or set that the code builds itself, each key that it may have is a path."""
        keys = [key for key in _keys_in(sys._getframe(1)) if isinstance(key, str) == (self.values.dtype == STRING)]
        if not keys:
            refuse("it uses its data as a key, of a dict or set that is out of sight: keep that in a variable")
        return next((hash(key) for key in keys if self == key), id(self))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        refuse("it hands its data to code that cannot be traced")

    __float__ = __int__ = __index__ = __len__ = __array__

    def __iter__(self) -> Iterator[Any]:
        fail(TypeError(f"{type(self.example).__name__!r} object is not iterable"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        kind = type(self.example).__name__
        if hasattr(self.example, name):
            refuse(f"{kind}.{name} cannot be traced")
        raise AttributeError(f"{name}, which a value of the type {kind} lacks, cannot be traced")


class Number(Scalar):
    real = "builtins.float"
    kinds = "biuf"
    is_numpy = False
    """Whether it is one of NumPy's, which divide by zero without raising."""

    @property
    def example(self) -> object:
        one = self.values.dtype.type(1)
        return one if self.is_numpy else one.item()

    def __bool__(self) -> bool:
        values = self.values if self.values.dtype == bool else self.values != 0
        return self.path.decide(values.read())

    def operate(self, ufunc: np.ufunc, *operands: Any) -> Any:
        if not all(isinstance(x, Number | int | float | np.number) for x in operands):
            return super().operate(ufunc, *operands)
        is_numpy = any(x.is_numpy if isinstance(x, Number) else isinstance(x, np.generic) for x in operands)
        if ufunc in _DIVISIONS and not is_numpy and operands[1] == 0:
            fail(ZeroDivisionError("division by zero"))

        def apply(*parts: Any) -> Array:
            if ufunc in _ARITHMETIC and not is_numpy:
                parts = tuple(x * 1 if isinstance(x, Array) and x.dtype == bool else x for x in parts)
            return apply_ufunc(ufunc, *parts)

        result = broadcast(apply, *operands)
        result.is_numpy = is_numpy
        return result

    def __index__(self) -> int:  # type: ignore[override]
        """For a list that the code writes out, each place is a path."""
        frame = sys._getframe(1)
        if dis.opname[frame.f_code.co_code[frame.f_lasti]] not in ("BINARY_SUBSCR", "BINARY_OP"):
            refuse("it uses its data as a count or a place, which cannot be traced")
        candidates = (*frame.f_code.co_consts, *frame.f_locals.values())
        longest = max((len(x) for x in candidates if isinstance(x, tuple | list)), default=0)
        if not longest:
            refuse("it indexes a list that is out of sight: keep that in a variable")
        return next((place for place in range(-longest, longest) if self == place), sys.maxsize)

    def whole(self, rounding: np.ufunc = np.trunc) -> Any:
        """`int(self)`."""
        if self.values.dtype.kind != "f":
            return self.derived(self.values.read().astype(np.int64))
        if not np.isfinite(self):
            fail(ValueError("cannot convert float NaN or infinity to integer"))
        return self.derived(rounding(self.values).read().astype(np.int64))

    def __round__(self, decimals: int | None = None) -> Any:
        return self.whole(np.rint) if decimals is None else self.derived(self.values.round(decimals))

    def __floor__(self) -> Any:
        return self.whole(np.floor)

    def __ceil__(self) -> Any:
        return self.whole(np.ceil)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def as_text(self, spec: str = "") -> Any:
        is_padded = spec.startswith("0") and spec.rstrip("d").isdigit()
        return super().as_text().zfill(int(spec.rstrip("d"))) if is_padded else super().as_text(spec)


def scalar_of(values: Array, path: Path) -> Any:
    """For an array in which nothing is missing on this path, or whose missing values are NaN."""
    return _KINDS["L" if values.logical.items is not None else values.dtype.kind](values, path)


def cell_of(column: Array, path: Path) -> Any:
    """What code gets for one row of a column. Unless that holds numbers, a missing value is a path of its own."""
    if column.logical.items is None and column.dtype.kind in "biuf":
        column.read()
        return Number(column if column.gaps is None else Array(column.value), path)
    gaps, trace = gaps_of(column), state()
    note_string_method()
    if gaps is not None and gaps.raw not in trace.without_gaps and path.decide(gaps):
        trace.last_gap = gaps.raw if gaps.raw in trace.empty_or_missing else None
        return _missing_value(column)
    return scalar_of(Array.whole(column.any_value(), column.logical), path)


def _missing_value(column: Array) -> object:
    pandas = sys.modules.get("pandas")
    if pandas and column.logical.time is not None:
        return pandas.NaT
    if pandas and column.is_nullable:
        return pandas.NA
    return None if column.given.has_nones else np.nan


def deepest(paths: list[Path]) -> Path:
    return max(paths, key=lambda path: len(path.lineage))


def _keys_in(frame: FrameType) -> list[object]:
    """The strings and numbers that a running function has as constants, or as keys of its dicts and sets."""
    keys: list[object] = []
    for value in (*frame.f_code.co_consts, *(v for v in frame.f_locals.values() if isinstance(v, dict | set))):
        keys += value if isinstance(value, tuple | frozenset | dict | set) else [value]
    return list(dict.fromkeys(key for key in keys if isinstance(key, str | int | float)))
