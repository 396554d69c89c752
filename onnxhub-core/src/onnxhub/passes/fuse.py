"""Folds into a convolution what stands next to it.

- A Pad of zeros on the spatial axes, read only by a Conv, becomes its `pads`. So does one between a Relu and a
  MaxPool, where a zero cannot beat any value.
- A BatchNormalization, or an Add, Sub, Mul or Div by one constant for each channel, goes into the weights and bias of
  the Conv or ConvTranspose before it, if it is that node's only reader.
"""

import numpy as np
import onnx_ir as ir

from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.types import Array
from onnxhub.passes.rewiring import constant, hand_over, only_reader, operand, set_operand


def fuse_convolutions(graph: ir.Graph) -> None:
    """Edits the graph and its subgraphs in place. It finds the most after `move_transposes`."""
    for inner in (graph, *graph.subgraphs()):
        for node in [node for node in inner if made_by(node.outputs[0], "Conv", "ConvTranspose", "MaxPool")]:
            if node.op_type != "ConvTranspose":
                _absorb_pad(inner, node)
            if node.op_type != "MaxPool":
                _absorb_affine(inner, node)


def _absorb_pad(graph: ir.Graph, node: ir.Node) -> None:
    # A Pad on the graph's input stands before the one Transpose that is left.
    turn = made_by(node.inputs[0], "Transpose")
    reader = turn if turn and "perm" in turn.attributes and only_reader(turn.outputs[0]) is node else node
    pad = made_by(reader.inputs[0], "Pad")
    if pad is None or only_reader(pad.outputs[0]) is not reader or operand(pad, 3) is not None:
        return
    amounts, filler = known(pad.inputs[1]), known(operand(pad, 2))
    is_zero = operand(pad, 2) is None or (filler is not None and not filler.any())
    if amounts is None or not is_zero or pad.attributes.get_string("mode", "constant") != "constant":
        return
    perm = range(amounts.size // 2) if reader is node else reader.attributes["perm"].as_ints()
    amounts = amounts.reshape(2, -1)[:, list(perm)]
    if amounts[:, :2].any() or (amounts < 0).any() or node.attributes.get_string("auto_pad", "NOTSET") != "NOTSET":
        return
    pads = amounts[:, 2:] + np.reshape(node.attributes.get_ints("pads") or 0 * amounts[:, 2:], (2, -1))
    if node.op_type == "MaxPool":
        plain = len(node.outputs) == 1 and not {"ceil_mode", "dilations"} & set(node.attributes)
        if not (plain and made_by(pad.inputs[0], "Relu") and (pads < node.attributes["kernel_shape"].as_ints()).all()):
            return
    node.attributes["pads"] = ir.AttrInt64s("pads", pads.ravel().tolist())
    source = pad.inputs[0]
    reader.replace_input_with(0, source)
    if reader is not node:
        shape = None if source is None else source.shape
        reader.outputs[0].shape = None if shape is None else ir.Shape([shape[axis] for axis in perm])
    graph.remove(pad, safe=True)


def _per_channel(value: ir.Value | None, rank: int, channels: int) -> Array | None:
    array = known(value)
    if array is None or array.ndim > rank:
        return None
    shape = (1,) * (rank - array.ndim) + array.shape
    return array.ravel().astype(np.float64) if array.size == shape[1] and shape[1] in (1, channels) else None


def _as_affine(node: ir.Node, x: ir.Value, rank: int, channels: int) -> tuple[Array, Array] | None:
    """The scale and shift for each channel, if that is all that the node does to `x`."""
    one, zero = np.ones(1), np.zeros(1)
    if made_by(node.outputs[0], "BatchNormalization"):
        arrays = [array.astype(np.float64) for array in map(known, node.inputs[1:]) if array is not None]
        if len(arrays) != 4 or len(node.outputs) > 1 or node.attributes.get_int("training_mode"):
            return None
        gamma, beta, mean, variance = arrays
        scale = gamma / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        return scale, beta - mean * scale
    if not made_by(node.outputs[0], "Add", "Sub", "Mul", "Div"):
        return None
    is_first = node.inputs[0] is x
    if (other := _per_channel(node.inputs[int(is_first)], rank, channels)) is None:
        return None
    match node.op_type:
        case "Add":
            return one, other
        case "Sub":
            return (one, -other) if is_first else (-one, other)
        case "Mul":
            return other, zero
    return (1 / other, zero) if is_first else None


def _absorb_affine(graph: ir.Graph, conv: ir.Node) -> None:
    kernel, bias = known(conv.inputs[1]), known(operand(conv, 2))
    if kernel is None or kernel.dtype.itemsize < 4 or (bias is None and operand(conv, 2) is not None):
        return
    groups = conv.attributes.get_int("group") or 1
    channels = kernel.shape[0] if conv.op_type == "Conv" else kernel.shape[1] * groups
    scale, shift = np.ones(channels), np.zeros(channels) + (0 if bias is None else bias)
    result, absorbed = conv.outputs[0], False
    while reader := only_reader(result):
        with np.errstate(all="ignore"):
            step = _as_affine(reader, result, kernel.ndim, channels)
        if step is None or not (np.isfinite(step[0]).all() and np.isfinite(step[1]).all()):
            break
        scale, shift, absorbed = scale * step[0], shift * step[0] + step[1], True
        hand_over(reader.outputs[0], result)
        graph.remove(reader, safe=True)
    if not absorbed:
        return
    if (scale != 1).any():
        factor = scale.astype(kernel.dtype)
        if conv.op_type == "ConvTranspose":  # Its kernel is [inputs, outputs of one group, ...].
            factor = np.repeat(factor.reshape(groups, -1), len(kernel) // groups, axis=0)
        factor = factor.reshape(factor.shape + (1,) * (kernel.ndim - factor.ndim))
        set_operand(conv, 1, constant(np.multiply(kernel, factor, order="C")))
    set_operand(conv, 2, constant(shift.astype(kernel.dtype)))
