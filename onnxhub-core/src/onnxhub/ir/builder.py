"""What converters write the ONNX graph with. `op.Relu(x)` builds any op of opset 21 or ai.onnx.ml 5."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.context import ConversionContext
from onnxhub.ir import control, schemas
from onnxhub.ir.annotations import DOUBTED, HINTS, Check, Hint, Rule
from onnxhub.ir.evaluation import evaluate
from onnxhub.ir.guards import add_guard
from onnxhub.ir.inference import Memo, infer
from onnxhub.ir.schemas import Attributes, Signature
from onnxhub.ir.topology import Operator, Topology
from onnxhub.ir.types import INT64, STRING, DTypeLike, TensorType, set_type
from onnxhub.ir.values import Inputs, Operand, Value
from onnxhub.ir.writer import Writer
from onnxhub.options import Options


class Builder:
    """Builds ONNX nodes, and knows each one's type at once. `op.Name(*inputs, **attributes)` gives its first output.

    Python and NumPy operands become constants of the dtype that the op wants. Equal nodes are built once.
    `options`, `notices` and `metadata` are those of the conversion.
    """

    def __init__(
        self, options: Options | None = None, graph: ir.Graph | None = None, context: ConversionContext | None = None
    ) -> None:
        self.context = context or ConversionContext(options or Options())
        self.options = self.context.options
        self.notices = self.context.notices
        self.metadata = self.context.metadata
        self.graph = ir.Graph([], [], nodes=[], name="main") if graph is None else graph
        self.operator: Operator | None = None
        """The operator being converted."""
        self.writer = Writer(self, self._emit)
        """For core's passes. It is no part of the public API."""
        self._memo: Memo = {}

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if not name[0].isupper() or schemas.domain_of(name) is None:
            raise AttributeError(f"{name} is no op of opset 21 or ai.onnx.ml 5, and no method of the builder")
        return lambda *inputs, **attributes: self.node(name, *inputs, **attributes)[0]

    def node(
        self,
        name: str,
        /,
        *operands: Operand,
        outputs: int | Sequence[TensorType] | None = None,
        domain: str | None = None,
        **attributes: Any,
    ) -> list[Value]:
        """Builds one node, and gives all its outputs.

        `outputs` is their count or their types. An op that has no schema here must state its `domain` and its types.
        An operand or attribute that is None is left out.
        """
        if domain is None:
            domain = schemas.domain_of(name) or ""
        signature = schemas.written_signature(name, domain)
        inputs = self._operands(signature, operands)
        if name == "Pad" and len(inputs) == 4 and (axes := inputs[3]) is not None:
            inputs[3] = axes.astype(INT64)  # onnx's own inference reads no other type
        attributes = schemas.coerce_attributes(signature, attributes)
        if isinstance(outputs, Sequence):
            return self.writer.build(name, domain, inputs, attributes, outputs)
        if signature is None:
            raise TypeError(f"{name} has no schema at opset 21: state its domain, and its types in `outputs`")
        count = outputs or _output_count(signature, inputs, attributes)
        types = infer(signature, inputs, attributes, count, self._memo)
        return self.writer.build(name, domain, inputs, attributes, types)

    def constant(self, given: Operand, dtype: DTypeLike = None) -> Value:
        """A constant that shares the array's memory. A Value passes through. Either is cast to `dtype` if need be."""
        if not isinstance(given, Value):
            return self.writer.constant(schemas.as_array(given, dtype))
        return given if dtype is None else given.astype(dtype)

    def input(self, name: str | None, given: TensorType) -> Value:
        """Adds an input of the type `given` to the whole graph or, with no name, to the body being written."""
        raw = ir.Value(name=name)
        set_type(raw, given)
        graph = self.writer.block.graph if name is None else self.graph
        graph.inputs.append(raw)
        return Value(self, raw, given)

    @property
    def inputs(self) -> list[Value]:
        """The whole graph's inputs so far."""
        return [self.writer.wrap(raw) for raw in self.graph.inputs]

    def size(self, x: Value, axis: int) -> Value:
        """One dim of `x`, as an int64 scalar."""
        if axis < 0 and x.shape is not None:
            axis += x.rank
        return self.Gather(self.Shape(x), axis)

    def vector(self, *items: int | Value | Sequence[int]) -> Value:
        """Joins ints, integer scalars and integer vectors into one int64 vector, such as a shape."""
        if not any(isinstance(item, Value) for item in items):
            return self.constant(np.hstack([np.zeros(0, INT64), *map(np.asarray, items)]), INT64)
        parts = [self.constant(item, INT64) for item in items]
        vectors = [part if len(part.shape or ()) == 1 else self.Reshape(part, [-1]) for part in parts]
        return self.Concat(*vectors, axis=0)

    def full(self, shape: Value | Sequence[int | Value], fill: Operand, dtype: DTypeLike) -> Value:
        """A tensor of this shape and dtype, in which every item is `fill`."""
        if not isinstance(shape, Value):
            shape = self.vector(*shape)
        item = schemas.as_array([fill], dtype)
        if item.dtype == STRING:
            return self.Expand(item.reshape(()), shape)
        return self.ConstantOfShape(shape, value=item)

    def if_(self, condition: Value, then: control.Branch, otherwise: control.Branch) -> list[Value]:
        """An If. Each branch takes nothing and returns a list of values. Both may read any value built so far."""
        return control.if_(self.writer, condition, then, otherwise)

    def loop(
        self,
        body: Callable[..., control.Step],
        state: Sequence[Operand] = (),
        *,
        trips: Value | int | None = None,
        condition: Value | None = None,
        keeps_shape: bool = False,
    ) -> list[Value]:
        """A Loop, in which `body(i, *state)` returns a `Step`. Gives the last state, then each scanned value stacked.

        It ends after `trips` turns, or when a condition is false: `condition` is the one before the first turn.
        A body that changes a state's shape is built again with looser ones. `keeps_shape` promises that it does not.
        """
        return control.loop(self.writer, body, state, trips, condition, keeps_shape)

    def scan(
        self, body: Callable[..., control.Step], state: Sequence[Operand], sequences: Sequence[Value]
    ) -> list[Value]:
        """A Scan, in which `body(*state, *items)` runs along the sequences' first axis. A state keeps its shape."""
        return control.scan(self.writer, body, state, sequences)

    def inline(self, body: Topology, *inputs: object) -> list[Any]:
        """Converts a nested topology here, as the branch of an If or the body of a Loop. Gives its outputs."""
        return evaluate(self, body, inputs)

    def convert(self, model: object, x: object, name: str) -> Any:
        """Parses and converts a model that turns up only now, as when traced code calls a fitted estimator.

        `x` is its input, and `name` extends the path in messages. Gives what its converter returns.
        """
        assert self.context.convert_part is not None
        return self.context.convert_part(model, x, f"{self.writer.path}/{name}")

    def require(self, holds: Value, message: str, *, domain: bool = False) -> None:
        """Makes the graph fail with this message, as the source does, unless all of `holds` is true.

        `domain` says that `holds` is the range on which a step is defined, as for a logarithm. `onnxhub run` leaves a
        row outside it empty, as it does one with a gap, where it stops at any other fault.
        """
        if holds.const is None or not holds.const.all():
            add_guard(self.writer, ~holds, Rule(Check.FAULTS, message, domain))

    def require_finite(self, x: Value, *, allow_nan: bool = False) -> None:
        """Gives no answer for a row of `x` that holds an infinity or, unless that is allowed, NaN.

        It is cheaper than `require`, since the checks of a pipeline's steps are merged.
        """
        if x.dtype.kind != "f":
            return
        if allow_nan:
            rule = Rule(Check.NO_INFINITY, "a value is infinite, or too large", out_of_domain=True)
        else:
            rule = Rule(Check.FINITE, "a value is missing (NaN), infinite, or too large", out_of_domain=True)
        if x.const is None or not np.isfinite(x.const).all():
            add_guard(self.writer, x, rule)

    def hint(
        self,
        x: Value,
        values: Operand = (),
        *,
        words: Sequence[str] = (),
        bounds: tuple[float, float] | None = None,
        categorical: bool = False,
    ) -> None:
        """Tells verification what to try for `x`. It finds thresholds, categories and table sizes without a hint.

        `values` are whole rows, or a flat list for every column. `words` are what to make texts of. `bounds` is the
        closed range that the model accepts. `categorical` asks for a column of that type.
        """
        hint = Hint(np.asarray(values), tuple(words), bounds, categorical)
        HINTS.set(x.raw, (*HINTS.get(x.raw), hint))

    def hint_thresholds(self, x: Value, rows: Operand) -> None:
        """Tells verification to try `x` at and beside the values in these rows, which it cannot find within a body."""
        HINTS.set(x.raw, (*HINTS.get(x.raw), Hint(np.asarray(rows), are_thresholds=True)))

    def doubt(self, rows: Value) -> None:
        """Marks the rows (bool, first axis N) whose answer hangs on rounding, or on a tie that is broken at will.

        Verification reports such a row instead of failing on it. The file does not hold this computation.
        """
        DOUBTED.set(rows.raw, True)

    def notice(self, text: str) -> None:
        """Adds a line to the summary."""
        self.context.notice(text)

    @property
    def given_sample(self) -> object:
        """The rows as the user gave them, or None."""
        return None if self.context.sample is None else self.context.sample.given

    @property
    def has_sample(self) -> bool:
        """Whether the user gave rows to verify with."""
        return self.context.sample is not None

    @property
    def must_verify(self) -> bool:
        """Set by a converter whose work only a comparison can show to be right. It overrules `verify=False`."""
        return self.context.must_verify

    @must_verify.setter
    def must_verify(self, value: bool) -> None:
        self.context.must_verify = value

    def _operands(self, signature: Signature | None, operands: Sequence[Operand]) -> list[Value | None]:
        """Each operand as a Value, less the Nones at the end."""
        inputs: list[Value | None] = []
        for index, x in enumerate(operands):
            if x is None or isinstance(x, Value):
                inputs.append(x)
            elif signature is None:
                inputs.append(self.constant(x))
            else:
                inputs.append(self.constant(x, schemas.operand_dtype(signature, index, operands)))
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    def _emit(
        self, name: str, domain: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]
    ) -> list[Value]:
        """Writes a node that is needed. The lowering builder overrides this, to write it for another opset."""
        written = schemas.make_attributes(schemas.written_signature(name, domain), attributes)
        return self.writer.append(name, domain, inputs, written, types)


def _output_count(signature: Signature, inputs: Inputs, attributes: Attributes) -> int:
    """How many outputs a node has if the caller does not say."""
    if signature.schema.name == "Split" and len(inputs) > 1 and (sizes := inputs[1]) is not None:
        count = sizes.dims[0]
        if not isinstance(count, int):
            raise TypeError("a Split into an unknown number of parts must state its `outputs`")
        return count
    return int(attributes.get("num_outputs") or max(signature.schema.min_output, 1))
