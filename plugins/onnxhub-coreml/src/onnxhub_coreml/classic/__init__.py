"""Trees, linear models, SVMs and feature steps. Each feature is `[N, ...]`, and a single value is `[N, 1]`."""

from __future__ import annotations

import functools
from collections.abc import Callable

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_coreml.classic import linear, preprocessing, support_vectors, trees
from onnxhub_coreml.features import SCALARS
from onnxhub_coreml.messages import Message, member, refuse_unknown_fields
from onnxhub_coreml.steps import Action, Results

MODELS: dict[str, Callable[..., Results]] = {
    "treeEnsembleRegressor": trees.regressor,
    "treeEnsembleClassifier": trees.classifier,
    "glmRegressor": linear.regressor,
    "glmClassifier": linear.classifier,
    "supportVectorRegressor": support_vectors.regressor,
    "supportVectorClassifier": support_vectors.classifier,
    "scaler": preprocessing.scaler,
    "imputer": preprocessing.imputer,
    "normalizer": preprocessing.normalizer,
    "oneHotEncoder": preprocessing.one_hot_encoder,
    "categoricalMapping": preprocessing.categorical_mapping,
    "arrayFeatureExtractor": preprocessing.array_feature_extractor,
    "featureVectorizer": preprocessing.feature_vectorizer,
    "dictVectorizer": preprocessing.unchanged,
    "identity": preprocessing.unchanged,
}


def classic_action(spec: Message) -> Action:
    """One operator for the whole model. A classifier gives its label first, and then its probabilities."""
    kind, content = member(spec)
    inputs, outputs = spec.description.input, list(spec.description.output)
    reads = [feature.name for feature in inputs]
    if kind in MODELS and kind.endswith("Classifier"):
        outputs.sort(key=lambda feature: feature.type.HasField("dictionary"))
        if kind == "supportVectorClassifier" and not content.probA:
            del outputs[1:]
    writes = [feature.name for feature in outputs]
    if kind not in MODELS:
        return Action(kind, "", reads, writes)
    if kind == "featureVectorizer":
        reads = [column.inputColumn for column in content.inputList]
    if kind.startswith("tree") and any(feature.type.HasField("dictionary") for feature in inputs):
        return Action(kind, "", reads, writes, refusal="it takes a dictionary: put a featureVectorizer before it")
    return Action(kind, "", reads, writes, functools.partial(_build, kind, content, outputs))


def _build(kind: str, content: Message, outputs: list[Message], op: Builder, *inputs: Value) -> list[Value]:
    refuse_unknown_fields(content)
    built = MODELS[kind](op, content, *inputs)
    results = [built] if isinstance(built, Value) else built
    return [_as_stated(feature, x) for feature, x in zip(outputs, results, strict=False)]


def _as_stated(feature: Message, x: Value) -> Value:
    kind = feature.type.WhichOneof("kind")
    if kind not in SCALARS:
        return x
    if x.dims[1:] != (1,):
        raise UnsupportedError(f"its output {feature.name} is stated as one {kind}, and is {x.type}")
    return x if kind == "string" else x.astype(SCALARS[kind])
