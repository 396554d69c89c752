"""Keras's answers from the Python that `--source-python` names."""

from typing import Any

from onnxhub import OnnxHubError
from onnxhub.plugins import Scope
from onnxhub.verify import source_model
from onnxhub_keras.network import parse_version
from onnxhub_keras.sources.files import SavedModel
from onnxhub_keras.standalone import open_model
from onnxhub_keras.trust import why_untrusted


def open_elsewhere(scope: Scope, saved: SavedModel) -> Any:
    """The model in that Python, or None without the option. The file must pass as it must for loading it here."""
    options = scope.options
    if options.source_python is None:
        return None
    if obstacle := why_untrusted(saved.config, options):
        raise OnnxHubError(f"{saved.path.name} is not given to --source-python, as {obstacle}")
    is_legacy = parse_version(saved.version) < (3,)
    arguments = (saved.path, saved.weights_path, saved.is_json, is_legacy, options.trust_all)
    return source_model(scope, open_model, *arguments)
