"""What front ends and parsers write the topology through."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from onnxhub import limits
from onnxhub.context import ConversionContext, SavedFile
from onnxhub.errors import OnnxHubError, UnsupportedError, explained
from onnxhub.ir.answers import MAIN_METHODS
from onnxhub.ir.builder import Builder
from onnxhub.ir.input_checks import may_call_check_array, repeat_input_check
from onnxhub.ir.tables import Table
from onnxhub.ir.topology import Operator, Topology, Variable
from onnxhub.ir.types import TensorType
from onnxhub.ir.values import Value
from onnxhub.options import Options
from onnxhub.plugins.claims import Handlers, handlers
from onnxhub.plugins.hookspecs import Claim, Kind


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
    saved_file: SavedFile | None = None
    """What core knows of the file that the model came from. None for a model in memory."""
    _opset: int = 21
    _depth: int = 0
    _handlers: dict[Kind, Handlers] = field(default_factory=dict)

    def input(self, name: str = "", type: TensorType | None = None) -> Variable:
        """Declares an input. Those of the whole model need a name and a type; those of a body need neither."""
        shape = type.shape if type is not None else None
        if math.prod(dim for dim in shape or () if isinstance(dim, int)) > limits.INPUT_ITEMS:
            raise OnnxHubError(
                f"the input {name} is {type}, and the limit for one input is {limits.INPUT_ITEMS:,} items: "
                "if the model is sound, save it with smaller or free sizes"
            )
        self.topology.inputs.append(variable := Variable(name, type))
        return variable

    def output(self, name: str, variable: Variable) -> None:
        """Declares an output. One of the whole model must come to a Value or a Table."""
        self.topology.outputs.append((name, variable))

    def body(self, name: str) -> Scope:
        """A nested topology. Pass its `topology` to a converter, which builds it with `op.inline`."""
        self.topology.bodies.append(topology := Topology())
        return dataclasses.replace(self._inside(name), topology=topology)

    def saved_with(self, package: str, release: str) -> None:
        """Notes the release that the model's file states, for the summary. A model in memory has none."""
        if self.saved_file is not None and release:
            self.saved_file.releases[package] = release

    def supports(self, kind: Kind) -> bool:
        """Whether an installed plugin parses or converts this kind."""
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
        name = attributes.pop("name", "")
        inner = dataclasses.replace(self._inside(name), attributes=attributes)
        try:
            if inner._depth > limits.NESTING:
                raise UnsupportedError(f"it is nested over {limits.NESTING} deep, or holds itself")
            if parser := inner._find(kind).parse:
                return parser.function(inner, source, *inputs)
        except Exception as error:
            operator = inner._append(kind, source, inputs, outputs)
            operator.refusal = explained(error)
            operator.cause = error
            return _variables(operator, outputs)
        return inner.add(source, *inputs, outputs=outputs, kind=kind, **attributes)

    @overload
    def add(self, source: Any, /, *inputs: Variable, outputs: int, **attributes: Any) -> list[Variable]: ...
    @overload
    def add(self, source: Any, /, *inputs: Variable, outputs: None = None, **attributes: Any) -> Variable: ...
    def add(self, source: Any, /, *inputs: Variable, outputs: int | None = None, **attributes: Any) -> Any:
        """Like `parse`, but straight to the kind's converter. A parser joins its parts' results this way."""
        kind = attributes.pop("kind", type(source))
        found = self._find(kind)
        operator = self._inside(attributes.pop("name", ""))._append(kind, source, inputs, outputs)
        if found.shapes:
            operator.calculate = found.shapes.function
        if found.convert:
            operator.convert = _with_input_check(found.convert, source)
            operator.takes = found.convert.takes
            operator.attributes = attributes
        else:
            operator.refusal = found.refusal or "it has no converter"
        return _variables(operator, outputs)

    @overload
    def refuse(self, reason: str, /, *inputs: Variable, kind: Kind, name: str = "", outputs: int) -> list[Variable]: ...
    @overload
    def refuse(
        self, reason: str, /, *inputs: Variable, kind: Kind, name: str = "", outputs: None = None
    ) -> Variable: ...
    def refuse(self, reason: str, /, *inputs: Variable, kind: Kind, name: str = "", outputs: int | None = None) -> Any:
        """Adds an operator that cannot be converted, and gives its variables, so that parsing can go on.

        `kind` and `name` are what the message calls it.
        """
        operator = self._inside(name)._append(kind, None, inputs, outputs)
        operator.refusal = reason
        return _variables(operator, outputs)

    @overload
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: int) -> list[Variable]: ...
    @overload
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: None = None) -> Variable: ...
    def apply(self, function: Callable[..., Any], /, *inputs: Variable, outputs: int | None = None) -> Any:
        """Glue between operators: `function(op, *inputs)` gets its inputs as they were returned."""

        def convert(op: Builder, source: None, *values: object) -> list[object]:
            result = function(op, *values)
            return [result] if outputs is None else list(result)

        operator = self._append("", None, inputs, outputs)
        operator.convert = convert
        operator.takes = "anything"
        return _variables(operator, outputs)

    def _inside(self, name: str) -> Scope:
        path = "/".join(part for part in (self.path, name) if part)
        return dataclasses.replace(self, path=path, _depth=self._depth + 1)

    def _find(self, kind: Kind) -> Handlers:
        if kind not in self._handlers:
            self._handlers[kind] = handlers(kind, self._opset)
        return self._handlers[kind]

    def _append(self, kind: Kind, source: object, inputs: Sequence[Variable], outputs: int | None) -> Operator:
        variables = [Variable() for _ in range(1 if outputs is None else outputs)]
        operator = Operator(kind, source, self.path, inputs, variables)
        operator.path = self.path or operator.title
        self.topology.operators.append(operator)
        return operator


def root_scope(context: ConversionContext, opset: int) -> Scope:
    """The scope of a whole model. Its options, sample, notices and metadata are the context's own."""
    return Scope(
        Topology(),
        context.options,
        context.sample,
        notices=context.notices,
        metadata=context.metadata,
        saved_file=context.saved_file,
        _opset=opset,
    )


def _with_input_check(claim: Claim, source: object) -> Callable[..., Any]:
    """The converter, after the check of the input that its source makes with `check_array`.

    A fallback traces that call, and scikit-learn's own plugin knows when to repeat it. Other converters need not.
    """
    is_handled = claim.fallback or getattr(claim.function, "__module__", "").startswith("onnxhub_sklearn.")
    if is_handled or claim.takes == "anything":
        return claim.function
    method = next((getattr(source, name) for name in MAIN_METHODS if hasattr(source, name)), None)
    if method is None or not may_call_check_array(method):
        return claim.function

    def convert(op: Builder, source: object, x: Table | Value, *others: object) -> object:
        repeat_input_check(method, Table.of(x))
        return claim.function(op, source, x, *others)

    return convert


def _variables(operator: Operator, outputs: int | None) -> Variable | list[Variable]:
    return operator.outputs[0] if outputs is None else list(operator.outputs)
