"""What a client must know of a file to turn records into its inputs, as plain data."""

from __future__ import annotations

import json
from typing import Any, NotRequired, TypedDict

from onnxhub.data.feeds import GraphInputs
from onnxhub.errors import OnnxHubError
from onnxhub.interface import STORED_ZERO
from onnxhub.ir.types import dtype_name
from onnxhub.runtime.onnx_files import OpenFile


class Input(TypedDict):
    name: str
    dtype: str
    """A NumPy name, `string` or `datetime`."""
    columns: list[str]
    """The fields of a record that it holds."""
    shape: list[int | None]
    """Of one record's part. With several columns, or with `[1]`, each field holds one value."""
    rows: NotRequired[int]
    """1, if the file takes one record at a time."""
    missing: NotRequired[str | None]
    empty: NotRequired[str]
    """For strings, as in `Spelling`."""
    zone: NotRequired[str]
    medium: NotRequired[dict[str, Any]]
    """For an image or a sound, as in `Medium`."""


class Packed(TypedDict):
    """An input of the file that holds the columns of several others."""

    name: str
    dtype: str
    inputs: list[str]


class Contract(TypedDict):
    inputs: list[Input]
    clocks: list[str]
    absent_entries: str
    stored_zero: float | None
    """What a zero in a sparse row is fed as. None if the file cannot take one."""
    classes: list[str]
    packed: NotRequired[list[Packed]]
    request: NotRequired[dict[str, Any]]
    answer: NotRequired[dict[str, Any]]
    """For a function of one request: the interface's templates."""
    missing: NotRequired[str]
    padded: NotRequired[list[str]]
    """For its answer: the text that stands for a gap, and the outputs that hold lists of any length."""


def contract_of(file: OpenFile) -> Contract:
    """Refuses a file whose inputs are not rows."""
    graph = GraphInputs(file.inputs, file.interface)
    datetimes = set(file.interface.datetimes)
    inputs = []
    for name, given in graph.types.items():
        if not given.shape or (isinstance(given.shape[0], int) and given.shape[0] != 1):
            raise OnnxHubError(f"the input {name} is {given}, so it holds no row for each record: use --for triton")
        shape = [dim if isinstance(dim, int) else None for dim in given.shape[1:]]
        columns = graph.features if graph.is_one_matrix and shape == [len(graph.features)] else [name]
        dtype = "datetime" if name in datetimes or set(columns) <= datetimes else dtype_name(given.dtype)
        item = Input(name=name, dtype=dtype, columns=columns, shape=shape)
        if given.shape[0] == 1:
            item["rows"] = 1
        if dtype == "string":
            spelling = file.interface.spelling(name)
            item["missing"], item["empty"] = spelling.missing, spelling.empty
        if name in file.interface.zones:
            item["zone"] = file.interface.zones[name]
        if name in file.interface.media:
            item["medium"], item["rows"] = vars(file.interface.media[name]), 1
        inputs.append(item)
    contract = Contract(
        inputs=inputs,
        clocks=file.interface.clocks,
        absent_entries=file.interface.absent_entries,
        stored_zero={"zero": 0, "reserved": STORED_ZERO, "unknown": None}[file.interface.stored_zeros],
        classes=file.interface.classes or [],
    )
    if packing := file.packing:
        contract["packed"] = [
            Packed(name=port, dtype=dtype_name(given.dtype), inputs=list(packing.members[port]))
            for port, given in packing.ports.items()
        ]
    if "record" in file.interface.request:
        # A default may be infinite, which JSON can hold only as a text.
        contract["request"] = json.loads(json.dumps(file.interface.request), parse_constant=str)
        contract["answer"] = file.interface.answer
        contract["missing"] = file.interface.missing_string
        lists = [port for port in file.outputs if port.shape and len(port.shape) == 2]
        contract["padded"] = [port.name for port in lists if not isinstance((port.shape or [])[1], int)]
    return contract


def holds_scalars(item: Input) -> bool:
    """Whether each of its fields holds one value, and not an array."""
    return item["shape"] in ([], [len(item["columns"])])


def may_be_missing(item: Input) -> bool:
    """Whether its fields take null."""
    return item["dtype"].startswith(("datetime", "float")) or item.get("missing") is not None


def takes_sparse_rows(item: Input) -> bool:
    """Whether its one field is a vector of numbers of a fixed length."""
    is_number = item["dtype"] not in ("string", "datetime")
    return is_number and not holds_scalars(item) and len(item["shape"]) == 1 and item["shape"][0] is not None
