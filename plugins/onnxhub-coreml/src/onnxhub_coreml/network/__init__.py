"""NeuralNetwork, Core ML's first form. Every tensor is float32 and has at least one axis."""

from onnxhub_coreml.network import arithmetic, images, recurrent, tensors, volumes
from onnxhub_coreml.network.table import LAYERS

__all__ = ["LAYERS", "arithmetic", "images", "recurrent", "tensors", "volumes"]
