"""Turns a network into actions: one for each input, layer and output.

Before specification 4, every tensor is `[steps, batch, channels, height, width]`. The file's rows are that batch.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Step, Value
from onnxhub_coreml import steps
from onnxhub_coreml.features import COLOURS, Axes, axes_of
from onnxhub_coreml.messages import Message, listed, member, refuse_unknown_fields
from onnxhub_coreml.network import LAYERS
from onnxhub_coreml.steps import Action, Results


def network_actions(spec: Message) -> list[Action]:
    """Those of a plain network, a regressor or a classifier."""
    kind, network = member(spec)
    axes = axes_of(spec)
    images = {feature.name for feature in spec.description.input if feature.type.HasField("image")}
    if strays := {preprocessing.featureName for preprocessing in network.preprocessing} - images:
        raise UnsupportedError(f"its preprocessing names {min(strays)!r}, which is no image input: set its featureName")
    actions = []
    for feature in spec.description.input:
        build = functools.partial(_enter, network, feature, axes)
        actions.append(Action("input", feature.name, [feature.name], [feature.name], build))
    actions += _layer_actions(network, {feature.name for feature in spec.description.input})

    outputs = list(spec.description.output)
    if kind == "neuralNetworkClassifier":
        labels = [feature.name for feature in outputs if feature.type.WhichOneof("kind") in ("string", "int64")]
        chances = [feature.name for feature in outputs if feature.type.HasField("dictionary")]
        scores = network.labelProbabilityLayerName or network.layers[-1].output[0]
        classify = functools.partial(_classify, network, axes)
        actions.append(Action("classify", labels[0], [scores], [labels[0], *chances], classify))
        outputs = [feature for feature in outputs if feature.name not in actions[-1].writes]
    for feature in outputs:
        build = functools.partial(_leave, feature, axes)
        actions.append(Action("output", feature.name, [feature.name], [feature.name], build))
    return actions


def _layer_actions(network: Message, outer_names: set[str]) -> list[Action]:
    actions, names = [], set(outer_names)
    for layer in network.layers:
        actions.append(_action(layer, names))
        names.update(actions[-1].writes)
    return actions


def _action(layer: Message, names: set[str]) -> Action:
    kind, params = member(layer)
    reads, writes = list(layer.input), list(layer.output)
    if kind == "loop":
        return _loop_action(layer, names)
    if kind == "branch":
        raise UnsupportedError(f"the branch layer {layer.name} is not supported: save the model as an ML Program")
    if kind not in LAYERS:
        return Action(kind, layer.name, reads, writes)
    return Action(kind, layer.name, reads, writes, functools.partial(_build, kind, params))


def _build(kind: str, params: Message, op: Builder, *inputs: Value) -> list[Value]:
    refuse_unknown_fields(params)
    built = LAYERS[kind](op, params, *inputs)
    results = [built] if isinstance(built, Value) else built
    return [(x[None] if x.shape == () else x).astype(np.float32) for x in results]


def _loop_action(layer: Message, names: set[str]) -> Action:
    """Its state is those of the earlier `names` that it overwrites."""
    params = layer.loop
    condition = _layer_actions(params.conditionNetwork, names)
    body = _layer_actions(params.bodyNetwork, names)
    test = [Action("output", "", [params.conditionVar], [])] if params.conditionVar else []
    state = sorted(names.intersection(name for action in (*condition, *body) for name in action.writes))
    reads = list(dict.fromkeys([*state, *steps.free_names([*condition, *test, *body]), *layer.input]))

    def build(op: Builder, *inputs: Value) -> list[Value]:
        outer = dict(zip(reads, inputs, strict=True))
        trips = outer[layer.input[0]][0].astype(np.int64) if layer.input else params.maxLoopIterations or None
        if trips is None and not test:
            raise ValueError("it has no count and no condition")

        def tested(values: dict[str, Value]) -> tuple[dict[str, Value], Value | None]:
            values = steps.run(op, condition, values)
            return values, values[params.conditionVar][0].astype(bool) if test else None

        def turn(_: Value, *current: Value) -> Step:
            values, goes_on = tested(steps.run(op, body, outer | dict(zip(carried, current, strict=True))))
            return Step(steps.fetch(values, carried), condition=goes_on)

        first, starts = tested(outer)
        carried = state + [name for name in first if name not in outer]
        return op.loop(turn, steps.fetch(first, carried), trips=trips, condition=starts)

    return Action("loop", layer.name, reads, state, build)


def _enter(network: Message, feature: Message, axes: Axes, op: Builder, x: Value) -> Value:
    kind = feature.type.WhichOneof("kind")
    if kind not in ("array", "image"):
        raise UnsupportedError(f"a network takes arrays and images, and this is a {kind} feature")
    x = x.astype(np.float32)
    for preprocessing in network.preprocessing:
        if preprocessing.featureName == feature.name:
            x = _preprocessed(preprocessing, COLOURS[feature.type.image.colorSpace], x)
    if axes is Axes.EXACT:
        return x[None] if kind == "image" and not network.imageInputShapeMapping else x
    if axes is Axes.ROWS:
        x = x[None]
    if x.rank not in (3, 5):
        raise ValueError("an array of a network of rank 5 must have one axis or three")
    return x[..., None, None] if x.rank == 3 else x


def _preprocessed(preprocessing: Message, colours: Sequence[str], x: Value) -> Value:
    kind, own = member(preprocessing)
    if kind == "meanImage":
        shape = [dim if isinstance(dim, int) else -1 for dim in x.dims[-3:]]
        return x - np.frombuffer(b"".join(own.parts), "<f4").reshape(shape)
    if not own.channelScale:
        raise UnsupportedError("its channelScale is 0, and the format does not say whether that stands for 1")
    biases = [[[getattr(own, f"{colour}Bias")]] for colour in colours]
    return x * float(own.channelScale) + np.array(biases, np.float32)


def _leave(feature: Message, axes: Axes, op: Builder, x: Value) -> Value:
    if axes is Axes.EXACT:
        return x
    if x.rank != 5:
        raise ValueError(f"it is {x.type} in a network of rank 5")
    stated = list(feature.type.array.shape)
    if x.dims[3:] == (1, 1) and len(stated) != 3:
        x = op.Squeeze(x, [3, 4])
    return x if axes is Axes.STEPS_AND_ROWS else _only_step(op, x)


def _only_step(op: Builder, x: Value) -> Value:
    if x.dims[0] != 1:
        raise UnsupportedError(f"it is a sequence, {x.type}, and only one step is supported here")
    return op.Squeeze(x, [0])


def _classify(network: Message, axes: Axes, op: Builder, scores: Value) -> Results:
    return steps.classify(op, scores if axes is Axes.EXACT else _only_step(op, scores), listed(network))
