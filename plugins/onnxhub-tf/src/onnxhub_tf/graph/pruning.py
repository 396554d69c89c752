"""Drops all that no result needs, down to single results of a branch and single variables of a loop."""

from collections import defaultdict
from collections.abc import Callable

from onnxhub_tf.graph.nodes import Block, Node, Tensor, damaged, schedule

# Gives the tensor that stands for another, or None where the tensor stands for itself.
Substitution = Callable[[Tensor], Tensor | None]


def prune(graph: Block, substitute: Substitution = lambda tensor: None) -> None:
    """Also removes Identity nodes, applies the substitution to all that stays, and schedules the graph."""
    pruning = _Pruning(substitute)
    pruning.mark(graph)
    pruning.compact(graph)
    schedule(graph)


class _Pruning:
    def __init__(self, substitute: Substitution) -> None:
        self.substitute = substitute
        self.resolved: dict[Tensor, Tensor] = {}
        self.live: dict[Node, set[int]] = defaultdict(set)
        self.loop_ports: dict[Node, Tensor] = {}
        self.pending: list[Tensor] = []

    def resolve(self, tensor: Tensor) -> Tensor:
        trail: dict[Tensor, None] = {}
        while tensor not in self.resolved:
            if tensor in trail:
                raise damaged(tensor.node, "depends on itself")
            trail[tensor] = None
            passes = tensor.op in ("Identity", "IdentityN")
            following = tensor.node.inputs[tensor.port] if passes else self.substitute(tensor)
            if following is None:
                self.resolved[tensor] = tensor
            else:
                tensor = following
        self.resolved.update(dict.fromkeys(trail, self.resolved[tensor]))
        return self.resolved[tensor]

    def need(self, tensors: list[Tensor], index: int) -> None:
        tensors[index] = self.resolve(tensors[index])
        self.pending.append(tensors[index])

    def mark(self, graph: Block) -> None:
        for index in range(len(graph.results)):
            self.need(graph.results, index)
        self.pending += map(Tensor, graph.effects)
        while self.pending:
            node, port = self.pending.pop()
            first = node not in self.live
            if port in self.live[node]:
                continue
            self.live[node].add(port)
            if node.op == "While":
                condition, body = node.blocks
                if first:
                    self.loop_ports |= {parameter: Tensor(node, i) for i, parameter in enumerate(body.parameters)}
                    self.need(condition.results, 0)
                self.need(node.inputs, port)
                self.need(body.results, port)
                continue
            if node in self.loop_ports:
                self.pending.append(self.loop_ports[node])
            for block in node.blocks:
                self.need(block.results, port)
            for index in range(len(node.inputs) if first else 0):
                self.need(node.inputs, index)

    def compact(self, graph: Block) -> None:
        moved: dict[Tensor, Tensor] = {}
        for node, live in self.live.items():
            if not node.blocks:
                continue
            ports = sorted(live)
            moved |= {Tensor(node, old): Tensor(node, new) for new, old in enumerate(ports)}
            node.shapes = [Tensor(node, port).shape for port in ports]
            for block in node.blocks[1:] if node.op == "While" else node.blocks:
                block.results = [block.results[port] for port in ports]
            if node.op == "While":
                condition, body = node.blocks
                node.inputs = [node.inputs[port] for port in ports]
                condition.parameters = body.parameters = [body.parameters[port] for port in ports]
        for node in self.live:
            node.inputs = [moved.get(tensor, tensor) for tensor in node.inputs]
        for block in [graph, *(block for node in self.live for block in node.blocks)]:
            block.results = [moved.get(tensor, tensor) for tensor in block.results]
