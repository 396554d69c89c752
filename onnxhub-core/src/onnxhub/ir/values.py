"""A tensor in the graph being built, with Python's operators."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir.types import (
    STRING,
    Array,
    DType,
    DTypeLike,
    Shape,
    ShapeMismatchError,
    TensorType,
    as_dtype,
    refined,
    set_type,
)

if TYPE_CHECKING:
    from onnxhub.ir.builder import Builder

_END = np.iinfo(np.int64).max


class Value:
    """Operators build ONNX nodes, so `/` on integers truncates. `==` is identity: use `op.Equal`."""

    __slots__ = ("const", "items", "op", "raw", "type")
    __array_ufunc__ = None  # so that `array - value` comes to us

    def __init__(self, op: Builder, raw: ir.Value, type: TensorType, const: Array | None = None) -> None:
        self.op = op
        self.raw = raw
        self.type = type
        self.const = const
        """The value itself, if it is known now."""
        self.items: Array | None = None
        """For a small integer tensor that is known in part: its ints, symbols and Nones."""

    @property
    def dtype(self) -> DType:
        """The NumPy dtype. Strings have `STRING`."""
        return self.type.dtype

    @property
    def shape(self) -> Shape | None:
        """A size, a symbol or None for each axis. It is None itself if the rank is unknown."""
        return self.type.shape

    @property
    def rank(self) -> int:
        """The number of axes. If it is unknown, the operator is refused."""
        if self.type.shape is None:
            raise UnsupportedError("it needs an input of known rank: give the model's input shapes with --inputs")
        return len(self.type.shape)

    @property
    def dims(self) -> Shape:
        """The shape, for code that cannot work without the rank."""
        return self.type.shape if self.rank and self.type.shape else ()

    def refine(self, shape: Shape | None) -> Value:
        """Records dims that the caller knows to be true and inference could not find. Returns this value."""
        claimed = TensorType(self.dtype, shape)
        if not self.type.admits(claimed):
            raise ShapeMismatchError(f"a value of type {self.type} cannot be {claimed}")
        self.type = refined(self.type, claimed.shape)
        set_type(self.raw, self.type)
        return self

    def astype(self, dtype: DTypeLike) -> Value:
        """This value cast to `dtype`, or itself if it has that already."""
        return self if as_dtype(dtype) == self.dtype else self.op.Cast(self, to=dtype)

    def __repr__(self) -> str:
        return f"Value({self.type})"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth until the graph runs: use op.Where or op.if_, or test `is None`")

    def __iter__(self) -> NoReturn:
        raise TypeError("a Value cannot be unpacked: op.node(...) returns all of an op's outputs")

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Value:
        """NumPy's basic indexing, with constant steps. One index may be a list or a Value."""
        keys = _without_ellipsis(self, key if isinstance(key, tuple) else (key,))
        x = self
        if new_axes := [axis for axis, item in enumerate(keys) if item is None]:
            x = self.op.Unsqueeze(x, new_axes)
        # From the last axis, since a Gather may remove its own.
        for axis, item in reversed(list(enumerate(keys))):
            if isinstance(item, slice):
                x = _sliced(x, item, axis)
            elif item is not None:
                x = self.op.Gather(x, item, axis=axis)
        return x

    def __add__(self, other: Operand) -> Value:
        return self.op.StringConcat(self, other) if self.dtype == STRING else self.op.Add(self, other)

    def __radd__(self, other: Operand) -> Value:
        return self.op.StringConcat(other, self) if self.dtype == STRING else self.op.Add(self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.op.Sub(self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.op.Sub(other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.op.Mul(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Value:
        return self.op.Div(self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.op.Div(other, self)

    def __pow__(self, other: Operand) -> Value:
        return self.op.Pow(self, other)

    def __rpow__(self, other: Operand) -> Value:
        return self.op.Pow(other, self)

    def __matmul__(self, other: Operand) -> Value:
        return self.op.MatMul(self, other)

    def __rmatmul__(self, other: Operand) -> Value:
        return self.op.MatMul(other, self)

    def __and__(self, other: Operand) -> Value:
        return self.op.And(self, other)

    __rand__ = __and__

    def __or__(self, other: Operand) -> Value:
        return self.op.Or(self, other)

    __ror__ = __or__

    def __lt__(self, other: Operand) -> Value:
        return self.op.Less(self, other)

    def __le__(self, other: Operand) -> Value:
        return self.op.LessOrEqual(self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.op.Greater(self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.op.GreaterOrEqual(self, other)

    def __neg__(self) -> Value:
        return self.op.Neg(self)

    def __abs__(self) -> Value:
        return self.op.Abs(self)

    def __invert__(self) -> Value:
        return self.op.Not(self)


Operand: TypeAlias = Value | npt.ArrayLike | Sequence[object] | None
"""What an op takes: a Value, or a Python or NumPy constant. None leaves an optional input out."""
Inputs: TypeAlias = Sequence[Value | None]
Index: TypeAlias = Operand | slice | EllipsisType


def known_items(x: Value) -> Array | None:
    """The items of a constant, or the ints, symbols and Nones of an integer tensor that is known in part."""
    return x.items if x.const is None else x.const


def _without_ellipsis(x: Value, keys: Sequence[Index]) -> list[Index]:
    spelled: list[Index] = []
    for item in keys:
        if item is Ellipsis:
            indexed_axes = sum(other is not None and other is not Ellipsis for other in keys)
            spelled += [slice(None)] * (x.rank - indexed_axes)
        else:
            spelled.append(item)
    return spelled


def _sliced(x: Value, key: slice, axis: int) -> Value:
    step = key.step or 1
    if key.start is None and key.stop is None and step == 1:
        return x
    first, end = (0, _END) if step > 0 else (-1, -_END)
    start = first if key.start is None else key.start
    stop = end if key.stop is None else key.stop
    return x.op.Slice(x, x.op.vector(start), x.op.vector(stop), [axis], [step])
