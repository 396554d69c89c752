"""The ops of an ML Program. The layers of a NeuralNetwork are built from them too."""

from onnxhub_coreml.ops import elementwise, neural, recurrent, shapes, windows
from onnxhub_coreml.ops.table import OPS

__all__ = ["OPS", "elementwise", "neural", "recurrent", "shapes", "windows"]
