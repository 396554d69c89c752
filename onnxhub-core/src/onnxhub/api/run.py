"""Runs an ONNX file on a table, so that nobody builds feeds by hand."""

from __future__ import annotations

import csv
import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import onnx

from onnxhub.data.samples import listed
from onnxhub.errors import OnnxHubError
from onnxhub.ir.schemas import EXTENSIONS
from onnxhub.ir.types import Array, TensorType, numpy_dtype, port_of
from onnxhub.report import Port, as_data
from onnxhub.runtime.session import RunError, Session
from onnxhub.verify import Sample
from onnxhub.verify.comparison import as_rows

File = str | os.PathLike[str] | onnx.ModelProto
_BY_CLASS = ("probabilities", "probability", "scores")
_VERDICTS = ("prediction", *_BY_CLASS)


class OpenFile:
    """Any ONNX file, loaded, with what it says of its inputs."""

    def __init__(self, file: File) -> None:
        model = file if isinstance(file, onnx.ModelProto) else _read(Path(file))
        weights = {tensor.name for tensor in model.graph.initializer}
        self.inputs = {item.name: _type(item) for item in model.graph.input if item.name not in weights}
        self.outputs = list(map(_port, model.graph.output))
        self.metadata = {item.key: item.value for item in model.metadata_props}
        self.opsets = {item.domain or "ai.onnx": item.version for item in model.opset_import}
        self.ir_version = model.ir_version
        try:
            self.session = Session(model if model is file else Path(str(file)), extensions=EXTENSIONS in self.opsets)
        except RunError as error:
            raise OnnxHubError(f"onnxruntime cannot load {'the model' if model is file else file}: {error}") from error

    def feeds(self, sample: Sample) -> dict[str, Array]:
        return sample.feeds(self.inputs, self.metadata)


def _read(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise OnnxHubError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:
        raise OnnxHubError(f"{path} is no ONNX file, or is cut short: make one with `onnxhub convert`") from error
    if not model.graph.output:
        raise OnnxHubError(f"{path} is empty, or is no ONNX file: make one with `onnxhub convert`")
    return model


def _port(item: onnx.ValueInfoProto) -> Port:
    return port_of(item.name, _type(item)) if item.type.tensor_type.elem_type else Port(item.name, "sequence", None)


def _type(item: onnx.ValueInfoProto) -> TensorType:
    tensor = item.type.tensor_type
    if not tensor.elem_type:
        raise OnnxHubError(f"the file's input {item.name} is no tensor, so it cannot be fed from a table")
    dims = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in tensor.shape.dim]
    return TensorType(numpy_dtype(tensor.elem_type), dims if tensor.HasField("shape") else None)


@dataclass(frozen=True)
class Scores:
    outputs: dict[str, Array]
    classes: Sequence[Any]

    @property
    def unanswered(self) -> list[int]:
        """The rows, counted from 1, whose prediction or scores are NaN."""
        arrays = [np.asarray(self.outputs[name]) for name in _VERDICTS if name in self.outputs]
        gaps = (np.isnan(as_rows(array)).any(axis=1) for array in arrays if array.dtype.kind == "f")
        return sorted({row + 1 for rows in gaps for row in np.flatnonzero(rows).tolist()})


def score(file: File, data: Any) -> Scores:
    opened = OpenFile(file)
    try:
        outputs = opened.session.run(opened.feeds(Sample(data, whole=True)))
    except RunError as error:
        raise OnnxHubError(f"the model fails on this data: {error}") from error
    return Scores(outputs, listed(opened.metadata, "classes") or ())


def run(file: File, data: Any) -> dict[str, Array]:
    """Scores `data`, which may be anything that `convert` takes as a sample. Gives each output by name."""
    return score(file, data).outputs


def write_scores(scores: Scores, stream: TextIO, as_json: bool) -> None:
    """As CSV, each item of an output is a column: `probabilities_yes` for a class, or else `transformed_0`."""
    if as_json:
        json.dump({name: as_data(np.asarray(array).tolist()) for name, array in scores.outputs.items()}, stream)
        stream.write("\n")
        return
    tables = {name: as_rows(np.asarray(array)) for name, array in scores.outputs.items()}
    if len({len(table) for table in tables.values()}) > 1:
        raise OnnxHubError("the outputs differ in length, so they make no table: use --json")
    header = []
    for name, table in tables.items():
        width = table.shape[1]
        by_class = name in _BY_CLASS and len(scores.classes) == width
        header += [name] if width == 1 else [f"{name}_{key}" for key in (scores.classes if by_class else range(width))]
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(itertools.chain(*parts) for parts in zip(*tables.values(), strict=True))
