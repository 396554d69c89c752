"""What a saved model would have Keras run or import on loading it. Reading the file ourselves runs nothing."""

from collections.abc import Iterator
from typing import Any

from onnxhub.plugins import Options
from onnxhub_keras.ops.table import known_as
from onnxhub_keras.sources.configs import KERAS_MODULE, TF_OPERATIONS, tf_operation_kind

_RUNS_CODE = ("Lambda", "__lambda__", "TensorFlowOpLayer", "TFSMLayer", "TorchModuleWrapper")
_ALWAYS_TRUSTED = ("keras_hub", "keras_nlp", "keras_cv", "__main__")


def _objects(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every serialised object that is loaded, at any depth. The model is not compiled, so its loss is left out."""
    pending: list[Any] = [{**config, "compile_config": None}]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            if "class_name" in item:
                yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def _runs_code(item: dict[str, Any]) -> bool:
    if item["class_name"] in TF_OPERATIONS:  # It may name any function of TensorFlow, and those that we know are pure.
        return known_as(tf_operation_kind(item["config"])) is None
    return item["class_name"] in _RUNS_CODE


def foreign_modules(config: dict[str, Any]) -> set[str]:
    """The modules outside Keras that a config names. Keras writes "builtins" for a function that it knows by name."""
    named = {(item["class_name"] == "function", str(item["module"])) for item in _objects(config) if item.get("module")}
    return {module for _, module in named - {(True, "builtins")} if not KERAS_MODULE.match(module)}


def why_untrusted(config: dict[str, Any], options: Options) -> str | None:
    """Why Keras may not load this model, given what the user has said that they trust."""
    if options.trust_all:
        return None
    if any(map(_runs_code, _objects(config))):
        return "it holds code, which runs when Keras loads it: if you trust whoever made the file, use --trust-all"
    trusted = (*_ALWAYS_TRUSTED, *options.trust, *(path.stem for path in options.imports))
    for module in sorted(foreign_modules(config)):
        if not any(f"{module}.".startswith(f"{name}.") for name in trusted):
            package = module.partition(".")[0]
            return f"it would import {module}: allow that with --trust {package}, or --import FILE.py for your own code"
    return None
