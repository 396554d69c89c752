"""What is particular to a model that is quantised already."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.frontends.onnx.graph import Graph, OnnxModel
from onnxhub.frontends.onnx.reference import Runner
from onnxhub.ir import Array
from onnxhub.opsets.workarounds.onnxruntime.saturation import LARGEST_SAFE

_ROUNDING_OPS = ("Quantize", "QLinear", "QGemm", "QAttention")
"""Parts of the names of the ops that round values to a few bits as the model runs."""
_ROUNDING_SHARE = 2e-2
_TIMES_THE_NOISE = 2
_INTEGER_PRODUCTS = ("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm", "QAttention")
_WEIGHT_READERS = (*_INTEGER_PRODUCTS, "DequantizeLinear", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")


def is_quantised(model: OnnxModel, graph: Graph) -> bool:
    """Whether this part of the model rounds values as it runs."""
    names = {inner.op_type for node in graph.nodes for inner in model.within(node)}
    return any(part in name for name in names for part in _ROUNDING_OPS)


@dataclass
class RoundingNoise:
    """Two sound kernels may round a value to different steps, and later layers spread that. This measures how far.

    The original shows it in two ways: its optimised kernels answer otherwise than its plain ones, and with dynamic
    scales a row's answer hangs on the other rows of its batch.
    """

    plain: Runner
    optimised: Runner
    _largest: dict[str, float] = field(default_factory=dict)

    def run(self, feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        answers = self.plain(feeds)
        with contextlib.suppress(OnnxHubError):
            self._note(answers, self.optimised(feeds))
        if all(np.ndim(x) and len(x) > 1 for x in feeds.values()):
            with contextlib.suppress(OnnxHubError):
                alone = self.plain({name: x[:1] for name, x in feeds.items()})
                self._note({name: x[:1] for name, x in answers.items() if np.ndim(x) > 1}, alone)
        return answers

    def _note(self, answers: Mapping[str, Any], others: Mapping[str, Any]) -> None:
        for name, answer in answers.items():
            if isinstance(answer, np.ndarray) and _is_rounded(answer) and answer.shape == np.shape(others[name]):
                gap = _largest_finite(answer.astype(float) - others[name])
                self._largest[name] = max(self._largest.get(name, 0), gap)

    def tolerance(self, name: str, answer: Array) -> float:
        if not _is_rounded(answer):
            return 0
        one_step = _ROUNDING_SHARE * _largest_finite(answer) if answer.dtype.kind == "f" else 1
        return max(one_step, _TIMES_THE_NOISE * self._largest.get(name, 0))


def _is_rounded(answer: Array) -> bool:
    return answer.dtype.kind == "f" or answer.dtype in (np.int8, np.uint8)


def _largest_finite(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def may_saturate(model: OnnxModel) -> bool:
    """Whether it multiplies integers by int8 weights so large that onnxruntime's sums of two can overflow."""
    graph = model.graph
    read = {name for node in graph.nodes if node.op_type in _WEIGHT_READERS for name in node.inputs}
    weights = [array for name, array in graph.constants.items() if name in read and array.dtype == np.int8]
    are_large = any(array.ndim > 1 and (np.abs(array.astype(np.int16)) > LARGEST_SAFE).any() for array in weights)
    return are_large and is_quantised(model, graph)
