"""The entry point. It is light: the readers and converters are imported when a TensorFlow model turns up."""

import re
from pathlib import Path
from typing import Any

from onnxhub import UsageError
from onnxhub.plugins import Option, Options, Registry, read_description

OPTIONS = [
    Option("saved_model", "A TensorFlow SavedModel's folder, in place of MODEL.", "path", source=True),
    Option("graphdef", "A frozen GraphDef, binary or text, in place of MODEL.", "path", source=True),
    Option("checkpoint", "A TF1 checkpoint's .meta file, in place of MODEL.", "path", source=True),
    Option("tflite", "A TFLite file, in place of MODEL.", "path", source=True),
    Option("tfjs", "A TF.js model's model.json, in place of MODEL.", "path", source=True),
    Option("input", "Another name for --graphdef.", "path", source=True),
    Option("dequantize", "Write a quantised TFLite model in floats, with float inputs and outputs.", "flag"),
    Option("use_graph_names", "Name inputs and outputs after their tensors, and not as the signature does.", "flag"),
    Option("tag", "The tags of the SavedModel's graph. Default: serve.", "list"),
    Option(
        "signature_def",
        "The signature to convert. Default: serving_default.",
        flags=["--signature_def", "--signature-def"],
    ),
    Option("all_signatures", "Write one file for each signature.", "flag"),
    Option("use_default", "Placeholders that become their default value.", "list", ["--use_default", "--use-default"]),
    Option(
        "ignore_default",
        "Placeholders with a default that become inputs.",
        "list",
        ["--ignore_default", "--ignore-default"],
    ),
    Option("custom_ops", "TensorFlow ops to pass through as they are: OP or OP:DOMAIN.", "list"),
    Option(
        "continue_on_error",
        "Write an incomplete file for inspection, and still fail.",
        "flag",
        ["--continue_on_error", "--continue-on-error"],
    ),
    Option(
        "large_model", "Has no effect: a model above 2 GB always converts.", "flag", ["--large_model", "--large-model"]
    ),
]

registry = Registry(
    "tf",
    api=1,
    lazy=dict.fromkeys(["tf", "tensorflow", "onnxhub_tf"], "onnxhub_tf.front_end"),
    lazy_rules={"tensorflow": "onnxhub_tf.rules"},
    options=OPTIONS,
)


def _tfjs_format(path: Path) -> str | None:
    """A layers model is Keras's JSON, which another plugin reads."""
    file = path / "model.json" if path.is_dir() else path
    if file.suffix != ".json" or not file.is_file():
        return None
    content = read_description(file)
    if b'"modelTopology"' not in content:
        return None
    return "tfjs" if re.search(rb'"node"\s*:\s*\[', content) or b'"class_name"' not in content else "layers"


def _format_of(path: Path) -> str | None:
    if tfjs_format := _tfjs_format(path):
        return tfjs_format
    if path.is_dir():
        if any((path / name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt")):
            return "saved_model"
        return "checkpoint" if any(path.glob("*.meta")) or any(path.glob("*.index")) else None
    if path.name in ("saved_model.pb", "saved_model.pbtxt"):
        return "saved_model"
    if re.search(r"\.(meta|index|data-\d+-of-\d+)$", path.name):
        return "checkpoint"
    if path.suffix in (".pb", ".pbtxt", ".graphdef"):
        return "graphdef"
    with path.open("rb") as file:
        start = file.read(400)
    if start[4:8] == b"TFL3" or path.suffix == ".tflite":
        return "tflite"
    # A GraphDef begins with its first node, and that with its name and its op.
    is_graph = re.match(rb"\s*node\s*\{|\n[\x80-\xff]{0,4}.\n[\x80-\xff]?.[\w./-]+\x12.[A-Z]", start, re.DOTALL)
    return "graphdef" if is_graph else None


@registry.loader
def load(path: Path, options: Options) -> Any:
    named = next((option.name for option in OPTIONS if option.source and option.name in options.plugin), None)
    found = _format_of(path) if path.exists() else "checkpoint" if Path(f"{path}.meta").exists() else None
    if named and found == "saved_model" != named:
        raise UsageError(f"{path} is a SavedModel: give it with --saved-model")
    kind = named or found
    if options.plugin.get("dequantize") and kind != "tflite":
        raise UsageError(f"--dequantize is for TFLite files, and {path} is none: drop it")
    if kind is None or found == "layers":
        return None
    graph_names = bool(options.plugin.get("use_graph_names"))
    if kind == "tflite":
        from onnxhub_tf.lite.reading import read_tflite

        return read_tflite(path, dequantize=bool(options.plugin.get("dequantize")), graph_names=graph_names)
    from onnxhub_tf.options import PluginOptions
    from onnxhub_tf.sources import files, tfjs

    if kind == "tfjs":
        source = tfjs.read_graph_model(path)
        return source.with_graph_names() if graph_names else source
    if kind == "saved_model":
        source = files.read_saved_model(path, PluginOptions.of(options).tags)
        return source.with_graph_names() if graph_names else source
    return files.read_checkpoint(path) if kind == "checkpoint" else files.read_graph_def(path)


@registry.variants
def one_file_per_signature(model: Any, options: Options) -> dict[str, dict[str, Any]] | None:
    if not options.plugin.get("all_signatures"):
        return None
    from onnxhub_tf.options import signature_files

    return signature_files(model, options)
