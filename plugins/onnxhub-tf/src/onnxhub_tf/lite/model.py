"""The structure of a TFLite file."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from onnxhub import OnnxHubError
from onnxhub.plugins import FlatBuffer, FlatTable
from onnxhub_tf.lite import schema
from onnxhub_tf.lite.op_codes import OP_NAMES
from onnxhub_tf.lite.tensors import LiteTensor, content_of, read_tensor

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
    options: FlatTable
    custom_options: memoryview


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
    file: FlatBuffer
    subgraphs: list[Subgraph]
    signatures: dict[str, EntryPoint]
    metadata: dict[str, memoryview]


def read_model(path: Path) -> Model:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise OnnxHubError(f"cannot read {path}: {error.strerror}") from None
    if content[4:8] != b"TFL3":
        raise OnnxHubError(f"{path} is no TFLite file, since it lacks the mark TFL3: save or copy it again")
    file = FlatBuffer(content, str(path))
    root = file.root(schema.MODEL)
    codes = [_op_code(table) for table in root.tables("operator_codes", schema.OPERATOR_CODE)]
    buffers = root.tables("buffers", schema.BUFFER)
    subgraphs = [_subgraph(table, codes, buffers) for table in root.tables("subgraphs", schema.SUB_GRAPH)]
    if not subgraphs:
        raise file.damaged("it holds no graph")
    signatures = root.tables("signature_defs", schema.SIGNATURE_DEF)
    entry_points = {table.text("signature_key"): _entry_point(table, subgraphs) for table in signatures}
    return Model(file, subgraphs, entry_points, _metadata(root, buffers))


def _metadata(root: FlatTable, buffers: list[FlatTable]) -> dict[str, memoryview]:
    places = {entry.text("name"): entry.scalar("buffer", "I") for entry in root.tables("metadata", schema.METADATA)}
    return {name: content_of(buffers[place]).data for name, place in places.items() if place < len(buffers)}


def _item(items: list[Item], index: int, file: FlatBuffer, what: str) -> Item:
    if not 0 <= index < len(items):
        raise file.damaged(f"it names {what} {index}, and has {len(items)}")
    return items[index]


def _op_code(table: FlatTable) -> tuple[str, bool]:
    """The op's name, and whether it is a custom one. Codes up to 127 may stand in an older field."""
    code = max(table.scalar("deprecated_builtin_code", "b"), table.scalar("builtin_code", "i"))
    name = OP_NAMES.get(code, f"the builtin op {code}")
    if name == "CUSTOM":
        return table.text("custom_code"), True
    return name, False


def _subgraph(table: FlatTable, codes: list[tuple[str, bool]], buffers: list[FlatTable]) -> Subgraph:
    file = table.buffer
    tensors = [read_tensor(tensor, buffers) for tensor in table.tables("tensors", schema.TENSOR)]
    operators = []
    for operator in table.tables("operators", schema.OPERATOR):
        name, is_custom = _item(codes, operator.scalar("opcode_index", "I"), file, "op code")
        places = (operator.array(field, "i").tolist() for field in ("inputs", "outputs", "intermediates"))
        inputs, outputs, intermediates = places
        options = operator.table("builtin_options", schema.OPTIONS.get(name, ""))
        operators.append(Operator(name, is_custom, inputs, outputs, intermediates, options, _custom_options(operator)))
    subgraph = Subgraph(tensors, table.array("inputs", "i").tolist(), table.array("outputs", "i").tolist(), operators)
    named = [*subgraph.inputs, *subgraph.outputs]
    for each in operators:
        named += [index for index in each.inputs if index != ABSENT] + each.outputs + each.intermediates
    for index in named:
        _item(tensors, index, file, "tensor")
    return subgraph


def _custom_options(operator: FlatTable) -> memoryview:
    """In a file above 2 GB, they follow the FlatBuffer."""
    offset = operator.scalar("large_custom_options_offset", "Q")
    if offset > 1:
        return operator.buffer.view(offset, operator.scalar("large_custom_options_size", "Q"), "B").data
    return operator.array("custom_options", "B").data


def _entry_point(table: FlatTable, subgraphs: list[Subgraph]) -> EntryPoint:
    """A signature that does not fit its graph gives no names. The interpreter runs such a file all the same."""
    index = table.scalar("subgraph_index", "I")
    subgraph = _item(subgraphs, index, table.buffer, "subgraph")
    # Quantised ends may have been added after the signature was written. Callers feed and read the ends.
    casts = [op for op in subgraph.operators if op.name in ("QUANTIZE", "DEQUANTIZE") and op.inputs and op.outputs]
    fed_by = {op.outputs[0]: op.inputs[0] for op in casts if op.inputs[0] in subgraph.inputs}
    read_at = {op.inputs[0]: op.outputs[0] for op in casts if op.outputs[0] in subgraph.outputs}
    inputs = _named_ends(table.tables("inputs", schema.TENSOR_MAP), subgraph.inputs, fed_by)
    outputs = _named_ends(table.tables("outputs", schema.TENSOR_MAP), subgraph.outputs, read_at)
    if inputs is None or outputs is None or set(inputs.values()) != set(subgraph.inputs):
        return EntryPoint(index, {}, {})
    return EntryPoint(index, inputs, outputs)


def _named_ends(entries: list[FlatTable], ends: list[int], end_of: dict[int, int]) -> dict[str, int] | None:
    """In the subgraph's order, which is the one that the interpreter shows. None unless each names an end."""
    named = {}
    for entry in entries:
        name, tensor = entry.text("name"), entry.scalar("tensor_index", "I")
        end = tensor if tensor in ends else end_of.get(tensor)
        if not name or end is None:
            return None
        named[name] = end
    return dict(sorted(named.items(), key=lambda item: ends.index(item[1])))
