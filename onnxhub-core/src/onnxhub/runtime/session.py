"""Loads and runs a graph in onnxruntime."""

from __future__ import annotations

import importlib
import importlib.util
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from onnxhub.errors import OnnxHubError
from onnxhub.ir.annotations import OUT_OF_DOMAIN
from onnxhub.ir.schemas import EXTENSIONS
from onnxhub.ir.serialising import PROTOBUF_BYTES, Export
from onnxhub.ir.types import Array

_LONGEST_REASON = 600
FAILED_GUARD = re.compile(
    r"^.*(?:Gather|Mul|Slice) node. Name:'(?P<cause>.*: .*)/"
    r"(?:Gather_\d+' Status Message: indices element out of|Mul_\d+' .*broadcast|Slice_\d+' .*'step' value)"
)


class RunError(OnnxHubError):
    """The runtime refused to load or run a graph."""


class RejectedError(RunError):
    """A guard has failed, so the source would raise on these rows too."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause.removesuffix(OUT_OF_DOMAIN)[:_LONGEST_REASON])
        self.out_of_domain = cause.endswith(OUT_OF_DOMAIN)


def _run_error(error: Exception) -> RunError:
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|h):\d+ ", "", " ".join(str(error).split()))
    guard = FAILED_GUARD.search(text)
    return RejectedError(guard["cause"]) if guard else RunError(text[:_LONGEST_REASON])


class Session:
    def __init__(
        self, model: Export | onnx.ModelProto | Path, *, optimize: bool = True, extensions: bool = False
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Idle threads that spin would take the cores from the framework that is being compared.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if isinstance(model, Export) and model.weight_bytes > PROTOBUF_BYTES:
            self._folder = tempfile.TemporaryDirectory(prefix="onnxhub-")
            extensions, path = EXTENSIONS in model.opsets, Path(self._folder.name, "model.onnx")
            path.write_bytes(model.proto_beside(path.with_suffix(".data")).SerializeToString())
            model = path
        model = model.proto() if isinstance(model, Export) else model
        if extensions or (
            not isinstance(model, Path) and any(item.domain == EXTENSIONS for item in model.opset_import)
        ):
            if not importlib.util.find_spec("onnxruntime_extensions"):
                raise RunError(f"the file uses {EXTENSIONS}: pip install onnxruntime-extensions")
            options.register_custom_ops_library(importlib.import_module("onnxruntime_extensions").get_library_path())
        content = str(model) if isinstance(model, Path) else model.SerializeToString()
        del model
        try:
            self.inner = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:
            raise _run_error(error) from error
        self.inputs: list[str] = [item.name for item in self.inner.get_inputs()]
        self.outputs: list[str] = [item.name for item in self.inner.get_outputs()]

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Any]:
        try:
            results = self.inner.run(None, {name: _as_fed(feeds[name]) for name in self.inputs})
        except Exception as error:
            if isinstance(error, MemoryError) or re.search("Failed to allocate|bad_alloc", str(error)):
                raise OnnxHubError("onnxruntime ran out of memory: give it fewer rows at once") from error
            raise _run_error(error) from error
        return dict(zip(self.outputs, map(_unzipped, results), strict=True))


def _as_fed(given: Any) -> Any:
    return given if isinstance(given, dict) else np.asarray(given, order="C")


def _unzipped(result: Any) -> Any:
    is_map = isinstance(result, list) and all(isinstance(row, dict) for row in result)
    return np.array([list(row.values()) for row in result], np.float32) if is_map else result
