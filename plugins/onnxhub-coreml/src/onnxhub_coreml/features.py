"""Core ML's features as tensors.

Core ML takes one example at a time. Where every step treats examples alike, the file takes N of them, along a new
first axis. A network that states its tensors' exact shapes keeps them, and so does a pipeline that holds one.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator, Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Dim, TensorType
from onnxhub_coreml.messages import Message, listed, member

SCALARS = {"int64": np.dtype(np.int64), "double": np.dtype(np.float64), "string": STRING}
COLOURS = {10: ("gray",), 20: ("red", "green", "blue"), 30: ("blue", "green", "red"), 40: ("gray",)}
NETWORKS = ("neuralNetwork", "neuralNetworkClassifier", "neuralNetworkRegressor")
PIPELINES = ("pipeline", "pipelineClassifier", "pipelineRegressor")
_ARRAY_TYPES = {65552: "float32", 65568: "float32", 65600: "float64", 131080: "int8", 131104: "int32"}
_RECURRENT = ("simpleRecurrent", "gru", "uniDirectionalLSTM", "biDirectionalLSTM")


class Axes(enum.Enum):
    """What stands before the stated shape of an array."""

    EXACT = enum.auto()
    ROWS = enum.auto()
    STEPS_AND_ROWS = enum.auto()


def steps_of(spec: Message) -> Sequence[Message]:
    """The models of a pipeline."""
    kind, content = member(spec)
    models: Sequence[Message] = (content if kind == "pipeline" else content.pipeline).models
    return models


def leaves(spec: Message) -> Iterator[Message]:
    """The models that are no pipelines, in order."""
    if spec.WhichOneof("kind") in PIPELINES:
        for step in steps_of(spec):
            yield from leaves(step)
    else:
        yield spec


def axes_of(spec: Message) -> Axes:
    """How a model wants its arrays."""
    kind = spec.WhichOneof("kind")
    if kind in PIPELINES:
        is_exact = any(axes_of(leaf) is Axes.EXACT for leaf in leaves(spec))
        return Axes.EXACT if is_exact else Axes.ROWS
    if kind not in NETWORKS:
        return Axes.EXACT if kind == "mlProgram" else Axes.ROWS
    network = getattr(spec, kind)
    takes_arrays = any(feature.type.HasField("array") for feature in spec.description.input)
    if network.arrayInputShapeMapping or (network.imageInputShapeMapping and not takes_arrays):
        return Axes.EXACT
    is_recurrent = any(layer.WhichOneof("kind") in _RECURRENT for layer in network.layers)
    return Axes.STEPS_AND_ROWS if is_recurrent else Axes.ROWS


def interface(spec: Message) -> Message:
    """What lists the model's `input`, `output` and `state`. Of several functions, it is the default one."""
    description = spec.description
    default = (function for function in description.functions if function.name == description.defaultFunctionName)
    return next(default, description)


def dtype_of(feature: Message) -> np.dtype[np.generic]:
    """The type of a feature's items in the file."""
    kind, content = member(feature.type)
    if kind in SCALARS:
        return SCALARS[kind]
    if kind == "array" and content.dataType in _ARRAY_TYPES:
        return np.dtype(_ARRAY_TYPES[content.dataType])
    if kind in ("image", "dictionary"):
        return np.dtype(np.float32 if kind == "image" else np.float64)
    raise UnsupportedError(f"{feature.name} is a {kind} feature of a type that is not supported")


def dictionary_keys(spec: Message, name: str) -> list[object]:
    """The keys that stand for the columns of a dictionary input: those of the dictVectorizer that reads it."""
    readers = [leaf for leaf in leaves(spec) if any(feature.name == name for feature in leaf.description.input)]
    if not readers or not readers[0].HasField("dictVectorizer"):
        raise UnsupportedError(f"the input {name} is a dictionary, which converts only before a dictVectorizer")
    return list(listed(readers[0].dictVectorizer).tolist())


def input_type(spec: Message, feature: Message) -> TensorType:
    """The type of one of the file's inputs. A flexible size is free."""
    dtype, axes = dtype_of(feature), axes_of(spec)
    kind, content = member(feature.type)
    if kind == "array":
        sizes = _array_sizes(feature.name, content)
    elif kind == "image":
        sizes = _image_sizes(feature.name, content)
    else:
        sizes = [len(dictionary_keys(spec, feature.name)) if kind == "dictionary" else 1]
    if not sizes or any(size is not None and size < 1 for size in sizes):
        raise UnsupportedError(f"the input {feature.name} states no usable shape: save the model with one")

    stem = re.sub(r"\W", "_", feature.name)
    dims: list[Dim] = [size or f"{stem}_dim{axis}" for axis, size in enumerate(sizes)]
    if axes is Axes.STEPS_AND_ROWS:
        return TensorType(dtype, ("T" if feature.name not in _states(spec) else 1, "N", *dims))
    if axes is Axes.ROWS:
        return TensorType(dtype, ("N", *dims))
    if kind != "array":
        return TensorType(dtype, (1, *dims))
    if sizes[0] is None and len(interface(spec).input) == 1:
        dims[0] = "N"
    return TensorType(dtype, tuple(dims))


def _states(spec: Message) -> set[str]:
    """The names that a network's recurrent layers take as their first states."""
    layers = member(spec)[1].layers
    return {name for layer in layers if layer.WhichOneof("kind") in _RECURRENT for name in layer.input[1:]}


def _array_sizes(name: str, array: Message) -> list[int | None]:
    if array.shapeRange.sizeRanges:
        return [_fixed(span) for span in array.shapeRange.sizeRanges]
    shapes = [list(shape.vector) for shape in array.enumeratedShapes.shapes] or [list(array.shape)]
    if len(set(map(len, shapes))) > 1:
        raise UnsupportedError(f"the shapes of the input {name} differ in rank: save the model with those of one rank")
    return _shared(shapes)


def _image_sizes(name: str, image: Message) -> list[int | None]:
    if image.colorSpace not in COLOURS:
        raise UnsupportedError(f"the colour space {image.colorSpace} of the input {name} is not supported")
    channels = len(COLOURS[image.colorSpace])
    if image.HasField("imageSizeRange"):
        return [channels, _fixed(image.imageSizeRange.heightRange), _fixed(image.imageSizeRange.widthRange)]
    return _shared([[channels, size.height, size.width] for size in image.enumeratedSizes.sizes or [image]])


def _fixed(span: Message) -> int | None:
    return span.lowerBound if span.lowerBound == span.upperBound else None


def _shared(shapes: list[list[int]]) -> list[int | None]:
    return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
