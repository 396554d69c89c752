"""A file's tensors as arrays, wherever they are stored."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
import onnx

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.frontends.onnx.files import ITSELF
from onnxhub.ir import Array


@dataclass
class Tensors:
    """Raises `ValueError` for a tensor whose content does not fit its type and shape."""

    file: Path | None
    """None for a model in memory."""
    data_files: dict[Path, None] = field(default_factory=dict)
    _external_bytes: int = 0

    def dense(self, tensor: onnx.TensorProto) -> Array:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"the tensor {tensor.name!r} has a negative size")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            content = self._external(tensor)
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type)
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            if dtype.kind in "biuf" and dtype.itemsize > 1:  # as it is, since a protobuf ends at 2 GB
                return np.frombuffer(content, dtype).reshape(tuple(tensor.dims))
            tensor.raw_data = content
        return onnx.numpy_helper.to_array(tensor)

    def sparse(self, tensor: onnx.SparseTensorProto) -> Array:
        values, indices = self.dense(tensor.values), self.dense(tensor.indices)
        dense_bytes = math.prod(tensor.dims) * values.itemsize
        limits.check_unpacked(f"the sparse tensor {tensor.values.name}", dense_bytes, values.nbytes + indices.nbytes)
        array = np.full(tuple(tensor.dims), "" if values.dtype == object else 0, values.dtype)
        array.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), array.shape)] = values
        return array

    def _external(self, tensor: onnx.TensorProto) -> bytes:
        entries = {item.key: item.value for item in tensor.external_data}
        path = self._data_file(entries.get("location", ""))
        size = path.stat().st_size
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise OnnxHubError(f"{path} is cut short, or is not the data of {self.file}: copy both files again")

        # Tensors may share their bytes, so a small pair of files could ask for any amount of memory.
        self.data_files[path] = None
        self._external_bytes += length
        stored = sum(file.stat().st_size for file in self.data_files)
        if self._external_bytes > max(limits.SHARED_DATA_RATIO * stored, 64 << 20):
            raise OnnxHubError(
                f"the tensors of {self.file} come to over {limits.SHARED_DATA_RATIO} times its external data, "
                "which is the limit: save each weight once"
            )
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _data_file(self, location: str) -> Path:
        if self.file is None:
            raise OnnxHubError("the model's weights are in other files: give its path, or load it with onnx.load")
        if location == ITSELF:
            return self.file
        folder = self.file.parent.resolve()
        path = (folder / location).resolve()
        as_written = PureWindowsPath(location)  # which knows both kinds of slash
        # In a download cache, both files are links into one folder of blobs.
        is_inside = folder in path.parents or (self.file.is_symlink() and path.parent == self.file.resolve().parent)
        if as_written.anchor or ".." in as_written.parts or not is_inside:
            raise OnnxHubError(
                f"{self.file} wants its weights from {location!r}, which is outside its folder: "
                "if you trust it, save it again with the data beside it"
            )
        if not path.is_file():
            raise OnnxHubError(f"{self.file} keeps its weights in {location}, which is missing: put it beside the file")
        return path
