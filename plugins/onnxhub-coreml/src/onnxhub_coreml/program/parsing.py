"""Turns a program's operations into actions. Constants are no actions: each goes to the ops that read it."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Step, Value
from onnxhub_coreml import steps
from onnxhub_coreml.features import interface
from onnxhub_coreml.messages import Message
from onnxhub_coreml.ops import OPS
from onnxhub_coreml.program.constants import EXPRESSIONS, read_value, shape_of, widened
from onnxhub_coreml.reader import Blobs
from onnxhub_coreml.steps import Action, Results

Arguments = dict[str, list[str | Array]]
"""For each parameter: constants, and the names of values that the program computes."""
_OPSETS = ("CoreML5", "CoreML6", "CoreML7", "CoreML8", "CoreML9")
_CONTROL = {"cond": "pred", "while_loop": "loop_vars"}
_signature = functools.cache(inspect.signature)


@dataclass(frozen=True)
class Block:
    """A branch, or the condition or body of a loop."""

    inputs: list[str]
    actions: list[Action]
    outputs: list[str]

    @property
    def captures(self) -> list[str]:
        """What it reads from outside."""
        ending = Action("output", "", self.outputs, [])
        return [name for name in steps.free_names([*self.actions, ending]) if name not in self.inputs]

    def run(self, op: Builder, outer: Mapping[str, Value], *inputs: Value) -> list[Value]:
        """Its outputs for these inputs."""
        given = {**outer, **dict(zip(self.inputs, inputs, strict=True))}
        return steps.fetch(steps.run(op, self.actions, given), self.outputs)


class ProgramParser:
    """Reads one program."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._constants: dict[str, Array] = {}
        self.classes: Array | None = None

    def actions(self, spec: Message) -> list[Action]:
        """Those of the default function."""
        functions = {entry.key: entry.value for entry in spec.mlProgram.functions}
        function = functions[spec.description.defaultFunctionName or "main"]
        if function.opset not in _OPSETS:
            raise UnsupportedError(f"its opset {function.opset[:40]!r} is not one of {_OPSETS[0]} to {_OPSETS[-1]}")
        blocks = {entry.key: entry.value for entry in function.block_specializations}
        names = [feature.name for feature in interface(spec).input]
        entries = [Action("input", name, [name], [name], _widen) for name in names]
        return entries + self._block(blocks[function.opset]).actions

    def _block(self, block: Message) -> Block:
        actions = []
        for operation in block.operations:
            if operation.type in EXPRESSIONS:
                self._compute(operation)
            else:
                actions.append(self._action(operation))
        for name in block.outputs:
            if name in self._constants:
                actions.append(Action("const", name, [], [name], functools.partial(_constant, self._constants[name])))
        return Block([named.name for named in block.inputs], actions, list(block.outputs))

    def _arguments(self, operation: Message) -> Arguments:
        return {entry.key: list(map(self._bound, entry.value.arguments)) for entry in operation.inputs}

    def _bound(self, binding: Message) -> str | Array:
        if binding.HasField("value"):
            return read_value(binding.value, self._blobs)
        name: str = binding.name
        return self._constants.get(name, name)

    def _compute(self, operation: Message) -> None:
        """Before iOS 18 the parameters are attributes."""
        function = EXPRESSIONS[operation.type]
        arguments = self._arguments(operation)
        for entry in operation.attributes:
            if entry.key in _signature(function).parameters:
                arguments[entry.key] = [read_value(entry.value, self._blobs)]
        if fault := _fault(function, arguments, all_constant=True):
            raise UnsupportedError(f"a {operation.type} cannot be converted: {fault}")
        if operation.type != "const":
            self._blobs.reserve(sum(math.prod(shape_of(named.type)) for named in operation.outputs))
        results = function(**{name: items[0] for name, items in arguments.items()})
        self._constants.update(zip((named.name for named in operation.outputs), results, strict=True))

    def _action(self, operation: Message) -> Action:
        kind, arguments = operation.type, self._arguments(operation)
        reads = [item for items in arguments.values() for item in items if isinstance(item, str)]
        writes = [named.name for named in operation.outputs]
        function = OPS.get(kind)
        if kind == "classify":
            self.classes = widened(np.asarray(arguments.pop("classes")[0]))
            function = functools.partial(_classify, self.classes)
        if function is None and kind not in _CONTROL:
            return Action(kind, writes[0], reads, writes)
        if function is None:
            blocks = [self._block(block) for block in operation.blocks]
            reads += [name for block in blocks for name in block.captures]
            build = functools.partial(_control, kind, blocks, arguments, reads)
            return Action(kind, writes[0], reads, writes, build)
        if fault := _fault(function, arguments):
            return Action(kind, writes[0], reads, writes, refusal=fault)
        stated = [named.type for named in operation.outputs]
        return Action(kind, writes[0], reads, writes, functools.partial(_call, function, arguments, reads, stated))


def _fault(function: Callable[..., object], arguments: Arguments, *, all_constant: bool = False) -> str:
    """Why the function cannot take these arguments, if so."""
    parameters = _signature(function).parameters
    for name, items in arguments.items():
        if name not in parameters or name == "op":
            return f"its parameter {name} is not supported"
        needs_constant = all_constant or parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        if needs_constant and any(isinstance(item, str) for item in items):
            return f"its {name} is computed, and only a constant is supported"
    return ""


def _call(
    function: Callable[..., Results],
    arguments: Arguments,
    reads: Sequence[str],
    stated: Sequence[Message],
    op: Builder,
    *inputs: Value,
) -> Results:
    computed = dict(zip(reads, inputs, strict=True))
    parameters = _signature(function).parameters
    given: dict[str, object] = {}
    for name, items in arguments.items():
        if parameters[name].kind is inspect.Parameter.KEYWORD_ONLY:
            given[name] = np.asarray(items[0]).tolist()
        elif name == "values":
            given[name] = _values(op, items, computed)
        else:
            (given[name],) = _values(op, items, computed)
    built = function(op, **given)
    results = [built] if isinstance(built, Value) else built
    for x, kind in zip(results, stated, strict=False):
        if kind.HasField("tensor") and x.shape is None:
            x.refine((None,) * len(kind.tensor.dimensions))
    return results


def _values(op: Builder, items: Sequence[str | Array], computed: Mapping[str, Value]) -> list[Value]:
    return [computed[item] if isinstance(item, str) else _constant(item, op) for item in items]


def _constant(content: Array, op: Builder) -> Value:
    return op.constant(widened(content))


def _widen(op: Builder, x: Value) -> Value:
    return x.astype(np.float32 if x.dtype.kind == "f" else np.int64)


def _classify(classes: Array, op: Builder, probabilities: Value) -> Results:
    return steps.classify(op, probabilities, classes)


def _control(
    kind: str, blocks: Sequence[Block], arguments: Arguments, reads: Sequence[str], op: Builder, *inputs: Value
) -> list[Value]:
    outer = dict(zip(reads, inputs, strict=True))
    given = _values(op, arguments[_CONTROL[kind]], outer)
    if kind == "cond":
        then, otherwise = (functools.partial(block.run, op, outer) for block in blocks)
        return op.if_(op.Reshape(given[0], np.zeros(0, np.int64)), then, otherwise)
    condition, body = blocks

    def goes_on(state: Sequence[Value]) -> Value:
        return op.Reshape(condition.run(op, outer, *state)[0], np.zeros(0, np.int64))

    def turn(_: Value, *state: Value) -> Step:
        after = body.run(op, outer, *state)
        return Step(after, condition=goes_on(after))

    return op.loop(turn, given, condition=goes_on(given))
