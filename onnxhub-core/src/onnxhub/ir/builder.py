"""Writes the ONNX graph. `op.Relu(x)` builds any op of opset 21 or ai.onnx.ml 5, and knows its type at once."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import control, schemas
from onnxhub.ir.folding import fold
from onnxhub.ir.inference import Memo, infer
from onnxhub.ir.peephole import shortcut
from onnxhub.ir.types import INT64, STRING, Array, TensorType, set_type, type_of
from onnxhub.ir.values import Value
from onnxhub.options import Options

if TYPE_CHECKING:
    from onnxhub.ir.topology import Operator, Topology

RANDOM = (
    "Bernoulli",
    "Dropout",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)


_COMPARED_BYTES = 1 << 20
"""Equal constants are stored once, up to this size. Comparing larger ones would cost more time than it saves space."""


@dataclass(frozen=True)
class Hint:
    values: Array
    words: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    categorical: bool = False


@dataclass
class Frame:
    """The graph or body being written."""

    graph: ir.Graph
    before: ir.Node | None = None
    built: dict[Hashable, list[Value]] = field(default_factory=dict)
    guards: list[Value] = field(default_factory=list)


class Builder:
    """Python and NumPy operands become constants of the dtype that the op wants. Equal nodes are built once.

    Constants belong to no graph until the file is written: a raw value is one if it has a `const_value`.
    """

    def __init__(self, options: Options | None = None, graph: ir.Graph | None = None) -> None:
        self.options = options or Options()
        self.graph = ir.Graph([], [], nodes=[], name="main") if graph is None else graph
        self.operator: Operator | None = None
        """The operator being converted."""
        self.notices: list[str] = []
        self.metadata: dict[str, str] = {}
        """Goes into the file's metadata."""
        self.must_verify = False
        """Set by a converter whose work only a comparison can show to be right. It overrules `verify=False`."""
        self._path = ""
        self._converter: Callable[[Any, Any, str], Any] | None = None
        self._frames = [Frame(self.graph)]
        self._constants: dict[Hashable, Value] = {}
        self._memo: Memo = {}
        self._doubts: list[Value] = []

    def __getattr__(self, name: str) -> Callable[..., Value]:
        """`op.Name(*inputs, **attributes)` gives the op's first output. `node` gives them all."""
        if not name[0].isupper() or schemas.domain_of(name) is None:
            raise AttributeError(f"{name} is no op of opset 21 or ai.onnx.ml 5, and no method of the builder")
        return lambda *inputs, **attributes: self.node(name, *inputs, **attributes)[0]

    def node(
        self,
        name: str,
        /,
        *operands: Any,
        outputs: int | Sequence[TensorType] | None = None,
        domain: str | None = None,
        **attributes: Any,
    ) -> list[Value]:
        """Builds one node. `outputs` is their count, or their types, which an op of another domain must state."""
        domain = schemas.domain_of(name) or "" if domain is None else domain
        found = schemas.signature(name, domain, schemas.WRITTEN[domain]) if domain in schemas.WRITTEN else None
        inputs = self._operands(found, operands)
        attributes = schemas.coerce_attributes(found, attributes)
        if isinstance(outputs, Sequence):
            return self._build(name, domain, inputs, attributes, outputs)
        if found is None:
            raise TypeError(f"{name} has no schema at opset 21: state its domain, and its types in `outputs`")
        count = outputs or attributes.get("num_outputs") or max(found.schema.min_output, 1)
        if name == "Split" and len(inputs) > 1 and inputs[1] is not None and not outputs:
            count = inputs[1].dims[0]
        return self._build(name, domain, inputs, attributes, infer(found, inputs, attributes, int(count), self._memo))

    def constant(self, given: Any, dtype: Any = None) -> Value:
        """A constant that shares the array's memory. A Value passes through, cast if need be."""
        if isinstance(given, Value):
            return given if dtype is None else given.astype(dtype)
        array = schemas.as_array(given, dtype)
        key = schemas.array_key(array) if array.nbytes <= _COMPARED_BYTES else id(array)
        if key not in self._constants:
            value = Value(
                self, ir.Value(const_value=schemas.as_tensor(array)), TensorType(array.dtype, array.shape), array
            )
            set_type(value.raw, value.type)
            self._constants[key] = value
        return self._constants[key]

    def input(self, name: str | None, given: TensorType) -> Value:
        """Adds an input to the graph being written."""
        value = Value(self, ir.Value(name=name), given)
        set_type(value.raw, given)
        self._frames[-1 if name is None else 0].graph.inputs.append(value.raw)
        return value

    @property
    def inputs(self) -> list[Value]:
        """The whole graph's inputs so far."""
        return [self._wrap(raw) for raw in self.graph.inputs]

    def size(self, x: Value, axis: int) -> Value:
        """One dim of `x`, as an int64 scalar."""
        return self.Gather(self.Shape(x), axis if axis >= 0 or x.shape is None else axis + x.rank)

    def vector(self, *items: int | Value | Sequence[int]) -> Value:
        """Joins ints, integer scalars and integer vectors into one int64 vector, such as a shape."""
        if not any(isinstance(item, Value) for item in items):
            return self.constant(np.hstack([np.zeros(0, INT64), *map(np.asarray, items)]), INT64)
        parts = [self.constant(item, INT64) for item in items]
        return self.Concat(
            *(part if part.shape and len(part.shape) == 1 else self.Reshape(part, [-1]) for part in parts), axis=0
        )

    def full(self, shape: Value | Sequence[int | Value], fill: Any, dtype: Any) -> Value:
        sizes = shape if isinstance(shape, Value) else self.vector(*shape)
        value = schemas.as_array([fill], dtype)
        return (
            self.Expand(value.reshape(()), sizes) if value.dtype == STRING else self.ConstantOfShape(sizes, value=value)
        )

    def if_(self, condition: Value, then: control.Branch, otherwise: control.Branch) -> list[Value]:
        """Each branch takes nothing and returns a list of values. Both may read any value built so far."""
        return control.if_(self, condition, then, otherwise)

    def loop(
        self,
        body: Callable[..., control.Step],
        state: Sequence[Any] = (),
        *,
        trips: Value | int | None = None,
        condition: Value | None = None,
        keeps_shape: bool = False,
    ) -> list[Value]:
        """`body(i, *state)` returns a `Step`. Gives the last state, then each scanned value stacked.

        A body that changes a state's shape is built again with looser ones. `keeps_shape` vouches that it does not.
        """
        return control.loop(self, body, state, trips, condition, keeps_shape)

    def scan(self, body: Callable[..., control.Step], state: Sequence[Any], sequences: Sequence[Value]) -> list[Value]:
        """`body(*state, *items)` runs along the first axis of the sequences. A state keeps its shape."""
        return control.scan(self, body, state, sequences)

    def inline(self, body: Topology, *inputs: Any) -> list[Any]:
        """Converts a nested topology here, as the branch of an If or the body of a Loop."""
        from onnxhub.ir.evaluation import evaluate  # which needs this module

        return evaluate(self, body, inputs)

    def convert(self, model: Any, x: Any, name: str) -> Any:
        """Parses and converts a part that turns up only now, as when traced code calls a fitted estimator."""
        assert self._converter is not None
        return self._converter(model, x, f"{self._path}/{name}")

    def require(self, holds: Value, message: str) -> None:
        """Makes the graph fail with this message, as the source does, unless all of `holds` is true."""
        if holds.const is not None and holds.const.all():
            return
        self._guard(self.ReduceSum((~holds).astype(np.int32), keepdims=0), message)

    def hint(
        self,
        x: Value,
        values: Any = (),
        *,
        words: Sequence[str] = (),
        bounds: tuple[float, float] | None = None,
        categorical: bool = False,
    ) -> None:
        """Tells verification what to try for `x`: values (whole rows, or a flat list for every column), words to make
        texts of, or the closed range that the model accepts. `categorical` asks for a column of that type.

        Thresholds, categories and table sizes in the graph are found without a hint.
        """
        x.raw.meta.setdefault("hints", []).append(Hint(np.asarray(values), tuple(words), bounds, categorical))

    def doubt(self, rows: Value) -> None:
        """Marks the rows (bool, first axis N) whose answer hangs on rounding, or on a tie broken at will.

        Verification counts such a row instead of failing on it. The file does not hold this computation.
        """
        if len(self._frames) == 1:
            self._doubts.append(rows)

    def notice(self, text: str) -> None:
        """Adds a line to the summary."""
        if text not in self.notices:
            self.notices.append(text)

    def _wrap(self, raw: ir.Value) -> Value:
        """For passes: a value that is already in the graph."""
        return Value(self, raw, type_of(raw), None if raw.const_value is None else schemas.array_of(raw.const_value))

    @contextlib.contextmanager
    def _before(self, node: ir.Node) -> Iterator[None]:
        """For passes: builds in front of an existing node, on behalf of the operator that made it."""
        assert isinstance(node.graph, ir.Graph)
        with self._writing(Frame(node.graph, node)), self._acting(None, node.meta.get("path", "")):
            yield

    @contextlib.contextmanager
    def _writing(self, frame: Frame) -> Iterator[Frame]:
        self._frames.append(frame)
        try:
            yield frame
        finally:
            self._frames.pop()

    @contextlib.contextmanager
    def _writing_outermost(self) -> Iterator[None]:
        frames, self._frames = self._frames, self._frames[:1]
        try:
            yield
        finally:
            self._frames = frames

    @contextlib.contextmanager
    def _acting(self, operator: Operator | None, path: str) -> Iterator[None]:
        previous = self.operator, self._path
        self.operator, self._path = operator, path
        try:
            yield
        finally:
            self.operator, self._path = previous

    def _guard(self, faults: Value, message: str) -> None:
        """Reads a table of one zero at the count of faults, which is out of range unless there are none."""
        (read,) = self._emit("Gather", "", [self.constant([[0]]), faults], {}, [TensorType(INT64, (1,))])
        node = read.raw.producer()
        while node and node.op_type != "Gather" and node.inputs[0]:
            node = node.inputs[0].producer()
        if node:
            node.meta["guard"] = message
        self._frames[-1].guards.append(read)

    def _close(self, results: Sequence[Value]) -> None:
        """Makes the results the outputs of the graph being written, and hangs its guards on the first."""
        frame = self._frames[-1]
        results = list(results)
        if frame.guards:
            at = next(i for i, x in enumerate(results) if not x.type.sequence)
            # To Reshape, a zero means that the dim stays.
            dims = results[at].shape
            shape = functools.reduce(self.Add, frame.guards) + ([0] * len(dims) if dims else self.Shape(results[at]))
            results[at] = self._emit("Reshape", "", [results[at], shape], {}, [results[at].type])[0]
            if anchor := results[at].raw.producer():
                anchor.meta["anchor"] = True
        for x in results:
            node = x.raw.producer()
            if node is None or node.graph is not frame.graph or x.raw.is_graph_output():
                x = self._emit("Identity", "", [x], {}, [x.type])[0]
            frame.graph.outputs.append(x.raw)

    def _operands(self, found: schemas.Signature | None, operands: Sequence[Any]) -> list[Value | None]:
        inputs = [
            x
            if x is None or isinstance(x, Value)
            else self.constant(x, found and schemas.operand_dtype(found, i, operands))
            for i, x in enumerate(operands)
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    def _build(
        self,
        name: str,
        domain: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        types: Sequence[TensorType],
    ) -> list[Value]:
        known = None if domain else fold(name, inputs, attributes, types)
        if known and all(array.dtype == t.dtype for array, t in zip(known, types, strict=True)):
            return [self.constant(array) for array in known]
        if not domain and (same := shortcut(name, inputs, attributes, types[0])) is not None:
            return [same]
        if name == "TreeEnsemble":  # too large to compare, and never built twice
            return self._emit(name, domain, inputs, attributes, types)
        key = (
            name,
            domain,
            tuple(None if x is None else x.raw for x in inputs),
            schemas.frozen(attributes),
            len(types),
        )
        for frame in reversed(self._frames):
            if key in frame.built:
                return list(frame.built[key])
            if frame.before:
                break
        results = self._emit(name, domain, inputs, attributes, types)
        for index, array in enumerate(known or ()):
            if array.dtype == types[index].dtype:
                results[index] = self.constant(array)
            elif results[index].const is None:
                results[index].items = array
        if name not in RANDOM and domain in (*schemas.WRITTEN, schemas.MICROSOFT):
            self._frames[-1].built[key] = list(results)
        return results

    def _emit(
        self,
        name: str,
        domain: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        types: Sequence[TensorType],
    ) -> list[Value]:
        found = schemas.signature(name, domain, schemas.WRITTEN[domain]) if domain in schemas.WRITTEN else None
        return self._append(name, domain, inputs, schemas.make_attributes(found, attributes), types)

    def _append(
        self,
        name: str,
        domain: str,
        inputs: Sequence[Value | None],
        attributes: Sequence[ir.Attr],
        types: Sequence[TensorType],
    ) -> list[Value]:
        node = ir.Node(domain, name, [None if x is None else x.raw for x in inputs], attributes, num_outputs=len(types))
        node.meta["path"] = self._path
        frame = self._frames[-1]
        if frame.before:
            frame.graph.insert_before(frame.before, node)
        else:
            frame.graph.append(node)
        for raw, given in zip(node.outputs, types, strict=True):
            set_type(raw, given)
        return [Value(self, raw, given) for raw, given in zip(node.outputs, types, strict=True)]
