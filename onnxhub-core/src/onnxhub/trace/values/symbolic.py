"""What all symbolic data shares: NumPy's operators for the rules, and the refusal to show its values."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np

from onnxhub.ir import Value
from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import is_tracing, refuse, running, throw
from onnxhub.trace.rules import Native, rule_for, rule_named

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

_Operator = Callable[..., Any]
Move = Callable[[Value, Lanes], Value]
"""Takes a tensor of these lanes to others."""


def across_rows(what: str) -> str:
    """The cause of a refusal, for something that reads other rows."""
    return (
        f"{what} mixes the rows of a batch, so a row's answer would depend on the others: "
        "learn the figure in fit, or from the training data, and use that"
    )


def mixes_rows(what: str) -> NoReturn:
    """Refuses something that reads other rows."""
    refuse(across_rows(what))


def drops_rows() -> NoReturn:
    """Refuses a filter of the rows."""
    refuse("it drops rows, but a file gives one answer for each row: fill or flag them instead")


class Symbolic:
    """Stands for data whose first axis is the rows, or for one row's value."""

    priority: ClassVar[int] = 0
    """Of the operands of an elementwise function, the highest decides what kind the result is."""
    is_indexed_by_row: ClassVar[bool] = False
    """Whether `x[0]` picks a row, and not a column."""
    __pandas_priority__ = 5000  # so that pandas leaves `series + symbolic` to us
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:  # The operators are added from tables, below.
        __add__: ClassVar[_Operator]
        __sub__: ClassVar[_Operator]
        __mul__: ClassVar[_Operator]
        __truediv__: ClassVar[_Operator]
        __floordiv__: ClassVar[_Operator]
        __mod__: ClassVar[_Operator]
        __and__: ClassVar[_Operator]
        __or__: ClassVar[_Operator]
        __gt__: ClassVar[_Operator]
        __ge__: ClassVar[_Operator]
        __lt__: ClassVar[_Operator]
        __le__: ClassVar[_Operator]
        __eq__: ClassVar[_Operator]
        __ne__: ClassVar[_Operator]
        __invert__: ClassVar[_Operator]

    @property
    def stands_for(self) -> str:
        """The dotted name of its class in the user's code."""
        raise NotImplementedError

    @property
    def real_class(self) -> type | None:
        """That class, unless its package is not imported."""
        module, _, name = self.stands_for.rpartition(".")
        return getattr(sys.modules.get(module), name, None)

    def attribute(self, name: str) -> Any:
        """What the user's code gets for an attribute that has no rule."""
        if self.real_class is not None and not hasattr(self.real_class, name):
            throw(AttributeError(f"{self.real_class.__name__!r} object has no attribute {name!r}"))
        return getattr(self, name)

    def set_attribute(self, name: str, value: object) -> None:
        refuse(f"setting {self.stands_for}.{name} cannot be traced")

    def entries(self) -> list[Any]:
        """What a loop over it gets, as the entries of a list."""
        refuse(f"a loop over {self.stands_for} cannot be traced")

    def length(self) -> Any:
        refuse(f"the length of {self.stands_for} cannot be traced")

    def truth(self) -> Condition:
        refuse("it branches on its data as a whole: use np.where or apply, or test (...).any()")

    def any_value(self) -> Value:
        """A tensor with as many rows."""
        raise NotImplementedError

    def mapped(self, function: Callable[..., object], *operands: object) -> object:
        """Applies an elementwise function of symbolic arrays and constants to the operands, of which this is one."""
        refuse(f"arithmetic on {self.stands_for} cannot be traced")

    def blended(self, condition: Condition, other: Self) -> Self:
        """A new one that has this one's contents where the condition holds, and else the other's."""
        refuse("its branches give data of different shapes")

    def moved(self, move: Move, home: Lanes, target: Lanes) -> Self:
        """Itself in other lanes. What the `home` lanes can see stays."""
        return self

    def operate(self, ufunc: np.ufunc, *operands: object) -> object:
        """One of Python's operators."""
        return self.__array_ufunc__(ufunc, "__call__", *operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> Any:
        found = rule_named(f"numpy.ufunc.{method}") or refuse(f"{ufunc.__name__}.{method} cannot be traced")
        return found(ufunc, *operands, **options)

    def __array_function__(self, function: Any, types: object, arguments: Any, options: Any) -> Any:
        found = rule_for(function) or refuse(f"{function.__module__}.{function.__name__} cannot be traced")
        return found(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        """Rules reach the methods that modules above this one give it."""
        found = None if name.startswith("_") else rule_named(f"{self.stands_for}.{name}")
        if found is None:
            raise AttributeError(f"{self.stands_for}.{name} cannot be traced")
        if isinstance(found, Native) and found.is_attribute:
            return found(self)
        return functools.partial(found, self)

    def __repr__(self) -> str:
        refuse("it writes its data as a text in a way that cannot be traced")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        refuse("it hands its data to code that cannot be traced")

    __bool__ = __float__ = __int__ = __index__ = __len__ = __array__

    def __iter__(self) -> Any:
        self.__array__()


def class_name(x: object) -> str:
    """For a message: the name of a value's class in the user's code."""
    if isinstance(x, Symbolic):
        return x.stands_for.rpartition(".")[2]
    return type(x).__name__


class Mutable(Symbolic):
    """Data that the code can change in place. Its attributes are versioned as any object's are."""

    def __new__(cls, *_: object, **__: object) -> Self:
        made = super().__new__(cls)
        if is_tracing():
            running().heap.adopt(made)
        return made

    def become(self, other: Self) -> None:
        """An operation in place."""
        if is_tracing():
            running().heap.touch(self)
        vars(self).update(vars(other))

    def copy(self, deep: object = True) -> Self:
        """A shallow copy, which the running path owns."""
        twin = Mutable.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def operate_in_place(self, ufunc: np.ufunc, other: object) -> object:
        return self.__array_ufunc__(ufunc, "__call__", self, other, out=(self,))


class Rows(Symbolic):
    """`len(X)`, `X.shape[0]` or `X.index`: good for making other arrays with as many rows, and for looping."""

    stands_for = "builtins.int"

    def __init__(self, of: Symbolic) -> None:
        self.of = of

    @property
    def count(self) -> Value:
        """The number of rows, as a scalar of the graph."""
        x = self.of.any_value()
        return x.op.size(x, 0)

    def length(self) -> Rows:
        return self

    def truth(self) -> Condition:
        return ALWAYS

    def __index__(self) -> NoReturn:  # type: ignore[override]
        refuse("it needs the number of rows, which is not known until the file runs")

    def operate(self, ufunc: np.ufunc, *operands: Any) -> bool:
        """Code may ask whether there are any rows. A batch without any takes the same way as the others."""
        if ufunc in COMPARISONS.values() and all(isinstance(x, Rows | int) for x in operands):
            counts = (1, 2, sys.maxsize)
            answers = {bool(ufunc(*(count if isinstance(x, Rows) else x for x in operands))) for count in counts}
            if len(answers) == 1 and all(isinstance(x, Rows) or x <= 1 for x in operands):
                return answers.pop()
        self.__index__()

    def mapped(self, function: Callable[..., object], *operands: object) -> NoReturn:
        self.__index__()


class RowLabel(Symbolic):
    """The number or label of the row that a loop over the rows is at. It is good only for picking that row."""

    stands_for = "builtins.int"
    priority = 9

    def mapped(self, function: Callable[..., object], *operands: object) -> NoReturn:
        mixes_rows("computing with the number of a row")

    def truth(self) -> NoReturn:
        mixes_rows("testing the number of a row")


def _add_operators() -> None:
    """Gives symbolic data Python's operators, each as its ufunc."""
    for name, ufunc in (BINARY | COMPARISONS).items():
        setattr(Symbolic, f"__{name}__", lambda x, other, f=ufunc: x.operate(f, x, other))
    for name, ufunc in BINARY.items():
        setattr(Symbolic, f"__r{name}__", lambda x, other, f=ufunc: x.operate(f, other, x))
        setattr(Mutable, f"__i{name}__", lambda x, other, f=ufunc: x.operate_in_place(f, other))
    for name, unary in _UNARY.items():
        setattr(Symbolic, f"__{name}__", lambda x, f=unary: x.operate(f, x))


_add_operators()
