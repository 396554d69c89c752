"""The layers of a graph: the nodes with weights, which less precision makes smaller and faster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import onnx_ir as ir

from onnxhub.ir.annotations import PATH
from onnxhub.ir.graphs import known
from onnxhub.ir.types import Array

Ranges: TypeAlias = Mapping[ir.Value, tuple[float, float]]
"""The lowest and the highest item that was seen in each value."""

_WEIGHTS_AT = {"Conv": 1, "ConvTranspose": 1, "Gemm": 1, "MatMul": 1, "Gather": 0}


def weights_of(node: ir.Node) -> Array | None:
    """The constant floats of a convolution, a product or an embedding."""
    if node.domain or node.op_type not in _WEIGHTS_AT:
        return None
    weights = node.inputs[_WEIGHTS_AT[node.op_type]]
    if weights is None or weights.dtype not in (ir.DataType.FLOAT, ir.DataType.DOUBLE):
        return None
    array = known(weights)
    return array if array is not None and array.ndim > 1 else None


def name_of(layer: ir.Node) -> str:
    return PATH.get(layer) or layer.op_type
