"""An ONNX model as plain records. None of them refers to the protobuf, whose memory can thus be given back."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx

from onnxhub.ir import Array, TensorType
from onnxhub.ir.types import DType


@dataclass(frozen=True)
class Parameter:
    """In a function's body: an attribute whose value the caller gives, under this name."""

    name: str


@dataclass(frozen=True, eq=False)
class Node:
    """An input that is left out has the empty name, and so has an output that nothing reads."""

    path: str
    """Its name in messages."""
    domain: str
    op_type: str
    version: int
    """Of its domain."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    overload: str = ""

    @property
    def title(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def bodies(self) -> list[Graph]:
        return [value for value in self.attributes.values() if isinstance(value, Graph)]

    @property
    def reads(self) -> list[str]:
        """Its inputs, and the outer values that its bodies read."""
        names = [*self.inputs, *(name for body in self.bodies for name in body.outer_names)]
        return [name for name in dict.fromkeys(names) if name]


@dataclass(frozen=True, eq=False)
class Graph:
    """Its nodes stand in an order in which they can run."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    nodes: Sequence[Node]
    constants: Mapping[str, Array]
    types: Mapping[str, TensorType]
    """What the file states of its tensors and sequences. Of inner values that may be out of date."""
    map_values: Mapping[str, DType] = field(default_factory=dict)
    """For each input that is a map: the type of its values."""

    @functools.cached_property
    def names(self) -> set[str]:
        """Of all that it defines."""
        made = (name for node in self.nodes for name in node.outputs if name)
        return {*self.inputs, *self.constants, *made}

    @functools.cached_property
    def outer_names(self) -> list[str]:
        """Of the values that it reads and does not define."""
        read = [*(name for node in self.nodes for name in node.reads), *self.outputs]
        return [name for name in dict.fromkeys(read) if name not in self.names]

    def between(self, inputs: Collection[str], outputs: Sequence[str]) -> Graph:
        """With these inputs and outputs, and only the nodes and constants that those need."""
        needed = set(outputs).difference(inputs)
        nodes = []
        for node in reversed(self.nodes):
            if needed.isdisjoint(node.outputs):
                continue
            nodes.append(replace(node, outputs=tuple(name if name in needed else "" for name in node.outputs)))
            needed.update(name for name in node.reads if name not in inputs)
        constants = {name: array for name, array in self.constants.items() if name in needed}
        return replace(self, inputs=list(inputs), outputs=outputs, nodes=nodes[::-1], constants=constants)


@dataclass(frozen=True)
class Function:
    body: Graph
    defaults: Mapping[str, Any]
    """For the attributes that a caller may leave out."""


@dataclass(frozen=True, eq=False)
class OnnxModel:
    graph: Graph
    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], Function]
    """By domain, name and overload."""
    header: onnx.ModelProto
    """The model without its graph and functions: versions, producer and metadata."""
    origin: Path | onnx.ModelProto
    data_files: Sequence[Path] = ()
    """Those that hold its external data."""
    overridable: Sequence[str] = field(default_factory=list)
    """The weights that a caller may also feed."""

    @property
    def is_ours(self) -> bool:
        return self.header.producer_name == "onnxhub"

    @property
    def metadata(self) -> dict[str, str]:
        return {item.key: item.value for item in self.header.metadata_props}

    def function_of(self, node: Node) -> Function | None:
        return self.functions.get((node.domain, node.op_type, node.overload))

    def within(self, node: Node) -> Iterator[Node]:
        """The node, and those of its bodies. A call of a local function gives way to that function's nodes."""
        function = self.function_of(node)
        if function is None:
            yield node
        for graph in [function.body] if function else node.bodies:
            for inner in graph.nodes:
                yield from self.within(inner)
