"""Opset 1, of ONNX 1.0.

There, only the second operand broadcasts, and only if it has one item or matches a run of the first's dims.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Dim, Value
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, lowering

_SMALL = 4096
_MIRRORED = {"Less": "Greater", "Greater": "Less"} | {
    name: name for name in ("Add", "Mul", "And", "Or", "Xor", "Equal")
}
"""For an op, the one that gives the same with the operands swapped."""
BROADCASTING = (*_MIRRORED, "Sub", "Div", "Pow")


@lowering(*BROADCASTING, below=7, last=True)
def broadcasting(op: Lowerer, a: Value, b: Value) -> Result:
    name, shape = op.name, op.results[0].shape or ()
    if a.dims != shape and b.dims == shape:
        if name == "Sub":
            return -b + a
        if name == "Div":
            return op.Reciprocal(b) * a
        if name in _MIRRORED:
            name, a, b = _MIRRORED[name], b, a
    rank = len(shape)
    a = _stretched(op, a, shape, range(rank))

    dims = (1,) * (rank - b.rank) + b.dims
    long_axes = [axis for axis, dim in enumerate(dims) if dim != 1]
    if dims == shape:
        return op.old(name, a, _stretched(op, b, shape, ()))
    if not long_axes:
        return op.old(name, a, op.Reshape(b, [1]), broadcast=1)

    start, end = long_axes[0], long_axes[-1] + 1
    # Tools agree on an operand that matches the last dims, so a small constant is stretched that far.
    if b.const is not None and _is_small(shape[start:]):
        end = rank
    b = _stretched(op, b, shape, range(start, end))
    if outer_axes := [*range(start), *range(end, rank)]:
        b = op.Squeeze(b, outer_axes)
    return op.old(name, a, b, broadcast=1, axis=start if end < rank else None)


def _is_small(shape: Sequence[Dim]) -> bool:
    sizes = [dim for dim in shape if isinstance(dim, int)]
    return len(sizes) == len(shape) and math.prod(sizes) <= _SMALL


def _stretched(op: Lowerer, x: Value, shape: Sequence[Dim], axes: Iterable[int]) -> Value:
    """`x` at the rank of `shape`, and at its size along these axes."""
    if x.rank < len(shape):
        x = op.Unsqueeze(x, list(range(len(shape) - x.rank)))
    for axis in axes:
        size = shape[axis]
        if x.dims[axis] == size:
            continue
        if x.dims[axis] != 1 or not isinstance(size, int):
            raise UnsupportedError(f"{op.name} that broadcasts both ways along a free dim is not available")
        x = op.take(x, op.constant(np.zeros(size, np.int64)), axis)
    return x


@lowering("Cast", below=6)
def cast(op: Lowerer, x: Value, to: int, saturate: int = 1) -> Result:
    if STRING in (x.dtype, op.results[0].dtype):
        return None
    return op.old("Cast", x, to=ir.DataType(to).name)


@lowering("Reshape", below=5)
def reshape(op: Lowerer, x: Value, shape: Value, allowzero: int = 0) -> Result:
    dims = op.known(shape, "a shape")
    if not dims.size:
        return op.Squeeze(x, list(range(x.rank)))
    return op.old("Reshape", x, shape=dims)


@lowering("Split", below=2)
def split(op: Lowerer, x: Value, sizes: Value | None = None, axis: int = 0, num_outputs: int = 0) -> Result:
    lengths = [given.shape and given.shape[axis] for given in op.results]
    if not all(isinstance(length, int) for length in lengths):
        raise UnsupportedError("Split into parts of free length is not available")
    return op.old("Split", x, split=lengths, axis=axis % x.rank)


@lowering("LSTM", "GRU", "RNN", below=7)
def recurrent(op: Lowerer, *inputs: Value | None, **attributes: Any) -> Result:
    if op.name == "GRU" and attributes.pop("linear_before_reset", 0):
        raise UnsupportedError("GRU that resets after its product is not available")
    if not attributes.get("layout"):
        attributes.pop("layout", None)
    return op.old(op.name, *inputs, output_sequence=1, **attributes)
