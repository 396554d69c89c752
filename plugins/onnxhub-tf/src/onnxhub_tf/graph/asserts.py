"""Asserts and `check_numerics`, which no result reads, and which TensorFlow runs all the same.

Each becomes a scalar that is true if it passes. That leaves a branch or a loop as one more result, so that all are
checked in the outermost graph.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from onnxhub_tf.formats.values import text_of
from onnxhub_tf.graph.nodes import Node, Tensor, constant, in_order, origin

NUMERIC_CHECKS = ("CheckNumerics", "CheckNumericsV2")
_LONGEST_MESSAGE = 200
_DECODING = ("ParseExample", "ParseSingleExample", "Decode")


class Assertion(NamedTuple):
    name: str
    holds: Tensor
    message: str


def assertion_of(node: Node, name: str, inputs: Sequence[Tensor], depth: int) -> Assertion:
    """For an Assert or a numeric check, with the copies of its inputs."""
    if node.op in NUMERIC_CHECKS:
        message = f"check_numerics finds NaN or an infinity: {node.attrs['message']}"
        return Assertion(name, Tensor(Node("_AllFinite", name, [inputs[0]], depth=depth)), message)
    constants = (origin(tensor).constant for tensor in inputs[1:])
    strings = [array for array in constants if array is not None and array.dtype == object]
    texts = [text_of(item) for array in strings for item in array.flat]
    return Assertion(name, inputs[0], f"an assertion fails: {next(filter(None, texts), name)}")


def passed(name: str) -> Tensor:
    return constant(name, np.array(True))


def out_of_a_branch(branching: Node, which: int, inner: Assertion) -> Assertion:
    """An assertion of one block of an If or a Case, as the graph around it sees it."""
    if branching.op == "If" and origin(inner.holds).node.depth <= branching.depth:  # as tf.debugging writes them
        operands = [branching.inputs[0], origin(inner.holds)]
        holds = Node("_HoldsInBranch", inner.name, operands, {"then": which == 0}, branching.depth)
        return inner._replace(holds=Tensor(holds))
    for place, block in enumerate(branching.blocks):
        block.results.append(inner.holds if place == which else passed(inner.name))
    return inner._replace(holds=Tensor(branching, len(branching.blocks[0].results) - 1))


def out_of_a_loop(loop: Node, inner: Assertion) -> Assertion:
    """One more variable, which stays true while the assertion holds in every turn."""
    body = loop.blocks[1]
    so_far = Node("Parameter", inner.name, depth=body.depth)
    body.parameters.append(so_far)
    body.results.append(Tensor(Node("_BothHold", inner.name, [Tensor(so_far), inner.holds], depth=body.depth)))
    loop.inputs = [*loop.inputs, passed(inner.name)]
    return inner._replace(holds=Tensor(loop, len(loop.inputs) - 1))


def effects_for(assertions: Sequence[Assertion], kept: Iterable[Tensor], copies: Sequence[Node]) -> list[Node]:
    """An Assert node for each assertion that needs no other inputs than `kept` does.

    One that looks at encoded bytes is left out too, since the file takes what the decoder gives.
    """
    if not assertions:
        return []
    allowed = _placeholders(tensor.node for tensor in kept)
    decoders = {node for node in copies if node.op.startswith(_DECODING)}
    if decoders:
        allowed -= {node for node in allowed if _is_text(node, decoders)}
    barred = _readers_of_others([assertion.holds.node for assertion in assertions], allowed, decoders)
    return [
        Node("Assert", name, [holds], {"message": " ".join(message.split())[:_LONGEST_MESSAGE]})
        for name, holds, message in assertions
        if holds.node not in barred
    ]


def _needs(node: Node) -> list[Node]:
    return [tensor.node for tensors in (node.inputs, *(block.results for block in node.blocks)) for tensor in tensors]


def _placeholders(roots: Iterable[Node]) -> set[Node]:
    return {node for node in in_order(roots, _needs) if node.op == "Placeholder"}


def _is_text(placeholder: Node, decoders: Collection[Node]) -> bool:
    """Whether it may hold the bytes. A decoder in a loop reads them through the loop's variables."""
    return any(decoder.depth for decoder in decoders) or placeholder in _placeholders(decoders)


def _readers_of_others(roots: Sequence[Node], allowed: Collection[Node], decoders: Collection[Node]) -> set[Node]:
    """The nodes that depend on a placeholder which is not allowed, other than through an outer decoder."""

    def needs(node: Node) -> list[Node]:
        return [] if node in decoders and not node.depth else _needs(node)

    barred: set[Node] = set()
    for node in in_order(roots, needs):
        if (node.op == "Placeholder" and node not in allowed) or not barred.isdisjoint(needs(node)):
            barred.add(node)
    return barred
