"""A module as a whole model, and as a part of another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from onnxhub import UsageError
from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub.plugins import Reference, Scope
from onnxhub_torch import exporters, programs
from onnxhub_torch.calls import Call, for_inference
from onnxhub_torch.examples import Examples
from onnxhub_torch.messages import quiet
from onnxhub_torch.networks import build_call, random_outputs
from onnxhub_torch.plugin import registry
from onnxhub_torch.signature import Parameters, Signature, find_signature


@dataclass(frozen=True)
class Network:
    """What the one operator converts."""

    call: Call
    sample: Sequence[Array] | None
    program: Any


@registry.converter("torch.Module", takes="anything")
def convert_network(op: Builder, network: Network, *inputs: Value) -> dict[str, Value]:
    return build_call(op, network.call, inputs, network.sample, network.program)


@registry.front_end("torch.nn.modules.module.Module")
def from_module(scope: Scope, module: torch.nn.Module) -> Reference:
    twin = for_inference(module, scope.notices.append)
    return parse_call(scope, find_signature(scope, twin), type(module).__name__)


@registry.front_end("torch.export.exported_program.ExportedProgram")
def from_program(scope: Scope, program: Any) -> Reference:
    with quiet():
        stated = programs.stated_signature(program)
        unchecked = programs.stated_signature(program, checks_sizes=False).call
    asked = programs.as_asked(stated.types, scope.options.inputs)
    if asked != stated.types:
        return parse_call(scope, Signature(asked, unchecked), "the program")
    freed = Signature(programs.with_free_batch(asked), unchecked)
    if freed.types != stated.types and not scope.options.inputs:
        if _exports(freed):
            return parse_call(scope, freed, "the program")
        scope.notices.append(
            "the program has the size of its batch built in: export it with dynamic_shapes to free that"
        )
    return parse_call(scope, stated, "the program", program)


def _exports(signature: Signature) -> bool:
    """Whether a program's ops work on other sizes than it was exported for."""
    examples = Examples(list(signature.types.values()))
    try:
        arrays = examples.of_sizes(examples.sizes_for(signature.call))
        exporters.by_export(signature.call, list(map(torch.from_numpy, arrays)), examples.axes)
    except Exception:
        return False
    return True


def parse_call(scope: Scope, signature: Signature, title: str, program: Any = None) -> Reference:
    """Declares the inputs and the outputs. PyTorch's exporter runs once the inputs' types are final."""
    types, call = signature.types, signature.call
    sample = None if scope.sample is None else list(scope.sample.feeds(types, scope.metadata).values())
    inputs = [scope.input(name, given) for name, given in types.items()]
    result = scope.add(Network(call, sample, program), *inputs, kind="torch.Module", name=title)
    uncompared: list[str] = []  # known once it is converted

    def chosen(op: Builder, outputs: Mapping[str, Value], *given: Value) -> dict[str, Value]:
        for name in scope.options.outputs:
            if name not in outputs:
                raise UsageError(f"the model has no output {name}: it has {', '.join(outputs)}")
        uncompared[:] = random_outputs(call, Examples([x.type for x in given], sample))
        return {name: outputs[name] for name in scope.options.outputs or outputs}

    def run(feeds: Mapping[str, Array]) -> dict[str, Array]:
        with quiet():
            answers = call.answers([feeds[name] for name in types])
        return {name: answers[name] for name in scope.options.outputs or answers}

    scope.output("", scope.apply(chosen, result, *inputs))
    scope.metadata["source"] = f"torch {torch.__version__}"
    return Reference("PyTorch", run, uncompared=uncompared, is_guard=_is_rejection)


def _is_rejection(error: Exception) -> bool:
    """Whether it has failed on a value, as on an index past an embedding's end, and not on a shape."""
    return isinstance(error, IndexError) and "index out of range" in str(error)


def convert_part(op: Builder, module: torch.nn.Module, x: Any) -> dict[str, Value]:
    """For another plugin's `op.convert`. `x` is one input, or a dict of them by the names of `forward`."""
    twin = for_inference(module, op.notice)
    parameters = Parameters.of(twin)
    given = x if isinstance(x, Mapping) else {parameters.first(1)[0]: x}
    return build_call(op, parameters.call(twin, list(given)), list(map(as_tensor, given.values())))


def as_tensor(x: Answers | Table | Value) -> Value:
    """What an earlier step gives, as one tensor."""
    if isinstance(x, Answers):
        x = x.table()
    return x if isinstance(x, Value) else x.tensor()
