"""What front ends and parsers write the topology through."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, overload

from onnxhub import limits
from onnxhub.errors import UnsupportedError, explained
from onnxhub.ir.topology import Operator, Topology, Variable
from onnxhub.ir.types import TensorType
from onnxhub.options import Options
from onnxhub.plugins.claims import Handlers, handlers
from onnxhub.plugins.hookspecs import Kind


@dataclass(frozen=True)
class Scope:
    """One place in the source model. A refusal is noted and parsing goes on, so that all are reported together."""

    topology: Topology
    options: Options
    sample: Any = None
    """The user's `onnxhub.verify.Sample`, or None."""
    path: str = ""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """What the caller of `parse` passed on."""
    notices: list[str] = field(default_factory=list)
    """Lines for the summary."""
    metadata: dict[str, str] = field(default_factory=dict)
    """Entries for the file's metadata."""
    _opset: int = 21
    _dtypes: Mapping[str, str] = field(default_factory=dict)
    _depth: int = 0
    _handlers: dict[Kind, Handlers] = field(default_factory=dict)

    def input(self, name: str = "", type: TensorType | None = None) -> Variable:
        """Declares an input. Those of the whole model need a name and a type; those of a body need neither."""
        self.topology.inputs.append(variable := Variable(name, type))
        return variable

    def output(self, name: str, variable: Variable) -> None:
        """Declares an output. One of the whole model must come to a Value or a Table."""
        self.topology.outputs.append((name, variable))

    def body(self, name: str) -> Scope:
        """A nested topology. Pass its `topology` to a converter, which builds it with `op.inline`."""
        self.topology.bodies.append(topology := Topology())
        return dataclasses.replace(self._inside(name), topology=topology)

    def supports(self, kind: Kind) -> bool:
        return self._find(kind).refusal is None

    @overload
    def parse(self, source: Any, /, *inputs: Variable, outputs: int, **attributes: Any) -> list[Variable]: ...
    @overload
    def parse(self, source: Any, /, *inputs: Variable, outputs: None = None, **attributes: Any) -> Variable: ...
    def parse(self, source: Any, /, *inputs: Variable, outputs: int | None = None, **attributes: Any) -> Any:
        """Adds a part of the model, whichever plugin handles it. Gives one variable, or a list if `outputs` is a count.

        `name` extends the path in messages, and `kind` stands in for the source's class. Other keywords reach the
        part's parser as `scope.attributes`, or its converter as `op.operator.attributes`.
        """
        kind = attributes.pop("kind", type(source))
        inner = dataclasses.replace(self._inside(attributes.pop("name", "")), attributes=attributes)
        try:
            parser = inner._find(kind).parse
            if inner._depth > limits.NESTING:
                raise UnsupportedError(f"it is nested over {limits.NESTING} deep, or holds itself")
            if parser:
                return parser.function(inner, source, *inputs)
        except Exception as error:
            return inner._operator(kind, source, inputs, outputs, refusal=explained(error), cause=error)
        return inner.add(source, *inputs, outputs=outputs, kind=kind, **attributes)

    @overload
    def add(self, source: Any, /, *inputs: Variable, outputs: int, **attributes: Any) -> list[Variable]: ...
    @overload
    def add(self, source: Any, /, *inputs: Variable, outputs: None = None, **attributes: Any) -> Variable: ...
    def add(self, source: Any, /, *inputs: Variable, outputs: int | None = None, **attributes: Any) -> Any:
        """Like `parse`, but straight to the kind's converter. A parser joins its parts' results this way."""
        found = self._find(kind := attributes.pop("kind", type(source)))
        inner = self._inside(attributes.pop("name")) if "name" in attributes else self
        if found.convert is None:
            return inner._operator(kind, source, inputs, outputs, refusal=found.refusal or "it has no converter")
        functions = {"convert": found.convert.function, "calculate": found.shapes and found.shapes.function}
        return inner._operator(
            kind, source, inputs, outputs, attributes=attributes, takes=found.convert.takes, **functions
        )

    @overload
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: int) -> list[Variable]: ...
    @overload
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: None = None) -> Variable: ...
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: int | None = None) -> Any:
        """Glue between operators: `function(op, *inputs)` gets its inputs as they were returned."""

        def convert(op: Any, _: None, *values: Any) -> Any:
            return [function(op, *values)] if outputs is None else list(function(op, *values))

        return self._operator("", None, inputs, outputs, convert=convert, takes="anything")

    def _inside(self, name: str) -> Scope:
        path = "/".join(part for part in (self.path, name) if part)
        return dataclasses.replace(self, path=path, _depth=self._depth + 1)

    def _find(self, kind: Kind) -> Handlers:
        if kind not in self._handlers:
            self._handlers[kind] = handlers(kind, self._opset)
        return self._handlers[kind]

    def _operator(self, kind: Kind, source: Any, inputs: Any, outputs: int | None, **details: Any) -> Any:
        variables = [Variable() for _ in range(1 if outputs is None else outputs)]
        operator = Operator(kind, source, self.path, inputs, variables, **details)
        operator.path = self.path or operator.title
        self.topology.operators.append(operator)
        return variables[0] if outputs is None else variables
