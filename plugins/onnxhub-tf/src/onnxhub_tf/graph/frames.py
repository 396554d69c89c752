"""TF1's control flow, rebuilt as While and If nodes with blocks.

A loop variable runs Enter, Merge, Switch, then either the body and NextIteration, or Exit. A value enters a branch
through a Switch, and leaves through a Merge. Nothing else marks a node as inside: its place follows from its inputs'.
"""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from onnxhub_tf.graph.nodes import Block, Node, Tensor, check_nesting, constant, damaged, in_order, sources

# The way from the top to a node: for a loop (its frame's name, -1), and for a branch (its predicate, its side).
Place = tuple[tuple[Hashable, int], ...]


def rebuild_frames(block: Block, nodes: list[Node]) -> None:
    if not any(node.op in ("Switch", "Merge", "Enter") for node in nodes):
        return
    loops = _rebuild_loops(nodes)
    order = in_order([*block.effects, *(tensor.node for tensor in block.results)], _needs)
    _Branches(loops).rebuild(order, block)


def _needs(node: Node) -> list[Node]:
    return [*sources(node), *(tensor.node for inner in node.blocks for tensor in inner.results)]


def _rebuild_loops(nodes: list[Node]) -> set[Node]:
    """Each Merge of a loop becomes a parameter. It keeps its Enter as an input until its place is known."""
    frames: dict[str, list[Node]] = defaultdict(list)
    position: dict[Node, tuple[str, int]] = {}
    for node in nodes:
        if node.op == "Merge" and sorted(tensor.op for tensor in node.inputs) == ["Enter", "NextIteration"]:
            node.inputs.sort(key=lambda tensor: tensor.op)
            name = node.inputs[0].node.attrs["frame_name"]
            position[node] = name, len(frames[name])
            frames[name].append(node)

    switches = {node: node.inputs[0].node for node in nodes if node.op == "Switch" and node.inputs[1].op == "LoopCond"}
    conditions = {position[merge][0]: switch.inputs[1] for switch, merge in switches.items() if merge in position}
    loops = {}
    for name, merges in frames.items():
        if name not in conditions:
            raise damaged(merges[0], "belongs to a loop with no condition")
        blocks = Block(merges, [conditions[name]]), Block(merges, [merge.inputs[1] for merge in merges])
        entries = [merge.inputs[0] for merge in merges]
        loops[name] = Node("While", name.removesuffix("/while_context"), entries, blocks=blocks)
        for merge in merges:
            merge.op, merge.inputs = "Parameter", merge.inputs[:1]

    for node in nodes:
        if node.op == "Exit" and switches.get(node.inputs[0].node) in position:
            name, port = position[switches[node.inputs[0].node]]
            node.become(Tensor(loops[name], port))
            node.control = ()
        elif node.op in ("LoopCond", "NextIteration"):
            node.become(node.inputs[0])
    for switch in switches:
        switch.op, switch.inputs = "LoopSwitch", switch.inputs[:1]
    return set(loops.values())


class _Branches:
    """One sweep that places every node, and turns each Merge into a result of an If."""

    def __init__(self, loops: set[Node]) -> None:
        self.loops = loops
        self.places: dict[Node, Place] = {}
        self.predicates: dict[Node, Tensor] = {}
        # The most Merges on any path to a node. Merges of one level cannot feed each other, so may share an If.
        self.levels: dict[Node, int] = {}
        self.conditionals: dict[tuple[Place, Hashable, int], Node] = {}

    def rebuild(self, order: list[Node], block: Block) -> None:
        for node in order:
            self.levels[node] = max((self.levels[need] for need in _needs(node)), default=0)
            self.places[node] = place = self._place(node)
            node.depth = len(place)
            check_nesting(node.depth, node.name)
        readers = [node.inputs for node in order] + [block.results]
        readers += [inner.results for node in (*self.loops, *self.conditionals.values()) for inner in node.blocks]
        for tensors in readers:
            tensors[:] = [Tensor(t.node) if t.op in ("Switch", "LoopSwitch") else t for t in tensors]
        for node in self.loops.intersection(order):
            node.control = tuple(before for entry in node.inputs for before in entry.node.control)
            node.inputs = [entry.node.inputs[0] for entry in node.inputs]
            for inner in node.blocks:
                inner.depth = node.depth + 1
            for parameter in node.blocks[0].parameters:
                parameter.inputs, parameter.control = [], ()
        for node in order:
            if node.op in ("Switch", "LoopSwitch", "Enter"):
                node.become(node.inputs[0])

    def _place_of(self, tensor: Tensor) -> Place:
        place = self.places[tensor.node]
        return (*place, (self.predicates[tensor.node], tensor.port)) if tensor.op == "Switch" else place

    def _place(self, node: Node) -> Place:
        places = [*map(self._place_of, node.inputs), *(self.places[before] for before in node.control)]
        deepest = max(places, key=len, default=())
        if node.op == "Enter":
            return (*deepest, (node.attrs["frame_name"], -1))
        if node in self.loops:
            return deepest[:-1]
        if node.op == "Switch":
            predicate = node.inputs[1]
            while predicate.op in ("Identity", "Switch", "Enter"):
                predicate = predicate.node.inputs[0]
            self.predicates[node] = predicate
        if node.op == "Merge" and deepest and deepest[-1][1] >= 0:
            self._merge(node, deepest)
            return deepest[:-1]
        return deepest

    def _merge(self, merge: Node, branch: Place) -> None:
        """A Merge that does not join the two sides of one predicate is left, and refused later."""
        outside, (predicate, side) = branch[:-1], branch[-1]
        places = [self._place_of(tensor) for tensor in merge.inputs]
        if len(places) != 2 or branch not in places or not isinstance(predicate, Tensor):
            return
        first = places.index(branch)
        # Tools that tidy a frozen graph drop the control edge that ties a constant to its branch.
        if places[1 - first] != (*outside, (predicate, 1 - side)) and merge.inputs[1 - first].op != "Const":
            return
        self.levels[merge] += 1
        key = outside, predicate, self.levels[merge]
        if key not in self.conditionals:
            blocks = Block([], [], len(branch)), Block([], [], len(branch))
            name = merge.name.rpartition("/")[0] or merge.name
            self.conditionals[key] = Node("If", name, [predicate], depth=len(outside), blocks=blocks)
        conditional = self.conditionals[key]
        port = len(conditional.blocks[0].results)
        for inner, taken in zip(conditional.blocks, (first, 1 - first) if side else (1 - first, first), strict=True):
            inner.results += [merge.inputs[taken], constant(merge.name, np.array(taken, np.int32))]
        merge.op, merge.control, merge.definition = "IdentityN", (), None
        merge.inputs = [Tensor(conditional, port), Tensor(conditional, port + 1)]
