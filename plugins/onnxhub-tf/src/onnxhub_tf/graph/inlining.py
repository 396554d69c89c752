"""Copies a graph with every function in its caller's place, and cuts it at the chosen inputs.

Functional If, Case and While get blocks. What a loop or branch only passes through is read from outside instead, so a
variable or table is always seen directly by the op that uses it.
"""

import functools
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from onnxhub import OnnxHubError
from onnxhub_tf.graph.asserts import NUMERIC_CHECKS, Assertion, assertion_of, out_of_a_branch, out_of_a_loop
from onnxhub_tf.graph.library import Library
from onnxhub_tf.graph.nodes import Block, Node, Tensor, check_nesting, damaged, origin

# Functions that each call the next one twice can describe more nodes than any machine holds.
MOST_NODES = 2_000_000

PASSING = ("Identity", "IdentityN", "PlaceholderWithDefault", "Print", *NUMERIC_CHECKS)

# A copy in progress. It yields the copies that it needs done first, so that calls of any depth need no recursion.
Copying = Generator["Copying", list[Tensor], list[Tensor]]
# A node's outputs: the copy itself, or the tensors that stand for them.
Outputs = Node | Sequence[Tensor]
# Gives the tensor that replaces a named one, from the tensor as it was written.
Cut = Callable[[Tensor], Tensor]

_LONGEST_PATH = 500
_CALL_SCOPE = re.compile(r"(^|(?<=/))(Stateful)?PartitionedCall(_\d+)?/")


@functools.lru_cache(maxsize=256)
def short_name(name: str) -> str:
    """A path without the calls on the way, which say nothing about the model."""
    return _CALL_SCOPE.sub("", name)


class Inliner:
    def __init__(self, library: Library, cuts: Mapping[str, Mapping[int, Cut]]) -> None:
        self.library = library
        self.cuts = cuts
        self.copies: list[Node] = []
        self.named: dict[str, Outputs] = {}  # by full path, everything outside loops and branches
        self.assertions: list[Assertion] = []  # those of the innermost block that is being copied come last
        self._calling: set[str] = set()
        self._budget = MOST_NODES + len(library.node_defs)

    def inline(self, block: Block) -> list[Tensor]:
        stack = [self._block(block, [], {}, 0, "")]
        results: Any = None
        while stack:
            try:
                stack.append(stack[-1].send(results))
                results = None
            except StopIteration as done:
                stack.pop()
                results = done.value
        return list(results)

    def _block(
        self, block: Block, arguments: Sequence[Tensor], outer: Mapping[Node, Outputs], depth: int, scope: str
    ) -> Copying:
        seen: dict[Node, Outputs] = {node: outer[node] for node in block.captures if node in outer}
        seen |= {parameter: [argument] for parameter, argument in zip(block.parameters, arguments, strict=True)}
        self._budget -= len(block.nodes) + 1
        if self._budget < 0:
            raise OnnxHubError(f"the graph has more than {MOST_NODES:,} nodes once its functions are inlined")
        for node in block.nodes:
            inputs = [_output(seen, tensor) for tensor in node.inputs]
            path, name = scope + node.name, short_name(scope) + node.name
            outputs: Outputs
            if node.op == "Assert" or node.op in NUMERIC_CHECKS:
                self.assertions.append(assertion_of(node, name, inputs, depth))
            if node.op in PASSING or node.op == "Assert":
                outputs = inputs
            elif node.op == "PartitionedCall" or node.op in self.library.functions:
                function = node.attrs["f"] if node.op == "PartitionedCall" else node.op
                outputs = yield self._call(node, function, inputs, depth, f"{path}/"[-_LONGEST_PATH:])
            elif node.op in ("If", "Case"):
                outputs = yield self._branches(node, inputs, seen, depth, scope)
            elif node.op == "While":
                outputs = yield self._loop(node, inputs, seen, depth, scope)
            else:
                own_depth = 0 if node.op == "Const" else depth
                outputs = Node(node.op, name, inputs, node.attrs, own_depth, (), (), node.definition, node.shapes)
                self.copies.append(outputs)
            is_shadowed = bool(self._calling) and path in self.library.node_defs
            if depth == 0 and not is_shadowed:
                outputs = self._cut(node, outputs, self.cuts[path]) if path in self.cuts else outputs
                self.named[path] = outputs
            seen[node] = outputs
        return [_output(seen, tensor) for tensor in block.results]

    def _cut(self, node: Node, outputs: Outputs, cuts: Mapping[int, Cut]) -> Outputs:
        if isinstance(outputs, Node):
            count = node.definition.output_count(node.attrs) if node.definition else max(cuts) + 1
            outputs = [Tensor(outputs, port) for port in range(count)]
        return [cuts[port](Tensor(node, port)) if port in cuts else tensor for port, tensor in enumerate(outputs)]

    def _call(self, caller: Node, name: str, arguments: Sequence[Tensor], depth: int, scope: str) -> Copying:
        body = self.library.function(name, caller)
        if name in self._calling:
            raise OnnxHubError(f"the function {name} calls itself, which ONNX cannot do: write it as a tf.while_loop")
        if len(arguments) != len(body.parameters):
            raise damaged(caller, f"gives {len(arguments)} arguments to a function of {len(body.parameters)}")
        self._calling.add(name)
        results = yield self._block(body, arguments, {}, depth, scope)
        self._calling.remove(name)
        return results

    def _part(
        self, node: Node, which: int, arguments: Sequence[Tensor], seen: Mapping[Node, Outputs], depth: int, scope: str
    ) -> Copying:
        """One block of a node: a rebuilt TF1 frame, or the function that an attribute names."""
        check_nesting(depth, node.name)
        if node.blocks:
            return self._block(node.blocks[which], arguments, seen, depth, scope)
        return self._call(node, _functions(node)[which], arguments, depth, scope)

    def _branches(
        self, node: Node, inputs: list[Tensor], seen: Mapping[Node, Outputs], depth: int, scope: str
    ) -> Copying:
        count = len(node.blocks or _functions(node))
        choice = inputs[0].constant
        if count and choice is not None and choice.shape == () and choice.dtype.kind in "bi":
            taken = int(not choice) if node.op == "If" else int(choice) if 0 <= choice < count else count - 1
            return (yield self._part(node, taken, inputs[1:], seen, depth, scope))
        blocks, assertions, outer = [], [], len(self.assertions)
        for which in range(count):
            blocks.append(Block([], (yield self._part(node, which, inputs[1:], seen, depth + 1, scope)), depth + 1))
            assertions += [(which, assertion) for assertion in self._taken_since(outer)]
        if len({len(block.results) for block in blocks}) != 1:
            raise damaged(node, "has branches with different numbers of results")
        copy = Node(node.op, short_name(scope) + node.name, inputs[:1], {}, depth, tuple(blocks), shapes=node.shapes)
        choices = list(zip(*(map(origin, block.results) for block in blocks), strict=True))
        self.assertions.extend(out_of_a_branch(copy, which, assertion) for which, assertion in assertions)
        return [
            first if first.node.depth <= depth and all(other == first for other in rest) else Tensor(copy, port)
            for port, (first, *rest) in enumerate(choices)
        ]

    def _loop(self, node: Node, inputs: list[Tensor], seen: Mapping[Node, Outputs], depth: int, scope: str) -> Copying:
        name = short_name(scope) + node.name
        parameters = [Node("Parameter", f"{name}:{port}", depth=depth + 1) for port in range(len(inputs))]
        arguments = [Tensor(parameter) for parameter in parameters]
        outer = len(self.assertions)
        condition = Block(parameters, (yield self._part(node, 0, arguments, seen, depth + 1, scope)), depth + 1)
        body = replace(condition, results=(yield self._part(node, 1, arguments, seen, depth + 1, scope)))
        if len(condition.results) != 1 or len(body.results) != len(inputs):
            raise damaged(node, "has a condition or body with the wrong number of results")
        copy = Node("While", name, inputs, {}, depth, (condition, body), shapes=node.shapes)
        outputs = [Tensor(copy, port) for port in range(len(inputs))]
        for port, (argument, result) in enumerate(zip(arguments, body.results, strict=True)):
            if origin(result) == argument:
                argument.node.become(inputs[port])
                outputs[port] = inputs[port]
        inner = self._taken_since(outer)
        self.assertions += [out_of_a_loop(copy, assertion) for assertion in inner]
        return outputs

    def _taken_since(self, count: int) -> list[Assertion]:
        taken, self.assertions = self.assertions[count:], self.assertions[:count]
        return taken


def _functions(node: Node) -> list[str]:
    if node.op == "Case":
        return list(node.attrs["branches"])
    return [node.attrs[name] for name in (("cond", "body") if node.op == "While" else ("then_branch", "else_branch"))]


def pick(outputs: Outputs, port: int) -> Tensor | None:
    if isinstance(outputs, Node):
        exists = not outputs.definition or port < outputs.definition.output_count(outputs.attrs)
        return Tensor(outputs, port) if exists else None
    return outputs[port] if port < len(outputs) else None


def _output(seen: Mapping[Node, Outputs], tensor: Tensor) -> Tensor:
    outputs = seen.get(tensor.node, tensor.node if tensor.op == "Const" else ())
    if isinstance(outputs, Node):
        return Tensor(outputs, tensor.port)
    if tensor.port >= len(outputs):
        raise damaged(tensor.node, f"has no output {tensor.port} where it is read")
    return outputs[tensor.port]
