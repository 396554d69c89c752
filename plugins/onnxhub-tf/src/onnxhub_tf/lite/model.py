"""The structure of a TFLite file. The numbers here are the slots of its schema."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from onnxhub import OnnxHubError
from onnxhub_tf.formats.flatbuffer import Buffer, Table
from onnxhub_tf.lite.op_codes import OP_NAMES
from onnxhub_tf.lite.tensors import LiteTensor, read_tensor

Item = TypeVar("Item")

ABSENT = -1
"""In the place of an optional operand."""


@dataclass(frozen=True)
class Operator:
    name: str
    is_custom: bool
    inputs: list[int]
    outputs: list[int]
    intermediates: list[int]
    options: Table
    custom_options: bytes


@dataclass(frozen=True)
class Subgraph:
    tensors: list[LiteTensor]
    inputs: list[int]
    outputs: list[int]
    operators: list[Operator]


@dataclass(frozen=True)
class EntryPoint:
    """A signature: its subgraph, and the tensor behind each name."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True)
class Model:
    file: Buffer
    subgraphs: list[Subgraph]
    signatures: dict[str, EntryPoint]


def read_model(path: Path) -> Model:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise OnnxHubError(f"cannot read {path}: {error.strerror}") from None
    if content[4:8] != b"TFL3":
        raise OnnxHubError(f"{path} is no TFLite file, since it lacks the mark TFL3: save or copy it again")
    file = Buffer(content, str(path))
    root = file.root()
    codes = [_op_code(table) for table in root.tables(1)]
    buffers = root.tables(4)
    subgraphs = [_subgraph(table, codes, buffers) for table in root.tables(2)]
    if not subgraphs:
        raise file.damaged("it holds no graph")
    return Model(file, subgraphs, {table.text(2): _entry_point(table, subgraphs) for table in root.tables(7)})


def _item(items: list[Item], index: int, file: Buffer, what: str) -> Item:
    if not 0 <= index < len(items):
        raise file.damaged(f"it names {what} {index}, and has {len(items)}")
    return items[index]


def _op_code(table: Table) -> tuple[str, bool]:
    """The op's name, and whether it is a custom one. Codes up to 127 may stand in an older field."""
    code = max(table.scalar(0, "b"), table.scalar(3, "i"))
    name = OP_NAMES.get(code, f"the builtin op {code}")
    if name == "CUSTOM":
        return table.text(1), True
    return name, False


def _subgraph(table: Table, codes: list[tuple[str, bool]], buffers: list[Table]) -> Subgraph:
    file = table.buffer
    tensors = [read_tensor(tensor, buffers) for tensor in table.tables(0)]
    operators = []
    for operator in table.tables(3):
        name, is_custom = _item(codes, operator.scalar(0, "I"), file, "op code")
        custom_options = operator.array(5, "B")
        file.spend(len(custom_options))
        inputs, outputs, intermediates = (operator.numbers(slot) for slot in (1, 2, 8))
        operators.append(
            Operator(name, is_custom, inputs, outputs, intermediates, operator.table(4), custom_options.tobytes())
        )
    subgraph = Subgraph(tensors, table.numbers(1), table.numbers(2), operators)
    named = [*subgraph.inputs, *subgraph.outputs]
    for each in operators:
        named += [index for index in each.inputs if index != ABSENT] + each.outputs + each.intermediates
    for index in named:
        _item(tensors, index, file, "tensor")
    return subgraph


def _entry_point(table: Table, subgraphs: list[Subgraph]) -> EntryPoint:
    index = table.scalar(4, "I")
    subgraph = _item(subgraphs, index, table.buffer, "subgraph")

    def named(slot: int, ports: list[int]) -> dict[str, int]:
        """In the subgraph's order, which is the one that the interpreter shows."""
        tensors = {entry.text(0): entry.scalar(1, "I") for entry in table.tables(slot)}
        if "" in tensors or not set(tensors.values()) <= set(ports):
            raise table.buffer.damaged("a signature does not fit its graph")
        return dict(sorted(tensors.items(), key=lambda item: ports.index(item[1])))

    return EntryPoint(index, named(0, subgraph.inputs), named(1, subgraph.outputs))
