"""onnxruntime's Gather and Expand copy only the first string of each block, so strings are moved by their positions."""

from typing import Any

from onnxhub.ir import STRING, Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import ALWAYS, lowering


def _positions(op: Lowerer, x: Value) -> Value:
    return op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x), allowzero=1).refine(x.shape)


@lowering("Gather", below=ALWAYS)
def gather_strings(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Any:
    if x.dtype != STRING or (x.shape is not None and all(dim == 1 for dim in x.shape[axis % x.rank + 1 :])):
        return NotImplemented
    return op.Gather(op.Reshape(x, [-1]), op.Gather(_positions(op, x), indices, axis=axis))


@lowering("Expand", below=ALWAYS)
def expand_strings(op: Lowerer, x: Value, shape: Value) -> Any:
    if x.dtype != STRING or x.shape == ():
        return NotImplemented
    return op.Gather(op.Reshape(x, [-1]), op.Expand(_positions(op, x), shape))
