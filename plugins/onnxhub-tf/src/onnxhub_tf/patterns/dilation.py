"""SpaceToBatchND, a convolution and BatchToSpaceND: how TensorFlow spells a dilated convolution."""

import numpy as np

from onnxhub_tf.graph.nodes import Node, Tensor
from onnxhub_tf.patterns.matching import matches, number, replace

_SPREAD = ("SpaceToBatchND", "x", "block", "pads")
_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
# One spatial axis is convolved as two, of which the first has length 1.
_PATTERN = (
    "BatchToSpaceND",
    [
        *((f"conv={op}", _SPREAD, "kernel") for op in _CONVOLUTIONS),
        *(("squeeze=Squeeze", (f"conv={op}", ("ExpandDims", _SPREAD, "axis"), "kernel")) for op in _CONVOLUTIONS[::2]),
    ],
    "same_block",
    "crops",
)


def match_dilated_convolution(node: Node) -> None:
    for found in matches(_PATTERN, Tensor(node)) if node.op == "BatchToSpaceND" else ():
        conv, block, again = found["conv"].node, found["block"].constant, found["same_block"].constant
        attrs, is_flat = conv.attrs, "axis" in found
        if block is None or again is None or not np.array_equal(block, again):
            continue
        if is_flat and not (
            number(found["axis"]) in (1, -3) and found["squeeze"].node.attrs["squeeze_dims"] in ([1], [-3])
        ):
            continue
        is_plain = attrs["padding"] == "VALID" and set(attrs["strides"] + attrs["dilations"]) == {1}
        if is_plain and attrs["data_format"].endswith("C") and block.size == len(attrs["strides"]) - 2 - is_flat:
            inputs = [found[name] for name in ("x", "kernel", "block", "pads", "crops")]
            replace(node, "_DilatedConv", inputs, depthwise=conv.op == "DepthwiseConv2dNative")
            return
