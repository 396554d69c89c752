"""What runs on the executors: a file on Arrow batches, with one session in each worker process."""

from __future__ import annotations

import hashlib
import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa

from onnxhub import Conversion, OnnxHubError
from onnxhub.ir import STRING, Array, TensorType
from onnxhub.verify import Sample

_SESSIONS: dict[str, Any] = {}
_KEPT_SESSIONS = 4


def _type(item: onnx.ValueInfoProto) -> TensorType:
    if item.type.HasField("sequence_type"):  # ZipMap
        return TensorType(np.float32, (None, None))
    tensor = item.type.tensor_type
    dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
    return TensorType(
        onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), dims if tensor.HasField("shape") else None
    )


@dataclass(frozen=True)
class File:
    """An ONNX file in the form that travels to the executors."""

    content: bytes
    digest: str
    inputs: Mapping[str, TensorType]
    outputs: Mapping[str, TensorType]
    metadata: Mapping[str, str]
    needs_extensions: bool

    @classmethod
    def of(cls, given: Conversion | onnx.ModelProto | str | os.PathLike[str]) -> File:
        try:
            model: Any = onnx.load(given) if isinstance(given, str | os.PathLike) else getattr(given, "model", given)
            content = model.SerializeToString()
        except Exception as error:
            raise OnnxHubError(f"cannot read {str(given)[:200]} as an ONNX file of under 2 GB: {error}") from error
        if not model.graph.output:
            raise OnnxHubError("the ONNX file is empty: make one with `onnxhub convert`")
        weights, metadata = {t.name for t in model.graph.initializer}, {p.key: p.value for p in model.metadata_props}
        return cls(
            content,
            hashlib.sha256(content).hexdigest(),
            {item.name: _type(item) for item in model.graph.input if item.name not in weights},
            {item.name: _type(item) for item in model.graph.output},
            metadata,
            any(item.domain == "ai.onnx.contrib" for item in model.opset_import),
        )

    def session(self) -> Any:
        if self.digest not in _SESSIONS:
            options = onnxruntime.SessionOptions()
            # Spark gives a task its cores through this variable.
            options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
            options.log_severity_level = 4
            if self.needs_extensions:
                options.register_custom_ops_library(
                    importlib.import_module("onnxruntime_extensions").get_library_path()
                )
            if len(_SESSIONS) >= _KEPT_SESSIONS:
                del _SESSIONS[next(iter(_SESSIONS))]
            _SESSIONS[self.digest] = onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
        return _SESSIONS[self.digest]

    def run(self, struct: Any) -> dict[str, Array]:
        """`struct` is an Arrow array with a field for each column."""
        arrays = {item.name: from_arrow(column) for item, column in zip(struct.type, struct.flatten(), strict=True)}
        first, *others = arrays.values()
        is_matrix = not others and first.ndim > 1 and arrays.keys() != self.inputs.keys()
        sample = Sample(first if is_matrix else arrays, whole=True)
        results = self.session().run(None, sample.feeds(self.inputs, self.metadata))
        results = [
            np.array([list(row.values()) for row in x], np.float32) if isinstance(x, list) else x for x in results
        ]
        return dict(zip(self.outputs, results, strict=True))


def from_arrow(column: Any) -> Array:
    """A null number is NaN. Arrays of strings are padded with None."""
    if pa.types.is_decimal(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    if not pa.types.is_list(column.type):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    items, lengths = from_arrow(column.flatten()), column.value_lengths().fill_null(0).to_numpy()
    if items.dtype == STRING:
        padded = np.full((len(column), lengths.max(initial=1)), None, STRING)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = items
        return padded
    if (lengths != lengths[0]).any():
        raise OnnxHubError(f"a column holds arrays of {lengths.min()} to {lengths.max()} items: they must be alike")
    return items.reshape(len(column), lengths[0], *items.shape[1:])


def to_arrow(array: Array, wanted: Any) -> Any:
    found = pa.array(array.ravel())
    for size in reversed(array.shape[1:]):
        found = pa.ListArray.from_arrays(np.arange(0, len(found) + 1, size, dtype=np.int32), found)
    return found.cast(wanted)
