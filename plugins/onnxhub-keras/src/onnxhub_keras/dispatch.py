"""Builds the graph of a layer, an operation or a nested model, by handing each to its converter."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.plugins import Scope
from onnxhub_keras import layers, ops  # noqa: F401  (they fill their tables)
from onnxhub_keras.custom.conversion import call_custom, custom_initial_state
from onnxhub_keras.layers.activations import activation_of
from onnxhub_keras.layers.diagnosis import fault_of_the_layer
from onnxhub_keras.layers.table import LAYERS, LayerConverter, unknown_options
from onnxhub_keras.masks import Masked, MaskRules, mask_of, masks_of
from onnxhub_keras.network import Call, Layer, Network, Ref, find, leaves, map_leaves, resolve
from onnxhub_keras.ops.activations import former_sparsemax
from onnxhub_keras.ops.table import OPERATIONS, call_converter, dtype_of, known_as
from onnxhub_keras.ops.tensorflow_layers import DEFAULTS
from onnxhub_keras.releases import has_former_sparsemax
from onnxhub_keras.sources.memory import Describer


class NestedLayerError(UnsupportedError):
    """A refusal from inside a nested model, with the path to the layer."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"in {path}: {cause}")
        self.path, self.cause = path, cause


def operation_of(layer: Layer) -> Callable[..., Any] | None:
    name = known_as(layer.kind.removeprefix("ops.")) if layer.kind.startswith(("ops.", "tf.")) else None
    return OPERATIONS[name] if name else None


def is_built_in(layer: Layer) -> bool:
    """Whether the layer itself converts from its options and weights alone, with no code to run."""
    return layer.kind in LAYERS or layer.kind in ("Model", "InputLayer") or operation_of(layer) is not None


def has_plugin_converter(scope: Scope, layer: Layer) -> bool:
    """Whether another plugin converts the layer's class. One that offers for anything with `predict` is not meant."""
    return layer.source is not None and not hasattr(layer.source, "predict") and scope.supports(type(layer.source))


@dataclass(eq=False)
class Dispatcher:
    """Sends each call in one model to what converts it: a table's function, the tracer, or a nested network."""

    op: Builder
    scope: Scope
    describe: Describer
    states: dict[Layer, list[Value]] = field(default_factory=dict)
    """Of the stateful layers, as they stand."""

    def call(self, layer: Layer, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the layer as Keras would at inference. Gives a tensor, or lists and dicts of them."""
        if self.has_plugin_converter(layer):
            return self._by_plugin(layer, find(Value, [args, kwargs]))
        if kwargs.pop("training", None) is True and _trains_differently(layer):
            raise UnsupportedError("it is called with training=True, and only inference converts: drop that argument")
        if layer.network:
            return self._network(layer.network, *args, **kwargs)
        if function := operation_of(layer):
            return map_leaves(_fresh, self._operation(layer, function, args, kwargs))
        if layer.kind in LAYERS:
            return self._layer(layer, LAYERS[layer.kind], args, kwargs)
        if layer.source is None:
            raise UnsupportedError(f"{layer.kind} has no converter")
        return call_custom(self, layer, args, kwargs)

    def has_plugin_converter(self, layer: Layer) -> bool:
        return has_plugin_converter(self.scope, layer)

    def _by_plugin(self, layer: Layer, tensors: list[Value]) -> Value:
        body = self.scope.body(layer.name)
        body.output("", body.parse(layer.source, *(body.input() for _ in tensors)))
        return Masked(self.op.inline(body.topology, *tensors)[0])

    def custom_initial_state(self, cell: Layer, batch: Value) -> list[Value]:
        return custom_initial_state(self, cell, batch)

    def step(self, call: Call, results: Mapping[int, Any]) -> Any:
        return self.call(call.layer, *resolve(call.args, results), **resolve(call.kwargs, results))

    def _network(self, network: Network, inputs: Any, mask: Any = None) -> Any:
        wanted = leaves(network.inputs)
        if isinstance(inputs, dict) and isinstance(network.inputs, dict):
            inputs = {key: inputs[key] for key in network.inputs}
        elif isinstance(inputs, dict) and all(network.calls[ref.call].layer.name in inputs for ref in wanted):
            inputs = [inputs[network.calls[ref.call].layer.name] for ref in wanted]
        given = leaves(inputs)
        for place, own in enumerate(leaves(mask)[: len(given)]):
            if own is not None and isinstance(given[place], Value):
                given[place] = Masked(given[place], own)
        results: dict[int, Any] = {}
        if isinstance(network.outputs, Ref) and network.outputs.index is None and len(given) > 1:
            results[0] = inputs  # A sequential model hands them all to its first layer.
        else:
            results = {
                ref.call: self.fit_to_input(network.calls[ref.call].layer, x)
                for ref, x in zip(wanted, given, strict=True)
            }
        for place, call in enumerate(network.calls):
            if place not in results:
                try:
                    results[place] = self.step(call, results)
                except NestedLayerError as error:
                    raise NestedLayerError(f"{call.layer.name}/{error.path}", error.cause) from error
                except OnnxHubError as error:
                    raise NestedLayerError(call.layer.name, str(error)) from error
        outputs = resolve(network.outputs, results)
        return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs

    def fit_to_input(self, entry: Layer, x: Any) -> Any:
        """A model casts what it is given to the dtype of its Input, and adds or drops a last axis of 1 to fit it."""
        if not isinstance(x, Value):
            return x
        declared = entry.input_shape
        y = x.astype(dtype_of(entry.config["dtype"])) if declared else x
        if declared and y.shape is not None:
            if y.rank == len(declared) + 1 and y.dims[-1] == 1:
                y = self.op.Squeeze(y, [y.rank - 1])
            elif y.rank == len(declared) - 1 and declared[-1] == 1:
                y = y[..., None]
        return y if isinstance(y, Masked) else Masked(y, mask_of(x))

    def _operation(
        self, layer: Layer, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        options = {key: value for key, value in layer.config.items() if key != "name"}
        if layer.kind.startswith("tf."):
            kwargs = {
                key: value
                for key, value in kwargs.items()
                if key != "name" and value is not None and (key not in DEFAULTS or DEFAULTS[key] != value)
            }
        if layer.kind == "ops.sparsemax" and has_former_sparsemax(layer.version):
            function = former_sparsemax
        parameters = list(inspect.signature(function).parameters.values())[1:]
        if isinstance(options.get("dtype"), dict):  # Early releases gave operations a policy, which they did not use.
            del options["dtype"]
        if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
            args = (*([options.pop("subscripts")] if "subscripts" in options else []), *args)
        elif options:  # The tensors come in order, around the options that the operation holds.
            free = [parameter.name for parameter in parameters if parameter.name not in options]
            args, kwargs = (), dict(zip(free, args, strict=False)) | kwargs
        return call_converter(function, self.op, args, kwargs | options)

    def _layer(self, layer: Layer, converter: LayerConverter, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if faults := unknown_options(layer):
            raise UnsupportedError("; ".join(faults))

        def autocast(x: Any) -> Any:
            x = self.op.constant(x) if isinstance(x, np.ndarray) else x
            is_other_float = isinstance(x, Value) and x.dtype.kind == "f" and x.dtype != layer.dtype
            return Masked(x.astype(layer.dtype), mask_of(x)) if is_other_float else x

        if not args:
            args = (kwargs.pop(next(iter(kwargs))),)
        if 1 < len(args) <= len(converter.parameters):
            args, kwargs = args[:1], dict(zip(converter.parameters[1:], args[1:], strict=False)) | kwargs
        args, kwargs = map_leaves(autocast, (args, {key: x for key, x in kwargs.items() if x is not None}))
        mask = kwargs.pop("mask", None)
        # Keras 3 hands a layer its input's mask only if no other argument is a tensor.
        is_alone = layer.legacy or not find(Value, kwargs)
        if is_alone and all(leaf is None for leaf in leaves(mask)):
            mask = masks_of(args[0])
        if "mask" in converter.parameters:
            kwargs["mask"] = mask
        try:
            result = call_converter(converter.function, self.op, args, kwargs | self._options(layer, converter))
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            if fault := fault_of_the_layer(layer, converter, args[0], error):
                raise UnsupportedError(fault) from error
            raise
        if converter.masks == "own":
            return map_leaves(lambda y: y if isinstance(y, Masked) else Masked(y), result)
        if converter.masks == "keep" and result is args[0] and mask_of(result) is not None:
            return result
        masks = iter(leaves(mask) if converter.masks == "keep" else [])
        return map_leaves(lambda y: Masked(y, next(masks, None)), result)

    def _options(self, layer: Layer, converter: LayerConverter) -> dict[str, Any]:
        weights = {
            name: array if array.dtype.kind in "iu" else array.astype(layer.dtype, copy=False)
            for name, array in layer.weights.items()
        }
        known = {**layer.config, **weights, "layer": layer, "caller": self, "rules": MaskRules.of(layer.version)}
        for name in ("activation", "recurrent_activation"):
            if name in converter.options:
                known[name] = activation_of(self, layer, name)
        return {name: known[name] for name in converter.options if name in known}


def _fresh(y: Any) -> Any:
    return Masked(y) if isinstance(y, Value) else y


def _trains_differently(layer: Layer) -> bool:
    def differs(inner: Layer) -> bool:
        if inner.kind not in LAYERS:
            return not is_built_in(inner)
        if LAYERS[inner.kind].augments:
            # Before 3.16, Keras 3 saved these layers' default of True, and overrode it at inference.
            return not (3,) <= inner.version < (3, 16)
        if inner.kind == "BatchNormalization":
            return bool(inner.config.get("trainable", True))
        return any(inner.config.get(rate) for rate in ("rate", "stddev", "dropout", "recurrent_dropout"))

    return any(map(differs, layer.walk()))
