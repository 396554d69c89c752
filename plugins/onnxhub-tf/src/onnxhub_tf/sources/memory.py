"""Reads a tf.function, concrete function, tf.Module, tf.Graph, session or GraphDef of the running process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from onnxhub import OnnxHubError
from onnxhub.plugins import InputSpec
from onnxhub_tf.formats import op_defs, protos
from onnxhub_tf.formats.values import Array, DType
from onnxhub_tf.graph.library import Library, split_name
from onnxhub_tf.sources import sessions, standalone
from onnxhub_tf.sources.files import table_initialisers
from onnxhub_tf.sources.source import DEFAULT_SIGNATURE, Fetcher, LiveResource, Signature, Source, choose_signature

# Makes the arguments to trace a function with, where it states none itself.
Specs = Callable[[], tuple[list[Any], dict[str, Any]] | None]


def read_object(model: Any, signature: str | None, specs: Specs) -> Source:
    if isinstance(model, tf.compat.v1.GraphDef):
        library = _library(model)
        setup = table_initialisers(library)
        start = sessions.Loader(standalone.graph_message, (model, setup))
        return Source("the GraphDef", library, start, version=tf.__version__, setup=setup)
    if isinstance(model, tf.compat.v1.Session):
        return _from_session(model)
    if isinstance(model, tf.Graph):
        session = tf.compat.v1.get_default_session()
        if session is not None and session.graph is model:
            return _from_session(session)
        return replace(read_object(model.as_graph_def(add_shapes=True), None, specs), name="the graph")
    if isinstance(model, tf.types.experimental.Callable):
        return _from_function(_traced(model, specs), DEFAULT_SIGNATURE)
    functions = functions_of(model)
    name = choose_signature(functions, signature, type(model).__name__)
    return _from_function(_traced(functions[name], specs), name)


def trace_arguments(inputs: Sequence[InputSpec], sample: Any) -> tuple[list[Any], dict[str, Any]] | None:
    """From `inputs` if they state types and shapes, or else from the sample, with the first dim free."""
    if inputs and all(spec.dtype and spec.shape is not None for spec in inputs):
        shapes = [[dim if isinstance(dim, int) else None for dim in spec.shape or ()] for spec in inputs]
        return [tf.TensorSpec(shape, spec.dtype, spec.name) for spec, shape in zip(inputs, shapes, strict=True)], {}
    if sample is None:
        return None
    stated = {spec.name: spec for spec in inputs}
    specs = {}
    for key, array in sample.arrays.items():
        spec = stated.get(
            key, inputs[key] if isinstance(key, int) and len(inputs) == len(sample.arrays) else InputSpec("")
        )
        dims = (None, *array.shape[1:])[: array.ndim] if spec.shape is None else spec.shape
        shape = [dim if isinstance(dim, int) else None for dim in dims]
        specs[key] = tf.TensorSpec(shape, spec.dtype or array.dtype, spec.name or None)
    return ([], specs) if all(isinstance(key, str) for key in specs) else (list(specs.values()), {})


def functions_of(module: Any) -> dict[str, Any]:
    """A loaded model's signatures, or else a module's tf.functions. Calling the module is its default signature."""
    if signatures := getattr(module, "signatures", None):
        return dict(signatures)
    function_type = tf.types.experimental.Callable
    attributes = {name: value for kind in reversed(type(module).__mro__) for name, value in vars(kind).items()}
    names = [name for name, value in (attributes | vars(module)).items() if isinstance(value, function_type)]
    functions = {DEFAULT_SIGNATURE if name == "__call__" else name: getattr(module, name) for name in names}
    if callable(module) and not functions:
        return {DEFAULT_SIGNATURE: tf.function(module.__call__)}
    return {name: function for name, function in functions.items() if not name.startswith("_")}


def _traced(function: Any, specs: Specs) -> Any:
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        return function
    arguments = ([], {}) if function.input_signature is not None else specs()
    if arguments is None:
        raise OnnxHubError(
            "the tf.function has no input_signature: give it one, or pass a sample, "
            'or inputs such as ["x=float32[N,4]"]'
        )
    try:
        return function.get_concrete_function(*arguments[0], **arguments[1])
    except (TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise OnnxHubError(f"TensorFlow cannot trace the function on these inputs: {cause}") from error


def _library(graph_def: Any) -> Library:
    from tensorflow.python.framework import op_def_registry

    ours = protos.parse("GraphDef", graph_def.SerializeToString(), "the graph")
    ops = {node.op for nodes in (ours.node, *(f.node_def for f in ours.library.function)) for node in nodes}
    definitions = [op_def_registry.get(op) for op in ops if op_defs.known(op) is None]
    return Library(ours, [protos.parse("OpDef", found.SerializeToString(), "an op") for found in definitions if found])


def _raw(value: Any) -> Array:
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)


def _export(handle: Any, key_type: DType, value_type: DType) -> Any:
    types = {"Tkeys": tf.as_dtype(key_type), "Tvalues": tf.as_dtype(value_type)}
    return tf.raw_ops.LookupTableExportV2(table_handle=handle, **types)


@dataclass(frozen=True)
class _Captured:
    handle: Any

    def value(self) -> Array:
        if not (data := self.handle._handle_data) or not data.shape_and_type:
            raise OnnxHubError("the function uses a resource that is neither a variable nor a lookup table")
        return _raw(tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=data.shape_and_type[0].dtype).numpy())

    def items(self, key_type: DType, value_type: DType) -> tuple[Array, Array]:
        keys, values = (part.numpy() for part in _export(self.handle, key_type, value_type))
        # A hash table's order changes from run to run, and the file's bytes must not.
        order: Any = np.argsort(keys.reshape(len(keys), -1)[:, 0], kind="stable") if len(keys) else []
        return keys[order], values[order]


def _session_value(session: Any, name: str) -> Array:
    """Reads through an op that the graph already has, since the source model is never changed."""
    tensor = session.graph.get_tensor_by_name(f"{name}:0")
    if tensor.dtype == tf.resource:
        reads = [op for op in tensor.consumers() if op.type == "ReadVariableOp"]
        tensor = min(reads, key=lambda op: len(op.control_inputs)).outputs[0]
    try:
        return _raw(session.run(tensor))
    except tf.errors.OpError:
        raise OnnxHubError(f"the session has no value for {name}: initialise or restore it") from None


def _from_session(session: Any) -> Source:
    library = _library(session.graph.as_graph_def(add_shapes=True))
    return Source(
        "the session",
        library,
        partial(sessions.in_session, session),
        version=tf.__version__,
        setup=table_initialisers(library),
        live=partial(_session_value, session),
    )


def _from_function(function: Any, signature: str) -> Source:
    graph_def = function.graph.as_graph_def(add_shapes=True)
    count = len(function.inputs) - len(function.captured_inputs)
    captures = {t.name: value for t, value in zip(function.inputs[count:], function.captured_inputs, strict=True)}
    given: dict[str, Array | LiveResource] = {
        split_name(name)[0]: _Captured(value) if value.dtype == tf.resource else _raw(value.numpy())
        for name, value in captures.items()
    }
    inputs = {tensor.op.name: tensor.name for tensor in function.inputs[:count]}
    outputs = dict(zip(_output_names(function), (tensor.name for tensor in function.outputs), strict=False))

    def run(feeds: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        tensors = {name: tf.constant(x, function.graph.get_tensor_by_name(name).dtype) for name, x in feeds.items()}
        if tensors.keys() == set(inputs.values()) and set(fetches) <= set(outputs.values()):
            results = function._call_flat([tensors[name] for name in inputs.values()], function.captured_inputs)
            by_name = dict(zip(outputs.values(), _leaves(results), strict=True))
            return [sessions.to_numpy(by_name[name].numpy()) for name in fetches]

        def part() -> Any:
            bound = {name: tf.identity(value) for name, value in (captures | tensors).items()}
            return tf.graph_util.import_graph_def(function.graph.as_graph_def(), bound, list(fetches), name="")

        return [sessions.to_numpy(value.numpy()) for value in tf.compat.v1.wrap_function(part, [])()]

    def start() -> Fetcher:
        return run

    name = function.graph.name
    return Source(
        name, _library(graph_def), start, {signature: Signature(inputs, outputs)}, tf.__version__, given=given
    )


def _leaves(structure: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(structure, expand_composites=True) if leaf is not None]


def _output_names(function: Any) -> list[str]:
    """As a SavedModel names them: by a dict's keys, or else by position."""
    structure = function.structured_outputs
    leaves = _leaves(structure)
    if isinstance(structure, Mapping) and len(structure) == len(leaves):
        return [str(key) for key in sorted(structure)]
    return [f"output_{index}" for index in range(len(leaves))]
