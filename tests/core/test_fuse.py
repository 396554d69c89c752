"""What is folded into a convolution, and what must not be."""

import numpy as np
import pytest

from onnxhub.passes.fuse import fuse_convolutions
from tests.core.built_graphs import build, op_types, run

rng = np.random.default_rng(0)
X, KERNEL, CHANNELS, WIDTHS = (
    rng.normal(size=shape).astype("float32") for shape in [(2, 4, 6, 6), (4, 2, 3, 3), (4, 1, 1), (4,)]
)
STATISTICS = rng.uniform(0.5, 2, size=(4, 4)).astype("float32")
PADS = [0, 0, 1, 0, 0, 0, 2, 1]


def conv(op, x, *bias, **attributes):
    return op.Conv(x, KERNEL, *bias, group=2, **attributes)


def pool(op, x):
    return op.MaxPool(x, kernel_shape=[3, 3])


ROWS = {
    "batch norm": (lambda op, x: op.BatchNormalization(conv(op, x, WIDTHS), *STATISTICS, epsilon=0.1), "Conv"),
    "a chain": (lambda op, x: 1 - ((conv(op, x) + CHANNELS) * CHANNELS - 2) / CHANNELS, "Conv"),
    "transposed, in groups": (lambda op, x: op.ConvTranspose(x, KERNEL, group=2) * CHANNELS + 1, "ConvTranspose"),
    "pad": (lambda op, x: conv(op, op.Pad(x, PADS), pads=[1, 0, 0, 1]), "Conv"),
    "pad before a transpose": (
        lambda op, x: conv(op, op.Transpose(op.Pad(x, [0, 0, 1, 0, 0, 0, 0, 2]), perm=[0, 1, 3, 2])),
        "Transpose Conv",
    ),
    "pad after relu": (lambda op, x: pool(op, op.Pad(op.Relu(x), PADS)), "Relu MaxPool"),
    "shared kernel": (lambda op, x: [conv(op, x) * 2, conv(op, -x) * 3], "Conv Neg Conv"),
    "two readers": (lambda op, x: (y := conv(op, x)) * CHANNELS + y, "Conv Mul Add"),
    "also an output": (lambda op, x: [y := conv(op, x), y * 2], "Conv Mul"),
    "along the width": (lambda op, x: conv(op, x) * WIDTHS, "Conv Mul"),
    "as divisor": (lambda op, x: 2 / conv(op, x), "Conv Div"),
    "infinite": (lambda op, x: conv(op, x) / 0, "Conv Div"),
    "pad of ones": (lambda op, x: conv(op, op.Pad(x, PADS, 1.0)), "Pad Conv"),
    "mirrored pad": (lambda op, x: conv(op, op.Pad(x, PADS, mode="reflect")), "Pad Conv"),
    "pad that crops": (lambda op, x: conv(op, op.Pad(x, [0, 0, -1, 0, 0, 0, 0, 0])), "Pad Conv"),
    "pad of channels": (lambda op, x: conv(op, op.Pad(x[:, 1:], [0, 1, 0, 0, 0, 0, 0, 0])), "Slice Pad Conv"),
    "pad with auto_pad": (lambda op, x: conv(op, op.Pad(x, PADS), auto_pad="SAME_UPPER"), "Pad Conv"),
    "pad with two readers": (lambda op, x: [conv(op, y := op.Pad(x, PADS)), -y], "Pad Conv Neg"),
    "pad of signed values": (lambda op, x: pool(op, op.Pad(x, PADS)), "Pad MaxPool"),
}


@pytest.mark.parametrize("name", ROWS)
def test_fusion(name):
    function, left = ROWS[name]
    graph = build(function, [X])
    fuse_convolutions(graph)
    assert op_types(graph) == left.split()
    for actual, expected in zip(run(graph, [X]), run(build(function, [X]), [X]), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
