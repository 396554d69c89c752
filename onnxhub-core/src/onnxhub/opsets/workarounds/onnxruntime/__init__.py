"""Avoids onnxruntime's faults.

One that costs next to nothing to avoid is avoided in every file. The others are quirks of the releases in
targets/releases.py: `faults_met` finds them in a graph, for the summary, and a rule avoids each for a target.
"""

from collections.abc import Callable

import onnx_ir as ir

from onnxhub.ir.graphs import all_nodes
from onnxhub.opsets.workarounds.onnxruntime import (  # noqa: F401
    empty_tensors,
    fusions,
    integers,
    kernels,
    requantising,
    saturation,
    shortcuts,
    trees,
)
from onnxhub.targets.quirks import Quirk

_DETECTORS: dict[Quirk, Callable[[ir.Node], bool]] = {
    Quirk.ROUGH_FLOAT64_DFT: kernels.is_float64_dft,
    Quirk.NO_EMPTY_REDUCTIONS: empty_tensors.may_reduce_nothing,
    Quirk.WRONG_MAXIMUM_OF_NOTHING: empty_tensors.may_take_maximum_of_nothing,
    Quirk.ROUNDING_CASTS_DROPPED: shortcuts.is_cast_after_rounding,
    Quirk.FUSED_FLOAT64_GEMM: fusions.is_float64_gemm_before_activation,
    Quirk.MIN_MAX_DROP_NAN: kernels.may_drop_nan,
    Quirk.FLOAT16_MIN_MAX_DROP_NAN: kernels.may_drop_float16_nan,
    Quirk.UNROLLED_SETS: trees.has_sets,
    Quirk.NO_CONSTANT_STRING_OUTPUTS: kernels.gives_constant_strings,
    Quirk.ALLOWZERO_INFERS_NO_SIZE: kernels.may_infer_a_size_with_allowzero,
    Quirk.LOOP_STACKS_NO_STRINGS: kernels.stacks_strings,
}
"""For each fault, whether a node of a lowered graph runs into it."""


def faults_met(graph: ir.Graph) -> set[Quirk]:
    """The faults that a lowered graph would run into, on the releases that have them."""
    nodes = list(all_nodes(graph))
    return {fault for fault, runs_into_it in _DETECTORS.items() if any(map(runs_into_it, nodes))}
