"""The names and types of a model's inputs, and the names of its outputs."""

import inspect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError, UsageError, nn
from onnxhub.ir import STRING, Dim, TensorType
from onnxhub.plugins import InputSpec, Scope
from onnxhub_keras.network import Layer, Network, Ref, leaves, map_leaves
from onnxhub_keras.ops.table import dtype_of
from onnxhub_keras.pairing import paired_inputs

_TAKES_STRINGS = ("StringLookup", "TextVectorization")


@dataclass(frozen=True)
class Inputs:
    types: dict[str, TensorType]
    args: tuple[Any, ...]
    """What the model is called with, with a name in place of each tensor."""

    def fill(self, given: Any) -> tuple[Any, ...]:
        return tuple(map_leaves(given.__getitem__, self.args))


def _paths(tree: Any) -> list[tuple[tuple[str | int, ...], Any]]:
    """Each leaf with the keys and places that lead to it, in the order in which they were written."""
    if not isinstance(tree, dict | list | tuple):
        return [((), tree)]
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return [((key, *path), leaf) for key, item in items for path, leaf in _paths(item)]


def unique(names: Iterable[str]) -> list[str]:
    """Numbers the names that come more than once."""
    names = list(names)
    counts, seen = Counter(names), Counter[str]()
    result = []
    for name in names:
        result.append(f"{name}_{seen[name]}" if counts[name] > 1 else name)
        seen[name] += 1
    return result


def _tensor_name(path: tuple[str | int, ...], fallback: str) -> str:
    return "_".join(map(str, path)) if any(isinstance(key, str) for key in path) else fallback


def name_outputs(model: Layer, results: Any) -> dict[str, Any]:
    """A dict's keys name its tensors. Otherwise the layers that make them do."""
    found = [(path, leaf) for path, leaf in _paths(results) if leaf is not None]
    makers = ["output"] * len(found)
    if model.network:
        refs = [ref for _, ref in _paths(model.network.outputs)]
        makers = [
            model.network.calls[ref.call].layer.name
            for ref in (refs if len(refs) == len(found) else refs[:1] * len(found))
        ]
    names = unique(_tensor_name(path, maker) for (path, _), maker in zip(found, makers, strict=True))
    return {name: leaf for name, (_, leaf) in zip(names, found, strict=True)}


def _typed(name: str, dtype: Any, shape: Any, spec: InputSpec | None) -> TensorType:
    if spec and spec.shape is not None:
        fits = shape is None or (
            len(shape) == len(spec.shape)
            and all(own in (None, asked) for own, asked in zip(shape[1:], spec.shape[1:], strict=True))
        )
        if not fits:
            raise UsageError(f"the input {name} has the shape {list(shape)}, so it cannot be {list(spec.shape)}")
        shape = spec.shape
    if shape is None:
        raise OnnxHubError(f"the model does not say the shape of its input: give a sample, or --inputs '{name}[N,4]'")
    dims: list[Dim] = [(f"{name}_dim{axis}" if axis else "N") if dim is None else dim for axis, dim in enumerate(shape)]
    return TensorType((spec and spec.dtype) or dtype, dims)


def _sample_type(array: Any, model: Layer) -> tuple[Any, list[int | None]]:
    dtype = STRING if array.dtype.kind in "OUS" else model.dtype if array.dtype.kind == "f" else array.dtype
    return dtype, [None, *array.shape[1:]][: array.ndim]


def describe_inputs(model: Layer, scope: Scope) -> Inputs:
    specs = {spec.name: spec for spec in scope.options.inputs}
    arrays = scope.sample.arrays if scope.sample else {}
    entries = [model.network.calls[ref.call].layer for ref in leaves(model.network.inputs)] if model.network else []
    if model.network and all(entry.input_shape for entry in entries):
        inputs = _declared(model.network, specs)
        paired: Iterable[Iterable[str]] = paired_inputs(model.network, leaves(inputs.args))
    else:
        inputs = _undeclared(model, specs, arrays)
        paired = [inputs.types]
    return _with_batch_axes(inputs, paired, specs, arrays)


def _with_batch_axes(
    inputs: Inputs, paired: Iterable[Iterable[str]], specs: dict[str, InputSpec], arrays: dict[Any, Any]
) -> Inputs:
    """Gives the inputs that the model does not pair a first axis of their own, unless `--inputs` has named it."""
    if not all(isinstance(key, str) for key in arrays):
        arrays = dict(zip(inputs.types, arrays.values(), strict=False))
    sample_rows = {name: len(array) for name, array in arrays.items() if array.ndim}
    batched = [name for name, given in inputs.types.items() if given.shape and given.shape[0] == "N"]
    types = dict(inputs.types)
    for name, axis in nn.name_batch_axes(batched, paired, sample_rows).items():
        stated = specs[name].shape if name in specs else None
        if not stated or stated[0] is None:
            types[name] = TensorType(types[name].dtype, (axis, *(types[name].shape or ())[1:]))
    return Inputs(types, inputs.args)


def _declared(network: Network, specs: dict[str, InputSpec]) -> Inputs:
    names = {ref: _tensor_name(path, network.calls[ref.call].layer.name) for path, ref in _paths(network.inputs)}
    if unknown := [name for name in specs if name not in names.values()]:
        raise UsageError(f"the model has no input {unknown[0]}: it has {', '.join(names.values())}")
    types = {}
    for ref, name in names.items():
        entry = network.calls[ref.call].layer
        if entry.config.get("ragged"):
            raise UnsupportedError(f"the input {name} is ragged, and ONNX has no such tensors: pad it and use a mask")
        types[name] = _typed(name, dtype_of(entry.config.get("dtype")), entry.input_shape, specs.get(name))
    nested = map_leaves(names.__getitem__, network.inputs)
    return Inputs(types, (nested[0] if isinstance(nested, list) and len(nested) == 1 else nested,))


def _undeclared(model: Layer, specs: dict[str, InputSpec], arrays: dict[Any, Any]) -> Inputs:
    """A subclassed model, or a sequential one with no Input. The options, the sample or its last build tell."""
    parameters = inspect.signature(model.source.call).parameters.values() if model.source and not model.network else ()
    required = [
        p.name
        for p in parameters
        if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD and p.name != "training"
    ]
    required = required or ["input"]
    known: dict[Any, tuple[Any, Any]] = {key: _sample_type(array, model) for key, array in arrays.items()}
    known = known or _built_for(model, required)
    keys = [key for key in known if isinstance(key, str)]
    count = len(known) or len(specs) or len(required)
    if specs and len(specs) != count and not set(specs) <= set(keys):
        raise UsageError(f"--inputs names {len(specs)} of the model's {count} inputs: name them all, in order")
    names = keys or list(specs) or (required if len(required) == count else unique(required[:1] * count))
    types = {}
    for name, (dtype, shape) in zip(
        names, known.values() if known else [(_first_dtype(model), None)] * count, strict=True
    ):
        spec = specs.get(name)
        types[name] = _typed(name, dtype, None if spec and spec.shape is not None else shape, spec)
    if len(required) > 1:
        return Inputs(types, tuple(required if set(required) == set(names) else names))
    if keys and keys != required:
        return Inputs(types, (dict(zip(keys, keys, strict=True)),))
    return Inputs(types, (names[0] if count == 1 else names,))


def _first_dtype(model: Layer) -> Any:
    first = next((layer for layer in model.parts.values() if layer.kind != "InputLayer"), None)
    return STRING if first and first.kind in _TAKES_STRINGS else model.dtype


def _built_for(model: Layer, required: list[str]) -> dict[Any, tuple[Any, Any]]:
    """The shapes that Keras 3 noted when the model was built, less the batch."""
    shapes = list((getattr(model.source, "_build_shapes_dict", None) or {}).values())
    given = shapes[0] if len(shapes) == 1 and len(required) == 1 else shapes

    def is_shape(item: Any) -> bool:
        return (
            isinstance(item, list | tuple)
            and bool(item)
            and all(dim is None or isinstance(dim, int | np.integer) for dim in item)
        )

    found = {0: given} if is_shape(given) else given if isinstance(given, dict) else dict(enumerate(given or ()))
    if not all(map(is_shape, found.values())):
        return {}
    return {key: (_first_dtype(model), [None, *shape[1:]]) for key, shape in found.items()}


def choose_outputs(model: Layer, wanted: Iterable[str]) -> dict[str, Ref] | None:
    """What `--outputs` picks in a functional or sequential model: its outputs, or any of its layers, by name."""
    network, wanted = model.network, list(wanted)
    if not wanted or network is None:
        return None
    places = [place for place, call in enumerate(network.calls) if call.layer.kind != "InputLayer"]
    offered = dict(zip(unique(network.calls[place].layer.name for place in places), map(Ref, places), strict=True))
    offered |= name_outputs(model, network.outputs)
    if unknown := [name for name in wanted if name not in offered]:
        outputs = ", ".join(name_outputs(model, network.outputs))
        raise UsageError(f"the model has no output or layer {unknown[0]}: its outputs are {outputs}")
    return {name: offered[name] for name in wanted}
