"""Builds a file's nodes again through our builder, at opset 21.

A node takes the first of these ways that it has: a local function, a guard of ours, staying whole, a rule, the body
that onnx defines it by, the same op at opset 21, and passing through.
"""

from __future__ import annotations

import functools
import inspect
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.frontends.onnx import guards, rules, standard, whole_ops  # noqa: F401 - importing the rules fills the table
from onnxhub.frontends.onnx.graph import Function, Graph, Node, OnnxModel, Parameter
from onnxhub.frontends.onnx.table import Result, RuleFunction, rules_for
from onnxhub.ir import Builder, Value, schemas
from onnxhub.ir.schemas import Signature
from onnxhub.ir.types import dtype_name
from onnxhub.ir.values import Inputs
from onnxhub.nn.recurrent import keeping_nan
from onnxhub.opsets.plan import DEFAULT, Plan
from onnxhub.opsets.table import DECOMPOSITIONS, RULES

_SIGNS_OF_A_BAD_NODE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError)
_signature = functools.cache(inspect.signature)


@dataclass(frozen=True)
class Frame:
    """The values that one graph's nodes can read, and the place where their copies are written."""

    op: Builder
    model: OnnxModel
    plan: Plan
    graph: Graph
    values: dict[str, Value | None] = field(default_factory=dict)
    outer: Frame | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """In a function: the attributes of its call."""
    path: str = ""
    """In a function: that of its call."""
    keeps_nan: bool = False
    """Whether the source is a framework, which carries a NaN through a recurrent layer where onnxruntime does not."""

    def value(self, name: str) -> Value | None:
        if name not in self.values and name in self.graph.constants:
            self.values[name] = self.op.constant(self.graph.constants[name])
        if name in self.values or not name or self.outer is None:
            return self.values.get(name)
        return self.outer.value(name)

    def run(self, inputs: Inputs) -> list[Value]:
        """Builds the whole graph, and gives its outputs."""
        self.values.update(zip(self.graph.inputs, inputs, strict=True))
        for node in self.graph.nodes:
            self.build(node)
        results = [x for name in self.graph.outputs if (x := self.value(name)) is not None]
        if len(results) < len(self.graph.outputs):
            raise ValueError("it gives an input that was left out")
        return results

    def build(self, node: Node) -> None:
        """Builds one node, and notes its outputs."""
        path = self.path or node.path
        try:
            with self.op.writer.on_behalf_of(path):
                made = self._outputs(node, path)
        except OnnxHubError:
            raise
        except _SIGNS_OF_A_BAD_NODE as error:
            raise UnsupportedError(f"{node.title} is not valid here: {error}") from error
        results = [made] if isinstance(made, Value) else list(made or ())
        if self.keeps_nan and node.title in ("LSTM", "GRU"):
            results = self._with_nan(node, results)
        for index, name in enumerate(node.outputs):
            if name and (index >= len(results) or results[index] is None):
                raise UnsupportedError(f"the output {index} of {node.title} cannot be converted")
            if name:
                self.values[name] = results[index]

    def _with_nan(self, node: Node, results: Sequence[Any]) -> list[Any]:
        x, _, _, _, lengths = map(self.value, [*node.inputs, "", ""][:5])
        assert x is not None
        with self.op.writer.on_behalf_of(self.path):
            return keeping_nan(self.op, x, lengths, node.attributes.get("direction", "forward"), results)

    def _outputs(self, node: Node, path: str) -> Result:
        op = self.op
        inputs = list(map(self.value, node.inputs))
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = self._attributes(node)
        if function := self.model.function_of(node):
            return self._call(function, inputs, attributes, path)
        if signature := standard.signature_of(node):
            standard.check_node(node, signature, inputs, attributes)
        if self.model.is_ours and (guarded := guards.raised(op, node, inputs, attributes)) is not None:
            return guarded

        stays_whole = (signature or rules_for(node)) and whole_ops.is_better_whole(op, node, inputs, self.plan)
        if stays_whole and (whole := whole_ops.kept_whole(op, node, inputs, attributes, self.plan)):
            return whole
        for rule in rules_for(node):
            if (result := _applied(rule, op, node, inputs, attributes)) is not None:
                return result
        if signature is None:
            return whole_ops.passed_through(op, node, inputs, attributes, self.plan, self.graph.types)
        if self._needs_its_body(node, signature):
            body = standard.function_body(node, signature, inputs, attributes)
            results = iter(self._call(body, inputs, attributes, path))
            return [next(results) if name else None for name in node.outputs]
        return _same_op(op, node, signature, inputs, attributes)

    def _attributes(self, node: Node) -> dict[str, Any]:
        attributes = {}
        for name, given in node.attributes.items():
            value = self.arguments.get(given.name) if isinstance(given, Parameter) else given
            if isinstance(value, Graph):
                attributes[name] = Body(value, self)
            elif value is not None:
                attributes[name] = value
        return attributes

    def _call(self, function: Function, inputs: Inputs, attributes: Mapping[str, Any], path: str) -> list[Value]:
        arguments = ChainMap(dict(attributes), dict(function.defaults))
        frame = Frame(self.op, self.model, self.plan, function.body, arguments=arguments, path=path)
        left_out = [None] * (len(function.body.inputs) - len(inputs))
        return frame.run([*inputs, *left_out])

    def _needs_its_body(self, node: Node, signature: Signature) -> bool:
        """Whether onnx defines the op by others, and it has no other way to the opset that is asked for."""
        name = node.op_type
        if not standard.has_function_body(signature) or name in DECOMPOSITIONS or RULES.get(name):
            return False
        if signature.schema.since_version > DEFAULT:
            return True
        return schemas.signature(name, "", self.plan.opset) is None or not self.plan.has_op(name)


@dataclass(frozen=True)
class Body:
    """What a rule gets for an attribute that is a graph. Calling it builds that graph's nodes."""

    graph: Graph
    outer: Frame

    def __call__(self, *inputs: Value) -> list[Value]:
        return replace(self.outer, graph=self.graph, values={}, outer=self.outer).run(inputs)


def _applied(rule: RuleFunction, op: Builder, node: Node, inputs: Inputs, attributes: Mapping[str, Any]) -> Result:
    parameters = _signature(rule).parameters
    kinds = {parameter.kind for parameter in parameters.values()}
    unhandled = [] if inspect.Parameter.VAR_KEYWORD in kinds else sorted(attributes.keys() - parameters.keys())
    if unhandled:
        raise UnsupportedError(f"{node.title} with the attribute {unhandled[0]} cannot be converted")
    return rule(op, node, *inputs, **attributes)


def _same_op(
    op: Builder, node: Node, signature: Signature, inputs: Inputs, attributes: Mapping[str, Any]
) -> Sequence[Value]:
    attributes = standard.as_written(node, signature, attributes)
    written = schemas.written_signature(node.op_type, node.domain)
    assert written is not None
    for index, x in enumerate(inputs):
        if x is not None and not x.type.sequence and x.dtype not in written.allowed[written.input(index)]:
            raise UnsupportedError(f"{node.title} of {dtype_name(x.dtype)} is not available below opset {node.version}")
    count = standard.output_count(node, signature)
    return op.node(node.op_type, *inputs, domain=node.domain, outputs=count, **attributes)
