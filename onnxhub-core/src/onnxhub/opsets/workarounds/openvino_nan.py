"""OpenVINO turns a NaN into a number in some ops. These rules put it back.

That would cost a convolution its fused activation. So there the file checks what goes into the convolutions, which is
mostly just its input, and gives no answer for a row that could bring a NaN to them.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Value
from onnxhub.ir.annotations import BEYOND_THE_FILE
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.types import type_of
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.reductions import compound
from onnxhub.opsets.table import Result, workaround
from onnxhub.targets.quirks import Quirk

_FUSED = ("Clip", "HardSigmoid", "Relu")
_CONVOLUTIONS = ("Conv", "ConvTranspose")
_SCALINGS = ("Add", "Sub", "Mul", "Sum", "BatchNormalization")
_KEEP_FINITE = (
    *_CONVOLUTIONS,
    *_SCALINGS,
    *("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Resize", "Gemm", "MatMul"),
    *("Elu", "Gelu", "HardSwish", "LeakyRelu", "PRelu", "Sigmoid", "Tanh"),
    *("GroupNormalization", "InstanceNormalization", "LayerNormalization", "ReduceMean"),
    *("Concat", "DepthToSpace", "Expand", "Gather", "Identity", "Pad", "Reshape", "Slice", "SpaceToDepth", "Split"),
    *("Squeeze", "Transpose", "Unsqueeze"),
)
_NOT_FINITE = f"{BEYOND_THE_FILE}a convolution gets NaN or an infinity, which OpenVINO would turn into a number"


@workaround(Quirk.NAN_BECOMES_A_NUMBER, *_FUSED, "Celu", "Exp", "Max", "Min")
def keeping_nan(op: Lowerer, *inputs: Value | None, **attributes: Any) -> Result:
    computed = [x for x in inputs if x is not None and x.const is None]
    if op.is_nested or not computed or computed[0].dtype.kind != "f":
        return None
    if op.name in _FUSED and len(computed) == 1 and _ends_a_convolution(computed[0].raw):
        for raw in _sources(computed[0].raw):
            source = op.writer.wrap(raw)
            op.require(abs(source) < np.inf, _NOT_FINITE, domain=True)
        return None
    is_nan = functools.reduce(op.Or, map(op.IsNaN, computed))
    return op.Where(is_nan, np.nan, op.node(op.name, *inputs, **attributes)[0])


@workaround(Quirk.NAN_BECOMES_A_NUMBER, "LogSoftmax", "Softmax")
def spreading_nan(op: Lowerer, x: Value, axis: int = -1) -> Result:
    """It gives the other items beside a NaN a share of 0."""
    if op.is_nested:
        return None
    (shares,) = op.node(op.name, x, axis=axis)
    return op.Where(op.IsNaN(op.ReduceSum(shares, [axis])), np.nan, shares)


workaround(Quirk.NAN_BECOMES_A_NUMBER, "ReduceLogSumExp")(compound)


def _ends_a_convolution(raw: ir.Value | None) -> bool:
    """Whether it is a convolution's result, perhaps scaled, shifted or added to another."""
    pending, seen = [raw], set()
    for value in pending:
        if made_by(value, *_CONVOLUTIONS) is not None:
            return True
        if (node := made_by(value, *_SCALINGS)) is not None and node not in seen:
            seen.add(node)
            pending += node.inputs
    return False


def _sources(raw: ir.Value) -> Iterator[ir.Value]:
    """The floats from which this one is computed, such that it is finite if they are."""
    pending, seen = [raw], {raw}
    for value in pending:
        if made_by(value, *_FUSED) is not None:
            continue  # its own sources are checked
        node = made_by(value, *_KEEP_FINITE)
        operands = [] if node is None else [x for x in node.inputs if x is not None and type_of(x).dtype.kind == "f"]
        if node is None or not all(np.isfinite(array).all() for x in operands if (array := known(x)) is not None):
            yield value
            continue
        fresh = [x for x in dict.fromkeys(operands) if x not in seen and known(x) is None]
        seen.update(fresh)
        pending += fresh
