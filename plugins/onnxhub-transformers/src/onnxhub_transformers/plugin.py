"""The entry point. It is light: transformers is imported when one of its folders or objects turns up."""

from pathlib import Path
from typing import Any

from onnxhub import OnnxHubError
from onnxhub.plugins import Options, Registry, read_description, read_json

registry = Registry(
    "transformers",
    api=1,
    lazy={"transformers": "onnxhub_transformers.front_end", "sentence_transformers": "onnxhub_transformers.sentences"},
    lazy_rules={
        "transformers": "onnxhub_transformers.rules",
        "sentence_transformers": "onnxhub_transformers.sentence_rules",
    },
)


def read_settings(file: Path) -> Any:
    """The content of one of a folder's JSON files, or an empty dict if it has no such file."""
    if not file.is_file():
        return {}
    try:
        return read_json(read_description(file), str(file))
    except ValueError as error:
        raise OnnxHubError(f"{file} is damaged ({error}): copy or save the model again") from error


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not (path / "modules.json").is_file() and not _has_own_config(path):
        return None
    from onnxhub_transformers.folders import read_folder

    return read_folder(path, options)


def _has_own_config(path: Path) -> bool:
    """Keras's folders have a config.json too."""
    file = path / "config.json"
    if not file.is_file() or b'"model_type"' not in read_description(file):
        return False
    config = read_settings(file)
    return isinstance(config, dict) and "model_type" in config and "class_name" not in config
