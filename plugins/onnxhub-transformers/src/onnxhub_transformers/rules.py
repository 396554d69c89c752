"""What traced code may call of transformers: its tokenizers, its image processors and its classification pipelines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Table, Value
from onnxhub.ml.text import texts_of
from onnxhub.trace import call_whole_model, is_of_one_row, on_table
from onnxhub_transformers.front_end import text_classification
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.tasks import Classes
from onnxhub_transformers.tokens import tokens_for

_UNSET: Any = ""
"""The pipeline's own mark for a `top_k` that was not given."""
_IMAGE_CLASSES_SHOWN = 5


class Features:
    """Stands for a `BatchEncoding` or a `BatchFeature`."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data

    def to(self, *arguments: Any, **options: Any) -> "Features":
        return Features({name: x.to(*arguments, **options) for name, x in self.data.items()})

    def __getitem__(self, name: str) -> Any:
        return self.data[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "data":
            raise AttributeError(name)
        if name in ("get", "items", "keys", "pop", "values"):
            return getattr(self.data, name)
        if name not in self.data:
            raise UnsupportedError(f"{name} of a tokenizer's or a processor's result cannot be traced")
        return self.data[name]


def is_text(x: Any) -> bool:
    """Whether it is one text, and not several."""
    if x is None or isinstance(x, float):
        raise TypeError("a text is missing")
    return isinstance(x, str)


def answers(model: Any, *columns: Any) -> dict[str, Any]:
    """A model's outputs for the texts of all rows, or for some texts of one request."""
    arrays = [np.array(column, object) for column in columns]
    if not any(is_of_one_row(x) for x in arrays):
        texts = [on_table(_without_gaps, x) for x in arrays]
        outputs: dict[str, Any] = call_whole_model(model, texts, states_types=False)
        return outputs
    outputs = call_whole_model(model, [x[None] for x in arrays], states_types=False)
    return {name: x[0] for name, x in outputs.items()}


def _without_gaps(table: Table) -> Value:
    return texts_of(table.column(0, STRING))


@registry.rule("transformers.tokenization_utils_base.PreTrainedTokenizerBase.__call__")
def tokenize(
    tokenizer: Any, text: Any, text_pair: Any = None, *, return_tensors: Any = None, **options: Any
) -> Features:
    if return_tensors not in ("pt", "np"):
        raise UnsupportedError("a tokenizer can be traced with return_tensors='pt' or 'np'")
    columns = [[x] if is_text(x) else x for x in (text, text_pair) if x is not None]
    tokens = answers(tokens_for(tokenizer, options, is_text(text)), *columns)
    return Features({name: torch.as_tensor(x) if return_tensors == "pt" else x for name, x in tokens.items()})


@registry.rule("transformers.pipelines.text_classification.TextClassificationPipeline.__call__")
def classify_texts(
    pipeline: Any,
    inputs: Any,
    *,
    top_k: Any = _UNSET,
    function_to_apply: Any = None,
    batch_size: Any = None,
    **options: Any,
) -> Any:
    task = text_classification(pipeline, pipeline._preprocess_params | options, function_to_apply)
    classes = Classes.of(
        pipeline.model.config, function_to_apply or pipeline._postprocess_params.get("function_to_apply")
    )
    if isinstance(inputs, dict):
        raise UnsupportedError(
            "a pipeline can be traced on a text or a list of texts: call its tokenizer and model for pairs"
        )
    outputs = answers(task, [inputs] if is_text(inputs) else inputs)
    count = pipeline._postprocess_params.get("top_k", _UNSET) if top_k == _UNSET else top_k
    if count == _UNSET:
        scores = outputs[classes.output].max(axis=1).astype(float)
        return [
            {"label": label, "score": score}
            for label, score in zip(outputs["label"].tolist(), scores.tolist(), strict=True)
        ]
    ranked = [_ranked(scores, classes.names, count) for scores in outputs[classes.output]]
    return ranked[0] if is_text(inputs) and top_k != _UNSET else ranked


def _ranked(scores: Any, names: list[str], count: int | None) -> list[dict[str, Any]]:
    order = np.argsort(-scores, kind="stable")[:count]
    return [{"label": np.array(names)[place].item(), "score": float(scores[place])} for place in order]


@registry.rule("transformers.pipelines.image_classification.ImageClassificationPipeline.__call__")
def classify_image(pipeline: Any, inputs: Any, *, top_k: int | None = None) -> Any:
    from PIL import ImageOps

    from onnxhub_transformers.images import classes_of

    if isinstance(inputs, list | str):
        raise UnsupportedError("an image pipeline can be traced on one image that Pillow has opened")
    classes = classes_of(pipeline)
    pixels = np.asarray(ImageOps.exif_transpose(inputs).convert("RGB"))
    scores = call_whole_model(pipeline, [pixels[None]], states_types=True)[classes.output][0]
    return _ranked(scores, classes.names, top_k or pipeline._postprocess_params.get("top_k", _IMAGE_CLASSES_SHOWN))


@registry.rule("transformers.image_processing_utils.BaseImageProcessor.__call__")
def process_image(processor: Any, images: Any, *, return_tensors: Any = None) -> Features:
    from onnxhub_transformers.processors import pixel_values, read_processor

    if return_tensors not in ("pt", "np") or isinstance(images, list | np.ndarray):
        raise UnsupportedError("a processor can be traced on one of Pillow's images, with return_tensors='pt' or 'np'")
    image = images.convert("RGB") if processor.do_convert_rgb else images
    pixels = pixel_values(image, read_processor(processor))[None]
    return Features({"pixel_values": torch.as_tensor(pixels) if return_tensors == "pt" else pixels})
