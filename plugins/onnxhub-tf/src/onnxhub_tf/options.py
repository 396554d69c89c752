"""This plugin's options, checked."""

import re
from dataclasses import dataclass
from typing import Any

from onnxhub import OnnxHubError, UsageError
from onnxhub.plugins import Options
from onnxhub_tf.graph.program import Selection
from onnxhub_tf.sources.source import Source

CUSTOM_DOMAIN = "ai.onnx.converters.tensorflow"


def _names(options: Options, name: str) -> list[str]:
    given = options.plugin.get(name, ())
    return [
        word.strip()
        for item in ([given] if isinstance(given, str) else given)
        for word in item.split(",")
        if word.strip()
    ]


@dataclass(frozen=True)
class PluginOptions:
    selection: Selection
    tags: list[str] | None
    custom_ops: dict[str, str]  # the domain of each
    continue_on_error: bool

    @classmethod
    def of(cls, options: Options) -> "PluginOptions":
        defaults = [_names(options, name) for name in ("use_default", "ignore_default")]
        if both := set(defaults[0]) & set(defaults[1]):
            raise UsageError(f"{', '.join(sorted(both))} is in both --use_default and --ignore_default: drop one")
        inputs = [spec.name for spec in options.inputs]
        custom = [item.partition(":") for item in _names(options, "custom_ops")]
        return cls(
            Selection(options.plugin.get("signature_def"), inputs, options.outputs, *defaults),
            _names(options, "tag") if options.plugin.get("tag", ()) != () else None,
            {op: domain or CUSTOM_DOMAIN for op, _, domain in custom},
            bool(options.plugin.get("continue_on_error")),
        )


def signature_files(model: Any, options: Options) -> dict[str, dict[str, Any]]:
    if "signature_def" in options.plugin:
        raise UsageError("--all-signatures and --signature_def contradict each other: drop one")
    if not isinstance(model, Source) or not model.signatures:
        raise OnnxHubError("--all-signatures needs a SavedModel with signatures")
    files: dict[str, dict[str, Any]] = {}
    for name in model.signatures:
        suffix = re.sub(r"[^\w-]", "_", name)
        while suffix in files:
            suffix += "_"
        files[suffix] = {"signature_def": name, "all_signatures": False}
    return files
