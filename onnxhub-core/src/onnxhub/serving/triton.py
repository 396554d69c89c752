"""A file's `config.pbtxt` for Triton Inference Server, and a request in its HTTP protocol."""

from __future__ import annotations

from collections.abc import Mapping

from google.protobuf.text_encoding import CEscape

from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array, dtype_name
from onnxhub.report import Port
from onnxhub.serving.self_test import as_json

_TYPES = {"float16": "FP16", "float32": "FP32", "float64": "FP64"}


def config(inputs: list[Port], outputs: list[Port]) -> str:
    """Triton does not batch for this model, so each shape is the file's own. The folder's name is the model's."""
    lines = ['platform: "onnxruntime_onnx"', "max_batch_size: 0"]
    # Left to itself, Triton picks a GPU, where the file was not compared.
    lines.append("instance_group { kind: KIND_CPU }")
    for side, ports in (("input", inputs), ("output", outputs)):
        for port in ports:
            lines += [f"{side} {{", *(f"  {line}" for line in _tensor(port)), "}"]
    return "\n".join(lines) + "\n"


def _tensor(port: Port) -> list[str]:
    if port.shape is None:
        raise OnnxHubError(f"Triton needs the rank of {port.name}: convert again, with shapes in --inputs")
    dims = [dim if isinstance(dim, int) else -1 for dim in port.shape]
    lines = [f'name: "{CEscape(port.name.encode(), as_utf8=False)}"', f"data_type: TYPE_{_type_name(port.dtype)}"]
    # Its protocol has no scalars, and it refuses an empty `reshape` for a model that it does not batch.
    return [*lines, f"dims: {dims or [1]}"]


def _type_name(dtype: str) -> str:
    return _TYPES.get(dtype, dtype.upper())


def tensors(arrays: Mapping[str, Array]) -> list[dict[str, object]]:
    """As requests and replies hold them."""
    found: list[dict[str, object]] = []
    for name, array in arrays.items():
        datatype = _type_name(dtype_name(array.dtype)).replace("STRING", "BYTES")
        found.append({"name": name, "shape": array.shape or [1], "datatype": datatype, "data": as_json(array.ravel())})
    return found
