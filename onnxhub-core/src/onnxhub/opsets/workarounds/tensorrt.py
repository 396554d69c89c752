"""The restrictions that TensorRT's operator table puts on single ops.

A rule avoids a form where another says the same. `breaches` then names whatever is left in the lowered graph.
"""

from collections.abc import Callable, Iterator
from typing import Any

import onnx_ir as ir

from onnxhub.ir import Value, schemas
from onnxhub.ir.annotations import PATH
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.types import dtype_name, type_of
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules import gathering, networks, quantisation, resizing, signals
from onnxhub.opsets.rules.reductions import REDUCTIONS
from onnxhub.opsets.table import Result, workaround
from onnxhub.targets.quirks import Quirk
from onnxhub.targets.tensorrt import DTYPES

_QUIRK = Quirk.TENSORRT_RESTRICTIONS
_TOP_K_LIMIT = 3840
_SAMPLINGS = ("half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn", "asymmetric", "align_corners")


@workaround(_QUIRK, "MaxPool", "AveragePool")
def pool_of_a_sequence(op: Lowerer, x: Value, **attributes: Any) -> Result:
    if x.rank != 3 or len(op.results) > 1:
        return None
    (pooled,) = op.node(op.name, x[:, :, None], **networks.with_unit_height(attributes))
    return op.Squeeze(pooled, [2])


@workaround(_QUIRK, "EyeLike")
def eye_of_free_size(op: Lowerer, x: Value, **attributes: int) -> Result:
    if all(isinstance(dim, int) for dim in x.dims):
        return None
    return gathering.eye_like(op, x, **attributes)


@workaround(_QUIRK, "OneHot")
def one_hot_of_free_depth(op: Lowerer, indices: Value, depth: Value, values: Value, axis: int = -1) -> Result:
    if depth.const is not None:
        return None
    return gathering.one_hot_by_comparison(op, indices, depth, values, axis)


@workaround(_QUIRK, "LayerNormalization")
def layer_norm_with_statistics(
    op: Lowerer, x: Value, scale: Value, bias: Value | None = None, **attributes: Any
) -> Result:
    if len(op.results) == 1:
        return None
    return networks.layer_norm(op, x, scale, bias, **attributes)


@workaround(_QUIRK, "STFT")
def stft_of_free_frames(
    op: Lowerer, x: Value, step: Value, window: Value | None = None, length: Value | None = None, onesided: int = 1
) -> Result:
    fixed = step.const is not None and (window is None or window.const is not None)
    if fixed and x.dims[-1] == 1:
        return None
    return signals.stft(op, x, step, window, length, onesided)


@workaround(_QUIRK, "Resize")
def cubic_resize(
    op: Lowerer,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    **attributes: Any,
) -> Result:
    if attributes.get("mode") != "cubic" and "axes" not in attributes:
        return None
    scales, sizes = resizing.for_all_axes(op, x, scales, sizes, attributes)
    if attributes.get("mode") == "cubic":
        return resizing.resize_by_gather(op, x, scales, sizes, resizing.plain_attributes(attributes))
    return op.Resize(x, None, scales, sizes, **resizing.plain_attributes(attributes))


@workaround(_QUIRK, "DequantizeLinear")
def asymmetric_dequantize(
    op: Lowerer, x: Value, scale: Value, zero: Value | None = None, axis: int = 1, block_size: int = 0
) -> Result:
    symmetric = zero is None or (zero.const is not None and not zero.const.any())
    if block_size or (symmetric and x.dtype == "int8"):
        return None
    return quantisation.dequantize_by_arithmetic(op, x, scale, zero, axis)


def breaches(graph: ir.Graph) -> Iterator[tuple[str, str]]:
    """The path of each operator that left something in a lowered graph that the table excludes, with the reason."""
    for raw in graph.inputs:
        dtype = dtype_name(type_of(raw).dtype)
        if dtype not in (*DTYPES, "uint8"):
            yield f"input {raw.name}", f"an input of type {dtype} is not available"
    for node in all_nodes(graph):
        for form in (*_excluded_dtypes(node), *_RESTRICTIONS.get(node.op_type, _unrestricted)(node)):
            yield PATH.get(node), f"{node.op_type} {form} is not available"


def _excluded_dtypes(node: ir.Node) -> Iterator[str]:
    for raw in node.outputs:
        dtype = dtype_name(type_of(raw).dtype)
        at_the_edge = dtype == "uint8" and raw.is_graph_output() and not raw.uses()
        quantised = dtype == "int8" and node.op_type == "QuantizeLinear" and not raw.is_graph_output()
        if dtype not in DTYPES and not at_the_edge and not quantised:
            yield f"that gives {dtype}"


def _is_computed(node: ir.Node, place: int) -> bool:
    """Whether the node has this input, and it is no constant."""
    return any(raw is not None and raw.const_value is None for raw in node.inputs[place : place + 1])


def _unrestricted(node: ir.Node) -> Iterator[str]:
    yield from ()


def _fixed_axes(node: ir.Node) -> Iterator[str]:
    if _is_computed(node, 1):
        yield "along axes that only a run can tell"


def _pool(node: ir.Node) -> Iterator[str]:
    if any(step != 1 for step in node.attributes.get_ints("dilations", ())):
        yield "with dilations"
    if len(node.outputs) > 1:
        yield "with indices"
    if node.op_type != "LpPool" and len(node.attributes.get_ints("kernel_shape", ())) > 3:
        yield "over more than three axes"


def _recurrent(node: ir.Node) -> Iterator[str]:
    activations = node.attributes.get_strings("activations", ())
    half = len(activations) // 2
    if node.attributes.get_string("direction") == "bidirectional" and activations[:half] != activations[half:]:
        yield "with other activations backwards than forwards"
    for name in ("input_forget", "layout"):
        if node.op_type == "LSTM" and node.attributes.get_int(name):
            yield f"with {name}"


def _resize(node: ir.Node) -> Iterator[str]:
    sampling = node.attributes.get_string("coordinate_transformation_mode", "half_pixel")
    if sampling not in _SAMPLINGS:
        yield f"with {sampling}"
    if node.attributes.get_int("antialias"):
        yield "that antialiases"
    if node.attributes.get_string("keep_aspect_ratio_policy", "stretch") != "stretch":
        yield "that keeps the aspect ratio"


def _top_k(node: ir.Node) -> Iterator[str]:
    if not node.attributes.get_int("sorted", 1):
        yield "that does not sort"
    count = type_of(node.outputs[0]).shape
    kept = count[node.attributes.get_int("axis", -1)] if count else None
    if isinstance(kept, int) and kept >= _TOP_K_LIMIT:
        yield f"of {_TOP_K_LIMIT} items or more"


def _quantize(node: ir.Node) -> Iterator[str]:
    for zero in filter(None, node.inputs[2:]):
        if zero.const_value is None or schemas.array_of(zero.const_value).any():
            yield "with a zero point other than 0"


def _grid_sample(node: ir.Node) -> Iterator[str]:
    if len(type_of(node.outputs[0]).shape or ()) != 4:
        yield "of anything but images"


def _hardmax(node: ir.Node) -> Iterator[str]:
    shape = type_of(node.outputs[0]).shape
    if not shape or not isinstance(shape[node.attributes.get_int("axis", -1)], int):
        yield "along a free axis"


def _dropout(node: ir.Node) -> Iterator[str]:
    for training in filter(None, node.inputs[2:]):
        if training.const_value is None or schemas.array_of(training.const_value).any():
            yield "in training mode"


def _if(node: ir.Node) -> Iterator[str]:
    if any(raw.shape is None for raw in node.outputs):
        yield "whose branches may differ in rank"


def _loop(node: ir.Node) -> Iterator[str]:
    if "body" not in node.attributes:  # a stand-in for a Loop that is blocked already
        return
    body = node.attributes["body"].as_graph()
    states = node.inputs[2:]
    # The builder loosens the type of a state that changes shape in the body.
    for first, carried in zip(states, body.inputs[2:], strict=True):
        if first is not None and type_of(first).shape != type_of(carried).shape:
            yield "whose state changes shape"
    stacks_results = len(node.outputs) > len(states)
    has_fixed_length = node.inputs[0] is not None and not _is_computed(node, 0) and not _can_stop(body)
    if stacks_results and not has_fixed_length:
        yield "that stacks a number of results that only a run can tell"


def _can_stop(body: ir.Graph) -> bool:
    """Whether a Loop's body computes its condition, and does not just pass it on."""
    producer = body.outputs[0].producer()
    if producer is None or producer.op_type != "Identity":
        return producer is not None
    source = producer.inputs[0]
    return source is not None and source.producer() is not None


_RESTRICTIONS: dict[str, Callable[[ir.Node], Iterator[str]]] = {
    **dict.fromkeys((*REDUCTIONS, "CumSum", "Squeeze", "Unsqueeze"), _fixed_axes),
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
    "Dropout": _dropout,
    "GridSample": _grid_sample,
    "Hardmax": _hardmax,
    "If": _if,
    "Loop": _loop,
    "QuantizeLinear": _quantize,
    "Resize": _resize,
    "TopK": _top_k,
}
"""For an op, what yields the ways in which a node of it breaks the table's restrictions."""
