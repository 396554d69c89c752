"""Image classification, from decoded images of any size."""

import importlib.util
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from onnxhub import OnnxHubError, UnsupportedError, UsageError
from onnxhub.ir import Array, Builder, TensorType, Value
from onnxhub.plugins import Reference, Scope, install_hint
from onnxhub.trace import trace
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.tasks import Classes, Outputs, chosen, evaluating, label_scores

_DECODING = {"decoder": "pillow", "mode": "RGB", "converts": True, "upright": True}
"""As the pipeline opens a file."""


class _Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> Any:
        return self.model(pixel_values=pixel_values, return_dict=True).logits


def classes_of(pipeline: Any) -> Classes:
    """With the pipeline's own `function_to_apply`."""
    return Classes.of(pipeline.model.config, pipeline._postprocess_params.get("function_to_apply"))


def parse_images(scope: Scope, pipeline: Any) -> Reference:
    """The file takes uint8 `[N, H, W, 3]`."""
    if not all(map(importlib.util.find_spec, ("onnxhub_media", "PIL"))):
        raise OnnxHubError(
            f"a model of images needs onnxhub-media: {install_hint('media', 'torch', 'transformers[images]')}"
        )
    from PIL import Image

    specs = scope.options.inputs
    if len(specs) > 1 or any(spec.dtype not in (None, "uint8") for spec in specs):
        raise UsageError("the model takes one input, an image of uint8: give --inputs just its name, or its sizes")
    name = specs[0].name if specs else "image"
    shape = specs[0].shape if specs and specs[0].shape else ("N", "H", "W", 3)
    classes = classes_of(pipeline)
    images = scope.input(name, TensorType(np.uint8, shape))
    result = scope.add(pipeline, images, kind="transformers.Images", name=type(pipeline.model).__name__)
    scope.output("", scope.apply(lambda op, outputs: chosen(scope, outputs), result))
    scope.metadata.update(classes.metadata, media_inputs=json.dumps({name: _DECODING}))

    def run(feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        with evaluating(pipeline.model):
            return chosen(scope, classes.answers(pipeline, list(map(Image.fromarray, feeds[name]))))

    return Reference("transformers", run, scores=label_scores(classes.metadata))


@registry.converter("transformers.Images", takes="anything")
def convert_images(op: Builder, pipeline: Any, images: Value) -> Outputs:
    from PIL import Image

    from onnxhub_transformers.processors import pixel_values, read_processor

    processing = read_processor(pipeline.image_processor)
    sizes = [size for size in (processing.size, *processing.crops) if size]
    if not sizes:
        raise UnsupportedError("its processor leaves the images' size free: have it crop, or resize to a fixed size")
    width, height = sizes[-1]

    def processed(batch: Any) -> Any:
        return np.array([pixel_values(Image.fromarray(pixels), processing).reshape(-1) for pixels in batch])

    flat = trace(processed, images).matrix(np.float32)
    pixels = op.Reshape(flat, [-1, 3, height, width]).refine((images.dims[0], 3, height, width))
    logits = op.convert(_Logits(pipeline.model), pixels, "network")["output"]
    return classes_of(pipeline).finish(op, logits)
