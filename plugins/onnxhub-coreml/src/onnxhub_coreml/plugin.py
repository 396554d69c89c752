"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from pathlib import Path

from onnxhub import OnnxHubError
from onnxhub.plugins import Options, Registry

_KINDS = ["coreml", "coremltools", "onnxhub_coreml"]
registry = Registry("coreml", api=1, lazy=dict.fromkeys(_KINDS, "onnxhub_coreml.front_end"))


@registry.loader
def load(path: Path, options: Options) -> object | None:
    """A `.mlmodel` goes by its name, since it starts as an ONNX file does."""
    if (path / "coremldata.bin").is_file():
        raise OnnxHubError(f"{path} is a compiled Core ML model: give the .mlmodel or .mlpackage that it came from")
    is_package = path.suffix == ".mlpackage" or (path / "Data" / "com.apple.CoreML").is_dir()
    if not (is_package if path.is_dir() else path.suffix == ".mlmodel"):
        return None
    from onnxhub_coreml.reader import read_path

    return read_path(path)
