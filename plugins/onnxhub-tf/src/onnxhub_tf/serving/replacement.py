"""What takes the place of an encoded input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from onnxhub_tf.formats.values import Array, DType, Shape
from onnxhub_tf.graph.nodes import Node
from onnxhub_tf.graph.program import Input, Program


@dataclass(frozen=True)
class Replacement:
    name: str
    inputs: list[Input]
    encode: Callable[[Mapping[str, Array]], Array]
    """From the new inputs to the old one."""
    notice: str


def new_input(name: str, old: Input, dtype: DType, shape: Shape) -> Input:
    return Input(name, Node("Placeholder", name), old.tensor, dtype, shape)


def is_an_output(program: Program, node: Node) -> bool:
    return any(tensor.node is node for tensor in program.graph.results)
