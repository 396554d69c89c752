"""Writes NodeDef messages, for the formats that are translated into a GraphDef."""

from typing import Any, NamedTuple

import numpy as np

from onnxhub_tf.formats import op_defs
from onnxhub_tf.formats.protos import Message, data_types
from onnxhub_tf.formats.values import Array, DType, Shape, dtype_of

# Quantised types share their dtype with a plain one, which has the lower number or no Q.
_TYPE_NUMBERS = {dtype_of(number): number for number, name in data_types().items() if not name.startswith("Q")}


class Port(NamedTuple):
    """A tensor's name in the graph, and its type."""

    name: str
    dtype: DType


class Dims(NamedTuple):
    """Marks an attribute as a shape."""

    shape: Shape


class FunctionName(NamedTuple):
    """Marks an attribute as a function."""

    name: str


def set_attribute(attribute: Message, value: Any) -> None:
    if isinstance(value, bool):
        attribute.b = value
    elif isinstance(value, int):
        attribute.i = value
    elif isinstance(value, float):
        attribute.f = value
    elif isinstance(value, str):
        attribute.s = value.encode()
    elif isinstance(value, np.dtype):
        attribute.type = _TYPE_NUMBERS[value]
    elif isinstance(value, np.ndarray):
        _set_tensor(attribute.tensor, value)
    elif isinstance(value, Dims):
        _set_shape(attribute.shape, value.shape)
    elif isinstance(value, FunctionName):
        attribute.func.name = value.name
    else:
        _set_list(attribute.list, value)


def _set_list(message: Message, items: list[Any]) -> None:
    message.SetInParent()
    for item in items:
        if isinstance(item, np.dtype):
            message.type.append(_TYPE_NUMBERS[item])
        elif isinstance(item, float):
            message.f.append(item)
        else:
            message.i.append(item)


def _set_shape(message: Message, shape: Shape) -> None:
    message.unknown_rank = shape is None
    for dim in shape or ():
        message.dim.add(size=-1 if dim is None else dim)


def _set_tensor(message: Message, array: Array) -> None:
    message.dtype = _TYPE_NUMBERS[array.dtype]
    _set_shape(message.tensor_shape, array.shape)
    if array.dtype.kind == "O":
        message.string_val.extend(array.flat)
    else:
        message.tensor_content = array.tobytes()


class NodeWriter:
    """Adds nodes to the list of a graph or a function, under names that are free."""

    def __init__(self, nodes: Message) -> None:
        self.nodes = nodes
        self._taken = {node.name for node in nodes}
        self._counts: dict[str, int] = {}

    def free_name(self, wanted: str) -> str:
        """Reserves a name like this one."""
        stem = wanted.replace(":", "_").lstrip("^") or "tensor"
        name = stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name

    def add(self, op: str, name: str, inputs: list[Port], /, **attributes: Any) -> Port:
        """Gives the node's first output. The attributes that the inputs' types imply may be left out.

        An op of our own has no definition, and is taken to give the type of its first input.
        """
        definition = op_defs.known(op)
        dtype = inputs[0].dtype if inputs else np.dtype(np.float32)
        if definition is not None:
            attributes = implied_attributes(definition, [port.dtype for port in inputs]) | attributes
            dtype = definition.output_type(0, definition.defaults | attributes) or dtype
        node = self.nodes.add(name=name, op=op, input=[port.name for port in inputs])
        for key, value in attributes.items():
            set_attribute(node.attr[key], value)
        return Port(name, dtype)

    def constant(self, name: str, array: Array) -> Port:
        return self.add("Const", name, [], value=array, dtype=array.dtype)


def implied_attributes(definition: op_defs.OpDef, dtypes: list[DType]) -> dict[str, Any]:
    """The types and lengths of an op's inputs, of which at most one is a list."""
    implied: dict[str, Any] = {}
    rest = list(dtypes)
    for argument in definition.inputs:
        count = len(dtypes) - len(definition.inputs) + 1 if argument.length else 1
        own, rest = rest[:count], rest[count:]
        if argument.length and argument.length == argument.type:
            implied[argument.length] = own
            continue
        if argument.length:
            implied[argument.length] = count
        if isinstance(argument.type, str) and own:
            implied.setdefault(argument.type, own[0])
    return implied
