"""The table of TensorFlow ops.

An op's function takes the builder and the op's inputs, then, as keywords, the attributes that it handles. Any other
attribute that is not at its default is refused by name. The keyword `node` asks for the node itself.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_tf.graph.nodes import Node

Function = TypeVar("Function", bound=Callable[..., Any])
Test = Callable[[Mapping[str, Any]], bool]

_ACRONYMS = {"ctc": "CTC", "cudnn": "CuDNN", "nms": "NMS"}
# These choose a kernel, a check or a gradient, and never change an answer.
HARMLESS = {
    *("use_cudnn_on_gpu", "grad_a", "grad_b", "grad_x", "grad_y", "validate_indices", "sparse_gradient", "sorted"),
    *("a_is_sparse", "b_is_sparse", "incompatible_shape_error", "seed", "seed2", "tensor_array_name"),
    *("clear_after_read", "identical_element_shapes"),
}


class Complex(NamedTuple):
    """Stands in for a complex tensor, which no runtime computes with."""

    real: Value
    imag: Value


@dataclass(frozen=True)
class OpConverter:
    function: Callable[..., Any]
    linear: bool = False  # acts on the real and imaginary parts alike
    anything: bool = False  # takes lists, tables or complex tensors as they are
    note: str = ""  # a limit, for the docs
    is_random: Test | None = None  # whether, with a node's attributes, it draws other numbers than TensorFlow

    @property
    def family(self) -> str:
        module: str = getattr(self.function, "func", self.function).__module__
        name = module.rpartition(".")[2]
        return _ACRONYMS.get(name) or name.replace("_", " ").capitalize()

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        code = getattr(self.function, "func", self.function).__code__
        names: tuple[str, ...] = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        return tuple(name for name in names if name not in getattr(self.function, "keywords", ()))

    def call(self, op: Builder, node: Node, inputs: list[Any]) -> list[Any]:
        given = node.attrs | {"node": node}
        made = self.function(op, *inputs, **{name: given[name] for name in self.keywords if name in given})
        return made if isinstance(made, list) else [made]


OPS: dict[str, OpConverter] = {}
COMPLEX_OPS: dict[str, OpConverter] = {}


def converts(
    *names: str, linear: bool = False, anything: bool = False, note: str = "", is_random: Test | None = None
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPS.update(dict.fromkeys(names, OpConverter(function, linear, anything, note, is_random)))
        return function

    return register


def rows(table: dict[str, Callable[..., Any]], linear: bool = False, note: str = "") -> None:
    """Registers one-line ops. A key may hold several names."""
    for names, function in table.items():
        converts(*names.split(), linear=linear, note=note)(function)


def complex_rows(table: dict[str, Callable[..., Any]]) -> None:
    """Registers what ops do when an input is complex."""
    COMPLEX_OPS.update({name: OpConverter(function) for names, function in table.items() for name in names.split()})


def is_random(node: Node) -> bool:
    test = OPS[node.op].is_random if node.op in OPS else None
    return test is not None and test(node.attrs)


def unhandled_attributes(node: Node) -> list[str]:
    entry, definition = OPS[node.op], node.definition
    if definition is None:
        return []
    lengths = {argument.length for argument in (*definition.inputs, *definition.outputs)}
    return [
        f"{name}={value!r}"
        for name, value in node.attrs.items()
        if name not in entry.keywords and name not in HARMLESS and name not in lengths
        if definition.kinds.get(name) not in ("type", "list(type)")
        if name not in definition.defaults or definition.defaults[name] != value
    ]


def convert(op: Builder, node: Node, inputs: list[Any]) -> list[Any]:
    entry = OPS[node.op]
    if entry.anything or all(isinstance(x, Value) for x in inputs):
        return entry.call(op, node, inputs)
    if not all(isinstance(x, Value | Complex) for x in inputs):
        raise UnsupportedError(f"{node.op} has no converter for a list or a table")
    if node.op in COMPLEX_OPS:
        return COMPLEX_OPS[node.op].call(op, node, inputs)
    if not entry.linear:
        raise UnsupportedError(f"{node.op} has no converter for complex numbers: apply it to their two parts")
    parts = (entry.call(op, node, [x[i] if isinstance(x, Complex) else x for x in inputs]) for i in (0, 1))
    return [Complex(*pair) for pair in zip(*parts, strict=True)]
