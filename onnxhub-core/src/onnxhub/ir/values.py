"""A tensor in the graph being built, with Python's operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir.types import STRING, Array, DType, Shape, TensorType, as_dtype, refined, set_type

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
        return self.type.dtype

    @property
    def shape(self) -> Shape | None:
        return self.type.shape

    @property
    def rank(self) -> int:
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
            raise ValueError(f"a value of type {self.type} cannot be {claimed}")
        self.type = refined(self.type, claimed.shape)
        set_type(self.raw, self.type)
        return self

    def astype(self, dtype: Any) -> Value:
        return self if as_dtype(dtype) == self.dtype else self.op.Cast(self, to=dtype)

    def __repr__(self) -> str:
        return f"Value({self.type})"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth until the graph runs: use op.Where or op.if_, or test `is None`")

    def __iter__(self) -> Any:
        raise TypeError("a Value cannot be unpacked: op.node(...) returns all of an op's outputs")

    def __getitem__(self, key: Any) -> Value:
        """NumPy's basic indexing, with constant steps. One index may be a list or a Value."""
        keys = list(key) if isinstance(key, tuple) else [key]
        if (dots := next((i for i, k in enumerate(keys) if k is Ellipsis), None)) is not None:
            keys[dots : dots + 1] = [slice(None)] * (self.rank - sum(k is not None for k in keys) + 1)
        x = self
        if fresh := [axis for axis, k in enumerate(keys) if k is None]:
            x = self.op.Unsqueeze(x, fresh)
        for axis, k in reversed(list(enumerate(keys))):
            if isinstance(k, slice):
                x = x._sliced(k, axis)
            elif k is not None:
                x = self.op.Gather(x, k, axis=axis)
        return x

    def _sliced(self, key: slice, axis: int) -> Value:
        step = key.step or 1
        if key.start is None and key.stop is None and step == 1:
            return self
        start = key.start if key.start is not None else 0 if step > 0 else -1
        stop = key.stop if key.stop is not None else _END if step > 0 else -_END
        return self.op.Slice(self, self.op.vector(start), self.op.vector(stop), [axis], [step])

    def __add__(self, other: Any) -> Value:
        return self.op.StringConcat(self, other) if self.dtype == STRING else self.op.Add(self, other)

    def __radd__(self, other: Any) -> Value:
        return self.op.StringConcat(other, self) if self.dtype == STRING else self.op.Add(self, other)

    def __sub__(self, other: Any) -> Value:
        return self.op.Sub(self, other)

    def __rsub__(self, other: Any) -> Value:
        return self.op.Sub(other, self)

    def __mul__(self, other: Any) -> Value:
        return self.op.Mul(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Value:
        return self.op.Div(self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return self.op.Div(other, self)

    def __pow__(self, other: Any) -> Value:
        return self.op.Pow(self, other)

    def __rpow__(self, other: Any) -> Value:
        return self.op.Pow(other, self)

    def __matmul__(self, other: Any) -> Value:
        return self.op.MatMul(self, other)

    def __rmatmul__(self, other: Any) -> Value:
        return self.op.MatMul(other, self)

    def __and__(self, other: Any) -> Value:
        return self.op.And(self, other)

    __rand__ = __and__

    def __or__(self, other: Any) -> Value:
        return self.op.Or(self, other)

    __ror__ = __or__

    def __lt__(self, other: Any) -> Value:
        return self.op.Less(self, other)

    def __le__(self, other: Any) -> Value:
        return self.op.LessOrEqual(self, other)

    def __gt__(self, other: Any) -> Value:
        return self.op.Greater(self, other)

    def __ge__(self, other: Any) -> Value:
        return self.op.GreaterOrEqual(self, other)

    def __neg__(self) -> Value:
        return self.op.Neg(self)

    def __abs__(self) -> Value:
        return self.op.Abs(self)

    def __invert__(self) -> Value:
        return self.op.Not(self)
