"""What all symbolic data shares: Python's operators, and the refusal to show its values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.trace.paths import refuse

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""What stands in for a library's function once it is given symbolic data, by names such as `numpy.where`."""
HELPERS: dict[str, Callable[..., Any]] = {}
"""What the simpler kinds of data need from modules that are built on them, such as a loop over an array's rows."""

BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "matmul": np.matmul,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

ACROSS_ROWS = frozenset(
    """agg aggregate argsort bfill corr cov cummax cummin cumprod cumsum describe diff drop_duplicates duplicated ewm
    expanding factorize ffill groupby head idxmax idxmin interpolate kurt max mean median min mode nanmedian
    nanpercentile nanquantile nlargest nsmallest nunique pct_change percentile pivot pivot_table prod qcut quantile rank
    resample roll rolling sample sem shift skew sort_values std sum tail unique value_counts var count""".split()  # noqa: SIM905
)
"""Methods and functions whose answer for one row depends on the others."""


def mixes_rows(what: str) -> NoReturn:
    refuse(
        f"{what} mixes the rows of a batch, so a row's answer would depend on the others: "
        "learn the figure in fit, or from the training data, and use that"
    )


def drops_rows() -> NoReturn:
    refuse("it drops rows, but a file gives one answer for each row: fill or flag them instead")


def stands_for(*names: str) -> Callable[[F], F]:
    return functools.partial(_registered, FUNCTIONS, names)


def helper(name: str) -> Callable[[F], F]:
    return functools.partial(_registered, HELPERS, (name,))


def _registered(table: dict[str, Callable[..., Any]], names: tuple[str, ...], function: F) -> F:
    table.update(dict.fromkeys(names, function))
    return function


@dataclass(frozen=True, eq=False)
class Rows:
    """`len(X)`, `X.shape[0]` or `X.index`: good for making other arrays with as many rows, and for nothing else."""

    of: Symbolic

    @property
    def count(self) -> Value:
        x = self.of.any_value()
        return x.op.size(x, 0)

    def __index__(self) -> int:
        raise UnsupportedError("it needs the number of rows, which is not known until the file runs")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) or not self.__gt__(other)

    def __gt__(self, other: object) -> bool:
        """Code may ask whether there are any rows. A batch without any takes the same way as the others."""
        return other == 0 or bool(self.__index__())

    def __iter__(self) -> NoReturn:
        raise UnsupportedError("it loops over the index: loop over a column, or use apply")

    def __format__(self, spec: str) -> str:
        return "N"


class Symbolic:
    """Stands for data whose first axis is the rows, or for one row's value."""

    real: ClassVar[str]
    """The class that it stands for."""
    priority: ClassVar[int]
    """Of the operands of an elementwise function, the highest decides what kind the result is."""
    __pandas_priority__ = 5000  # so that pandas leaves `series + symbolic` to us
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:  # The operators are added from tables, below.
        __add__: ClassVar[Any]
        __sub__: ClassVar[Any]
        __mul__: ClassVar[Any]
        __truediv__: ClassVar[Any]
        __floordiv__: ClassVar[Any]
        __mod__: ClassVar[Any]
        __and__: ClassVar[Any]
        __or__: ClassVar[Any]
        __gt__: ClassVar[Any]
        __ge__: ClassVar[Any]
        __lt__: ClassVar[Any]
        __le__: ClassVar[Any]
        __eq__: ClassVar[Any]
        __ne__: ClassVar[Any]
        __invert__: ClassVar[Any]

    def any_value(self) -> Value:
        """A tensor with as many rows."""
        raise NotImplementedError

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Applies an elementwise function of symbolic arrays and constants to the operands, of which this is one."""
        raise NotImplementedError

    def operate(self, ufunc: np.ufunc, *operands: Any) -> Any:
        """One of Python's operators."""
        return self.__array_ufunc__(ufunc, "__call__", *operands)

    def operate_in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        return self.__array_ufunc__(ufunc, "__call__", self, other, out=(self,))

    def become(self, other: Symbolic) -> None:
        """An operation in place."""
        vars(self).update(vars(other))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options:
            refuse(f"{ufunc.__name__} can be traced only as a plain call, with no options")
        if ufunc is np.matmul:
            return FUNCTIONS["numpy.dot"](*operands)
        result = broadcast(functools.partial(HELPERS["ufunc"], ufunc), *operands)
        if out is None:
            return result
        (target,) = out
        if not isinstance(target, Symbolic):
            refuse("it writes its data into a constant array")
        if target.real == "numpy.ndarray":
            result = result.astype(target.dtype)
        target.become(result)
        return target

    def __array_function__(self, function: Any, types: object, arguments: Any, options: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        if name in FUNCTIONS:
            return FUNCTIONS[name](*arguments, **options)
        if function.__name__ in ACROSS_ROWS and options.get("axis") in (None, 0):
            mixes_rows(name)
        return refuse(f"{name} cannot be traced")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self.real}.{name} cannot be traced")

    def __repr__(self) -> str:
        return f"<{self.real.rpartition('.')[2]}>"

    def __bool__(self) -> bool:
        refuse("it branches on its data as a whole: use np.where or apply, or test (...).any()")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise UnsupportedError("it hands its data to code that cannot be traced")

    __float__ = __int__ = __index__ = __len__ = __array__

    def __round__(self, decimals: int | None = None) -> Any:
        return self.round(decimals or 0)

    def round(self, decimals: int = 0) -> Any:
        return FUNCTIONS["numpy.round"](self, decimals)

    def copy(self, deep: object = True) -> Self:
        twin = object.__new__(type(self))
        twin.become(self)
        return twin

    __copy__ = __deepcopy__ = copy


def broadcast(function: Callable[..., Any], *operands: Any) -> Any:
    """An elementwise function, whose result is a frame or a series if any operand is."""
    leader = max((x for x in operands if isinstance(x, Symbolic)), key=lambda x: x.priority)
    return leader.mapped(function, *operands)


def holds_symbolic(x: object) -> bool:
    """Whether it is symbolic, or a list, tuple or dict that holds something symbolic."""
    if type(x) is dict:
        return any(map(holds_symbolic, x.values()))
    if isinstance(x, list | tuple):
        return any(map(holds_symbolic, x))
    return isinstance(x, Symbolic | Rows) or (type(x) is str and "\ue000" in x)


def _add_operators() -> None:
    for name, ufunc in (BINARY | COMPARISONS).items():
        setattr(Symbolic, f"__{name}__", lambda x, other, f=ufunc: x.operate(f, x, other))
    for name, ufunc in BINARY.items():
        setattr(Symbolic, f"__r{name}__", lambda x, other, f=ufunc: x.operate(f, other, x))
        setattr(Symbolic, f"__i{name}__", lambda x, other, f=ufunc: x.operate_in_place(f, other))
    for name, unary in _UNARY.items():
        setattr(Symbolic, f"__{name}__", lambda x, f=unary: x.operate(f, x))


_add_operators()
