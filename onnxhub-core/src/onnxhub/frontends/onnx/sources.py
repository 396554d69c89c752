"""The objects that stand for an ONNX model. Telling them from others needs none of the rules."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Graph, OnnxModel
from onnxhub.frontends.onnx.reader import read_model
from onnxhub.ir.schemas import ML

SOURCES = (OnnxModel, onnx.ModelProto, onnxruntime.InferenceSession)
"""The classes that the front end takes."""


def as_model(given: Any) -> OnnxModel:
    """From an object of any of those classes."""
    if isinstance(given, OnnxModel):
        return given
    if isinstance(given, onnx.ModelProto):
        return read_model(given)
    # A session has no public way to tell what it has loaded.
    if given._model_path:
        return read_model(Path(given._model_path))
    if not given._model_bytes:
        raise UnsupportedError("the session does not keep its model: open it from a path")
    return read_model(onnx.ModelProto.FromString(given._model_bytes))


def map_outputs(given: object) -> dict[str, Sequence[Any]]:
    """For each output that gives maps: their keys, in the order of the columns that stand for them."""
    return zipped_outputs(as_model(given).graph)


def zipped_outputs(graph: Graph) -> dict[str, Sequence[Any]]:
    """For each output that is a ZipMap's: the keys, sorted as a runtime's maps are."""
    makers = {name: node for node in graph.nodes for name in node.outputs}
    zipped: dict[str, Sequence[Any]] = {}
    for name in graph.outputs:
        maker = makers.get(name)
        while maker is not None and maker.title == "Identity" and maker.inputs:
            maker = makers.get(maker.inputs[0])
        if maker is not None and maker.title == f"{ML}.ZipMap":
            keys = maker.attributes.get("classlabels_strings", maker.attributes.get("classlabels_int64s", ()))
            zipped[name] = sorted(key if isinstance(key, str) else int(key) for key in keys)
    return zipped
