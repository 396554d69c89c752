"""A model that its plugin converts only as a whole, such as a SavedModel or a Spark pipeline, as a part of another."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub.data.samples import Sample
from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.frontends.onnx.sources import SOURCES
from onnxhub.interface import Interface
from onnxhub.ir import STRING, Answers, Array, Builder, Step, Table, TensorType, Topology, Value, Variable
from onnxhub.options import InputSpec
from onnxhub.plugins.claims import converted_base, front_end
from onnxhub.plugins.hookspecs import Claim, Reference
from onnxhub.plugins.scope import Scope

Outputs = dict[str, Value]


def whole_front_end(kind: type) -> Claim | None:
    """Core's own for ONNX, or a plugin's."""
    if not issubclass(kind, SOURCES):
        return front_end(kind)
    from onnxhub.frontends.onnx.frontend import parse_onnx  # its rules use onnxhub.ml, which imports this module

    return Claim(parse_onnx)


def needs_embedding(model: object, *, is_last: bool) -> bool:
    """A network that can be parsed as a part still has no `transform`, and so cannot feed another model that way."""
    if hasattr(model, "get_params") or whole_front_end(type(model)) is None:
        return False
    return not is_last or converted_base(type(model)) is None or not hasattr(model, "predict")


def _is_one_row(given: TensorType) -> bool:
    return (given.shape or ())[:1] == (1,)


@dataclass(eq=False)
class Embedded:
    """Its plugin's front end fills a nested topology, and tells how to run the source."""

    model: object
    title: str
    wanted: Sequence[str] = ()
    """The outputs to keep, or else the usual ones."""
    specs: Sequence[InputSpec] = ()
    """The types of its inputs, for a function that states none."""
    reference: Reference = field(default_factory=lambda: Reference("", None))
    _topology: Topology = field(default_factory=Topology)
    _metadata: dict[str, str] = field(default_factory=dict)
    _goes_by_row: bool = False
    """Whether it takes one row at a time, as exporters have it by default."""

    def parse_first(self, scope: Scope) -> Variable:
        """Its inputs become those of the whole graph."""
        self._metadata = scope.metadata
        if scope.options.missing_string:
            self._metadata["missing_string"] = scope.options.missing_string
        self._open(scope, scope.options.inputs, scope.sample)
        return scope.apply(self._inlined, *(scope.input(name, given) for name, given in self._inputs.items()))

    def parse(self, scope: Scope, x: Variable) -> Variable:
        """It takes its inputs from what `x` comes to."""
        self._metadata = {"missing_string": scope.options.missing_string or ""}
        self._open(scope, self.specs, None)
        self._goes_by_row = isinstance(self.model, SOURCES) and all(map(_is_one_row, self._inputs.values()))
        build = self._row_by_row if self._goes_by_row else self._inlined
        return scope.apply(lambda op, given: build(op, *self._fed(op, given)), x)

    def only_output(self, op: Builder, outputs: Outputs) -> Answers:
        if len(outputs) > 1:
            example = f"{self.title}:{next(iter(outputs))}"
            raise UnsupportedError(f"{self.title} gives {', '.join(outputs)}: name the one to use, as in {example}")
        (x,) = outputs.values()
        return Answers(predict=x, transform=x)

    def outputs(self, rows: object) -> Mapping[str, Any]:
        """The source's answers."""
        assert self.reference.run is not None
        is_feeds = isinstance(rows, Mapping) and rows.keys() == self._inputs.keys()
        types = {name: self._for_a_batch(given) for name, given in self._inputs.items()}
        feeds: Any = rows if is_feeds else Sample(rows, whole=True).feeds(types, self._metadata)
        if not self._goes_by_row:
            return self.reference.run(feeds)
        answers = []
        for row in zip(*feeds.values(), strict=True):
            answers.append(self.reference.run({name: x[None] for name, x in zip(feeds, row, strict=True)}))
        return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}

    def _for_a_batch(self, given: TensorType) -> TensorType:
        return TensorType(given.dtype, (None, *(given.shape or ())[1:])) if self._goes_by_row else given

    def predict(self, rows: object) -> Array:
        (result,) = self.outputs(rows).values()
        return np.asarray(result)

    transform = predict

    @property
    def _inputs(self) -> dict[str, TensorType]:
        return {x.name: x.type for x in self._topology.inputs if isinstance(x.type, TensorType)}

    def _open(self, scope: Scope, specs: Sequence[InputSpec], sample: object) -> None:
        claim = whole_front_end(type(self.model))
        assert claim is not None
        options = dataclasses.replace(
            scope.options, inputs=tuple(specs), outputs=tuple(self.wanted), source_python=None
        )
        body = dataclasses.replace(scope.body(self.title), options=options, sample=sample, metadata=self._metadata)
        self.reference = claim.function(body, self.model)
        self._topology = body.topology
        if not self._inputs:  # an estimator declares its inputs only as it reads them
            raise OnnxHubError(
                f"{self.title} has no transform, and cannot stand here in a chain: "
                "give the models in order, or call them in a function and convert that"
            )
        if self.reference.partial:
            raise UnsupportedError(f"{self.title} is incomplete: {self.reference.partial}")

    def _inlined(self, op: Builder, *inputs: Value) -> Outputs:
        outputs: Outputs = {}
        for (name, _), result in zip(self._topology.outputs, op.inline(self._topology, *inputs), strict=True):
            parts = result if isinstance(result, Mapping) else {name: result}
            outputs |= {key: x if isinstance(x, Value) else Table.of(x).tensor() for key, x in parts.items()}
        return outputs

    def _row_by_row(self, op: Builder, *inputs: Value) -> Outputs:
        outputs: Outputs = {}

        def one_row(*row: Value) -> Step:
            outputs.update(self._inlined(op, *(x[None] for x in row)))
            if not all(_is_one_row(x.type) for x in outputs.values()):
                raise UnsupportedError(f"{self.title} takes one row, and does not give one: save it with a free size")
            return Step(scanned=[op.Squeeze(x, [0]) for x in outputs.values()])

        stacked = op.scan(one_row, [], inputs)
        return dict(zip(outputs, stacked, strict=True))

    def _fed(self, op: Builder, given: Answers | Table | Value | Sequence[Value] | Outputs) -> list[Value]:
        """One value for each of its inputs, matched as `GraphInputs` matches a table's columns."""
        inputs = self._inputs
        if isinstance(given, Answers):
            given = given["transform"]
        if isinstance(given, Table):
            given = self._columns(given)
        elif isinstance(given, Value):
            given = [given] if len(inputs) == 1 else self._columns(Table.of(given))
        if isinstance(given, Mapping):
            given = [given[name] for name in inputs if name in given]
        if len(given) != len(inputs):
            raise UnsupportedError(f"{self.title} takes {', '.join(inputs)}, and gets {len(given)} of them")
        return [self._as_input(op, x, name) for x, name in zip(given, inputs, strict=True)]

    def _columns(self, table: Table) -> list[Value]:
        inputs = self._inputs
        if table.names is not None and inputs.keys() <= set(table.names):
            return [table.column(name, given.dtype) for name, given in inputs.items()]
        knows_names = Interface.read(self._metadata).feature_names is not None
        if len(inputs) == 1 and not (knows_names and table.names is not None):
            (given,) = inputs.values()
            return [table.matrix(STRING) if given.dtype == STRING else table.tensor()]
        raise UnsupportedError(
            f"{self.title} takes {', '.join(inputs)} by name: have the step before it give a frame with those columns"
        )

    def _as_input(self, op: Builder, x: Value, name: str) -> Value:
        wanted = self._for_a_batch(self._inputs[name])
        if wanted.shape is not None and len(wanted.shape) == 1 and x.shape is not None and x.shape[1:] == (1,):
            x = x[:, 0]
        elif wanted.shape is not None and len(wanted.shape) == 2 and x.rank == 1:
            x = x[:, None]
        is_alike = (x.dtype == STRING) == (wanted.dtype == STRING)
        if not is_alike or not wanted.admits(TensorType(wanted.dtype, x.shape)):
            raise UnsupportedError(f"{self.title} takes {name} as {wanted}, and gets {x.type}")
        if wanted.shape and isinstance(wanted.shape[0], int):
            raise UnsupportedError(f"{self.title} takes batches of {wanted.shape[0]} only: save it with a free size")
        if x.dtype.kind == "f" and not self.reference.tabular:
            # What a network makes of NaN depends on its framework's kernels.
            op.hint(x, bounds=(-np.inf, np.inf))
        return x.astype(wanted.dtype)
