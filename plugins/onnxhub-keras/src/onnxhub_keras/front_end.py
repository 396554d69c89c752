"""Lays a Keras model out as core's topology: one operator for each call of a layer."""

import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnxhub import OnnxHubError, UnsupportedError, UsageError
from onnxhub.ir import Answers, Array, Builder, Table, Value, Variable
from onnxhub.plugins import Reference, Scope
from onnxhub_keras import loading, releases, tasks
from onnxhub_keras.dispatch import Dispatcher, has_plugin_converter, operation_of
from onnxhub_keras.elsewhere import open_elsewhere
from onnxhub_keras.layers.table import LAYERS
from onnxhub_keras.masks import Masked
from onnxhub_keras.network import Call, Layer, Network, Ref, find, leaves, map_leaves, parse_version, resolve
from onnxhub_keras.ops.random import is_random
from onnxhub_keras.ops.table import OPERATIONS
from onnxhub_keras.plugin import registry
from onnxhub_keras.preflight import check_own_activations, faults, needs_code
from onnxhub_keras.reference import KerasRunner, is_guard
from onnxhub_keras.signature import Inputs, choose_outputs, describe_inputs, name_outputs
from onnxhub_keras.sources.files import SavedModel, reading
from onnxhub_keras.sources.memory import Describer, to_numpy
from onnxhub_keras.sources.tfjs import labels_beside
from onnxhub_keras.states import find_states
from onnxhub_keras.tied_axes import tie_axes

_LAYER_CLASSES = (
    "keras.src.layers.layer.Layer",
    *(f"{package}.engine.base_layer.Layer" for package in ("tf_keras.src", "keras.src", "keras")),
)
_MODEL_CLASSES = (
    *(f"keras.src.models.{name}" for name in ("model.Model", "functional.Functional", "sequential.Sequential")),
    *(f"tf_keras.src.engine.{name}" for name in ("training.Model", "functional.Functional", "sequential.Sequential")),
)


@dataclass(frozen=True)
class Structure:
    """A result that is lists or dicts of tensors. It travels between operators as one."""

    tree: Any

    @property
    def value(self) -> Any:
        return leaves(self.tree)[0]

    @property
    def type(self) -> Any:
        return getattr(self.value, "type", None)


def _packed(result: Any) -> Any:
    return result if isinstance(result, Value) else Structure(result)


def _unpacked(places: list[int], given: tuple[Any, ...]) -> dict[int, Any]:
    return {place: x.tree if isinstance(x, Structure) else x for place, x in zip(places, given, strict=True)}


def _reads(tree: Any) -> list[int]:
    return sorted({ref.call for ref in find(Ref, tree)})


def _operation_kind(name: str) -> str:
    return f"keras.{name}" if name.startswith(("tf.", "random.")) else f"keras.ops.{name}"


@registry.converter(
    *(f"keras.{kind}" for kind in (*LAYERS, "Model", "Custom")),
    *map(_operation_kind, OPERATIONS),
    takes="anything",
)
def convert_call(op: Builder, call: Call, dispatcher: Dispatcher, *given: Any) -> Any:
    return _packed(dispatcher.step(call, _unpacked(_reads([call.args, call.kwargs]), given)))


def _kind(layer: Layer) -> str:
    if function := operation_of(layer):
        return _operation_kind(next(name for name, other in OPERATIONS.items() if other is function))
    return f"keras.{layer.kind if layer.kind in LAYERS or layer.network else 'Custom'}"


def _parse_call(scope: Scope, call: Call, dispatcher: Variable, variables: Mapping[int, Variable]) -> Variable:
    layer, reads = call.layer, _reads([call.args, call.kwargs])
    given = [variables[place] for place in reads]
    if has_plugin_converter(scope, layer):

        def arguments(op: Builder, *results: Any) -> list[Value]:
            return find(Value, resolve([call.args, call.kwargs], _unpacked(reads, results)))

        tensors = scope.apply(arguments, *given, outputs=len(find(Ref, [call.args, call.kwargs])))
        result = scope.parse(layer.source, *tensors, name=layer.name)
        return scope.apply(lambda op, y: Masked(y), result)
    if found := faults(layer):
        if layer.may_be_custom:
            found.append(layer.custom_class_hint)
        return scope.refuse("; ".join(found), *given, kind=f"keras.{layer.kind}", name=layer.name)
    return scope.parse(call, dispatcher, *given, kind=_kind(layer), name=layer.name)


def _as_network(model: Layer, inputs: Inputs) -> Network:
    """A subclassed model, or a lone layer, is a network of one call."""
    if model.network and len(leaves(model.network.inputs)) == len(inputs.types):
        return model.network
    entries = [Call(Layer("InputLayer", name, {}, model.version)) for name in leaves(inputs.args)]
    args = inputs.fill({call.layer.name: Ref(place, 0) for place, call in enumerate(entries)})
    return Network([*entries, Call(model, args)], args, Ref(len(entries)))


def _needed_calls(network: Network, outputs: Any) -> set[int]:
    needed = set(_reads(outputs))
    for place in reversed(range(len(network.calls))):
        if place in needed:
            needed.update(_reads([network.calls[place].args, network.calls[place].kwargs]))
    return needed


def _is_sampled_by_position(scope: Scope, count: int) -> bool:
    """Such a sample fits only a file that has all of the model's inputs."""
    return scope.sample is not None and list(scope.sample.arrays) == list(range(count))


def _name_classes(scope: Scope, results: Mapping[str, Any], labels: Sequence[str]) -> None:
    for name, y in results.items():
        if isinstance(y, Value) and y.shape and y.shape[-1] == len(labels):
            scope.metadata.update(classes=json.dumps(labels), class_scores=name)
            return
    scope.notices.append(f"the {len(labels)} labels of metadata.json fit no output, and are left out")


def _parse(
    scope: Scope,
    model: Layer,
    describe: Describer,
    source: Callable[[], Any] | str,
    elsewhere: Any = None,
    labels: Sequence[str] = (),
) -> Reference:
    """`source` gives the model in memory, or says why there is none. `elsewhere` is the model in another Python."""
    preprocesses = tasks.converts_preprocessor(model) and not tasks.is_given_tokens(model, scope)
    scope.notices.extend(tasks.left_out(model, preprocesses))
    if preprocesses:
        model = tasks.with_preprocessor(model, describe, pixel_dtype=tasks.pixel_dtype(scope))
    inputs = describe_inputs(model, scope)
    network, chosen = _as_network(model, inputs), choose_outputs(model, scope.options.outputs)
    outputs = chosen or network.outputs
    states = find_states(scope, model, describe, inputs)
    needed = _needed_calls(network, outputs)
    entries = dict(zip(leaves(inputs.args), leaves(network.inputs), strict=True))
    if chosen and not states.types and not _is_sampled_by_position(scope, len(entries)):
        entries = {name: ref for name, ref in entries.items() if ref.call in needed}
    types = {name: given for name, given in inputs.types.items() if name in entries} | states.types
    declared = {name: scope.input(name, given) for name, given in types.items()}
    dispatcher = scope.apply(
        lambda op, *values: Dispatcher(op, scope, describe, states.spread(values)),
        *map(declared.__getitem__, states.types),
    )

    variables = {}
    for name, ref in entries.items():
        fit = functools.partial(
            lambda op, dispatcher, x, entry: dispatcher.fit_to_input(entry, x), entry=network.calls[ref.call].layer
        )
        variables[ref.call] = scope.apply(fit, dispatcher, declared[name])
    for place in sorted(needed - set(variables)):
        variables[place] = _parse_call(scope, network.calls[place], dispatcher, variables)

    def named(results: Any) -> dict[str, Any]:
        found = name_outputs(model, results)
        if chosen is None and (unknown := [name for name in scope.options.outputs if name not in found]):
            raise UsageError(f"the model has no output {unknown[0]}: it has {', '.join(found)}")
        return found if chosen else {name: found[name] for name in scope.options.outputs or found}

    random_outputs: list[str] = []  # known once the layers are converted

    def gather(op: Builder, dispatcher: Dispatcher, *given: Any) -> dict[str, Value]:
        results = named(resolve(outputs, _unpacked(_reads(outputs), given))) | states.final(dispatcher.states)
        random_outputs[:] = [name for name, y in results.items() if isinstance(y, Value) and is_random(y)]
        if labels and not chosen:
            _name_classes(scope, results, labels)
        return results

    scope.output("", scope.apply(gather, dispatcher, *(variables[place] for place in _reads(outputs))))
    tie_axes(scope, declared)
    if any("float16" in layer.policy for layer in model.walk() if layer.kind != "InputLayer"):
        scope.notices.append(
            "its 16-bit layers compute in float32, and are compared with Keras doing the same:"
            " --precision float16 narrows them"
        )
    if elsewhere is not None:
        if chosen or states.types or preprocesses:
            raise UsageError("--source-python runs a whole model: not inner outputs, states or a preprocessor")

        def answers_elsewhere(feeds: Mapping[str, Array]) -> dict[str, Any]:
            return named(map_leaves(to_numpy, elsewhere.run(inputs.fill(feeds))))

        return Reference("Keras", answers_elsewhere, uncompared=random_outputs, is_guard=is_guard)
    if isinstance(source, str):
        return Reference("Keras", None, source, uncompared=random_outputs)
    runner = KerasRunner(functools.cache(source), inputs, states, network, preprocesses)

    def answers(feeds: Mapping[str, Array]) -> dict[str, Any]:
        if len(entries) < len(inputs.types):
            return named(resolve(chosen, runner.steps(feeds)))
        results, final = runner.run(feeds)
        return named(resolve(chosen, runner.steps(feeds)) if chosen else results) | final

    def steps(feeds: Mapping[str, Array]) -> dict[Variable, Any]:
        return {variables[place]: leaves(y)[0] for place, y in runner.steps(feeds).items() if place in variables}

    return Reference(
        "Keras",
        answers,
        steps=steps if network is model.network else None,
        uncompared=random_outputs,
        is_guard=is_guard,
    )


@registry.front_end(*_LAYER_CLASSES)
def in_memory(scope: Scope, source: Any) -> Reference:
    if scope.options.plugin.get("weights"):
        raise UsageError("weights= goes with the path of a model.json: load them into a model in memory yourself")
    describe = Describer()
    model = describe(source)
    scope.metadata["keras_version"] = ".".join(map(str, model.version))
    return _parse(scope, model, describe, lambda: source)


@registry.parser(*_MODEL_CLASSES)
def as_part(scope: Scope, source: Any, x: Variable) -> Variable:
    """A model in a chain, or one that traced code calls."""
    describe = Describer()
    model = describe(source)

    def call(op: Builder, given: Any) -> Answers:
        tensors = map_leaves(_as_tensor, given)
        return Answers(predict=Dispatcher(op, scope, describe).call(model, tensors))

    return scope.apply(call, x)


@registry.parser(SavedModel)
def file_as_part(scope: Scope, saved: SavedModel, x: Variable) -> Variable:
    assert saved.in_keras is not None
    loaded = saved.in_keras()
    if obstacle := _why_not_comparable(saved, saved.describe()):
        raise UnsupportedError(obstacle)
    return scope.parse(loaded, x)


def _as_tensor(x: Answers | Table | Value) -> Value:
    if isinstance(x, Answers):
        x = x.table()
    tensor = x if isinstance(x, Value) else x.tensor()
    if tensor.dtype.kind == "f":
        # What a network makes of NaN depends on the backend's kernels.
        tensor.op.hint(tensor, bounds=(-math.inf, math.inf))
    return tensor


@registry.front_end(SavedModel)
def from_file(scope: Scope, saved: SavedModel) -> Reference:
    model, options = saved.describe(), scope.options
    own = loading.user_objects(options)
    if saved.found_beside:
        scope.notices.append(f"the file holds weights only, so the layers are those of {saved.path.name} beside it")
    with reading(saved.path):
        obstacle, custom = loading.why_not_loadable(saved, options), needs_code(model, own)
    if saved.is_version_stated:
        scope.saved_with("keras", saved.version.removesuffix("-tf"))
    elsewhere = open_elsewhere(scope, saved)
    if custom:
        advice = "" if obstacle else ": give their code with --import FILE.py, or convert the model in memory"
        try:
            if obstacle:
                raise OnnxHubError(obstacle)
            loaded = loading.load_with_keras(saved, options)
        except OnnxHubError as error:
            listed = ", ".join(custom[:8]) + (f" and {len(custom) - 8} more" if len(custom) > 8 else "")
            raise UnsupportedError(f"{saved.path.name} has custom parts, {listed}{advice}\n  {error}") from error
        describe = Describer(parse_version(saved.version))
        model = describe(loaded)
        check_own_activations(saved, model)
        scope.metadata["keras_version"] = saved.version
        return _parse(scope, model, describe, _why_not_comparable(saved, model) or (lambda: loaded), elsewhere)

    def load() -> Any:
        try:
            return loading.load_with_keras(saved, options)
        except OnnxHubError as error:
            return UnsupportedError(str(error))

    saved.add_weights(model)
    if saved.is_version_stated:
        scope.metadata["keras_version"] = saved.version
    if model.legacy and any(layer.config.get("activation") == "gelu" for layer in model.walk()):
        scope.notices.append("gelu is taken to be Keras's own: if it was your function, give it with --import FILE.py")
    labels = [] if saved.tfjs_weights is None else labels_beside(saved.path)
    with reading(saved.path):
        source = obstacle or _why_not_comparable(saved, model) or load
        return _parse(scope, model, Describer(), source, elsewhere, labels)


def _why_not_comparable(saved: SavedModel, model: Layer) -> str | None:
    installed = loading.installed_version(loading.package_for(saved))
    if not installed or not (parts := releases.differences(model, installed)):
        return None
    return (
        f"the installed Keras treats {' and '.join(parts)} differently from the one that saved it:"
        f" install keras=={saved.version}"
    )
