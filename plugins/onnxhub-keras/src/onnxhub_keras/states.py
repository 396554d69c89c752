"""The state of stateful recurrent layers. An ONNX graph keeps nothing between runs, so it goes in and comes out."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnxhub import OnnxHubError
from onnxhub.ir import Builder, TensorType, Value
from onnxhub.plugins import Scope
from onnxhub_keras.dispatch import Dispatcher
from onnxhub_keras.eager import stateful_layers
from onnxhub_keras.masks import Masked
from onnxhub_keras.network import Layer, leaves
from onnxhub_keras.signature import Inputs, unique
from onnxhub_keras.sources.memory import Describer


@dataclass(frozen=True)
class States:
    names: dict[Layer, list[str]] = field(default_factory=dict)
    types: dict[str, TensorType] = field(default_factory=dict)
    """The graph's further inputs."""

    @property
    def output_names(self) -> list[str]:
        return [f"{name}_next" for name in self.types]

    def spread(self, values: Sequence[Value]) -> dict[Layer, list[Value]]:
        by_name = dict(zip(self.types, values, strict=True))
        return {layer: [by_name[name] for name in names] for layer, names in self.names.items()}

    def final(self, states: Mapping[Layer, list[Value]]) -> dict[str, Value]:
        return dict(zip(self.output_names, (x for layer in self.names for x in states[layer]), strict=True))

    def variables(self, model: Any) -> list[Any]:
        """The variables of a model in memory that hold these states."""
        if not self.names:
            return []
        describe = Describer()
        pairs = zip(self.names, _stateful(describe(model), describe), strict=True)
        return [variable for _, layer in pairs for variable in leaves(layer.source.states)]


def _stateful(model: Layer, describe: Describer) -> list[Layer]:
    found = []
    for layer in model.walk():
        if layer.config.get("stateful") and "cell" in layer.parts:
            found.append(layer)
        elif not layer.parts and layer.source is not None:  # Custom code, which may hold such layers.
            found += map(describe, stateful_layers(layer.source))
    return list(dict.fromkeys(found))


def find_states(scope: Scope, model: Layer, describe: Describer, inputs: Inputs) -> States:
    """Converts the model once, apart, to learn the shapes of the states."""
    if not (layers := _stateful(model, describe)):
        return States()
    op = Builder(scope.options)
    dispatcher = Dispatcher(op, scope, describe)
    # The real conversion meets the same refusal, and reports it in its place.
    with contextlib.suppress(OnnxHubError, ValueError, TypeError):
        dispatcher.call(
            model, *inputs.fill({name: Masked(op.input(name, given)) for name, given in inputs.types.items()})
        )
    states = States()
    for layer, title in zip(layers, unique(layer.name for layer in layers), strict=True):
        if values := dispatcher.states.get(layer):
            states.names[layer] = unique([f"{title}_state"] * len(values))
            states.types.update({name: x.type for name, x in zip(states.names[layer], values, strict=True)})
    return states
