"""Declares a Core ML model's inputs and outputs, and registers the converters."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import Builder, TensorType, Value, Variable
from onnxhub.plugins import Reference, Scope
from onnxhub_coreml import steps
from onnxhub_coreml.classic import MODELS
from onnxhub_coreml.features import COLOURS, SCALARS, axes_of, dictionary_keys, dtype_of, input_type, interface
from onnxhub_coreml.messages import Message, reading
from onnxhub_coreml.models import ModelParser
from onnxhub_coreml.network import LAYERS
from onnxhub_coreml.ops import OPS
from onnxhub_coreml.plugin import registry
from onnxhub_coreml.reader import Blobs, Model, parse_spec
from onnxhub_coreml.reference import reference

_KINDS = {*MODELS, *LAYERS, *OPS, "input", "output", "const", "classify", "loop", "while_loop", "cond"}
registry.converter(*(f"coreml.{kind}" for kind in sorted(_KINDS)), takes="anything")(steps.convert)


@registry.front_end("coremltools.models.model.MLModel")
def in_memory(scope: Scope, model: Any) -> Reference:
    """A model that coremltools has made or loaded."""
    folder = Path(model.weights_dir).parent if model.weights_dir else None
    return saved(scope, Model(parse_spec(model.get_spec().SerializeToString()), folder, model))


@registry.front_end(Model)
def saved(scope: Scope, model: Model) -> Reference:
    """The file's inputs and outputs have the model's own names."""
    features = interface(model.spec)
    _refuse_unknown_names("--inputs", [spec.name for spec in scope.options.inputs], features.input)
    _refuse_unknown_names("--outputs", list(scope.options.outputs), features.output)
    parser = ModelParser(Blobs(model), axes_of(model.spec))
    with reading(model.origin if isinstance(model.origin, Path) else "this"):
        for side in (features.input, features.output):
            if not side or len({feature.name for feature in side} - {""}) != len(side):
                raise ValueError("its inputs or outputs lack names, or repeat one")
        inputs = {feature.name: _declare_input(scope, model.spec, feature) for feature in features.input}
        results = parser.parse(scope, model.spec, inputs)

    by_name = {feature.name: feature for feature in features.output}
    outputs = []
    for name in scope.options.outputs or by_name:
        feature = by_name[name]
        if feature.type.HasField("dictionary") and name not in results and not scope.options.outputs:
            scope.notices.append(f"the model states the output {name} and has no probabilities, so it is left out")
            continue
        (result,) = steps.fetch(results, [name])
        scope.output(name, scope.apply(functools.partial(_output, feature), result))
        outputs.append(feature)
    scores = [feature.name for feature in outputs if feature.type.HasField("dictionary")]
    if not scope.path:  # within a chain, the classes are another step's
        parser.note_classes(scope, "".join(scores[:1]))
    return reference(model, outputs, parser.classes)


def _refuse_unknown_names(option: str, names: list[str], features: list[Message]) -> None:
    known = [feature.name for feature in features]
    for name in names:
        if name not in known:
            raise UsageError(f"{option} names {name}, and the model has {', '.join(known)}")


def _declare_input(scope: Scope, spec: Message, feature: Message) -> Variable:
    name, stated = feature.name, input_type(spec, feature)
    if feature.type.HasField("image"):
        colours = ", ".join(COLOURS[feature.type.image.colorSpace])
        scope.notices.append(f"{name} takes pixels as Core ML does, unscaled, with the channels first: {colours}")
    if feature.type.HasField("dictionary"):
        keys = ", ".join(map(str, dictionary_keys(spec, name)[:8]))
        scope.notices.append(f"{name} has a column for each key of the model's dictionary, starting with {keys}")
    if feature.type.isOptional:
        scope.notices.append(f"{name} is optional in Core ML, and the file needs it")
    for asked in scope.options.inputs:
        if asked.name == name:
            narrowed = TensorType(asked.dtype or stated.dtype, asked.shape)
            if not stated.admits(narrowed):
                raise UnsupportedError(f"the input {name} is {stated}, and --inputs can only fix its free sizes")
            pairs = zip(stated.shape or (), narrowed.shape or stated.shape or (), strict=True)
            stated = TensorType(stated.dtype, tuple(new if isinstance(new, int) else old for old, new in pairs))
    return scope.input(name, stated)


def _output(feature: Message, op: Builder, x: Value) -> Value:
    kind = feature.type.WhichOneof("kind")
    if kind == "image":
        raise UnsupportedError(
            f"the output {feature.name} is an image, and the format does not say how pixels are rounded: "
            "save the model with an array as that output"
        )
    if kind == "dictionary":
        return x
    dtype = dtype_of(feature)
    if (dtype == SCALARS["string"]) != (x.dtype == SCALARS["string"]):
        raise UnsupportedError(f"the output {feature.name} is stated as {kind}, and is {x.type}")
    if kind in SCALARS:
        x = x[:, 0] if x.shape and x.shape[1:] == (1,) else op.Reshape(x, [-1])
    return x.astype(dtype)
