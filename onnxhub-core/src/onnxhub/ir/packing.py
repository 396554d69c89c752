"""A file's columns in two inputs, `numbers` and `strings`. Feeding an input costs more than a small model's work."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface
from onnxhub.ir.types import STRING, Array, TensorType, as_dtype, dtype_name


@dataclass(frozen=True)
class Packing:
    ports: Mapping[str, TensorType]
    """The packed inputs, each `[N, columns]`."""
    members: Mapping[str, Mapping[str, TensorType]]
    """For each of those, in the order of its columns: the inputs that the file would have without packing."""

    @classmethod
    def read(cls, interface: Interface, inputs: Mapping[str, TensorType]) -> Packing | None:
        """For a graph with these inputs. None unless they are the packed ones that the interface lists."""
        if not interface.packed or inputs.keys() - set(interface.clocks) != interface.packed.keys():
            return None
        try:
            members = {port: dict(map(_member, items)) for port, items in interface.packed.items()}
        except (KeyError, TypeError, ValueError) as error:
            raise OnnxHubError("the file's metadata under packed_inputs is damaged: convert the model again") from error
        return cls({port: inputs[port] for port in members}, members)

    def document(self) -> dict[str, list[dict[str, Any]]]:
        """For the interface."""
        return {port: [_item(name, given) for name, given in inputs.items()] for port, inputs in self.members.items()}

    def unpacked(self, inputs: Mapping[str, TensorType], interface: Interface) -> dict[str, TensorType]:
        """A graph's inputs, with the members in place of the packed ones, in the order of the model's columns."""
        members = {name: given for own in self.members.values() for name, given in own.items()}
        in_order = [name for name in interface.feature_names or () if name in members]
        others = {name: given for name, given in inputs.items() if name not in self.ports}
        return {name: members[name] for name in in_order} | members | others

    def pack(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """The feeds of the packed inputs, from those of their members. Any others stay."""
        names = {name for inputs in self.members.values() for name in inputs}
        packed = {name: array for name, array in feeds.items() if name not in names}
        for port, inputs in self.members.items():
            blocks = [np.reshape(feeds[name], (len(feeds[name]), width_of(given))) for name, given in inputs.items()]
            with np.errstate(over="ignore"):
                packed[port] = np.concatenate(blocks, axis=1, dtype=self.ports[port].dtype, casting="unsafe")
        return packed


def width_of(given: TensorType) -> int:
    """How many columns a member has."""
    return math.prod(size for size in (given.shape or ())[1:] if isinstance(size, int))


def port_for(given: TensorType) -> str:
    """The packed input that holds a member of this type."""
    return "strings" if given.dtype == STRING else "numbers"


def _item(name: str, given: TensorType) -> dict[str, Any]:
    return {"name": name, "dtype": dtype_name(given.dtype), "shape": list((given.shape or ())[1:])}


def _member(item: Mapping[str, Any]) -> tuple[str, TensorType]:
    return str(item["name"]), TensorType(as_dtype(item["dtype"]), ("N", *map(int, item["shape"])))
