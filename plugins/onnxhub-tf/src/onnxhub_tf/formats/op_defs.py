"""What each op takes and gives, and its attributes' defaults.

A GraphDef leaves these out, so `op_defs.json` holds those of the ops that we know, as TensorFlow's registry has them.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.values import DType, attribute_of, dtype_of, shape_of

TABLE = Path(__file__).with_suffix(".json")


class Argument(NamedTuple):
    """An input or output. `type` is a type's number or an attribute; `length` is the attribute that makes it a list."""

    name: str
    type: int | str
    length: str = ""

    def size(self, attrs: dict[str, Any]) -> int:
        length = attrs[self.length] if self.length else 1
        return len(length) if isinstance(length, list) else int(length)


@dataclass(frozen=True)
class OpDef:
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    kinds: dict[str, str]
    defaults: dict[str, Any]

    def port(self, name: str, attrs: dict[str, Any]) -> int | None:
        """Where the named output begins among all of a node's."""
        start = 0
        for output in self.outputs:
            if output.name == name:
                return start
            start += output.size(attrs)
        return None

    def output_count(self, attrs: dict[str, Any]) -> int:
        return sum(output.size(attrs) for output in self.outputs)

    def input_type(self, index: int, attrs: dict[str, Any]) -> DType | None:
        return _type_at(self.inputs, index, attrs)

    def output_type(self, port: int, attrs: dict[str, Any]) -> DType | None:
        return _type_at(self.outputs, port, attrs)


def _type_at(arguments: tuple[Argument, ...], place: int, attrs: dict[str, Any]) -> DType | None:
    for argument in arguments:
        if place < argument.size(attrs):
            found: Any = attrs[argument.type] if isinstance(argument.type, str) else dtype_of(argument.type)
            dtype: DType = found[place] if isinstance(found, list) else found
            return dtype
        place -= argument.size(attrs)
    return None


def row_of(op_def: Message) -> list[Any]:
    """An OpDef message as its row in the table: inputs, outputs, and each attribute's kind and default."""

    def argument(arg: Message) -> list[Any]:
        length = arg.number_attr or arg.type_list_attr
        return [arg.name, arg.type_attr or arg.type_list_attr or arg.type, *([length] if length else [])]

    def attribute(attr: Message) -> list[Any]:
        value = attr.default_value
        kind = value.WhichOneof("value")
        if kind in (None, "tensor"):
            return [attr.type]
        if attr.type in ("type", "list(type)"):
            return [attr.type, value.type if kind == "type" else list(value.list.type)]
        return [attr.type, shape_of(value.shape) if kind == "shape" else attribute_of(value)]

    inputs, outputs = ([argument(arg) for arg in args] for args in (op_def.input_arg, op_def.output_arg))
    return [inputs, outputs, {attr.name: attribute(attr) for attr in op_def.attr}]


def from_row(row: list[Any]) -> OpDef:
    inputs, outputs, attrs = row
    defaults = {name: _default(*attr) for name, attr in attrs.items() if len(attr) > 1}
    kinds = {name: attr[0] for name, attr in attrs.items()}
    return OpDef(tuple(Argument(*a) for a in inputs), tuple(Argument(*a) for a in outputs), kinds, defaults)


def _default(kind: str, value: Any) -> Any:
    if kind == "list(type)":
        return [dtype_of(number) for number in value]
    if kind == "shape" and isinstance(value, list):
        return tuple(value)
    return dtype_of(value) if kind == "type" else value


@cache
def _rows() -> dict[str, list[Any]]:
    rows: dict[str, list[Any]] = json.loads(TABLE.read_text())
    return rows


@cache
def known(op: str) -> OpDef | None:
    return from_row(_rows()[op]) if op in _rows() else None
