"""What symbolic arrays, series and frames share: Python's operators, and the refusal to show their data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeVar

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""What stands in for a library's function once it is given symbolic data, by names such as `numpy.where`."""

_BINARY = {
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


def mixes_rows(what: str) -> NoReturn:
    raise UnsupportedError(f"{what} mixes the rows of a batch, so a row's answer would depend on the others")


def stands_for(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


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
        return isinstance(other, Rows) or bool(self.__index__())

    def __iter__(self) -> NoReturn:
        raise UnsupportedError("it loops over the rows")


class Symbolic:
    """Stands for data whose first axis is the rows."""

    real: ClassVar[str]
    """The class that it stands for."""
    priority: ClassVar[int]
    __pandas_priority__ = 5000  # so that pandas leaves `series + symbolic` to us
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:  # The operators are added from tables, below.
        __add__: ClassVar[Any]
        __mul__: ClassVar[Any]
        __truediv__: ClassVar[Any]
        __gt__: ClassVar[Any]
        __eq__: ClassVar[Any]
        __invert__: ClassVar[Any]

    def any_value(self) -> Value:
        raise NotImplementedError

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Applies an elementwise function of symbolic arrays and constants to the operands, of which this is one."""
        raise NotImplementedError

    def become(self, other: Any) -> None:
        """An operation in place."""
        vars(self).update(vars(other))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options:
            raise UnsupportedError(f"{ufunc.__name__} can be traced only as a plain call, with no options")
        if ufunc is np.matmul:
            return FUNCTIONS["numpy.dot"](*operands)
        result = broadcast(lambda *parts: FUNCTIONS["ufunc"](ufunc, *parts), *operands)
        if out is None:
            return result
        if not isinstance(out[0], Symbolic):
            raise UnsupportedError("it writes its data into a constant array")
        out[0].become(result.astype(out[0].dtype) if out[0].real == "numpy.ndarray" else result)
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        if name not in FUNCTIONS:
            raise UnsupportedError(f"{name} cannot be traced")
        return FUNCTIONS[name](*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self.real}.{name} cannot be traced")

    def __bool__(self) -> NoReturn:
        raise UnsupportedError("it branches on its data: use np.where")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError("it hands its data to code that cannot be traced")

    __float__ = __int__ = __index__ = __len__ = __array__

    def __iter__(self) -> Any:
        raise UnsupportedError("it loops over the rows")

    def __round__(self, decimals: int = 0) -> Any:
        return self.round(decimals)

    def round(self, decimals: int = 0) -> Any:
        return FUNCTIONS["numpy.round"](self, decimals)

    def copy(self, deep: bool = True) -> Any:
        twin = object.__new__(type(self))
        twin.become(self)
        return twin

    __copy__ = __deepcopy__ = copy


def broadcast(function: Callable[..., Any], *operands: Any) -> Any:
    """An elementwise function, whose result is a frame or a series if any operand is."""
    leader = max((x for x in operands if isinstance(x, Symbolic)), key=lambda x: x.priority)
    return leader.mapped(function, *operands)


def _add_operators() -> None:
    for name, ufunc in (_BINARY | COMPARISONS).items():
        setattr(Symbolic, f"__{name}__", lambda x, other, f=ufunc: x.__array_ufunc__(f, "__call__", x, other))
    for name, ufunc in _BINARY.items():
        setattr(Symbolic, f"__r{name}__", lambda x, other, f=ufunc: x.__array_ufunc__(f, "__call__", other, x))
        setattr(Symbolic, f"__i{name}__", lambda x, y, f=ufunc: x.__array_ufunc__(f, "__call__", x, y, out=(x,)))
    for name, unary in _UNARY.items():
        setattr(Symbolic, f"__{name}__", lambda x, f=unary: x.__array_ufunc__(f, "__call__", x))


_add_operators()
