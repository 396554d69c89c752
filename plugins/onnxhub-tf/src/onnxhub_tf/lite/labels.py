"""The class names that are packed into a TFLite file: a zip archive behind the model, which its metadata describes."""

import io
import zipfile
import zlib
from collections.abc import Mapping

from onnxhub import OnnxHubError
from onnxhub.plugins import FlatBuffer, check_unpacked
from onnxhub_tf.lite.model import Model
from onnxhub_tf.sources.source import Labels

_METADATA = "TFLITE_METADATA"
_MODEL_METADATA = "name description version subgraph_metadata"
_SUBGRAPH_METADATA = "name description input_tensor_metadata output_tensor_metadata"
_TENSOR_METADATA = "name description dimension_names content process_units stats associated_files"
_ASSOCIATED_FILE = "name description type"
_AXIS_LABELS, _VALUE_LABELS = 2, 3
_UNREADABLE = (OnnxHubError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError)


def packed_labels(model: Model) -> dict[int, Labels]:
    """By the tensor of the first subgraph's output. The interpreter needs none of this, so a fault only costs them."""
    try:
        with zipfile.ZipFile(io.BytesIO(model.file.content)) as archive:
            check_unpacked(model.file.name, sum(m.file_size for m in archive.infolist()), len(model.file.content))
            files = _stated_files(model) or _guessed_file(model, archive.namelist())
            return {tensor: _labels(archive.read(name), kind) for tensor, (name, kind) in files.items()}
    except _UNREADABLE:
        return {}


def _stated_files(model: Model) -> Mapping[int, tuple[str, int]]:
    """Of several files for one output, the first has the names, and the others their translations."""
    if _METADATA not in model.metadata:
        return {}
    root = FlatBuffer(bytes(model.metadata[_METADATA]), model.file.name).root(_MODEL_METADATA)
    found: dict[int, tuple[str, int]] = {}
    for subgraph in root.tables("subgraph_metadata", _SUBGRAPH_METADATA)[:1]:
        outputs = subgraph.tables("output_tensor_metadata", _TENSOR_METADATA)
        for tensor, output in zip(model.subgraphs[0].outputs, outputs, strict=True):
            for file in output.tables("associated_files", _ASSOCIATED_FILE):
                if (kind := file.scalar("type", "b")) in (_AXIS_LABELS, _VALUE_LABELS):
                    found.setdefault(tensor, (file.text("name"), kind))
    return found


def _guessed_file(model: Model, members: list[str]) -> Mapping[int, tuple[str, int]]:
    """A lone file of labels beside a lone output."""
    names = [name for name in members if "label" in name.lower() and name.endswith(".txt")]
    outputs = model.subgraphs[0].outputs
    return {outputs[0]: (names[0], _AXIS_LABELS)} if len(names) == len(outputs) == 1 else {}


def _labels(content: bytes, kind: int) -> Labels:
    lines = content.decode("utf-8-sig").rstrip("\r\n").split("\n")
    return Labels([line.rstrip("\r") for line in lines], of_values=kind == _VALUE_LABELS)
