"""Builds a call of a module in the graph: PyTorch exports it, and core replays the exported nodes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Value
from onnxhub.nn import inline_onnx
from onnxhub_torch import exporters, sizes
from onnxhub_torch.calls import Call, leaves
from onnxhub_torch.examples import Examples
from onnxhub_torch.exporters import Exported
from onnxhub_torch.messages import first_line, quiet, users_line

_WAY_OUT = "write that step with other ops, a branch with torch.where, or give --inputs fixed sizes"


def build_call(
    op: Builder, call: Call, inputs: Sequence[Value], sample: Sequence[Array] | None = None, program: Any = None
) -> dict[str, Value]:
    """The module's outputs by name. `program` is its saved export, if that has the free sizes that are wanted."""
    for x in inputs:
        if x.dtype == STRING:
            raise UnsupportedError("a module takes numbers, and gets strings: encode them first")
        if x.shape is None:
            raise UnsupportedError("a module does not say what it takes: give a sample, or --inputs 'x=float32[N,4]'")
    examples = Examples([x.type for x in inputs], sample)
    with _in_plain_modes():
        own_sizes = examples.sizes_for(call)
        names = _output_names(op, call, examples.of_sizes(own_sizes))
        exported, conditions = _export(call, examples, own_sizes, program)
    _refuse_training(exported.proto.graph)

    indices = _expose_indices(exported.proto.graph)
    results = inline_onnx(op, exported.proto, *inputs)
    if exported.program is not None:  # a trace states the sizes of its examples
        for x, port in zip(results, exported.proto.graph.output, strict=True):
            _refine(x, port)
    for x in results[len(results) - indices :]:
        op.require(x >= 0, "an index into an embedding is negative")
    pairs = zip(inputs, examples.axes, strict=True)
    sizes.guard(op, conditions, {name: op.size(x, axis) for x, free in pairs for axis, name in free.items()})
    return dict(zip(names, results[: len(results) - indices], strict=True))


def random_outputs(call: Call, examples: Examples) -> list[str]:
    """The outputs that change with the seed. One that changes with each call has state, which no file can keep."""
    arrays = examples.of_sizes(examples.sizes_for(call))
    runs = []
    for seed in (0, 0, 1):
        with quiet(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            runs.append(call.answers(arrays))
    first, again, reseeded = runs
    for name, x in first.items():
        if not np.array_equal(x, again[name], equal_nan=True):
            raise UnsupportedError(
                f"it gives another {name} at each call, so it keeps state or draws outside PyTorch: "
                "pass the state in as an input, and return the next one"
            )
    return [name for name, x in first.items() if not np.array_equal(x, reseeded[name], equal_nan=True)]


@contextlib.contextmanager
def _in_plain_modes() -> Iterator[None]:
    """Traced code may have switched on inference mode. Without gradients, attention would take a fused kernel."""
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        yield


def _refine(x: Value, port: onnx.ValueInfoProto) -> None:
    """With the fixed sizes that the exporter states."""
    if port.type.tensor_type.HasField("shape"):
        x.refine(tuple(dim.dim_value or None for dim in port.type.tensor_type.shape.dim))


def _output_names(op: Builder, call: Call, arrays: Sequence[Array]) -> list[str]:
    with quiet(), torch.no_grad():
        result = call.result(*(torch.from_numpy(np.array(array)) for array in arrays))
    others = [name for name, x in leaves(result) if isinstance(x, int | float | str | np.ndarray)]
    if others:
        raise UnsupportedError(f"its result {others[0]} is no tensor: return tensors only")
    with quiet():
        names = list(call.answers(arrays))
    if not names:
        raise UnsupportedError(f"it returns a {type(result).__name__}, which holds no tensor: return tensors")
    return names


def _export(call: Call, examples: Examples, own_sizes: sizes.Sizes, program: Any) -> tuple[Exported, list[Any]]:
    """By the first exporter that gives a graph for all inputs, with the conditions that must be guarded."""
    ways = [exporters.by_export, exporters.by_script, exporters.by_trace]
    if program is not None:
        ways = [lambda *_: exporters.of_program(program)]
    elif any(isinstance(part, torch.jit.ScriptModule) for part in call.modules()):
        ways = [exporters.by_trace]
    elif call.is_one_op:
        ways = [exporters.by_trace, exporters.by_export]  # a trace takes a tenth of the time
    failures = []
    for way in ways:
        tensors = [torch.from_numpy(array) for array in examples.of_sizes(own_sizes)]
        try:
            exported = way(call, tensors, examples.axes)
            with quiet():
                conditions = sizes.assumptions(exported, examples.axes)
                return exported, sizes.needing_guards(call, exported, conditions, own_sizes, examples.of_sizes)
        except exporters.StatefulError:
            raise
        except Exception as error:
            failures.append(error)
    cause = failures[0]
    raise UnsupportedError(f"{users_line(cause)}PyTorch cannot export it ({first_line(cause)}): {_WAY_OUT}") from cause


def _refuse_training(graph: onnx.GraphProto) -> None:
    """onnxruntime removes a live Dropout and others do not, so verification would not see it."""
    for node in _all_nodes(graph):
        learns = any(item.name == "training_mode" and item.i for item in node.attribute)
        drops = node.op_type == "Dropout" and len(node.input) > 2 and not _is_false(graph, node.input[2])
        if drops or (learns and len(node.output) > 1):
            raise UnsupportedError(
                f"its {node.op_type} is in training mode: call .eval() before you trace or export it, "
                "and pass training=self.training to functions such as dropout"
            )


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g)


def _is_false(graph: onnx.GraphProto, name: str) -> bool:
    stated = [node.attribute[0].t for node in _all_nodes(graph) if node.op_type == "Constant" and name in node.output]
    stated += [tensor for tensor in graph.initializer if tensor.name == name]
    return not name or any(not onnx.numpy_helper.to_array(tensor) for tensor in stated)


def _expose_indices(graph: onnx.GraphProto) -> int:
    """Adds the embeddings' indices as outputs, and counts them. Gather wraps a negative one, which PyTorch rejects."""
    tables = {tensor.name for tensor in graph.initializer if tensor.name.endswith("weight")}
    constants = {node.output[0] for node in graph.node if node.op_type == "Constant"}
    lookups = [node for node in graph.node if node.op_type == "Gather" and node.input[0] in tables]
    indices = list(dict.fromkeys(node.input[1] for node in lookups if node.input[1] not in constants))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in indices)
    return len(indices)
