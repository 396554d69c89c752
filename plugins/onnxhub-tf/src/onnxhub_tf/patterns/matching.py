"""Matches nested tuples such as `("Mul", "x", ("Rsqrt", "y"))` against nodes. A name stands for one tensor."""

from collections.abc import Iterator
from typing import Any

from onnxhub_tf.graph.nodes import Node, Tensor

# A name, a tuple of an op and the patterns of its inputs, or a list of alternatives.
Pattern = Any
Found = dict[str, Tensor]

_SYNONYMS = {"AddV2": "Add", "BiasAdd": "Add", "BiasAddV1": "Add", "RealDiv": "Div"}
_COMMUTING = ("Add", "Mul", "SquaredDifference", "Maximum", "Minimum")


def kind(node: Node) -> str:
    return node.op if node.attrs.get("data_format") == "NCHW" else _SYNONYMS.get(node.op, node.op)


def matches(pattern: Pattern, tensor: Tensor, found: Found | None = None) -> Iterator[Found]:
    """An op may be written `"name=Op"`, to name its result too."""
    found = found or {}
    if isinstance(pattern, str):
        if found.get(pattern, tensor) == tensor:
            yield found | {pattern: tensor}
    elif isinstance(pattern, list):
        for alternative in pattern:
            yield from matches(alternative, tensor, found)
    else:
        name, _, op = pattern[0].rpartition("=")
        inputs = tensor.node.inputs
        if kind(tensor.node) == op and not tensor.port and len(inputs) == len(pattern) - 1:
            for named in matches(name, tensor, found) if name else [found]:
                for ordered in (inputs, inputs[::-1]) if op in _COMMUTING else (inputs,):
                    yield from _all_match(pattern[1:], ordered, named)


def _all_match(patterns: tuple[Pattern, ...], tensors: list[Tensor], found: Found) -> Iterator[Found]:
    if not patterns:
        yield found
        return
    for first in matches(patterns[0], tensors[0], found):
        yield from _all_match(patterns[1:], tensors[1:], first)


def number(tensor: Tensor) -> float | None:
    """The value of a constant scalar, also through a cast."""
    value = (tensor.node.inputs[0] if tensor.op == "Cast" else tensor).constant
    if value is None or value.shape != () or value.dtype.kind not in "iuf":
        return None
    return float(value.astype(tensor.node.attrs["DstT"]) if tensor.op == "Cast" else value)


def replace(node: Node, op: str, inputs: list[Tensor], **attrs: Any) -> None:
    node.op, node.inputs, node.attrs, node.blocks, node.definition = op, inputs, attrs, (), None
