"""Describes a model in memory, from Keras 3 on any backend or from Keras 2."""

import contextlib
import inspect
import re
import sys
import warnings
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_keras.network import (
    Array,
    Call,
    Layer,
    Network,
    Ref,
    chain,
    leaves,
    map_leaves,
    parse_version,
    snake_case,
)
from onnxhub_keras.sources.configs import TF_OPERATIONS, decode, tf_operation_kind
from onnxhub_keras.sources.weight_names import (
    ATTENTION,
    CELL_OF,
    LOOKUPS,
    name_weights,
    operation_kind,
    projections,
    weight_names,
)

_PROJECTION_OPTIONS = ("quantization_config", "equation", "output_shape")
_PACKAGE = re.compile(r"(keras|tf_keras)\.")
# What a subclass may define and still compute as its parent does.
_HARMLESS = re.compile(
    r"__(?!call__)\w+__|_api_export_\w+|_abc_impl|(get|from)_config|compute_output_(shape|spec)"
    r"|(train|test)_step|compile|compute_(loss|metrics)|metrics"
)


def to_numpy(tensor: Any) -> Array:
    """A variable or a tensor of any backend, as an array."""
    if hasattr(tensor, "detach"):
        return np.asarray(sys.modules["keras"].ops.convert_to_numpy(tensor))
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


def package_of(layer: object) -> Any:
    """The module `keras` or `tf_keras`."""
    return next(sys.modules[found[1]] for cls in type(layer).__mro__ if (found := _PACKAGE.match(cls.__module__)))


def _version(layer: object) -> tuple[int, ...]:
    package = package_of(layer)
    return parse_version(getattr(package, "__version__", None) or sys.modules["tensorflow"].__version__)


def _built_in_class(layer: object) -> type | None:
    """The class of Keras that decides what this layer computes, if there is one."""
    for cls in type(layer).__mro__:
        if _PACKAGE.match(cls.__module__):
            return None if cls.__name__ in ("Layer", "Model", "Wrapper", "AbstractRNNCell", "Operation") else cls
        if "call" in vars(layer) or not all(map(_HARMLESS.fullmatch, vars(cls))):
            return None
    return None


def _runs_as(layer: Any, class_name: str) -> bool:
    """Whether a model is run by the `call` of Keras's Functional or Sequential, whatever else its class adds."""
    owner = next(cls for cls in type(layer).__mro__ if "call" in vars(cls))
    return bool(_PACKAGE.match(owner.__module__)) and owner.__name__ == class_name


class Describer:
    """Describes each object once, so that shared layers stay shared."""

    def __init__(self, version: tuple[int, ...] | None = None) -> None:
        """`version` is the release that saved the model, if another one has loaded it."""
        self._version = version
        self._described: dict[int, Layer] = {}
        self._arrays: dict[int, tuple[Any, Array]] = {}

    def array(self, tensor: Any) -> Array:
        """The content of a variable or tensor, read once."""
        if id(tensor) not in self._arrays:
            self._arrays[id(tensor)] = tensor, to_numpy(tensor)
        return self._arrays[id(tensor)][1]

    def __call__(self, source: Any) -> Layer:
        if id(source) not in self._described:
            self._described[id(source)] = self._describe(source)
        return self._described[id(source)]

    def _describe(self, source: Any) -> Layer:
        layer = Layer("Model", source.name, {}, self._version or _version(source), source=source)
        if _runs_as(source, "Sequential") or _runs_as(source, "Pipeline"):
            layer.network = self._sequence(source, layer.version)
        elif _runs_as(source, "Functional"):
            layer.network = self._graph(source)
        elif type(source).__name__ == "FeatureSpace" and _built_in_class(source):
            layer.network = self._graph(_as_functional(source))
        if layer.network:
            inner = dict.fromkeys(call.layer for call in layer.network.calls)
            layer.parts = {f"layers/{place}": part for place, part in enumerate(inner)}
            return layer
        cls = _built_in_class(source)
        if cls is None:
            layer.kind = f"{type(source).__module__}.{type(source).__name__}"
            layer.config = {"dtype": source.dtype_policy.name} if hasattr(source, "dtype_policy") else {}
        elif not hasattr(source, "weights"):
            layer.kind = operation_kind(cls.__name__, snake_case(cls.__name__))
            layer.config = dict(source._auto_config.config if hasattr(source, "_auto_config") else source.get_config())
        elif cls.__name__ in TF_OPERATIONS:
            layer.kind = tf_operation_kind(source.get_config())
        else:
            layer.kind = cls.__name__
            self._fill(layer, cls)
        return layer

    def _fill(self, layer: Layer, cls: Any) -> None:
        source = layer.source
        if layer.kind not in ("Lambda", "TimeDistributed", "SpectralNormalization", "StackedRNNCells"):
            layer.config = decode(_config(source, cls))
        layer.config["dtype"] = source.dtype if layer.kind == "InputLayer" else source.dtype_policy.name
        if layer.kind == "Bidirectional":
            layer.parts = {name: self(getattr(source, name)) for name in ("forward_layer", "backward_layer")}
        elif layer.kind in CELL_OF or layer.kind == "RNN":
            layer.parts = {"cell": self(source.cell)}
        elif layer.kind == "StackedRNNCells":
            layer.parts = {f"cells/{place}": self(cell) for place, cell in enumerate(source.cells)}
        elif layer.kind in ("TimeDistributed", "SpectralNormalization"):
            layer.parts = {"layer": self(source.layer)}
        elif layer.kind in ATTENTION:
            layer.parts = projections(layer)
            for name, part in layer.parts.items():
                dense = getattr(source, f"_{name}", None)
                if dense:
                    own = dense.get_config()
                    part.config = part.config | {key: own.get(key) for key in _PROJECTION_OPTIONS}
                    part.config["dtype"] = dense.dtype_policy.name
                name_weights(part, _own_weights(dense) if dense else [])
        elif layer.kind in LOOKUPS:
            lookup = getattr(source, "_lookup_layer", source)
            layer.config["vocabulary"] = _vocabulary(lookup)
            if hasattr(lookup, "idf_weights_const"):
                layer.config["idf_weights"] = to_numpy(lookup.idf_weights_const)
        if layer.kind == "TextVectorization" and callable(source._standardize):
            layer.parts["standardize"] = Layer("Function", layer.name, {}, layer.version, source=source._standardize)
        for name in ("activation", "recurrent_activation"):
            function = getattr(source, name, None)
            if name in layer.config and hasattr(function, "weights"):
                layer.parts[name] = self(function)
            elif name in layer.config and function and not _is_plain_activation(function):
                layer.parts[name] = Layer("Function", layer.name, {}, layer.version, source=function)
        if any(weight_names(layer)):
            name_weights(layer, _own_weights(source))

    def _sequence(self, model: Any, version: tuple[int, ...]) -> Network:
        inputs = None
        with contextlib.suppress(AttributeError, ValueError):  # It has never been called.
            inputs = model.inputs
        if inputs and len(inputs) == 1:
            entry = self(inputs[0]._keras_history[0])
        else:
            entry = Layer("InputLayer", "input", {"batch_shape": None, "dtype": "float32"}, version)
        return chain(entry, [layer for layer in map(self, model.layers) if layer.kind != "InputLayer"])

    def _graph(self, model: Any) -> Network:
        calls: list[Call] = []
        refs: dict[int, Ref] = {}

        def refer(tree: Any) -> Any:
            return map_leaves(lambda leaf: refs.get(id(leaf), leaf), tree)

        for tensor in model.inputs:
            refs[id(tensor)] = Ref(len(calls), 0)
            calls.append(Call(self(tensor._keras_history[0])))
        for depth in sorted(model._nodes_by_depth, reverse=True):
            for node in model._nodes_by_depth[depth]:
                if node.is_input:
                    continue
                if hasattr(node, "arguments"):
                    call = Call(self(node.operation), refer(tuple(node.arguments.args)), refer(node.arguments.kwargs))
                else:
                    call = Call(self(node.layer), *refer(_legacy_arguments(node)))
                refs |= {id(tensor): Ref(len(calls), index) for index, tensor in enumerate(leaves(node.outputs))}
                calls.append(call)
        if hasattr(model, "_inputs_struct"):
            return Network(calls, refer(model._inputs_struct), refer(model._outputs_struct))
        return Network(calls, refer(model._nested_inputs), refer(model._nested_outputs))


def _as_functional(space: Any) -> Any:
    """A FeatureSpace lays itself out as built-in layers."""
    try:
        return package_of(space).Model(space.get_inputs(), space.get_encoded_features())
    except ValueError as error:
        raise OnnxHubError(f"the FeatureSpace {space.name} is not ready: {error}") from error


def _legacy_arguments(node: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A TensorFlow function gets all but its first argument by name, as it does in a file."""
    args, kwargs = tuple(node.call_args), dict(node.call_kwargs)
    if type(node.layer).__name__ not in TF_OPERATIONS[:2] or len(args) < 2:
        return args, kwargs
    names = list(inspect.signature(node.layer.function).parameters)
    return args[:1], dict(zip(names[1:], args[1:], strict=False)) | kwargs


def _is_plain_activation(function: Any) -> bool:
    return ".activations" in (getattr(function, "__module__", None) or "") and bool(_PACKAGE.match(function.__module__))


def _config(source: Any, cls: Any) -> dict[str, Any]:
    if cls.__name__ == "RNN":  # Its config would ask a custom cell for one, which it need not have.
        names = ("return_sequences", "return_state", "go_backwards", "stateful", "zero_output_for_mask", "unroll")
        return {name: getattr(source, name, False) for name in (*names, "time_major")}
    if cls.__name__ == "Bidirectional":
        return {"merge_mode": source.merge_mode}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About saving a lambda, which is not being saved.
        try:
            return dict(cls.get_config(source))
        except (NotImplementedError, TypeError, ValueError) as error:
            raise OnnxHubError(f"layer {source.name} cannot tell its options: {error}") from error


def _vocabulary(lookup: Any) -> list[Any]:
    return [word.item() if isinstance(word, np.generic) else word for word in lookup.get_vocabulary()]


def _own_weights(source: Any) -> list[Array]:
    """As Keras would save them, which merges LoRA into the kernel."""
    store: dict[str, Any] = {}
    source.save_own_variables(store)
    return [to_numpy(value) for value in store.values()]
