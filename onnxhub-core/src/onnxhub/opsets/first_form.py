"""ONNX 1.0."""

import onnx

from onnxhub.ir.export import Export


def lifted(export: Export) -> onnx.ModelProto:
    raise NotImplementedError
