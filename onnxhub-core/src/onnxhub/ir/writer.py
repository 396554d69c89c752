"""Puts nodes into the graph: at which place, on whose behalf, and only if they are needed.

Converters use a `Builder`, which coerces operands and infers types, and then hands each node to its writer. Core's
passes use the writer directly, to build at another place or to take up a value that is already in the graph.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import onnx_ir as ir

from onnxhub.ir import schemas
from onnxhub.ir.annotations import PATH, Rule
from onnxhub.ir.folding import fold
from onnxhub.ir.peephole import simplified
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import Array, TensorType, set_type, type_of
from onnxhub.ir.values import Inputs, Value

if TYPE_CHECKING:
    from onnxhub.ir.builder import Builder

Emit = Callable[[str, str, Inputs, Attributes, Sequence[TensorType]], list[Value]]
"""Writes `(name, domain, inputs, attributes, output types)` as one node or, when lowering, as several."""

RANDOM_OPS = (
    "Bernoulli",
    "Dropout",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)
_PURE_DOMAINS = (*schemas.WRITTEN, schemas.MICROSOFT)
_COMPARED_BYTES = 1 << 20
"""Equal constants are stored once, up to this size. Comparing larger ones would cost more time than it saves space."""


@dataclass(frozen=True, eq=False)
class Guard:
    """A check of `x`, on behalf of the source operator at `path`."""

    x: Value
    rule: Rule
    path: str


@dataclass
class Block:
    """A place where nodes are written: the main graph, or the body of an If, Loop or Scan."""

    graph: ir.Graph
    before: ir.Node | None = None
    """The node in front of which to write. By default, nodes go to the end."""
    built: dict[Hashable, list[Value]] = field(default_factory=dict)
    """The outputs of the nodes written here, so that an equal node is not written again."""
    guards: dict[tuple[ir.Value, Rule], Guard] = field(default_factory=dict)


class Writer:
    """Constants belong to no graph until the file is written: a raw value is one if it has a `const_value`."""

    def __init__(self, op: Builder, emit: Emit) -> None:
        self.op = op
        self.emit = emit
        self.blocks = [Block(op.graph)]
        """The main graph, and then the bodies that are open, innermost last."""
        self.path = ""
        """The path of the source operator that is being converted."""
        self.reach: Value | None = None
        """The rows for which new guards hold, if not for all."""
        self._constants: dict[Hashable, Value] = {}

    @property
    def block(self) -> Block:
        """The place that is being written."""
        return self.blocks[-1]

    @property
    def in_body(self) -> bool:
        return len(self.blocks) > 1

    @contextlib.contextmanager
    def at(self, blocks: Sequence[Block]) -> Iterator[None]:
        """Writes for a while as if these blocks were the open ones."""
        previous = self.blocks
        self.blocks = list(blocks)
        try:
            yield
        finally:
            self.blocks = previous

    def inside(self, block: Block) -> contextlib.AbstractContextManager[None]:
        """Writes into a body, which may read every value built so far."""
        return self.at([*self.blocks, block])

    def outermost(self) -> contextlib.AbstractContextManager[None]:
        """Writes into the main graph, whichever bodies are open."""
        return self.at(self.blocks[:1])

    @contextlib.contextmanager
    def before(self, node: ir.Node) -> Iterator[None]:
        """Writes in front of an existing node, on behalf of the operator that made it."""
        assert isinstance(node.graph, ir.Graph)
        with self.inside(Block(node.graph, node)), self.on_behalf_of(PATH.get(node)):
            yield

    @contextlib.contextmanager
    def on_behalf_of(self, path: str) -> Iterator[None]:
        """Marks the nodes that are written meanwhile with this path."""
        previous = self.path
        self.path = path
        try:
            yield
        finally:
            self.path = previous

    @contextlib.contextmanager
    def reached_by(self, rows: Value | None) -> Iterator[None]:
        """Makes the guards that are added meanwhile hold only where `rows`, a bool for each row, is true."""
        previous = self.reach
        if rows is not None:
            self.reach = rows if previous is None else previous & rows
        try:
            yield
        finally:
            self.reach = previous

    def constant(self, array: Array) -> Value:
        """A constant that shares the array's memory."""
        key = schemas.array_key(array) if array.nbytes <= _COMPARED_BYTES else id(array)
        if key not in self._constants:
            raw = ir.Value(const_value=schemas.as_tensor(array))
            given = TensorType(array.dtype, array.shape)
            set_type(raw, given)
            self._constants[key] = Value(self.op, raw, given, array)
        return self._constants[key]

    def wrap(self, raw: ir.Value) -> Value:
        """Takes up a value that is already in the graph."""
        if raw.const_value is None:
            return Value(self.op, raw, type_of(raw))
        return Value(self.op, raw, type_of(raw), schemas.array_of(raw.const_value))

    def build(
        self, name: str, domain: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]
    ) -> list[Value]:
        """The outputs of a node. It is written unless it is constant, does nothing, or has been written before."""
        folded: list[Array] = []
        if not domain:
            folded = fold(name, inputs, attributes, types) or []
            if folded and all(array.dtype == given.dtype for array, given in zip(folded, types, strict=True)):
                return [self.op.constant(array) for array in folded]
            if (simpler := simplified(name, inputs, attributes, types[0])) is not None:
                return [simpler]
        if name == "TreeEnsemble":  # too large to compare, and never built twice
            return self.emit(name, domain, inputs, attributes, types)

        key = (name, domain, tuple(_raw_values(inputs)), schemas.frozen(attributes), len(types))
        if (earlier := self._built_before(key)) is not None:
            return list(earlier)
        results = self.emit(name, domain, inputs, attributes, types)
        for index, array in enumerate(folded):
            if array.dtype == types[index].dtype:
                results[index] = self.op.constant(array)
            elif results[index].const is None:
                results[index].items = array  # it holds symbols
        if name not in RANDOM_OPS and domain in _PURE_DOMAINS:
            self.block.built[key] = list(results)
        return results

    def append(
        self, name: str, domain: str, inputs: Inputs, attributes: Sequence[ir.Attr], types: Sequence[TensorType]
    ) -> list[Value]:
        """Writes exactly this node."""
        node = ir.Node(domain, name, _raw_values(inputs), attributes, num_outputs=len(types))
        PATH.set(node, self.path)
        block = self.block
        if block.before:
            block.graph.insert_before(block.before, node)
        else:
            block.graph.append(node)
        results = []
        for raw, given in zip(node.outputs, types, strict=True):
            set_type(raw, given)
            results.append(Value(self.op, raw, given))
        return results

    def _built_before(self, key: Hashable) -> list[Value] | None:
        for block in reversed(self.blocks):
            if key in block.built:
                return block.built[key]
            if block.before:
                break  # what stands further out may come after this place
        return None


def _raw_values(inputs: Inputs) -> list[ir.Value | None]:
    return [None if x is None else x.raw for x in inputs]
