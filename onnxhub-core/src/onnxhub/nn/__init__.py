"""The building blocks of neural networks, shared by the plugins of their frameworks.

Kernels come in TensorFlow's layout, and data is channels-last unless `channels_last=False`. The Transposes that this
takes are removed later by the layout pass.
"""

from onnxhub.frontends.onnx.inlining import inline_onnx
from onnxhub.nn.attention import attention, causal_mask, softmax
from onnxhub.nn.batch_axes import name_batch_axes
from onnxhub.nn.contraction import einsum
from onnxhub.nn.convolution import convolution, depthwise_convolution, patches, transposed_convolution
from onnxhub.nn.pooling import adaptive_pool, average_pool, global_pool, max_pool
from onnxhub.nn.recurrent import Activation, Cell, Recurrence, recurrent, scan_cell
from onnxhub.nn.resizing import resample, resize, upsample
from onnxhub.nn.windows import Padding

__all__ = [
    "Activation",
    "Cell",
    "Padding",
    "Recurrence",
    "adaptive_pool",
    "attention",
    "average_pool",
    "causal_mask",
    "convolution",
    "depthwise_convolution",
    "einsum",
    "global_pool",
    "inline_onnx",
    "max_pool",
    "name_batch_axes",
    "patches",
    "recurrent",
    "resample",
    "resize",
    "scan_cell",
    "softmax",
    "transposed_convolution",
    "upsample",
]
