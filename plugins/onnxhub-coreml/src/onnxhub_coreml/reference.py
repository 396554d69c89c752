"""Runs the source through coremltools, which predicts only on macOS."""

from __future__ import annotations

import functools
import importlib.util
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub.plugins import Reference, install_hint
from onnxhub_coreml.features import NETWORKS, SCALARS, Axes, axes_of, dictionary_keys, interface, leaves
from onnxhub_coreml.messages import Message
from onnxhub_coreml.program.constants import FLOAT16
from onnxhub_coreml.reader import Model

_BGR, _HALF_GRAY = 30, 40
_HALF_SHARE = 0.02
"""How far a program that computes in float16 may be from the file, as a share of an output's largest value."""


def reference(model: Model, outputs: Sequence[Message], classes: Array | None) -> Reference:
    """What verification needs to compare these outputs."""
    spec = model.spec
    start = functools.cache(functools.partial(_load, model))

    def run(feeds: Mapping[str, Array]) -> dict[str, Array]:
        answers = [start().predict(example) for example in examples(spec, feeds)]
        return {feature.name: joined(spec, feature, answers, classes) for feature in outputs}

    labels = [feature.name for feature in outputs if feature.type.WhichOneof("kind") in ("string", "int64")]
    scores = [feature.name for feature in outputs if feature.type.HasField("dictionary")]
    absent = _why_absent()
    return Reference(
        "Core ML",
        None if absent else run,
        absent,
        scores=dict(zip(labels, scores, strict=False)) if classes is not None else {},
        tabular=all(leaf.WhichOneof("kind") not in (*NETWORKS, "mlProgram") for leaf in leaves(spec)),
        tolerance=_half_tolerance if _computes_in_half(spec) else None,
    )


def examples(spec: Message, feeds: Mapping[str, Array]) -> list[dict[str, object]]:
    """The file's inputs as the arguments of `MLModel.predict`, one for each row."""
    features = interface(spec).input
    is_by_row = axes_of(spec) is Axes.ROWS
    count = len(feeds[features[0].name]) if is_by_row else 1
    rows: list[dict[str, object]] = [{} for _ in range(count)]
    for feature in features:
        given = feeds[feature.name]
        is_whole = not is_by_row and feature.type.HasField("array")
        for place, row in enumerate(rows):
            row[feature.name] = given if is_whole else _feature_value(spec, feature, given[place])
    return rows


def joined(spec: Message, feature: Message, answers: Sequence[Mapping[str, Any]], classes: Array | None) -> Array:
    """One output of the file, from what `MLModel.predict` gave for each row."""
    values = [answer[feature.name] for answer in answers]
    kind = feature.type.WhichOneof("kind")
    if kind == "dictionary":
        if classes is None:
            raise UnsupportedError(f"the output {feature.name} is a sparse dictionary: give its rows with --expected")
        return np.array([[value[label] for label in classes.tolist()] for value in values])
    if kind in SCALARS:
        return np.array(values, SCALARS[kind])
    return np.stack(values) if axes_of(spec) is Axes.ROWS else np.asarray(values[0])


def _feature_value(spec: Message, feature: Message, row: Array) -> object:
    kind = feature.type.WhichOneof("kind")
    if kind in SCALARS:
        return row.tolist()[0]
    if kind == "dictionary":
        return dict(zip(dictionary_keys(spec, feature.name), row.tolist(), strict=True))
    return _picture(feature, row) if kind == "image" else row


def _picture(feature: Message, channels: Array) -> object:
    from PIL import Image

    colour_space = feature.type.image.colorSpace
    if colour_space == _HALF_GRAY:
        return Image.fromarray(channels[0])
    pixels = channels.astype(np.uint8)
    if not np.array_equal(pixels, channels):
        raise UnsupportedError(f"Core ML takes only whole pixels from 0 to 255 for {feature.name}: give a --sample")
    if len(pixels) == 1:
        return Image.fromarray(pixels[0])
    return Image.fromarray(np.dstack(list(pixels[::-1] if colour_space == _BGR else pixels)))


def _why_absent() -> str:
    if platform.system() != "Darwin":
        return "Core ML runs only on macOS: give its answers for a --sample with --expected"
    if not importlib.util.find_spec("coremltools"):
        return f"coremltools is not installed: {install_hint('coreml[coremltools]')}"
    return ""


def _load(model: Model) -> Any:
    import coremltools

    if not isinstance(model.origin, Path):
        return model.origin
    # The GPU and the Neural Engine round to float16 whatever the model says.
    return coremltools.models.MLModel(str(model.origin), compute_units=coremltools.ComputeUnit.CPU_ONLY)


def _computes_in_half(spec: Message) -> bool:
    functions = [entry.value for leaf in leaves(spec) for entry in leaf.mlProgram.functions]
    blocks = [entry.value for function in functions for entry in function.block_specializations]
    results = (result for block in blocks for operation in block.operations for result in operation.outputs)
    return any(result.type.tensor.dataType == FLOAT16 for result in results)


def _half_tolerance(name: str, answer: Array) -> float:
    if answer.dtype.kind != "f":
        return 0.0
    return _HALF_SHARE * float(np.abs(answer[np.isfinite(answer)]).max(initial=0))
