"""What is particular to a model that is quantised already."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnxhub.frontends.onnx.graph import Graph, OnnxModel
from onnxhub.ir import Array
from onnxhub.opsets.workarounds.onnxruntime.saturation import LARGEST_SAFE

_ROUNDING_OPS = ("Quantize", "QLinear", "QGemm", "QAttention")
"""Parts of the names of the ops that round values to a few bits as the model runs."""
_ROUNDING_SHARE = 2e-2
_INTEGER_PRODUCTS = ("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm", "QAttention")
_WEIGHT_READERS = (*_INTEGER_PRODUCTS, "DequantizeLinear", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")


def is_quantised(model: OnnxModel, graph: Graph) -> bool:
    """Whether this part of the model rounds values as it runs."""
    names = {inner.op_type for node in graph.nodes for inner in model.within(node)}
    return any(part in name for name in names for part in _ROUNDING_OPS)


def rounding_tolerance(model: OnnxModel, graph: Graph) -> Callable[[str, Array], float] | None:
    """Two sound kernels may round a value to different steps, and later layers spread that."""

    def tolerance(name: str, answer: Array) -> float:
        if answer.dtype.kind == "f":
            return _ROUNDING_SHARE * float(np.abs(answer[np.isfinite(answer)]).max(initial=0))
        return float(answer.dtype in (np.int8, np.uint8))

    return tolerance if is_quantised(model, graph) else None


def may_saturate(model: OnnxModel) -> bool:
    """Whether it multiplies integers by int8 weights so large that onnxruntime's sums of two can overflow."""
    graph = model.graph
    read = {name for node in graph.nodes if node.op_type in _WEIGHT_READERS for name in node.inputs}
    weights = [array for name, array in graph.constants.items() if name in read and array.dtype == np.int8]
    are_large = any(array.ndim > 1 and (np.abs(array.astype(np.int16)) > LARGEST_SAFE).any() for array in weights)
    return are_large and is_quantised(model, graph)
