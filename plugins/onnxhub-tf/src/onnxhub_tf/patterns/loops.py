"""What a While does with its variables: which only count, and which only collect one item in each turn."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from onnxhub_tf.formats.values import is_opaque
from onnxhub_tf.graph.nodes import Block, Node, Tensor, all_nodes, constant
from onnxhub_tf.patterns.matching import matches, number

_STACKS = ("TensorListStack", "TensorArrayGatherV3", "TensorArraySizeV3", "TensorListLength")


class Write(NamedTuple):
    tensors: Tensor
    place: Tensor
    item: Tensor


def as_write(tensor: Tensor) -> Write | None:
    inputs = tensor.node.inputs
    if tensor.op == "TensorListSetItem":
        return Write(*inputs)
    return Write(inputs[3], inputs[1], inputs[2]) if tensor.op == "TensorArrayWriteV3" else None


def as_read(tensor: Tensor) -> tuple[Tensor, Tensor] | None:
    """The list and the index."""
    inputs = tensor.node.inputs
    if tensor.op == "TensorListGetItem":
        return inputs[0], inputs[1]
    return (inputs[2], inputs[1]) if tensor.op == "TensorArrayReadV3" else None


def is_blank(tensor: Tensor) -> bool:
    attrs = tensor.node.attrs
    return tensor.op in ("TensorListReserve", "TensorArrayV3") and not is_opaque(
        attrs["dtype" if "dtype" in attrs else "element_dtype"]
    )


def counters(loop: Node) -> set[Tensor]:
    """The parameters that hold the number of the turn."""
    body, found = loop.blocks[1], set()
    for parameter, start, result in zip(body.parameters, loop.inputs, body.results, strict=False):
        steps = matches(("Add", "counter", "step"), result, {"counter": Tensor(parameter)})
        if (
            number(start) == 0
            and any(number(step["step"]) == 1 for step in steps)
            and result.node.attrs["T"].kind == "i"
        ):
            found.add(Tensor(parameter))
    return found


def limits(loop: Node) -> list[Tensor]:
    """The bounds of a loop that runs while its counters are below them all. Empty for any other loop."""
    counting, pending, found = counters(loop), list(loop.blocks[0].results), []
    for test in pending:
        if test.op == "LogicalAnd" and len(pending) < 16:
            pending += test.node.inputs
        elif test.op == "Less" and test.node.inputs[0] in counting and test.node.inputs[1].node.depth <= loop.depth:
            found.append(test.node.inputs[1])
        else:
            return []
    return found


def describe_loops(graph: Block) -> None:
    """Gives each While the attributes that its converter reads. After this the graph cannot be pruned again."""
    nodes = all_nodes(graph)
    readers: dict[Tensor, list[str]] = defaultdict(list)
    for node in nodes:
        for tensor in node.inputs:
            readers[tensor].append(node.op)
    for block in (graph, *(block for node in nodes for block in node.blocks)):
        for tensor in block.results:
            readers[tensor].append("")
    for loop in [node for node in nodes if node.op == "While"]:
        (condition, body), counting, bounds, scanned = loop.blocks, counters(loop), limits(loop), []
        for port, (parameter, result) in enumerate(zip(body.parameters, list(body.results), strict=True)):
            write = as_write(result)
            if write is None or write.tensors != Tensor(parameter) or write.place not in counting:
                continue
            is_private = len(readers[write.tensors]) == len(readers[result]) == 1
            # Items that are stacked have one shape, as a Loop's scanned outputs must.
            if is_private and is_blank(loop.inputs[port]) and all(op in _STACKS for op in readers[Tensor(loop, port)]):
                body.results[port] = write.item
                scanned.append(port)
        if bounds:
            condition.results = [constant(loop.name, np.array(True))]
        loop.attrs = {"variables": len(loop.inputs), "limits": len(bounds), "scanned": scanned}
        loop.inputs = [*loop.inputs, *bounds]
