"""Runs the Keras model itself, for verification. The model is left as it was found."""

import contextlib
import copy
import functools
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from onnxhub import OnnxHubError
from onnxhub_keras.layers.table import LAYERS
from onnxhub_keras.network import Array, Layer, Ref, find, leaves, map_leaves, resolve
from onnxhub_keras.sources.memory import package_of, to_numpy

_WINDOWS = ("kernel_size", "pool_size", "frame_length")


def first_message(error: BaseException) -> str:
    """The first line of an error that tells something. Keras wraps it in a heading, bold type and arguments."""
    lines = re.sub(r"\x1b\[\d+m|\{\{function_node \S+\}\} ", "", str(error)).splitlines()
    return next((line for line in lines if line.strip() and not line.startswith("Exception encountered")), "")


def _inner_layers(model: Any) -> list[Any]:
    return list(model._flatten_layers()) if hasattr(model, "_flatten_layers") else []


def _is_half_precision(layer: Any) -> bool:
    return "float16" in (layer.compute_dtype or "") and type(layer).__name__ != "InputLayer"


def _widened(layer: Any) -> dict[str, Any]:
    """The attributes that make a layer compute in float32."""
    policy = copy.copy(layer.dtype_policy)
    policy._compute_dtype = "float32"
    changes = {"_dtype_policy": policy}
    if "_compute_dtype_object" in vars(layer):
        changes["_compute_dtype_object"] = sys.modules["tensorflow"].float32
    for name, value in vars(layer).items():
        if (
            "float16" in str(getattr(value, "dtype", ""))
            and hasattr(value, "__array__")
            and not hasattr(value, "assign")
        ):
            changes[name] = _as_tensor(layer, to_numpy(value).astype("float32"))
    return changes


@contextlib.contextmanager
def full_precision(model: Any) -> Iterator[None]:
    """Has the layers that compute in 16 bits compute in float32, as the graph does."""
    with contextlib.ExitStack() as stack:
        for layer in filter(_is_half_precision, _inner_layers(model)):
            changes = _widened(layer)
            stack.callback(vars(layer).update, {name: vars(layer)[name] for name in changes})
            vars(layer).update(changes)
        yield


def _as_tensor(model: Any, array: Array) -> Any:
    package = package_of(model)
    if package.backend.backend() == "tensorflow":
        return sys.modules["tensorflow"].constant(array, "string" if array.dtype == object else None)
    return array if array.dtype == object else package.ops.convert_to_tensor(array)


def _as_array(result: Any) -> Array:
    if type(result).__name__ == "SparseTensor":
        result = sys.modules["tensorflow"].sparse.to_dense(result)
    return to_numpy(result)


def stateful_layers(model: Any) -> list[Any]:
    return [layer for layer in _inner_layers(model) if hasattr(layer, "cell") and getattr(layer, "stateful", False)]


@contextlib.contextmanager
def _from_state(variables: Sequence[Any], state: Sequence[Array]) -> Iterator[None]:
    before = [to_numpy(variable).copy() for variable in variables]
    try:
        for variable, array in zip(variables, state, strict=True):
            variable.assign(array)
        yield
    finally:
        for variable, array in zip(variables, before, strict=True):
            variable.assign(array)


def _seeds_kept(model: Any) -> contextlib.AbstractContextManager[None]:
    """Each draw moves the seed of its generator on."""
    generators = [generator for layer in _inner_layers(model) for generator in getattr(layer, "_seed_generators", ())]
    seeds = [generator.state for generator in generators]
    return _from_state(seeds, [to_numpy(seed) for seed in seeds])


@contextlib.contextmanager
def _windows_must_fit(model: Any) -> Iterator[None]:
    """On some processors, TensorFlow answers an input shorter than a window with an empty result, not an error."""

    def checked(call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def run(*args: Any, **kwargs: Any) -> Any:
            result = call(*args, **kwargs)
            if any(0 in tuple(y.shape)[1:] for y in leaves(result)):
                raise OnnxHubError("the input is smaller than a layer's window")
            return result

        return run

    with contextlib.ExitStack() as stack:
        for layer in _inner_layers(model):
            if type(layer).__name__ in LAYERS and any(hasattr(layer, name) for name in _WINDOWS):
                own = vars(layer)
                if "call" in own:
                    stack.callback(own.update, call=own["call"])
                else:
                    stack.callback(own.pop, "call")
                own["call"] = checked(layer.call)
        yield


def run_model(model: Any, args: Any, variables: Sequence[Any], state: Sequence[Array]) -> tuple[Any, list[Array]]:
    """The model's results as arrays, and the state that it ends in."""
    with full_precision(model), _from_state(variables, state), _seeds_kept(model), _windows_must_fit(model):
        mode = {} if type(model).__name__ == "FeatureSpace" else {"training": False}
        results = model(*map_leaves(lambda array: _as_tensor(model, array), args), **mode)
        arrays = map_leaves(lambda y: None if y is None else _as_array(y), results)
        return arrays, [to_numpy(variable).copy() for variable in variables]


def run_steps(
    model: Layer, inputs: Sequence[Array | None], variables: Sequence[Any], state: Sequence[Array]
) -> Mapping[int, Any]:
    """The result of each call of a functional or sequential model in memory.

    Calls that need an absent input are left out.
    """
    network, source = model.network, model.source
    assert network is not None
    given = zip(leaves(network.inputs), inputs, strict=True)
    results = {ref.call: _as_tensor(source, array) for ref, array in given if array is not None}
    with full_precision(source), _from_state(variables, state), _seeds_kept(source):
        for place, call in enumerate(network.calls):
            can_run = all(ref.call in results for ref in find(Ref, [call.args, call.kwargs]))
            if call.layer.kind != "InputLayer" and can_run:
                kwargs = resolve(call.kwargs, results)
                if model.legacy or getattr(call.layer.source, "_call_has_training_arg", False):
                    kwargs["training"] = False
                results[place] = call.layer.source(*resolve(call.args, results), **kwargs)
    return {place: map_leaves(_as_array, result) for place, result in results.items()}
