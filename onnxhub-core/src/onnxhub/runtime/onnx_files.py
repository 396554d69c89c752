"""Opens an ONNX file that anyone may have written."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface
from onnxhub.ir.packing import Packing
from onnxhub.ir.schemas import EXTENSIONS
from onnxhub.ir.types import Array, TensorType, numpy_dtype, port_of
from onnxhub.report import Port
from onnxhub.runtime.session import RunError, Session

if TYPE_CHECKING:
    from onnxhub.data.samples import Sample

File = str | os.PathLike[str] | onnx.ModelProto


class OpenFile:
    """Any ONNX file, loaded, with what it says of its inputs."""

    def __init__(self, file: File) -> None:
        model = file if isinstance(file, onnx.ModelProto) else _read(Path(file))
        self.model = model
        weights = {tensor.name for tensor in model.graph.initializer}
        self.ports = {item.name: _type(item) for item in model.graph.input if item.name not in weights}
        self.outputs = list(map(_port, model.graph.output))
        self.interface = _interface(model)
        self.packing = Packing.read(self.interface, self.ports)
        self.inputs = self.packing.unpacked(self.ports, self.interface) if self.packing else self.ports
        """What a table supplies. The file's own `ports` are others, if they are packed."""
        self.opsets = {item.domain or "ai.onnx": item.version for item in model.opset_import}
        self.ir_version = model.ir_version
        try:
            self.session = Session(model if model is file else Path(str(file)), extensions=EXTENSIONS in self.opsets)
        except RunError as error:
            raise OnnxHubError(f"onnxruntime cannot load {'the model' if model is file else file}: {error}") from error

    @property
    def weight_files(self) -> set[str]:
        """Where its large weights lie, from the file's folder."""
        external = filter(uses_external_data, self.model.graph.initializer)
        return {ExternalDataInfo(tensor).location for tensor in external}

    def packed(self, feeds: Mapping[str, Array]) -> Mapping[str, Array]:
        """The feeds of the `ports`, from those of the `inputs`."""
        return self.packing.pack(feeds) if self.packing else feeds

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Any]:
        """The outputs for feeds of the `inputs`."""
        return self.session.run(self.packed(feeds))

    def feeds(self, sample: Sample) -> dict[str, Array]:
        return sample.feeds(self.inputs, self.interface.metadata())


def source_file_of(path: Path) -> str | None:
    """What a file of ours records as its source, if anything. None for any other file."""
    try:
        model = _read(path)
    except OnnxHubError:
        return None
    return _interface(model).source_file if model.producer_name == "onnxhub" else None


def _interface(model: onnx.ModelProto) -> Interface:
    return Interface.read({item.key: item.value for item in model.metadata_props})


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
