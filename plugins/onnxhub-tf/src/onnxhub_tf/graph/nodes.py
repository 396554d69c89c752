"""Nodes that point at their inputs, in blocks that nest as ONNX's graphs do.

A block may read any tensor of the blocks around it. The ops with blocks are:

    If     inputs: the predicate        blocks: then, else
    Case   inputs: the branch's index   blocks: the branches
    While  inputs: the first values     blocks: condition, body; both have the same parameters
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onnxhub import OnnxHubError
from onnxhub_tf.formats.op_defs import OpDef
from onnxhub_tf.formats.values import Array, Shape

# Protobuf refuses to parse ONNX graphs that nest much deeper.
DEEPEST_NESTING = 28


@dataclass(eq=False, slots=True, repr=False)
class Node:
    op: str
    name: str
    inputs: list[Tensor] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    depth: int = 0  # how many blocks lie around the node's own
    blocks: tuple[Block, ...] = ()
    control: tuple[Node, ...] = ()  # nodes that TensorFlow runs first; gone once functions are inlined
    definition: OpDef | None = None
    shapes: list[Shape] | None = None  # of the outputs, as the graph records them

    def __repr__(self) -> str:
        return f"<{self.op} {self.name}>"

    def become(self, tensor: Tensor) -> None:
        """Makes the node stand for another tensor, so that its readers need not be found."""
        self.op, self.inputs, self.attrs, self.blocks, self.definition = "Identity", [tensor], {}, (), None


class Tensor(NamedTuple):
    node: Node
    port: int = 0

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def constant(self) -> Array | None:
        value = self.node.attrs.get("value") if self.node.op == "Const" else None
        return value if hasattr(value, "dtype") else None

    @property
    def shape(self) -> Shape:
        shapes = self.node.shapes
        return shapes[self.port] if shapes and self.port < len(shapes) else None


@dataclass(eq=False, slots=True, repr=False)
class Block:
    parameters: list[Node]
    results: list[Tensor]
    depth: int = 0
    effects: list[Node] = field(default_factory=list)  # nodes that run though no result needs them
    nodes: list[Node] = field(default_factory=list)  # in running order, once scheduled
    captures: list[Node] = field(default_factory=list)  # outer nodes that it reads, once scheduled


def constant(name: str, value: Array) -> Tensor:
    return Tensor(Node("Const", name, attrs={"value": value, "dtype": value.dtype}))


def origin(tensor: Tensor) -> Tensor:
    """The tensor behind any Identity nodes."""
    while tensor.node.op == "Identity":
        tensor = tensor.node.inputs[0]
    return tensor


def sources(node: Node) -> list[Node]:
    return [*(tensor.node for tensor in node.inputs), *node.control]


def in_order(roots: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all that they need, each after its needs."""
    order: list[Node] = []
    finished: dict[Node, bool] = {}
    stack: list[tuple[Node | None, Any]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        for need in pending:
            if need not in finished:
                finished[need] = False
                stack.append((need, iter(needs(need))))
                break
            if not finished[need]:
                raise damaged(need, "depends on itself")
        else:
            stack.pop()
            if node is not None:
                finished[node] = True
                order.append(node)
    return order


def schedule(block: Block) -> None:
    """Fills in the nodes and captures of a block, and of the blocks inside it."""

    def needs(node: Node) -> list[Node]:
        if node.depth < block.depth:
            return []
        if node.depth > block.depth:
            raise OnnxHubError(f"{node.name} lies inside a loop or branch: choose inputs and outputs outside it")
        for inner in node.blocks:
            schedule(inner)
        return [*sources(node), *(capture for inner in node.blocks for capture in inner.captures)]

    reached = in_order([*block.effects, *(tensor.node for tensor in block.results)], needs)
    parameters = set(block.parameters)
    block.nodes = [node for node in reached if node.depth == block.depth and node not in parameters]
    block.captures = [node for node in reached if node.depth < block.depth]


def all_nodes(block: Block) -> list[Node]:
    """The nodes of a scheduled block and of the blocks inside it."""
    nodes = list(block.nodes)
    for node in nodes:
        nodes.extend(inner_node for inner in node.blocks for inner_node in inner.nodes)
    return nodes


def check_nesting(depth: int, name: str) -> None:
    if depth > DEEPEST_NESTING:
        raise OnnxHubError(f"{name} lies inside more than {DEEPEST_NESTING} loops and branches, which ONNX cannot hold")


def damaged(node: Node | str, fault: str) -> OnnxHubError:
    name = node if isinstance(node, str) else node.name
    return OnnxHubError(f"the graph is damaged: {name} {fault}. Save the model again")
