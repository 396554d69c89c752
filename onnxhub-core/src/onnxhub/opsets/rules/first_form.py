"""ONNX 1.0, and the work-arounds for the runtime that took it.

There, only the second operand broadcasts, and only if it has one item or matches a run of the first's dims.
"""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import ALWAYS, lowering

_SMALL = 4096
_MIRRORED = {name: name for name in ("Add", "Mul", "And", "Or", "Xor", "Equal")} | {
    "Less": "Greater",
    "Greater": "Less",
}


@lowering(*_MIRRORED, "Sub", "Div", "Pow", below=ALWAYS + 1)
def broadcasting(op: Lowerer, a: Value, b: Value) -> Any:
    name, result = op.name, op.results[0]
    if op.plan.opset >= 7 and not op.plan.has("no scalar operands") and not op.plan.has("higher rank first"):
        return NotImplemented
    if op.plan.has("no scalar operands") and any(x.const is not None and not x.rank for x in (a, b)):
        wider = op.node(name, *(x[None] if not x.rank else x for x in (a, b)))[0]
        return op.Squeeze(wider, [0]) if result.shape == () else wider
    if op.plan.opset >= 7:
        swap = op.plan.has("higher rank first") and name in ("Add", "Mul") and a.rank < b.rank
        return op.old(name, b, a) if swap else NotImplemented
    shape = result.shape or ()
    if a.dims != shape and b.dims == shape and name in _MIRRORED:
        name, a, b = _MIRRORED[name], b, a
    if a.dims != shape and b.dims == shape and name in ("Sub", "Div"):
        return -b + a if name == "Sub" else op.Reciprocal(b) * a
    a = _stretched(op, a, shape, range(len(shape)))
    dims = (1,) * (len(shape) - b.rank) + b.dims
    real = [axis for axis, dim in enumerate(dims) if dim != 1]
    if dims == shape:
        return op.old(name, a, _stretched(op, b, shape, ()))
    if not real:
        return op.old(name, a, op.Reshape(b, [1]), broadcast=1)
    # Tools agree on an operand that matches the last dims, so a small constant is stretched that far.
    tail: Any = shape[real[0] :]
    small = b.const is not None and all(isinstance(dim, int) for dim in tail) and math.prod(tail) <= _SMALL
    run = range(real[0], len(shape) if small else real[-1] + 1)
    b, outer = _stretched(op, b, shape, run), [axis for axis in range(len(shape)) if axis not in run]
    b = op.Squeeze(b, outer) if outer else b
    return op.old(name, a, b, broadcast=1, axis=run[0] if run[-1] < len(shape) - 1 else None)


def _stretched(op: Lowerer, x: Value, shape: Any, axes: Any) -> Value:
    """`x` at the full rank, and at the full size along these axes."""
    x = op.Unsqueeze(x, list(range(len(shape) - x.rank))) if x.rank < len(shape) else x
    for axis in axes:
        if x.dims[axis] != shape[axis]:
            if x.dims[axis] != 1 or not isinstance(shape[axis], int):
                raise UnsupportedError(f"{op.name} that broadcasts both ways along a free dim is not available")
            x = op.take(x, op.constant(np.zeros(shape[axis], np.int64)), axis)
    return x


@lowering("Cast", below=6)
def cast(op: Lowerer, x: Value, to: int, saturate: int = 1) -> Any:
    name = ir.DataType(to).name
    return NotImplemented if "STRING" in (name, x.raw.dtype and x.raw.dtype.name) else op.old("Cast", x, to=name)


@lowering("Reshape", below=5)
def reshape(op: Lowerer, x: Value, shape: Value, allowzero: int = 0) -> Any:
    dims = op.known(shape, "a shape")
    if not dims.size:
        return op.Squeeze(x, list(range(x.rank)))
    return op.old("Reshape", x, shape=dims)


@lowering("Split", below=2)
def split(op: Lowerer, x: Value, sizes: Value | None = None, axis: int = 0, num_outputs: int = 0) -> Any:
    lengths = [given.shape and given.shape[axis] for given in op.results]
    if not all(isinstance(length, int) for length in lengths):
        raise UnsupportedError("Split into parts of free length is not available")
    return op.old("Split", x, split=lengths, axis=axis % x.rank)


@lowering("LSTM", "GRU", "RNN", below=7)
def recurrent(op: Lowerer, *inputs: Value | None, **attributes: Any) -> Any:
    if op.name == "GRU" and attributes.pop("linear_before_reset", 0):
        raise UnsupportedError("GRU that resets after its product is not available")
    if not attributes.get("layout"):
        attributes.pop("layout", None)
    return op.old(op.name, *inputs, output_sequence=1, **attributes)
