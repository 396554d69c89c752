"""Matrix products and their kin."""

from string import ascii_lowercase
from typing import Any

from onnxhub import nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops.table import axes_of, operation, promote


def _wide(op: Builder, *given: Any) -> list[Value]:
    return [x.astype("int32") if x.dtype.itemsize == 1 else x for x in promote(op, *given)]


@operation("matmul")
def matmul(op: Builder, x1: Any, x2: Any) -> Value:
    return op.MatMul(*_wide(op, x1, x2))


@operation("einsum")
def einsum(op: Builder, subscripts: str, *operands: Any, optimize: Any = None) -> Value:
    return nn.einsum(op, subscripts, *_wide(op, *operands))


@operation("tensordot")
def tensordot(op: Builder, x1: Any, x2: Any, axes: Any = 2) -> Value:
    a, b = _wide(op, x1, x2)
    mine, theirs = (list(range(-axes, 0)), list(range(axes))) if isinstance(axes, int) else axes
    left, right = ascii_lowercase[: a.rank], list(ascii_lowercase[a.rank : a.rank + b.rank])
    for i, j in zip(axes_of(mine, a.rank), axes_of(theirs, b.rank), strict=True):
        right[j] = left[i]
    return nn.einsum(op, f"{left},{''.join(right)}", a, b)


@operation("dot")
def dot(op: Builder, x1: Any, x2: Any) -> Value:
    a, b = _wide(op, x1, x2)
    return tensordot(op, a, b, (-1, max(b.rank - 2, 0))) if a.rank and b.rank else a * b


@operation("inner")
def inner(op: Builder, x1: Any, x2: Any) -> Value:
    return tensordot(op, x1, x2, (-1, -1))


@operation("outer")
def outer(op: Builder, x1: Any, x2: Any) -> Value:
    a, b = promote(op, x1, x2)
    return op.Reshape(a, [-1, 1]) * op.Reshape(b, [-1])


@operation("vdot")
def vdot(op: Builder, x1: Any, x2: Any) -> Value:
    a, b = promote(op, x1, x2)
    return op.Reshape(a, [-1]) @ op.Reshape(b, [-1])
