"""Gives layers int8 weights, with one scale for each output channel.

- A convolution stands between QuantizeLinear and DequantizeLinear pairs with calibrated ranges, which runtimes fuse
  into an integer kernel. The sums and pools between such convolutions get pairs too, and so stay in integers.
- A large product quantises each row of its input as it runs. So it needs no calibration, and no row affects another.
- A large embedding is read as int8, and scaled afterwards.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.graphs import all_nodes, known
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT32
from onnxhub.ir.values import Inputs
from onnxhub.passes.precision.layers import Ranges, weights_of
from onnxhub.passes.rewiring import only_reader, operand

_FEWEST_WEIGHTS = 4_096
_FEWEST_COLUMNS = 8
_BETWEEN_CONVOLUTIONS = ("Add", "AveragePool", "GlobalAveragePool", "MaxPool")
_STEPS = 127
_KERNEL_STEPS = 64
"""The fastest kernels take signed weights, and on x86 without VNNI it saturates on larger ones."""


def layers_for_int8(graph: ir.Graph) -> list[ir.Node]:
    """Those in a body count too, but for convolutions, whose ranges cannot be measured there."""
    return [node for node in all_nodes(graph) if _is_worth_it(node) and (node.graph is graph or node.op_type != "Conv")]


def _is_worth_it(node: ir.Node) -> bool:
    weights = weights_of(node)
    if weights is None or not np.isfinite(weights).all():
        return False
    if node.op_type == "Conv":
        has_constant_bias = operand(node, 2) is None or known(node.inputs[2]) is not None
        return weights.dtype == FLOAT32 and has_constant_bias
    if weights.ndim != 2 or weights.size < _FEWEST_WEIGHTS:
        return False
    if node.op_type == "Gather":
        return not node.attributes.get_int("axis") and weights.shape[1] >= _FEWEST_COLUMNS
    return set(node.attributes) <= {"transB"}


def values_to_calibrate(graph: ir.Graph, layers: Collection[ir.Node]) -> list[ir.Value]:
    inputs = [node.inputs[0] for node in graph if node in layers and node.op_type == "Conv"]
    return list(dict.fromkeys([*filter(None, inputs), *_integer_values(graph, layers)]))


def _integer_values(graph: ir.Graph, layers: Collection[ir.Node]) -> dict[ir.Value, ir.Value]:
    """The results that are held in integers, each with the value whose range it takes."""
    found: dict[ir.Value, ir.Value] = {}
    for node in graph:
        follows = node.op_type in _BETWEEN_CONVOLUTIONS and all(value in found for value in node.inputs)
        if not follows and not (node in layers and node.op_type == "Conv"):
            continue
        result = node.outputs[0]
        reader = only_reader(result)
        if reader is not None and reader.op_type in ("Relu", "Clip"):
            result = reader.outputs[0]
        if result.is_graph_output():
            continue
        keeps_range = node.op_type == "MaxPool" and result is node.outputs[0]
        found[result] = found[node.inputs[0]] if keeps_range and node.inputs[0] else result
    return found


def quantise(graph: ir.Graph, ranges: Ranges, layers: Collection[ir.Node]) -> ir.Graph:
    """Quantises these of the `layers_for_int8`."""
    return _Quantiser(graph, ranges, layers).run(graph)


def _int8(weights: Array, axis: int, most: int = _STEPS, least_scale: Array | float = 0.0) -> tuple[Array, Array]:
    """The weights in steps, and the size of a step for each item along the axis."""
    others = tuple(other for other in range(weights.ndim) if other != axis)
    scales = np.maximum(np.abs(weights).max(axis=others) / most, least_scale).astype(FLOAT32)
    scales[scales < np.finfo(FLOAT32).tiny] = 1
    return np.rint(weights / np.expand_dims(scales, others)).astype(np.int8), scales


class _Quantiser(Rewriter):
    def __init__(self, graph: ir.Graph, ranges: Ranges, layers: Collection[ir.Node]) -> None:
        super().__init__(Builder())
        self.ranges = ranges
        self.layers = layers
        self.integer_values = _integer_values(graph, layers)

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        present = [x for x in inputs if x is not None]
        if node not in self.layers:
            results = list(super().node(node, inputs, attributes))
        elif node.op_type == "Conv":
            results = [self._convolution(node, *present, **attributes)]
        elif node.op_type == "Gather":
            results = [self._embedding(*present)]
        else:
            results = [self._product(*present, **attributes)]
        if node.outputs[0] in self.integer_values:
            results[0] = self._rounded(results[0], node.outputs[0])
        results[0].refine(self.type(node.outputs[0]).shape)
        return results

    def _step_and_zero(self, raw: ir.Value) -> tuple[np.float32, np.uint8]:
        """Zero is always in range, since padding is made of it."""
        low, high = self.ranges[self.integer_values.get(raw, raw)]
        low, high = min(low, 0), max(high, 0)
        step = (high - low) / 255 or 1
        return np.float32(step), np.uint8(round(-low / step))

    def _rounded(self, x: Value, raw: ir.Value) -> Value:
        step, zero = self._step_and_zero(raw)
        return self.op.DequantizeLinear(self.op.QuantizeLinear(x, step, zero), step, zero)

    def _convolution(
        self, node: ir.Node, x: Value, kernel: Value, bias: Value | None = None, **attributes: object
    ) -> Value:
        op, raw = self.op, node.inputs[0]
        assert raw is not None and kernel.const is not None
        if raw not in self.integer_values:
            x = self._rounded(x, raw)
        input_step, _ = self._step_and_zero(raw)
        offsets = np.zeros(len(kernel.const)) if bias is None or bias.const is None else bias.const
        # The bias is counted in the product of both steps, and must fit int32.
        least_scale = np.abs(offsets) / (float(input_step) * 2**30)
        steps, scales = _int8(kernel.const, 0, _KERNEL_STEPS, least_scale)
        weights = op.DequantizeLinear(steps, scales, np.zeros(len(scales), np.int8), axis=0)
        if bias is not None:
            bias_scales = scales * input_step
            bias = op.DequantizeLinear(np.rint(offsets / bias_scales).astype(np.int32), bias_scales, axis=0)
        return op.Conv(x, weights, bias, **attributes)

    def _product(self, x: Value, weights: Value, bias: Value | None = None, *, transB: int = 0) -> Value:
        op = self.op
        assert weights.const is not None
        steps, scales = _int8(weights.const.T if transB else weights.const, 1, _KERNEL_STEPS)
        rows = x.astype(FLOAT32)
        row_steps = op.Max(op.ReduceMax(abs(rows), [-1]), np.finfo(FLOAT32).eps ** 4) / _STEPS
        middle = np.uint8(128)
        whole = op.QuantizeLinear(rows * op.Reciprocal(row_steps), np.float32(1), middle)
        sums = op.MatMulInteger(whole, np.ascontiguousarray(steps), middle)
        result = (sums.astype(FLOAT32) * scales * row_steps).astype(x.dtype)
        return result if bias is None else result + bias

    def _embedding(self, table: Value, indices: Value) -> Value:
        op = self.op
        assert table.const is not None
        steps, scales = _int8(table.const, 0)
        return (op.Gather(steps, indices).astype(FLOAT32) * op.Gather(scales[:, None], indices)).astype(table.dtype)
